; Everything is a call, so the called name tells what a node is.
(comment) @comment
(unary_operator operator: "@" operand: (call target: (identifier) @_tag) (#any-of? @_tag "doc" "typedoc")) @comment
(unary_operator
  operator: "@"
  operand: (call target: (identifier) @_tag)
  (#any-of? @_tag "spec" "impl" "deprecated" "tag")) @attribute

(call
  target: (identifier) @_verb
  (arguments
    . [(identifier) @name
       (call target: (identifier) @name)
       (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")]
    (keywords)? @body)
  (do_block)? @body
  (#any-of? @_verb "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate")) @function @overload
(call target: (identifier) @_verb (arguments . (string) @name) (do_block) @body (#any-of? @_verb "describe" "test" "property")) @test

(call target: (identifier) @_verb (arguments . (alias) @name) (do_block) @body (#any-of? @_verb "defmodule" "defprotocol")) @type
(call
  (arguments . (alias) @name)
  (do_block . (unary_operator operand: (call target: (identifier) @_tag)) @docstring)
  (#eq? @_tag "moduledoc")) @type
(call target: (identifier) @_verb (arguments . (alias) @name) (do_block) @body (#eq? @_verb "defimpl")) @extension
(call (do_block (call target: (identifier) @_verb (arguments . (alias) @base)) (#eq? @_verb "use"))) @derived

(unary_operator
  operator: "@"
  operand: (call target: (identifier) @name)
  (#not-match? @name "^(doc|typedoc|moduledoc|spec|impl|deprecated|tag|moduletag|behaviour|typep?|opaque|callback|derive)$")) @value
(unary_operator
  operator: "@"
  operand: (call target: (identifier) @_tag (arguments (binary_operator left: [(identifier) @name (call target: (identifier) @name)])))
  (#any-of? @_tag "type" "typep" "opaque" "callback")) @value

(call target: [(identifier) @reference (dot right: (identifier) @reference)])
(binary_operator operator: "|>" right: (identifier) @reference)
(alias) @reference
