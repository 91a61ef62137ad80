[(comment) (marginalia)] @comment

(create_function (keyword_function) . (object_reference) @name (function_body)? @body) @function
(create_trigger (object_reference) @name . [(keyword_before) (keyword_after) (keyword_instead)]) @function

(create_table (object_reference) @name . [(column_definitions) (keyword_as)] @body) @type
(create_view (object_reference) @name (create_query) @body) @type
(create_materialized_view (object_reference) @name (create_query) @body) @type
(create_type (object_reference) @name) @type

(create_table (column_definitions (column_definition name: (_) @name) @value))
(create_index column: (identifier) @name) @value
(create_sequence (object_reference) @name) @value

(object_reference name: (identifier) @reference)
(field name: (identifier) @reference)
