((program) @file (#set! top_level "namespace") (#set! separate_methods) (#set! open_types))

[(class_declaration name: (_) @name) (interface_declaration name: (_) @name) (trait_declaration name: (_) @name)
 (enum_declaration name: (_) @name) (anonymous_class)] @class
[(base_clause (_) @base) (class_interface_clause (_) @base) (use_declaration [(name) (qualified_name)] @base)]
[(function_definition name: (_) @name return_type: (_)? @type) (method_declaration name: (_) @name return_type: (_)? @type)
 (anonymous_function) (arrow_function)] @function
((method_declaration name: (_) @name) @constructor (#eq? @name "__construct"))
(return_statement (_) @returned)

; A variable's name keeps its dollar sign, and a property's does not.
[(simple_parameter type: (_)? @type name: (_) @assigned) (property_promotion_parameter type: (_)? @type name: (_) @assigned)
 (variadic_parameter name: (_) @assigned) (catch_clause type: (_) @type name: (_) @assigned) (list_literal (variable_name) @assigned)
 (assignment_expression left: (variable_name) @assigned right: (_) @value)
 (foreach_statement . (_) . [(variable_name) @assigned (pair (variable_name) @assigned)])]
(property_declaration type: (_)? @type (property_element name: (variable_name (name) @variable)))
(property_promotion_parameter type: (_)? @type name: (variable_name (name) @field))
[(const_element . (name) @variable) (enum_case name: (_) @variable)]

(namespace_use_clause . (qualified_name (name) @alias) @value .)
(namespace_use_clause . (_) @value alias: (_) @alias)
(namespace_use_group (namespace_use_clause . (name) @alias @value .))
(namespace_use_declaration (namespace_name) @object @module body: (_ (namespace_use_clause . (name) @name @member)))
(namespace_use_clause (qualified_name (namespace_name) @module))
(qualified_name . "\\" . (namespace_name) @module)

[(name) (variable_name)] @use
[(variable_name (name) @ignore) (namespace_name (name) @ignore) (argument name: (_) @ignore)]
; A string may name a callable, as in `[$this, 'total']`.
((array_creation_expression . (_) . (array_element_initializer . (string) @words)) (#match? @words "^.\\w+.$"))
((argument (string) @words) (#match? @words "^.(\\w+::)?\\w+.$"))
[(member_access_expression object: (_) @object name: (name) @name) (nullsafe_member_access_expression object: (_) @object name: (name) @name)
 (scoped_property_access_expression scope: (_) @object name: (variable_name (name) @name))
 (class_constant_access_expression . (_) @object (name) @name .) (qualified_name (namespace_name)? @object (name) @name)] @member
[(member_call_expression object: (_) @object name: (name) @name) (nullsafe_member_call_expression object: (_) @object name: (name) @name)
 (scoped_call_expression scope: (_) @object name: (name) @name) (function_call_expression function: (_) @callee)
 (object_creation_expression . (_) @callee) (attribute . (_) @callee)] @call
([(variable_name) (relative_scope) (name)] @self (#any-of? @self "$this" "self" "static"))
((relative_scope) @super (#eq? @super "parent"))
((name) @unknown (#any-of? @unknown "object" "mixed"))
[(named_type (_) @value) (optional_type (_) @value) (union_type (_) @value) (intersection_type (_) @value) (type_list (_) @value)
 (parenthesized_expression (_) @value) (clone_expression (_) @value)] @same
