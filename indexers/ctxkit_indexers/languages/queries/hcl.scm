(comment) @comment

(config_file (body (block (identifier) . (string_lit (template_literal) @name) . (block_start) @body) @type))
(config_file
  (body (block (identifier) . (string_lit (template_literal) @owner) . (string_lit (template_literal) @name) . (block_start) @body) @type))

(config_file (body (attribute . (identifier) @name) @value))
(block . (identifier) @_kind (body (attribute . (identifier) @name) @value) (#eq? @_kind "locals"))

(get_attr (identifier) @reference)
(function_call (identifier) @reference)
