((source_file) @file (#set! top_level "folder") (#set! closed) (#set! plain_libraries))

(function_declaration name: (_) @name result: (_)? @type) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name result: (_)? @type) @function
(method_elem name: (_) @name result: (_)? @type) @function
[(func_literal result: (_)? @type) (function_type result: (_)? @type)] @function
(type_spec name: (_) @name type: (interface_type)) @interface
(type_spec name: (_) @name) @class
(type_spec type: [(slice_type) (map_type) (array_type) (type_identifier) (qualified_type) (generic_type)] @base)
(type_alias name: (_) @alias type: (_) @value)
[(field_declaration_list (field_declaration type: (struct_type) @class)) (var_spec type: (struct_type) @class)
 (slice_type element: (struct_type) @class) (composite_literal type: (struct_type) @class) (map_type value: (struct_type) @class)]
[(parameter_declaration type: (interface_type (method_elem)) @interface) (type_assertion_expression type: (interface_type (method_elem)) @interface)
 (type_case type: (interface_type (method_elem)) @interface) (field_declaration type: (interface_type (method_elem)) @interface)]
(field_declaration !name type: (_) @base)
(field_declaration !name type: [(type_identifier) @variable @use (qualified_type name: (_) @variable)] @type)
(interface_type (type_elem . (_) @base .))
(type_parameter_declaration name: (_) @type_parameter type: (_) @type)
[(block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement) (expression_case) (type_case)
 (default_case) (communication_case)] @scope

(field_declaration name: (_) @variable type: (_) @type)
(parameter_list (parameter_declaration name: (_) @variable type: (_) @type)) @after
(variadic_parameter_declaration name: (_) @variable) @type
(variadic_parameter_declaration type: (_) @argument) @list
[(var_spec name: (_) @variable type: (_) @type @after) (const_spec name: (identifier) @variable type: (_) @type)]
(var_spec . name: (_) @variable value: (expression_list . (_) @value))
[(var_spec name: (_) @variable) (const_spec name: (identifier) @variable)]
(short_var_declaration left: (expression_list . (identifier) @variable) right: (expression_list . (_) @value))
(short_var_declaration left: (expression_list . (_) . (identifier) @variable) right: (expression_list . (_) . (_) @value))
(short_var_declaration left: (expression_list (identifier) @variable) right: (_) @after)
(range_clause left: (expression_list . (_) . (identifier) @variable) ":=" right: (_) @each)
(range_clause left: (expression_list . (identifier) @variable) ":=" right: (_) @after)
(receive_statement left: (expression_list (identifier) @variable) ":=")
(type_switch_statement alias: (expression_list (identifier) @variable) value: (_) @after)
((type_switch_statement alias: (expression_list (identifier) @called) (type_case . type: (_) @type . (statement_list)) @narrows))

(import_spec !name path: (_) @alias @module)
(import_spec name: (package_identifier) @alias path: (_) @module)
(import_spec name: (dot) path: (_) @module @wildcard)

[(identifier) (type_identifier)] @use
(qualified_type package: (_) @use @object name: (_) @name) @member
(selector_expression operand: (_) @object field: (_) @name) @member
(composite_literal type: (_) @object body: (literal_value (keyed_element . (literal_element (identifier) @name)) @member)
 (#not-match? @object "^(map|\\[)"))
(call_expression function: (_) @callee) @call
[(interpreted_string_literal) (raw_string_literal) (int_literal) (float_literal)] @literal
[(pointer_type (_) @value) (parenthesized_expression (_) @value) (parenthesized_type (_) @value) (type_elem (_) @value)
 (unary_expression operator: ["&" "*"] operand: (_) @value) (type_assertion_expression type: (_) @value)
 (composite_literal type: (_) @value) (type_conversion_expression type: (_) @value) (type_constraint (_) @value)] @same
(_ result: (parameter_list . (parameter_declaration type: (_) @value)) @same)
((call_expression function: (identifier) @_makes arguments: (argument_list . (_) @value)) @same (#any-of? @_makes "new" "make" "append"))
(slice_expression operand: (_) @value) @same
(generic_type type: (_) @value type_arguments: (type_arguments (_) @argument)) @generic
[(slice_type element: (_) @argument) (array_type element: (_) @argument) (map_type value: (_) @argument) (channel_type value: (_) @argument)] @list
[(index_expression operand: (_) @value) (unary_expression operator: "<-" operand: (_) @value)] @element
