[(comment) (block_comment)] @comment
(annotation) @attribute
(package_clause name: (_) @namespace @head)
(import_declaration) @import

(function_definition name: (_) @name) @function
(function_declaration name: (_) @name) @function

(class_definition name: (_) @name) @type
(object_definition name: (_) @name) @type
(trait_definition name: (_) @name) @type
(enum_definition name: (_) @name) @type
(package_object name: (_) @name) @type
(type_definition name: (_) @name) @value
(_ (extends_clause type: (_) @base)) @derived

(val_definition pattern: (identifier) @name) @value
(var_definition pattern: (identifier) @name) @value
(val_declaration name: (_) @name) @value
(given_definition name: (_) @name) @value
(simple_enum_case name: (_) @name) @value
(full_enum_case name: (_) @name) @value
(block [(val_definition) (var_definition)] @ignore)
(indented_block [(val_definition) (var_definition)] @ignore)

(call_expression function: [(identifier) @reference (field_expression field: (identifier) @reference)])
(generic_function function: [(identifier) @reference (field_expression field: (identifier) @reference)])
(field_expression value: (identifier) @reference (#match? @reference "^[A-Z]"))
(infix_expression operator: (identifier) @reference)
(type_identifier) @reference
