; inherits: c
; Namespaces open no scope, because any file may add to one.

(class_specifier name: (type_identifier) @name body: (_)) @class
[(class_specifier name: (_ name: (type_identifier) @name) body: (_)) (struct_specifier name: (_ name: (type_identifier) @name) body: (_))] @class
(base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @base)
(lambda_expression) @function
(field_declaration type: (_) @type declarator: [
  (function_declarator declarator: (field_identifier) @name) (_ (function_declarator declarator: (field_identifier) @name))]) @function
(function_definition declarator: [
  (function_declarator declarator: [(qualified_identifier scope: (_) @owner name: (identifier) @name) (_ name: (qualified_identifier scope: (_) @owner name: (identifier) @name))])
  (_ (function_declarator declarator: [(qualified_identifier scope: (_) @owner name: (identifier) @name) (_ name: (qualified_identifier scope: (_) @owner name: (identifier) @name))]))]) @function
(field_declaration_list [
  (function_definition !type declarator: (function_declarator declarator: (identifier) @name)) @constructor
  (declaration !type declarator: (function_declarator declarator: (identifier) @name)) @constructor])
[(for_range_loop) (if_statement) (catch_clause)] @scope

((_ type: (_) @type declarator: [(reference_declarator [(identifier) (field_identifier)] @variable)]) (#not-eq? @type "auto"))
(declaration type: (placeholder_type_specifier) declarator: (init_declarator declarator: [(identifier) @variable (_ (identifier) @variable)] value: (_) @value))
(for_range_loop type: (placeholder_type_specifier) declarator: [(identifier) @variable (_ (identifier) @variable)] right: (_) @each)
(structured_binding_declarator (identifier) @variable)
(alias_declaration name: (_) @variable type: (_) @type)
; `Cart cart(items);` reads like a prototype.
(compound_statement (declaration type: (_) @type @callee declarator: (function_declarator declarator: (identifier) @variable) @not_scope) @call)
; A template's parameters stand outside what it declares, so they are bound beside it.
[(type_parameter_declaration (type_identifier) @variable) (optional_type_parameter_declaration name: (_) @variable)]

(namespace_identifier) @use
((namespace_identifier) @literal (#eq? @literal "std"))
(qualified_identifier scope: (_) @object name: [(identifier) @name (type_identifier) @name (template_function name: (_) @name)]) @member
((qualified_identifier scope: (_) @object name: [(qualified_identifier scope: (namespace_identifier) @name @member) (template_type name: (_) @name @member)])
 (#match? @object "^([A-Z]|std$)"))
(function_declarator declarator: [(qualified_identifier) @ignore (qualified_identifier name: (qualified_identifier) @ignore)])
(field_expression argument: (_) @object field: [(template_method name: (_) @name) (dependent_name (template_method name: (_) @name))]) @member
(field_initializer (field_identifier) @use @callee) @call
[(new_expression type: (_) @callee) (compound_literal_expression type: (_) @callee)] @call
(compound_statement (declaration type: (_) @callee declarator: [(identifier) (init_declarator declarator: (identifier) value: [(argument_list) (initializer_list)])]) @call)
(this) @self
; What stands before `::` in lower case may be a namespace, so the name is also sought as if it stood alone.
((qualified_identifier scope: (namespace_identifier) @_namespace name: (_) @value) @same (#match? @_namespace "^[a-z]") (#not-eq? @_namespace "std"))
[(qualified_identifier name: [(qualified_identifier) (template_type)] @value) (qualified_identifier !scope name: (_) @value)
 (template_function name: (_) @value)] @same
(template_type name: (_) @value arguments: (_ (_) @argument)) @generic
((template_type name: (_) @_pointer arguments: (_ . (_) @value)) @same (#match? @_pointer "^(unique_ptr|shared_ptr|optional)$"))
((call_expression function: [(template_function name: (_) @_makes arguments: (_ . (_) @value)) (_ name: (template_function name: (_) @_makes arguments: (_ . (_) @value)))]) @same
 (#match? @_makes "(_cast|^make_unique|^make_shared)$"))
((call_expression function: [(template_function name: (_) @_makes arguments: (_ . (type_descriptor type: (_) @callee) @call)) (_ name: (template_function name: (_) @_makes arguments: (_ . (type_descriptor type: (_) @callee) @call)))])
 (#match? @_makes "^make_(unique|shared)$"))
