(comment) @comment
(attribute_list) @attribute
[(php_tag) (declare_statement)] @head
(namespace_definition name: (_) @namespace @head)
(namespace_use_declaration) @import
[(require_expression (_) @module) (require_once_expression (_) @module)
 (include_expression (_) @module) (include_once_expression (_) @module)] @import

(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function

(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(class_declaration [(base_clause (_) @base) (class_interface_clause (_) @base)]) @derived
(class_declaration body: (declaration_list (use_declaration [(name) (qualified_name)] @base))) @derived
(interface_declaration (base_clause (_) @base)) @derived
(enum_declaration (class_interface_clause (_) @base)) @derived

(const_declaration (const_element . (name) @name)) @value
(property_declaration (property_element name: (variable_name (name) @name))) @value
(enum_case name: (_) @name) @value

(function_call_expression function: [(name) @reference (qualified_name (name) @reference)])
(member_call_expression name: (name) @reference)
(nullsafe_member_call_expression name: (name) @reference)
(scoped_call_expression name: (name) @reference)
(scoped_call_expression scope: [(name) @reference (qualified_name (name) @reference)])
(class_constant_access_expression . [(name) @reference (qualified_name (name) @reference)])
(object_creation_expression [(name) @reference (qualified_name (name) @reference)])
(named_type [(name) @reference (qualified_name (name) @reference)])
(binary_expression operator: "instanceof" right: (name) @reference)
(attribute (name) @reference)

(assignment_expression left: (variable_name (name) @name) right: (anonymous_function body: (_) @body)) @function @since_2
(function_call_expression
  function: (name) @_verb
  arguments: (arguments . (argument (_ . (string_content) @name .)))
  (#eq? @_verb "define")) @value @since_2
