((compilation_unit) @file (#set! top_level "namespace") (#set! implicit_self) (#set! open_types))

[(class_declaration name: (_) @name) (struct_declaration name: (_) @name) (interface_declaration name: (_) @name)
 (record_declaration name: (_) @name) (enum_declaration name: (_) @name)] @class
(base_list [(identifier) (generic_name) (qualified_name)] @base)
(primary_constructor_base_type type: (_) @base)
(type_parameter name: (_) @type_parameter)
[(method_declaration returns: (_) @type name: (_) @name) (local_function_statement type: (_) @type name: (_) @name)
 (delegate_declaration name: (_) @name) (lambda_expression) (anonymous_method_expression) (operator_declaration)
 (conversion_operator_declaration) (indexer_declaration) (accessor_declaration)] @function
((method_declaration parameters: (_ . (parameter (modifier) @_this type: (_) @receiver))) @function (#eq? @_this "this"))
(constructor_declaration name: (_) @name) @constructor
[(block) (for_statement) (foreach_statement) (using_statement) (catch_clause) (switch_section) (switch_expression_arm) (query_expression)] @scope

(variable_declaration type: (implicit_type) (variable_declarator name: (_) @variable (_) @value))
((variable_declaration type: (_) @type (variable_declarator name: (_) @variable)) (#not-eq? @type "var"))
(foreach_statement type: (implicit_type) left: (identifier) @variable right: (_) @each)
((foreach_statement type: (_) @type left: (identifier) @variable) (#not-eq? @type "var"))
[(property_declaration type: (_) @type name: (_) @variable) (event_declaration type: (_) @type name: (_) @variable)
 (parameter type: (_)? @type name: (_) @variable) (parameter_list type: (_) @type . name: (_) @variable)
 (catch_declaration type: (_) @type name: (_) @variable) (declaration_pattern type: (_) @type name: (_) @variable)
 (declaration_expression type: (_) @type name: (_) @variable) (parenthesized_variable_designation name: (_) @variable)
 (from_clause name: (_) @variable) (implicit_parameter) @variable]
(enum_declaration name: (_) @type @use body: (_ (enum_member_declaration name: (_) @variable)))

(using_directive !name [(identifier) (qualified_name)] @wildcard)
(using_directive name: (_) @alias (_) @value)

(identifier) @use
[(argument name: (_) @ignore) (tuple_element name: (_) @ignore)]
[(member_access_expression expression: _ @object name: [(identifier) @name (generic_name (identifier) @name)])
 (qualified_name qualifier: (_) @object name: [(identifier) @name (generic_name (identifier) @name)])] @member
(conditional_access_expression condition: (_) @object [
  (member_binding_expression name: [(identifier) @name (generic_name (identifier) @name)]) @member
  (_ . (member_binding_expression name: [(identifier) @name (generic_name (identifier) @name)]) @member)])
(member_binding_expression name: [(identifier) @name (generic_name (identifier) @name)]) @member
(object_creation_expression type: (_) @object initializer: (_ (assignment_expression left: (identifier) @name @member)))
[(implicit_object_creation_expression (initializer_expression (assignment_expression left: (identifier) @words)))
 (subpattern . (identifier) @words)]
[(invocation_expression function: (_) @callee) (object_creation_expression type: (_) @callee) (attribute name: (_) @callee)
 (constructor_initializer ["this" "base"] @callee) (primary_constructor_base_type type: (_) @callee)] @call
[(variable_declaration type: (_) @callee (variable_declarator (implicit_object_creation_expression) @call))
 (property_declaration type: (_) @callee value: (implicit_object_creation_expression) @call)]
"this" @self
"base" @super
((identifier) @unknown (#eq? @unknown "dynamic"))
[(predefined_type) (string_literal) (interpolated_string_expression) (integer_literal) (typeof_expression)] @literal
[(parenthesized_expression (_) @value) (cast_expression type: (_) @value) (as_expression right: (_) @value) (nullable_type type: (_) @value)
 (await_expression (_) @value) (postfix_unary_expression (_) @value) (ref_type type: (_) @value) (alias_qualified_name name: (_) @value)
 (conditional_access_expression condition: (_) (_) @value) (binary_expression left: (_) @value operator: "??")
 (conditional_expression consequence: (_) @value) (conditional_expression alternative: (_) @value)] @same
(generic_name (identifier) @value (type_argument_list (_) @argument)) @generic
((generic_name (identifier) @_task (type_argument_list (_) @value)) @same (#any-of? @_task "Task" "ValueTask"))
(array_type type: (_) @argument) @list
(element_access_expression expression: (_) @value) @element
((invocation_expression function: (member_access_expression expression: (_) @value name: (_) @_takes)) @element
 (#any-of? @_takes "First" "FirstOrDefault" "Single" "SingleOrDefault" "Last" "LastOrDefault"))
((invocation_expression function: (member_access_expression expression: (_) @value name: (_) @_keeps)) @passes
 (#any-of? @_keeps "ConfigureAwait" "Where" "ToList" "ToArray" "OrderBy"))
