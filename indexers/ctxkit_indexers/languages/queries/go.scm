(comment) @comment
(package_clause (package_identifier) @namespace) @head
(import_declaration) @head
(import_spec path: (_) @module) @import

(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @function

(type_spec name: (_) @name type: [(struct_type (field_declaration_list) @body) (interface_type "{" @body)]) @type
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @base)))) @derived
(type_spec type: (interface_type (type_elem . [(type_identifier) (qualified_type)] @base .))) @derived

(const_spec (identifier) @name) @value
(var_spec (identifier) @name) @value
(field_declaration name: (_) @name) @value
(method_elem name: (_) @name) @value

(call_expression function: [(identifier) @reference (selector_expression field: (_) @reference)])
(type_identifier) @reference

(short_var_declaration
  left: (expression_list . (identifier) @name .)
  right: (expression_list . (func_literal body: (_) @body) .)) @function @since_2
