(comment) @comment
(builtin_function (builtin_identifier) @_verb (arguments (string) @module) (#eq? @_verb "@import")) @import

(function_declaration name: (_) @name) @function
(test_declaration [(string) (identifier)] @name (block) @body) @test

(variable_declaration
  . (identifier) @name
  [(struct_declaration) (enum_declaration) (union_declaration) (opaque_declaration) (error_set_declaration)] @body) @type

(source_file (variable_declaration . (identifier) @name) @value)
(struct_declaration (variable_declaration . (identifier) @name) @value)
(container_field name: (_) @name) @value
(variable_declaration
  [(builtin_function (builtin_identifier) @_verb) (field_expression object: (builtin_function (builtin_identifier) @_verb))]
  (#eq? @_verb "@import")) @ignore

(call_expression function: [(identifier) @reference (field_expression member: (_) @reference)])
((identifier) @reference (#match? @reference "^[A-Z]"))
