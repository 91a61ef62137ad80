[(line_comment) (block_comment)] @comment
[(annotation) (marker_annotation)] @attribute
(package_declaration [(identifier) (scoped_identifier)] @namespace) @head
(import_declaration [(identifier) (scoped_identifier)] @module (asterisk)? @imported) @import

(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(compact_constructor_declaration name: (_) @name) @function
(annotation_type_element_declaration name: (_) @name) @function

(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(annotation_type_declaration name: (_) @name) @type
(class_declaration superclass: (superclass (_) @base)) @derived
(class_declaration interfaces: (super_interfaces (type_list (_) @base))) @derived
(enum_declaration interfaces: (super_interfaces (type_list (_) @base))) @derived
(record_declaration interfaces: (super_interfaces (type_list (_) @base))) @derived
(interface_declaration (extends_interfaces (type_list (_) @base))) @derived

(field_declaration declarator: (variable_declarator name: (_) @name)) @value
(constant_declaration declarator: (variable_declarator name: (_) @name)) @value
(enum_constant name: (_) @name) @value

(method_invocation name: (_) @reference)
(method_invocation object: (identifier) @reference (#match? @reference "^[A-Z]"))
(field_access object: (identifier) @reference (#match? @reference "^[A-Z]"))
(method_reference (identifier) @reference)
(annotation name: (identifier) @reference)
(marker_annotation name: (identifier) @reference)
(type_identifier) @reference

(local_variable_declaration (variable_declarator name: (_) @name value: (lambda_expression body: (_) @body))) @function @since_2
