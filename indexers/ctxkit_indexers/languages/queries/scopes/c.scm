; C, and what C++ shares with it. Pointers and arrays count as what they hold. A prototype is a use, so that a call
; always leads to the definition.
((translation_unit) @file (#set! top_level "global") (#set! implicit_self) (#set! open_types))

(function_definition type: (_)? @type) @function
(function_definition declarator: [
  (function_declarator declarator: [(identifier) (field_identifier)] @name)
  (_ (function_declarator declarator: [(identifier) (field_identifier)] @name))
  (_ (_ (function_declarator declarator: [(identifier) (field_identifier)] @name)))]) @function
[(struct_specifier name: (type_identifier)? @name body: (_)) (union_specifier name: (type_identifier)? @name body: (_))] @class
[(compound_statement) (for_statement)] @scope
[(declaration declarator: [(function_declarator) @scope (_ (function_declarator) @scope)])
 (field_declaration declarator: (function_declarator parameters: (_) @scope))
 (type_definition declarator: (function_declarator parameters: (_) @scope))]

(_ type: (_) @type declarator: [
  (identifier) @variable (field_identifier) @variable (type_identifier) @variable
  (pointer_declarator declarator: [(identifier) @variable (field_identifier) @variable (type_identifier) @variable (pointer_declarator declarator: [(identifier) (field_identifier)] @variable)])
  (array_declarator declarator: [(identifier) (field_identifier)] @variable)
  (pointer_declarator declarator: (array_declarator declarator: [(identifier) (field_identifier)] @variable))
  (init_declarator declarator: [(identifier) @variable (_ . (identifier) @variable) (_ declarator: (_ declarator: (identifier) @variable))])]
 (#not-eq? @type "auto"))
(function_declarator declarator: (parenthesized_declarator (pointer_declarator declarator: [(identifier) (field_identifier) (type_identifier)] @variable)))
[(enum_specifier name: (type_identifier) @variable body: (_)) (enumerator name: (_) @variable)]
([(preproc_def name: (_) @variable) (preproc_function_def name: (_) @variable)] (#set! scope "file"))

[(identifier) (type_identifier)] @use
(preproc_params (identifier) @ignore)
[(preproc_arg) @words (ERROR (field_identifier) @words) (field_designator (field_identifier) @words)]
(field_expression argument: (_) @object field: (field_identifier) @name) @member
(call_expression function: (_) @callee) @call
[(string_literal) (number_literal)] @literal
[(struct_specifier name: (_) @value !body) (union_specifier name: (_) @value !body) (type_descriptor type: (_) @value)
 (parenthesized_expression (_) @value) (pointer_expression argument: (_) @value) (cast_expression type: (_) @value)
 (subscript_expression argument: (_) @value)] @same
