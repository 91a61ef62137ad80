[(line_comment) (block_comment)] @comment
(attribute_item) @attribute
(inner_attribute_item) @head

(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name ["{" "(" "["] @body) @function
(macro_invocation macro: (identifier) @_macro (token_tree . (identifier) @name) @body (#match? @_macro "test")) @test

(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(union_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(source_file (type_item name: (_) @name) @type)
(impl_item type: (_) @name) @extension
(impl_item trait: (_) @base) @derived
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @base)) @derived

(const_item name: (_) @name) @value
(static_item name: (_) @name) @value
(field_declaration name: (_) @name) @value
(enum_variant name: (_) @name) @value
(associated_type name: (_) @name) @value
(declaration_list (type_item name: (_) @name) @value)

(use_declaration argument: (_) @module) @import
(mod_item name: (_) @module !body) @import
(extern_crate_declaration name: (_) @module) @import

(call_expression
  function: [(identifier) @reference (field_expression field: (_) @reference) (scoped_identifier name: (_) @reference)])
(generic_function
  function: [(identifier) @reference (field_expression field: (_) @reference) (scoped_identifier name: (_) @reference)])
(scoped_identifier path: (identifier) @reference (#match? @reference "^[A-Z]"))
(macro_invocation macro: (identifier) @reference)
(type_identifier) @reference

(let_declaration pattern: (identifier) @name value: (closure_expression body: (_) @body)) @function @since_2
