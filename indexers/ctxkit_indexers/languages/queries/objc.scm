; A method is named by the first word of its selector.
(module_import) @head

(method_definition (method_type) . (identifier) @name (compound_statement) @body) @function
(method_declaration (method_type) . (identifier) @name) @function

(class_interface "@interface" . (identifier) @name . [":" (parameterized_arguments)] @body) @type
(class_interface "@interface" . (identifier) @name . "(" @body) @extension
(class_implementation "@implementation" . (identifier) @name @body) @type
(protocol_declaration "@protocol" . (identifier) @name @body) @type
(class_interface superclass: (_) @base) @derived
(class_interface (parameterized_arguments (type_name (type_identifier) @base))) @derived
(protocol_declaration (protocol_reference_list (identifier) @base)) @derived

(struct_declaration (struct_declarator [(identifier) (pointer_declarator) (function_declarator)] @declarator)) @value

(message_expression receiver: (_) . method: (identifier) @reference)
(message_expression receiver: (identifier) @reference (#match? @reference "^[A-Z]"))
