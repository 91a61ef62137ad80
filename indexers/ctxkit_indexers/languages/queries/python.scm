(comment) @comment
(decorator) @attribute
(module . (comment)* . (expression_statement . (string) .) @module_doc)

(function_definition name: (identifier) @name body: (block . (expression_statement . (string) @docstring .)?) @body) @function
(class_definition name: (identifier) @name body: (block . (expression_statement . (string) @docstring .)?) @body) @type
(class_definition
  superclasses: (argument_list
    [(identifier) @base
     (attribute attribute: (identifier) @base)
     (subscript value: [(identifier) @base (attribute attribute: (identifier) @base)])])) @derived

; Those inside functions are dropped as locals.
(assignment left: [(identifier) @name (pattern_list (identifier) @name) (tuple_pattern (identifier) @name)]) @value
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @value

[(import_statement) (import_from_statement) (future_import_statement)] @import

(call function: [(identifier) @reference (attribute attribute: (identifier) @reference)])
(decorator [(identifier) @reference (attribute attribute: (identifier) @reference)])
(raise_statement . [(identifier) @reference (attribute attribute: (identifier) @reference)])
(except_clause
  [(identifier) @reference
   (attribute attribute: (identifier) @reference)
   (tuple (identifier) @reference)
   (as_pattern . [(identifier) @reference (attribute attribute: (identifier) @reference) (tuple (identifier) @reference)])])
(type
  [(identifier) @reference
   (attribute attribute: (identifier) @reference)
   (generic_type (identifier) @reference)
   (binary_operator (identifier) @reference)])
