((compilation_unit) @file (#set! top_level "namespace") (#set! implicit_self) (#set! open_types))

[(class_definition name: (_) @name) (object_definition name: (_) @name) (trait_definition name: (_) @name)
 (enum_definition name: (_) @name) (package_object name: (_) @name)] @class
(instance_expression . (_) @base (template_body) @class)
(extends_clause type: [(type_identifier) (generic_type) (stable_type_identifier)] @base)
(type_parameters name: (_) @type_parameter)
[(function_definition name: (_) @name return_type: (_)? @type) (function_declaration name: (_) @name return_type: (_)? @type)
 (lambda_expression)] @function
[(block) (indented_block) (case_clause) (for_expression)] @scope

[(parameter name: (_) @variable type: (_) @type) (class_parameter name: (_) @variable type: (_) @type) (binding name: (_) @variable type: (_)? @type)
 (val_definition pattern: (identifier) @variable type: (_)? @type value: (_) @value) (val_declaration name: (_) @variable type: (_) @type)
 (var_definition pattern: (identifier) @variable type: (_)? @type value: (_) @value) (type_definition name: (_) @variable type: (_)? @type)
 (typed_pattern pattern: (identifier) @variable type: (_) @type) (lambda_expression parameters: (identifier) @variable)
 (enumerator . (identifier) @variable) (simple_enum_case name: (_) @variable) (full_enum_case name: (_) @variable)]
([(case_class_pattern pattern: (identifier) @variable) (tuple_pattern (identifier) @variable) (case_clause pattern: (identifier) @variable)]
 (#match? @variable "^[a-z]"))

(import_declaration (identifier) @object . (identifier) @name @member)
(import_declaration (identifier) . (identifier) @alias @value .)
(import_declaration (identifier) @wildcard . (namespace_wildcard))
(import_declaration (identifier) @value . (namespace_selectors [
  (identifier) @alias @key (arrow_renamed_identifier name: (_) @key alias: (_) @alias) (as_renamed_identifier name: (_) @key alias: (_) @alias)]))

[(identifier) (type_identifier)] @use
(package_identifier (identifier) @ignore)
(arguments (assignment_expression left: (identifier) @words))
[(field_expression value: (_) @object field: (_) @name) (stable_type_identifier . (_) @object (type_identifier) @name .)
 (stable_identifier . (_) @object (identifier) @name .)] @member
(infix_expression left: (_) @object operator: (identifier) @name) @call
[(call_expression function: (_) @callee) (instance_expression . (_) @callee)] @call
((identifier) @self (#eq? @self "this"))
((identifier) @super (#eq? @super "super"))
[(parenthesized_expression (_) @value) (generic_function function: (_) @value)] @same
(generic_type type: (_) @value type_arguments: (_ (_) @argument)) @generic
