(comment) @comment
(function_call name: (identifier) @_verb arguments: (arguments . (string content: (_) @module) .) (#eq? @_verb "require")) @import

(function_declaration name: (_) @name) @function
(assignment_statement (variable_list . name: (_) @name) (expression_list . value: (function_definition body: (_)? @body))) @function
(field name: (identifier) @name value: (function_definition body: (_)? @body)) @function
(function_call
  name: (identifier) @_runner
  arguments: (arguments . (string) @name (function_definition body: (_)? @body))
  (#any-of? @_runner "describe" "context" "it" "test")) @test

(chunk (assignment_statement (variable_list name: (_) @name)) @value)
(chunk (variable_declaration (assignment_statement (variable_list name: (_) @name)) @value))
(assignment_statement (expression_list . (function_call name: (identifier) @_verb)) (#eq? @_verb "require")) @ignore

(function_call
  name: [(identifier) @reference (dot_index_expression field: (_) @reference) (method_index_expression method: (_) @reference)])
