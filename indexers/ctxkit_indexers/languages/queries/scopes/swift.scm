((source_file) @file (#set! top_level "global") (#set! implicit_self) (#set! open_types))

[(class_declaration name: (type_identifier) @name) (protocol_declaration name: (_) @name)] @class
(class_declaration name: (user_type) @owner) @extension
(inheritance_specifier inherits_from: (_) @base)
(type_parameter . (type_identifier) @type_parameter (user_type)? @type)
[(function_declaration "func" . (simple_identifier) @name) (protocol_function_declaration "func" . (simple_identifier) @name)
 (lambda_literal) (subscript_declaration) (computed_property)] @function
[(function_declaration "->" . (_) @type) (protocol_function_declaration "->" . (_) @type)] @function
(init_declaration "init" @name) @constructor
[(statements) (for_statement) (if_statement) (switch_entry)] @scope

(parameter (simple_identifier) @variable . ":" [(user_type) (optional_type) (array_type) (function_type)]? @type)
(property_declaration name: (pattern bound_identifier: (_) @variable) (type_annotation)? @type value: (_)? @value)
(protocol_property_declaration name: (pattern bound_identifier: (_) @variable) (type_annotation) @type)
(for_statement item: (pattern bound_identifier: (_) @variable) collection: (_) @each)
[(if_statement bound_identifier: (_) @variable . "=" . (_) @value) (guard_statement bound_identifier: (_) @variable . "=" . (_) @value)]
[(lambda_parameter name: (simple_identifier) @variable) (enum_entry name: (simple_identifier) @variable)
 (typealias_declaration "typealias" . (type_identifier) @variable "=" . (_) @type)]

[(simple_identifier) (type_identifier)] @use
[(value_argument_label (_) @ignore) (parameter external_name: (_) @ignore)]
; The type before `.name` may be left to the compiler.
[(prefix_expression "." (simple_identifier) @words) (pattern "." . (simple_identifier) @words)]
(navigation_expression target: (_) @object suffix: (navigation_suffix suffix: (simple_identifier) @name)) @member
(user_type (type_identifier) @object . (type_identifier) @name @member)
(user_type (type_identifier) @value .) @same
(user_type (type_identifier) @value . (type_arguments (_) @argument)) @generic
[(call_expression . (_) @callee (call_suffix [(value_arguments "(") (lambda_literal)])) (constructor_expression constructed_type: (_) @callee)] @call
(self_expression) @self
([(simple_identifier) (type_identifier)] @self (#eq? @self "Self"))
(super_expression) @super
(line_string_literal) @literal
[(type_annotation (_) @value) (optional_type wrapped: (_) @value) (postfix_expression target: (_) @value) (try_expression expr: (_) @value)
 (await_expression expr: (_) @value) (opaque_type (_) @value) (existential_type (_) @value)] @same
(array_type (_) @argument) @list
