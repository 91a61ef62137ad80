[(line_comment) (block_comment)] @comment
(annotation) @attribute
(package_header (qualified_identifier) @namespace) @head
(file_annotation) @head
(import (qualified_identifier) @module "*"? @imported) @import

(function_declaration name: (_) @name (function_body)? @body) @function
(secondary_constructor "constructor" @name (block)? @body) @function

(class_declaration name: (_) @name [(class_body) (enum_class_body)]? @body) @type
(object_declaration name: (_) @name (class_body)? @body) @type
(companion_object name: (_) @name (class_body)? @body) @type
(type_alias type: (_) @name) @value
(_ (delegation_specifiers (delegation_specifier) @base)) @derived

(property_declaration (variable_declaration (identifier) @name)) @value
(enum_entry (identifier) @name) @value
(block (property_declaration) @ignore)
(lambda_literal (property_declaration) @ignore)

(call_expression . [(identifier) @reference (navigation_expression (identifier) @reference .)])
(navigation_expression . (identifier) @reference (#match? @reference "^[A-Z]"))
(callable_reference (identifier) @reference)
(user_type (identifier) @reference)
