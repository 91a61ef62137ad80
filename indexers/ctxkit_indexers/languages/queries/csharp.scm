[(comment) (documentation_comment)] @comment
(attribute_list) @attribute
(using_directive [(identifier) (qualified_name)] @module .) @import
(namespace_declaration name: (_) @namespace @head)
(file_scoped_namespace_declaration name: (_) @namespace @head)

(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(destructor_declaration name: (_) @name) @function
(local_function_statement name: (_) @name) @function
(operator_declaration "operator" @name) @function
(conversion_operator_declaration "operator" @name) @function
(indexer_declaration "this" @name [(accessor_list) (arrow_expression_clause)] @body) @function
(property_declaration name: (_) @name accessors: (accessor_list (accessor_declaration body: (block))) @body) @function

(class_declaration name: (_) @name) @type
(struct_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(delegate_declaration name: (_) @name) @type
(_ (base_list [(identifier) (generic_name) (qualified_name) (primary_constructor_base_type)] @base)) @derived

(property_declaration name: (_) @name) @value
(event_declaration name: (_) @name) @value
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @value
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @value
(enum_member_declaration name: (_) @name) @value

(invocation_expression function: [(identifier) @reference (member_access_expression name: (identifier) @reference)])
(member_binding_expression name: (identifier) @reference)
(member_access_expression expression: (identifier) @reference (#match? @reference "^[A-Z]"))
(generic_name (identifier) @reference)
(type_argument_list (identifier) @reference)
(attribute name: (identifier) @reference)
(method_declaration returns: (identifier) @reference)
(_ type: [(identifier) @reference (qualified_name name: (identifier) @reference)])
