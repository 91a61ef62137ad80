(function_signature name: (_) @name) @function @overload
(abstract_method_signature name: (_) @name) @function
(class_body (method_signature name: (_) @name) @function @overload)
(public_field_definition name: (_) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function

(abstract_class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(internal_module name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name value: (_) @body) @type

(public_field_definition name: (_) @name) @value
(interface_body [(property_signature name: (_) @name) (method_signature name: (_) @name)] @value)
(type_alias_declaration value: (object_type [(property_signature name: (_) @name) (method_signature name: (_) @name)] @value))
(enum_body [(property_identifier) @name (enum_assignment name: (_) @name)] @value)
(ambient_declaration (_ (variable_declarator name: (identifier) @name) @value))

(class_declaration (class_heritage [(extends_clause value: (_) @base) (implements_clause (_) @base)])) @derived
(abstract_class_declaration (class_heritage [(extends_clause value: (_) @base) (implements_clause (_) @base)])) @derived
(interface_declaration (extends_type_clause type: (_) @base)) @derived

(import_require_clause source: (string) @module) @import

(type_identifier) @reference
