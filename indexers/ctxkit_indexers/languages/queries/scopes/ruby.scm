((program) @file (#set! top_level "global") (#set! implicit_self) (#set! open_types))

[(class name: [(constant) @name (scope_resolution name: (_) @name)]) (module name: [(constant) @name (scope_resolution name: (_) @name)])] @class
(superclass (_) @base)
((call !receiver method: (identifier) @_mixes arguments: (_ [(constant) (scope_resolution)] @base)) (#any-of? @_mixes "include" "extend" "prepend"))
[(method name: (_) @name) (singleton_method name: (_) @name)] @function
((method name: (_) @name) @constructor (#eq? @name "initialize"))
[(block) (do_block) (lambda)] @scope

[(method_parameters (identifier) @assigned) (block_parameters (identifier) @assigned) (lambda_parameters (identifier) @assigned)
 (destructured_parameter (identifier) @assigned) (optional_parameter name: (_) @assigned) (keyword_parameter name: (_) @assigned)
 (splat_parameter name: (_) @assigned) (hash_splat_parameter name: (_) @assigned) (block_parameter name: (_) @assigned)
 (left_assignment_list (identifier) @assigned) (exception_variable (identifier) @assigned) (for pattern: (identifier) @assigned)]
[(assignment left: [(identifier) @assigned (constant) @assigned (instance_variable) @field] right: (_) @value)
 (operator_assignment left: [(identifier) @assigned (instance_variable) @field] operator: "||=" right: (_) @value)]
(alias name: (_) @variable)
((call !receiver method: (identifier) @_defines arguments: (_ (simple_symbol) @field))
 (#any-of? @_defines "attr_reader" "attr_writer" "attr_accessor" "define_method"))

[(identifier) (constant) (instance_variable)] @use
; A symbol may name a method, as in `map(&:total)` or `before_action :total`.
[(block_argument (simple_symbol) @words) (pair value: (simple_symbol) @words)
 (array (simple_symbol) @words) (bare_symbol) @words (pair key: (hash_key_symbol) @use !value)]
((call method: (_) @_takes arguments: (_ (simple_symbol) @words)) (#not-match? @_takes "^(attr_|define_method$)"))
(scope_resolution scope: (_)? @object name: (_) @name) @member
(call receiver: (_)? @object method: [(identifier) (constant)] @name) @call
((call receiver: (_) @callee method: (identifier) @_new @words) @call (#eq? @_new "new"))
(self) @self
[(string) (integer) (float) (array) (hash) (regex)] @literal
(parenthesized_statements (_) @value .) @same
((call receiver: (_) @value method: (identifier) @_keeps) @passes (#any-of? @_keeps "dup" "clone" "freeze" "tap" "class"))
