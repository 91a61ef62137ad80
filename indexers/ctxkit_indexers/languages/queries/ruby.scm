(comment) @comment

(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(call
  method: (identifier) @_runner
  arguments: (argument_list . [(string) (constant) (scope_resolution) (simple_symbol)] @name)
  block: [(do_block "do" @body) (block "{" @body)]
  (#any-of? @_runner "describe" "context" "feature" "shared_examples" "it" "specify" "scenario" "test")) @test

(class name: (_) @name) @type
(module name: (_) @name) @mixin
(class superclass: (superclass [(constant) (scope_resolution)] @base)) @derived
(_
  body: (body_statement (call !receiver method: (identifier) @_verb arguments: (argument_list [(constant) (scope_resolution)] @base)))
  (#any-of? @_verb "include" "extend" "prepend")) @derived

(assignment left: (constant) @name) @value
(alias name: (_) @name) @value
(call
  !receiver
  method: (identifier) @_verb
  arguments: (argument_list (simple_symbol) @name)
  (#any-of? @_verb "attr_reader" "attr_writer" "attr_accessor")) @value

(call
  method: (identifier) @_verb
  arguments: (argument_list (string . (string_content) @module .) .)
  (#any-of? @_verb "require" "require_relative" "autoload")) @import

(call method: (identifier) @reference)
(constant) @reference

(call
  !receiver
  method: (identifier) @_verb
  arguments: (argument_list . [(simple_symbol) @name (string . (string_content) @name .)])
  (#any-of? @_verb "define_method" "define_singleton_method")) @function @since_2
(call !receiver method: (identifier) @_verb arguments: (argument_list . (simple_symbol) @name (lambda)) (#eq? @_verb "scope")) @function @since_2
(call
  !receiver
  method: (identifier) @_verb
  arguments: (argument_list . (simple_symbol) @name)
  (#any-of? @_verb "alias_method" "has_many" "has_one" "belongs_to")) @value @since_2
