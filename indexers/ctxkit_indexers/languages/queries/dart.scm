; A function's body is the node after its signature, which the grammar's `last_node` finds.
[(comment) (documentation_comment)] @comment
(annotation) @attribute
(library_name) @head
[(import_or_export (_ (_ (configurable_uri . (uri) @module))))
 (import_or_export (library_export (configurable_uri . (uri) @module)))
 (part_directive (uri) @module)
 (part_of_directive (uri) @module)] @import
(configuration_uri (uri) @module) @import

(program [(function_signature name: (_) @name) (getter_signature name: (_) @name) (setter_signature name: (_) @name)] @function)
(method_signature
  [(function_signature name: (_) @name) (getter_signature name: (_) @name) (setter_signature name: (_) @name)
   (operator_signature (binary_operator) @name)
   (constructor_signature (identifier) @name . (formal_parameter_list))
   (factory_constructor_signature (identifier) @name . (formal_parameter_list))]) @function
(declaration
  [(function_signature name: (_) @name) (getter_signature name: (_) @name) (setter_signature name: (_) @name)
   (constructor_signature (identifier) @name . (formal_parameter_list))
   (constant_constructor_signature (identifier) @name . (formal_parameter_list))
   (redirecting_factory_constructor_signature (identifier) @name . (formal_parameter_list))]) @function
(lambda_expression parameters: (function_signature name: (_) @name)) @function

(class_definition name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(mixin_declaration (identifier) @name (class_body) @body) @type
(extension_declaration name: (_) @name) @type
(extension_declaration !name class: (type_identifier) @name) @extension
(extension_type_declaration name: (_) @name) @type
(type_alias "typedef" . (type_identifier) @name "=") @type
(class_definition [(superclass (type_identifier) @base) (interfaces (type_identifier) @base)]) @derived
(class_definition (superclass (mixins (type_identifier) @base))) @derived

(static_final_declaration . (identifier) @name) @value
(initialized_identifier . (identifier) @name) @value
(enum_constant name: (_) @name) @value

((identifier) @reference . (selector))
(unconditional_assignable_selector (identifier) @reference)
(conditional_assignable_selector (identifier) @reference)
(cascade_selector (identifier) @reference)
(type_identifier) @reference
