[(comment) (multiline_comment)] @comment
(attribute) @attribute
(import_declaration (identifier) @module) @import

(function_declaration "func" . name: _ @name (#not-match? @name "[:(\\s]")) @function
(protocol_function_declaration "func" . name: _ @name) @function
(init_declaration "init" @name) @function
(deinit_declaration "deinit" @name) @function
(subscript_declaration "subscript" @name (computed_property) @body) @function

(class_declaration name: (type_identifier) @name) @type
(class_declaration name: (user_type) @name) @extension
(protocol_declaration name: (_) @name) @type
(typealias_declaration "typealias" . (type_identifier) @name) @value
(_ (inheritance_specifier) @base) @derived

(property_declaration name: (pattern bound_identifier: (_) @name)) @value
(protocol_property_declaration name: (pattern bound_identifier: (_) @name)) @value
(enum_entry name: (simple_identifier) @name) @value
(statements (property_declaration) @ignore)

; The grammar takes all of `a + b.c` for what `a + b.c()` calls, so every member counts, called or not.
(navigation_suffix suffix: (simple_identifier) @reference)
(call_expression . [(simple_identifier) @reference (_ (simple_identifier) @reference .)])
(navigation_expression target: (simple_identifier) @reference (#match? @reference "^[A-Z]"))
(type_identifier) @reference
