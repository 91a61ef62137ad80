; C, and what C++ shares with it. A value whose declarator declares a function is a prototype.
(comment) @comment
(preproc_include path: [(string_literal) (system_lib_string)] @module) @import

(function_definition declarator: (_) @declarator) @function

(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type
(type_definition type: (_ body: (_) @body) declarator: (_) @declarator) @type
(type_definition type: (_ !body) declarator: (_) @declarator) @value

(preproc_def name: (_) @name value: (_)) @value
(preproc_function_def name: (_) @name) @value
(declaration declarator: (_) @declarator) @value
(field_declaration declarator: (_) @declarator) @value
(enumerator name: (_) @name) @value

(call_expression function: [(identifier) @reference (field_expression field: (field_identifier) @reference)])
(type_identifier) @reference
