((source_file) @file (#set! top_level "namespace") (#set! implicit_self) (#set! open_types))

; A companion without a name opens no scope, so that its members are its class's.
[(class_declaration name: (_) @name) (object_declaration name: (_) @name) (object_literal)] @class
(delegation_specifier [(user_type) @base (constructor_invocation (user_type) @base) (explicit_delegation (user_type) @base)])
(type_parameter (identifier) @type_parameter (user_type)? @type)
[(function_declaration name: (_) @name) (lambda_literal) (anonymous_function) (getter) (setter)] @function
(function_declaration (function_value_parameters) . [(user_type) (nullable_type)] @type) @function
(function_declaration (function_body "=" (_) @returned))
(function_declaration [(user_type) (nullable_type)] @receiver . name: (_)) @function @rebinds_self
(secondary_constructor "constructor" @name) @constructor
[(block) (for_statement) (catch_block) (when_expression)] @scope

[(parameter . (identifier) @variable . (_) @type) (class_parameter (identifier) @variable . [(user_type) (nullable_type) (function_type)] @type)
 (catch_block (identifier) @variable . (user_type) @type) (type_alias type: (_) @variable (user_type) @type)
 (variable_declaration (identifier) @variable (_)? @type) (setter (identifier) @variable) (enum_entry (identifier) @variable)]
(property_declaration (variable_declaration (identifier) @variable) "=" . (_) @value)
(property_declaration [(user_type) (nullable_type)] @receiver . (variable_declaration (identifier) @variable))
(for_statement (variable_declaration (identifier) @variable) . (_) @each)

(import (qualified_identifier (identifier) @alias .) @value .)
(import (qualified_identifier) @value (identifier) @alias)
(import (qualified_identifier) @wildcard "*")
(qualified_identifier (identifier) @object . (identifier) @name @member)
(qualified_identifier (identifier) @value .) @same

(identifier) @use
[(value_argument (identifier) @words . "=") (package_header (qualified_identifier (identifier) @ignore))]
((string_literal (string_content) @_dollar . (string_content) @words) (#eq? @_dollar "$"))
(navigation_expression . (_) @object (identifier) @name .) @member
(infix_expression . (_) @object . (identifier) @name) @call
(user_type (identifier) @object . (identifier) @name @member)
(user_type (identifier) @value .) @same
(user_type (identifier) @value . (type_arguments (type_projection (_) @argument .))) @generic
[(call_expression . (_) @callee) (constructor_invocation (user_type) @callee) (constructor_delegation_call ["this" "super"] @callee)] @call
[(this_expression) "this"] @self
[(super_expression) "super"] @super
((this_expression (identifier)) @unknown)
; What is declared as `Any` may have been cast by a test of its type.
((identifier) @unknown (#any-of? @unknown "it" "Any"))
[(string_literal) (number_literal)] @literal
[(parenthesized_expression (_) @value) (nullable_type (user_type) @value) (as_expression right: (_) @value)
 (unary_expression argument: (_) @value operator: "!!") (binary_expression left: (_) @value operator: "?:")] @same
(index_expression . (_) @value) @element
((call_expression . (navigation_expression . (_) @value (identifier) @_keeps .)) @passes (#any-of? @_keeps "apply" "also" "filter" "toList" "copy"))
