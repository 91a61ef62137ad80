(template_declaration) @wrapper
(translation_unit (using_declaration) @head)

(class_specifier name: (_) @name body: (_)) @type
(concept_definition name: (_) @name) @type
(alias_declaration name: (_) @name) @value
(class_specifier (base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @base)) @derived
(struct_specifier (base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @base)) @derived

(call_expression
  function: (qualified_identifier name: [(identifier) @reference (qualified_identifier name: (identifier) @reference)]))
(qualified_identifier scope: (namespace_identifier) @reference)
(template_function name: (identifier) @reference)
(template_method name: (field_identifier) @reference)

(init_declarator declarator: (identifier) @name value: (lambda_expression body: (_) @body)) @function @since_2
