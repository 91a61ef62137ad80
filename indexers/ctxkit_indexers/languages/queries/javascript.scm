(field_definition property: (_) @name) @value
(field_definition property: (_) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(_ (class_heritage [(identifier) (member_expression)] @base)) @derived
