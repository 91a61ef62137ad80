; What JavaScript and TypeScript share.
(comment) @comment
(decorator) @attribute
(program (expression_statement (string)) @head)

(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(assignment_expression
  left: [(identifier) (member_expression)] @name
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(assignment_expression
  left: [(identifier) (member_expression)] @name
  right: (assignment_expression right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)])) @function
(program
  (expression_statement (call_expression arguments: (arguments (function_expression name: (_) @name body: (_) @body))) @function))
(binary_expression right: (function_expression name: (_) @name) @function)
(pair key: (_) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(export_statement "default" @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(call_expression
  function: [(identifier) @_runner (member_expression object: (identifier) @_runner)]
  arguments: (arguments . [(string) (template_string)] @name [(arrow_function body: (_) @body) (function_expression body: (_) @body)])
  (#any-of? @_runner "describe" "context" "suite" "it" "test")) @test

(class_declaration name: (_) @name) @type
(class name: (_) @name) @type
(variable_declarator name: (identifier) @name value: (class !name body: (_) @body)) @type
(export_statement "default" @name value: (class !name body: (_) @body)) @type

(program [(lexical_declaration (variable_declarator name: (identifier) @name) @value)
          (variable_declaration (variable_declarator name: (identifier) @name) @value)])
(export_statement [(lexical_declaration (variable_declarator name: (identifier) @name) @value)
                   (variable_declaration (variable_declarator name: (identifier) @name) @value)])
(program (expression_statement (assignment_expression left: (member_expression) @name) @value))
(export_statement "default" @name value: (object)) @value
(variable_declarator name: (identifier) @name value: (object [(method_definition) (pair value: [(arrow_function) (function_expression)])])) @value
(parenthesized_expression
  [(function_expression body: (statement_block (_ (variable_declarator name: (identifier) @name) @value)))
   (arrow_function body: (statement_block (_ (variable_declarator name: (identifier) @name) @value)))])
(variable_declarator
  value: [(call_expression function: [(identifier) @_require (call_expression function: (identifier) @_require)])
          (member_expression object: (call_expression function: (identifier) @_require))]
  (#eq? @_require "require")) @ignore

(import_statement source: (string) @module) @import
(export_statement source: (string) @module) @import
(call_expression function: (import) arguments: (arguments . (string) @module)) @import
(call_expression function: (identifier) @_require arguments: (arguments . (string) @module) (#eq? @_require "require")) @import

(call_expression function: [(identifier) @reference (member_expression property: (_) @reference)])
(new_expression constructor: [(identifier) @reference (member_expression property: (_) @reference)])
(binary_expression operator: "instanceof" right: (identifier) @reference)
(decorator (identifier) @reference)
; A name that stands alone, which is how the names in a component's markup reach the parser.
(program (expression_statement [(identifier) @reference (member_expression property: (_) @reference)]))

(assignment_expression
  left: (member_expression) @_target
  right: [(function_expression name: (_) @name body: (_) @body) (generator_function name: (_) @name body: (_) @body)]
  (#eq? @_target "module.exports")) @function @since_2
(export_statement
  value: (call_expression arguments: (arguments . (function_expression name: (_) @name body: (_) @body)))) @function @since_2
; Only these are known to return a function. `items.map(...)` and `useMemo(...)` have the same shape.
(variable_declarator
  name: (identifier) @name
  value: (call_expression
    function: [(identifier) @_wrapper (member_expression property: (_) @_wrapper)]
    arguments: (arguments . [(arrow_function body: (_) @body) (function_expression body: (_) @body)]))
  (#match? @_wrapper "^(use[A-Za-z]*(Callback|Event|Fn)|memo|memoize|forwardRef|observer|debounce|throttle|cache|asyncHandler)$")) @function @since_2
