; What JavaScript and TypeScript share.
(program) @file

[(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)] @function @rebinds_self
[(function_expression name: (_)? @name) (generator_function name: (_)? @name)] @function @rebinds_self
(arrow_function) @function
(arrow_function body: (expression) @returned)
(return_statement (_) @returned)
(method_definition name: (_) @name) @function
((class_body (method_definition name: (_) @name) @constructor) (#eq? @name "constructor"))
(method_definition ["get" "set"]) @property
[(class_declaration name: (_) @name) (class name: (_)? @name) (object)] @class
[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)] @scope
(assignment_expression
  left: (member_expression object: (member_expression object: (_) @owner property: (_) @_prototype) property: (_) @name)
  right: (function_expression) @function
  (#eq? @_prototype "prototype"))
(program (expression_statement (assignment_expression
  left: (member_expression object: (identifier) @owner property: (_) @name)
  right: [(function_expression) (arrow_function)] @function
  (#not-match? @owner "^(module|exports)$"))))

(lexical_declaration (variable_declarator name: (identifier) @variable value: (_)? @value))
((variable_declaration (variable_declarator name: (identifier) @variable value: (_)? @value)) (#set! scope "function"))
(variable_declarator name: (object_pattern [(shorthand_property_identifier_pattern) @variable @key
  (object_assignment_pattern left: (shorthand_property_identifier_pattern) @variable @key)
  (pair_pattern key: (property_identifier) @key value: (identifier) @variable)]) value: (_) @value)
(program (_ (variable_declarator name: (object_pattern [(shorthand_property_identifier_pattern) @alias @key
  (pair_pattern key: (property_identifier) @key value: (identifier) @alias)]) value: (_) @value)))
((variable_declarator name: (object_pattern [(shorthand_property_identifier_pattern) @alias @key
  (pair_pattern key: (property_identifier) @key value: (identifier) @alias)]) value: [(call_expression) (await_expression)] @value)
 (#match? @value "^(require|await import)[(]"))
(shorthand_property_identifier_pattern) @variable
[(pair_pattern value: (identifier) @variable) (array_pattern (identifier) @variable) (rest_pattern (identifier) @variable)
 (assignment_pattern left: (identifier) @variable) (arrow_function parameter: (_) @variable) (catch_clause parameter: (identifier) @variable)]
(for_in_statement kind: _ left: (identifier) @variable "of" right: (_) @each)
(for_in_statement kind: _ left: (identifier) @variable)
((call_expression
  function: (member_expression object: (_) @each property: (_) @_visits)
  arguments: (arguments . (arrow_function parameter: (_) @variable)))
 (#any-of? @_visits "forEach" "map" "flatMap" "filter" "find" "findIndex" "some" "every"))
(pair key: (property_identifier) @alias value: (identifier) @value)
(pair key: [(property_identifier) (string)] @variable value: (_) @value)
(object (shorthand_property_identifier) @alias @value @use)
(object (spread_element (_) @base))

(import_statement (import_clause (named_imports (import_specifier name: (_) @alias @key !alias))) source: (_) @module)
(import_statement (import_clause (named_imports (import_specifier name: _ @key alias: (_) @alias))) source: (_) @module)
(import_statement (import_clause (namespace_import (identifier) @alias)) source: (_) @module)
((import_statement (import_clause (identifier) @alias) source: (_) @module) (#set! key "default"))
(export_statement (export_clause (export_specifier name: _ @alias @key !alias)) source: (_) @module)
(export_statement (export_clause (export_specifier name: _ @key alias: _ @alias)) source: (_) @module)
(export_statement (export_clause (export_specifier name: (_) @value alias: _ @alias)) !source)
(export_statement (namespace_export (_) @alias) source: (_) @module)
(export_statement "*" source: (_) @module @wildcard)
((export_statement "default" @alias [value: (_) @value declaration: (_) @value]) (#set! name "default"))

; CommonJS.
((call_expression function: (identifier) @_require arguments: (arguments . (string) @module @value)) @same (#eq? @_require "require"))
(call_expression function: (import) arguments: (arguments . (string) @module @value)) @same
((variable_declarator name: (identifier) @alias value: (call_expression function: (identifier) @_require) @value)
 (#eq? @_require "require") (#set! key "default"))
((variable_declarator name: (identifier) @alias value: (member_expression object: (call_expression function: (identifier) @_require)) @value)
 (#eq? @_require "require"))
((assignment_expression left: (member_expression) @alias right: (_) @value)
 (#eq? @alias "module.exports") (#set! name "default") (#set! scope "file"))
((assignment_expression left: (member_expression object: (_) @_exports property: (_) @alias) right: [(identifier) (member_expression)] @value)
 (#any-of? @_exports "exports" "module.exports") (#set! scope "file"))
((assignment_expression left: (member_expression object: (_) @_exports property: (_) @variable) right: (_) @value)
 (#any-of? @_exports "exports" "module.exports") (#set! scope "file"))

(identifier) @use
(member_expression object: (_) @object property: (_) @name) @member
(subscript_expression object: (_) @object index: (string) @name) @member
[(call_expression function: (_) @callee) (new_expression constructor: (_) @callee)] @call
(this) @self
(super) @super
[(string) (template_string) (number) (regex) (true) (false) (null) (undefined)] @literal
(array . (_)? @argument) @list
[(parenthesized_expression (_) @value) (await_expression (_) @value) (assignment_expression right: (_) @value)] @same
[(ternary_expression consequence: (_) @value) (binary_expression left: (_) @value operator: ["||" "??"])] @same
[(ternary_expression alternative: (_) @value) (binary_expression operator: ["||" "??" "&&"] right: (_) @value)] @same
(subscript_expression object: (_) @value index: [(identifier) (number) (binary_expression) (member_expression) (update_expression)]) @element
((call_expression function: (member_expression object: (_) @value property: (_) @_takes)) @element (#any-of? @_takes "get" "pop" "shift" "find" "at"))
((call_expression function: (member_expression object: (_) @value property: (_) @_keeps)) @passes
 (#any-of? @_keeps "filter" "slice" "concat" "sort" "reverse" "values" "bind"))
