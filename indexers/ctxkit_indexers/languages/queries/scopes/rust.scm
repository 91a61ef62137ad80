((source_file) @file (#set! separator "::") (#set! bare_modules) (#set! open_types))

[(function_item name: (_) @name return_type: (_)? @type) (function_signature_item name: (_) @name return_type: (_)? @type)
 (macro_definition name: (_) @name) (closure_expression)] @function
[(struct_item name: (_) @name) (enum_item name: (_) @name) (union_item name: (_) @name) (trait_item name: (_) @name)] @class
(enum_variant name: (_) @name body: (field_declaration_list)) @class
(impl_item type: (_) @owner) @extension
(impl_item trait: (_) @base)
(trait_item bounds: (trait_bounds (_) @base))
(mod_item name: (_) @name body: (_)) @namespace
((mod_item body: (_ "{" @alias)) (#set! name "super") (#set! module "self"))
(type_parameter name: (_) @type_parameter bounds: (_)? @type)
[(block) (match_arm) (for_expression) (if_expression) (while_expression)] @scope

[(field_declaration name: (_) @variable type: (_) @type) (parameter pattern: (identifier) @variable type: (_) @type)
 (const_item name: (_) @variable type: (_) @type) (static_item name: (_) @variable type: (_) @type)
 (type_item name: (_) @variable type: (_) @type) (associated_type name: (_) @variable)]
(enum_item name: (_) @type @use body: (_ (enum_variant name: (_) @variable body: (ordered_field_declaration_list)? .)))
(let_declaration pattern: (identifier) @variable type: (_)? @type value: (_)? @value)
(for_expression pattern: (identifier) @variable value: (_) @each)
((_ pattern: (tuple_struct_pattern type: (identifier) @_holds . (identifier) @variable .) value: (_) @each) (#any-of? @_holds "Some" "Ok"))
(field_pattern name: (shorthand_field_identifier) @variable)
; In a pattern, a capitalised name is a constant or a variant.
([(tuple_pattern (identifier) @variable) (tuple_struct_pattern type: (_) (identifier) @variable) (slice_pattern (identifier) @variable)
  (ref_pattern (identifier) @variable) (mut_pattern (identifier) @variable) (reference_pattern (identifier) @variable)
  (captured_pattern . (identifier) @variable) (match_pattern . (identifier) @variable) (field_pattern pattern: (identifier) @variable)
  (closure_parameters (identifier) @variable)]
 (#match? @variable "^[a-z_]"))

[(use_declaration argument: (scoped_identifier name: (_) @alias) @value) (use_list (scoped_identifier name: (_) @alias) @value)
 (use_list (identifier) @alias @value) (use_as_clause path: (_) @value alias: (_) @alias)]
(scoped_use_list path: [(identifier) @alias @use (scoped_identifier name: (_) @alias)] @value list: (use_list (self)))
(use_wildcard (_) @wildcard)
; The first name of each path in `a::{b, c::d}` is a member of `a`.
(scoped_use_list path: (_) @object list: (use_list [
  (identifier) @name @member (_ . (identifier) @name @member) (_ . (_ . (identifier) @name @member))
  (_ . (_ . (_ . (identifier) @name @member)))]))

[(identifier) (type_identifier) (crate) (super)] @use
[(lifetime (identifier) @ignore) (label (identifier) @ignore) (mod_item name: (_) @ignore)]
[(field_expression value: (_) @object field: (_) @name) (scoped_identifier path: (_) @object name: (_) @name)
 (scoped_type_identifier path: (_) @object name: (_) @name)] @member
(struct_expression name: (_) @object body: (_ [(field_initializer field: (_) @name) (shorthand_field_initializer (identifier) @name @use)] @member))
(struct_pattern type: (_) @object (field_pattern name: (_) @name) @member)
(call_expression function: (_) @callee) @call
(self) @self
([(identifier) (type_identifier)] @self (#eq? @self "Self"))
[(scoped_identifier path: (self) @module) (scoped_use_list path: (self) @module) (use_wildcard (self) @module)]
[(string_literal) (raw_string_literal) (integer_literal) (float_literal) (primitive_type)] @literal
[(reference_type type: (_) @value) (pointer_type type: (_) @value) (abstract_type trait: (_) @value) (dynamic_type trait: (_) @value)
 (bounded_type (_) @value) (trait_bounds (_) @value) (bracketed_type (_) @value) (qualified_type type: (_) @value)
 (reference_expression value: (_) @value) (parenthesized_expression (_) @value) (await_expression (_) @value)
 (unary_expression "*" (_) @value) (type_cast_expression type: (_) @value) (struct_expression name: (_) @value)
 (generic_function function: (_) @value) (generic_type_with_turbofish type: (_) @value)] @same
(generic_type type: (_) @value type_arguments: (_ [(type_identifier) (scoped_type_identifier) (generic_type) (reference_type) (primitive_type) (tuple_type) (dynamic_type) (array_type)] @argument)) @generic
((generic_type type: (_) @_pointer type_arguments: (_ (_) @value .)) @same (#match? @_pointer "(^|::)(Box|Rc|Arc|Pin|Cow|Ref|RefMut|[A-Z]\\w+Guard)$"))
((generic_type type: (_) @_result type_arguments: (_ . (_) @argument)) @list (#match? @_result "Result$"))
(array_type element: (_) @argument) @list
[(try_expression (_) @value) (index_expression . (_) @value . [(identifier) (integer_literal) (field_expression)])] @element
((call_expression function: (field_expression value: (_) @value field: (_) @_takes)) @element (#any-of? @_takes "unwrap" "expect" "unwrap_or" "unwrap_or_else"))
((call_expression function: (field_expression value: (_) @value field: (_) @_keeps)) @passes
 (#any-of? @_keeps "clone" "as_ref" "as_mut" "iter" "iter_mut" "into_iter" "ok" "map_err" "context" "with_context"))

; A macro's arguments are bare tokens, in which members and calls are told by what stands beside them.
(token_tree (_) @object . ["." "::"] . (identifier) @name @member)
(token_tree (identifier) @callee . (token_tree . "(") @call)
(token_tree (string_literal) @words (#match? @words "[{][A-Z]"))
(attribute (token_tree (string_literal) @words))
