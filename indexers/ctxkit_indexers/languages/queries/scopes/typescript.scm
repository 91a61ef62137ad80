; inherits: ecmascript

[(abstract_class_declaration name: (_) @name) (interface_declaration name: (_) @name) (enum_declaration name: (_) @name)] @class
(type_alias_declaration name: (_) @name) @class
(type_alias_declaration value: (_) @base)
(object_type) @class
[(internal_module name: (identifier) @name) (module name: (identifier) @name)] @namespace
[(internal_module body: (_) @not_scope) (module body: (_) @not_scope)]
[(extends_clause value: (_) @base) (implements_clause (_) @base) (extends_type_clause type: (_) @base)]
(variable_declarator type: (_) @base value: (object) @class)
[(as_expression (object) @class (_) @base) (satisfies_expression (object) @class (_) @base)]
(function_declaration return_type: (_) @base body: (statement_block (return_statement (object) @class)))
(type_parameter name: (_) @type_parameter constraint: (constraint (_) @type)?)
[(function_signature name: (_) @name) (method_signature name: (_) @name) (abstract_method_signature name: (_) @name)] @function
(method_signature ["get" "set"]) @property
(abstract_method_signature ["get" "set"]) @property
[(function_declaration return_type: (_) @type) (function_signature return_type: (_) @type) (function_expression return_type: (_) @type)
 (arrow_function return_type: (_) @type) (method_definition return_type: (_) @type) (method_signature return_type: (_) @type)
 (abstract_method_signature return_type: (_) @type) (function_type return_type: (_) @type)] @function
[(call_signature) (construct_signature) (constructor_type) (index_signature) (conditional_type)] @scope

(variable_declarator name: (identifier) @variable type: (_) @type)
[(required_parameter pattern: (identifier) @variable type: (_)? @type value: (_)? @value) (optional_parameter pattern: (identifier) @variable type: (_)? @type)]
(required_parameter pattern: (rest_pattern (identifier) @variable) type: (_) @type)
(required_parameter pattern: (object_pattern (shorthand_property_identifier_pattern) @variable @key) type: (_) @value)
((required_parameter pattern: (this) @variable type: (_) @type))
[(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @field type: (_)? @type)
 (optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @field type: (_)? @type)]
((call_expression
  function: (member_expression object: (_) @each property: (_) @_visits)
  arguments: (arguments . (arrow_function parameters: (formal_parameters . (required_parameter pattern: (identifier) @variable)))))
 (#any-of? @_visits "forEach" "map" "flatMap" "filter" "find" "findIndex" "some" "every"))
(public_field_definition name: (_) @variable type: (_)? @type value: (_)? @value)
(property_signature name: (_) @variable type: (_)? @type)
(enum_body [(property_identifier) @variable (enum_assignment name: (_) @variable)])
[(index_signature name: (_) @variable) (mapped_type_clause name: (_) @type_parameter) (infer_type . (type_identifier) @type_parameter)]
((import_require_clause (identifier) @alias source: (_) @module) (#set! key "default"))
((export_statement "=" @alias (_) @value) (#set! name "default"))

(type_identifier) @use
[(nested_type_identifier module: (_) @object name: (_) @name) (nested_identifier object: (_) @object property: (_) @name)] @member
(lookup_type . (_) @object (literal_type (string) @name)) @member
(this_type) @self
((predefined_type) @literal (#not-match? @literal "any|unknown|object"))
(literal_type) @literal
[(type_annotation (_) @value) (parenthesized_type (_) @value) (union_type (_) @value) (intersection_type (_) @value) (readonly_type (_) @value)
 (non_null_expression (_) @value) (satisfies_expression . (_) @value) (type_query (_) @value) (instantiation_expression . (_) @value)] @same
(as_expression (_) . (_) @value .) @same
(as_expression . (_) @value "const") @same
(generic_type name: (_) @value type_arguments: (type_arguments (_) @argument)) @generic
(new_expression constructor: (_) @value type_arguments: (type_arguments (_) @argument)) @generic
((generic_type name: (_) @_wrapper type_arguments: (type_arguments . (_) @value)) @same
 (#any-of? @_wrapper "Promise" "Partial" "Required" "Readonly" "Pick" "Omit" "NonNullable" "Awaited" "Exclude" "Extract" "InstanceType"))
((generic_type name: (_) @_computed) @unknown (#any-of? @_computed "ReturnType" "Parameters"))
(array_type (_) @argument) @list
