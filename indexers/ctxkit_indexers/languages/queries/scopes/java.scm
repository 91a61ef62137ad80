((program) @file (#set! top_level "namespace") (#set! implicit_self) (#set! separate_methods) (#set! closed))

[(class_declaration name: (_) @name) (interface_declaration name: (_) @name) (enum_declaration name: (_) @name)
 (record_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)] @class
(object_creation_expression type: (_) @base (class_body) @class)
(enum_declaration name: (_) @base @use body: (enum_body (enum_constant body: (_) @class)))
(superclass (_) @base)
[(super_interfaces (type_list (_) @base)) (extends_interfaces (type_list (_) @base))]
(type_parameter (type_identifier) @type_parameter (type_bound . (_) @type)?)
(method_declaration type: (_) @type name: (_) @name) @function
(annotation_type_element_declaration type: (_) @type name: (_) @name) @function
[(constructor_declaration name: (_) @name) (compact_constructor_declaration name: (_) @name)] @constructor
(lambda_expression) @function
[(block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement) (switch_block)] @scope

(field_declaration type: (_) @type declarator: (variable_declarator name: (_) @variable))
(constant_declaration type: (_) @type declarator: (variable_declarator name: (_) @variable))
((local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @variable)) (#not-eq? @type "var"))
((local_variable_declaration type: (_) @_var declarator: (variable_declarator name: (_) @variable value: (_) @value)) (#eq? @_var "var"))
(enum_declaration name: (_) @type @use body: (enum_body (enum_constant name: (_) @variable)))
(formal_parameter type: (_) @type name: (_) @variable)
(record_declaration parameters: (formal_parameters (formal_parameter type: (_) @type name: (_) @name) @function))
(spread_parameter (variable_declarator name: (_) @variable)) @type
(spread_parameter [(type_identifier) (generic_type) (scoped_type_identifier)] @argument) @list
(catch_formal_parameter (catch_type) @type name: (_) @variable)
((resource type: (_) @type name: (_) @variable) (#not-eq? @type "var"))
((resource type: (_) @_var name: (_) @variable value: (_) @value) (#eq? @_var "var"))
((enhanced_for_statement type: (_) @type name: (_) @variable) (#not-eq? @type "var"))
((enhanced_for_statement type: (_) @_var name: (_) @variable value: (_) @each) (#eq? @_var "var"))
(instanceof_expression right: (_) @type name: (_) @variable)
(type_pattern (_) @type . (identifier) @variable)
(lambda_expression parameters: [(identifier) @variable (inferred_parameters (identifier) @variable)])
((method_invocation object: (_) @each name: (_) @_visits arguments: (argument_list . (lambda_expression parameters: (identifier) @variable)))
 (#any-of? @_visits "forEach" "map" "flatMap" "filter" "anyMatch" "allMatch" "noneMatch" "removeIf" "ifPresent" "mapToInt" "peek"))

(import_declaration (scoped_identifier name: (_) @alias) @value .)
(import_declaration (_) @wildcard (asterisk))

[(identifier) (type_identifier)] @use
(element_value_pair key: (_) @ignore)
(labeled_statement (identifier) @ignore)
[(field_access object: (_) @object field: (identifier) @name) (scoped_identifier scope: (_) @object name: (_) @name)
 (scoped_type_identifier . (_) @object (type_identifier) @name .)] @member
(field_access object: (_) @value field: (this)) @same
(method_invocation object: (_)? @object name: (_) @name) @call
(method_reference . (_) @object (identifier) @name .) @call
(method_reference . (_) @callee "new") @call
(object_creation_expression type: (_) @callee) @call
(explicit_constructor_invocation constructor: (_) @callee) @call
(this) @self
(super) @super
[(string_literal) (class_literal) (integral_type) (floating_point_type) (boolean_type) (void_type) (null_literal)] @literal
[(parenthesized_expression (_) @value) (cast_expression type: (_) @value) (catch_type (_) @value) (annotated_type (_) @value .)
 (wildcard (_) @value .) (assignment_expression left: (_) @value)] @same
[(ternary_expression consequence: (_) @value) (ternary_expression alternative: (_) @value)] @same
(generic_type . (_) @value) @generic
(generic_type (type_arguments (_) @argument)) @generic
[(array_type element: (_) @argument) (array_creation_expression type: (_) @argument)] @list
(array_access array: (_) @value) @element
((method_invocation object: (_) @value name: (_) @_takes) @element
 (#any-of? @_takes "get" "next" "remove" "pop" "peek" "poll" "getFirst" "getLast" "getValue" "orElse" "orElseThrow" "getOrDefault" "computeIfAbsent"))
((method_invocation object: (_) @value name: (_) @_keeps) @passes
 (#any-of? @_keeps "stream" "iterator" "values" "filter" "sorted" "findFirst" "subList" "append"))
