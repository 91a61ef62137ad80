((module) @file (#set! separator ".") (#set! closed))

(function_definition name: (_) @name return_type: (_)? @type) @function
((function_definition name: (_) @name) @constructor (#eq? @name "__init__"))
(lambda body: (_) @returned) @function
(return_statement (_) @returned)
(class_definition name: (_) @name) @class
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript) (call)] @base))
(class_definition type_parameters: (type_parameter (type (identifier) @type_parameter)))
(function_definition type_parameters: (type_parameter (type (identifier) @type_parameter)))
((decorated_definition (decorator [(identifier) (attribute)] @_decorator) definition: (function_definition) @property)
 (#match? @_decorator "(property|[.]setter|[.]deleter)$"))
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope

(parameters (identifier) @assigned)
(lambda_parameters (identifier) @assigned)
(default_parameter name: (identifier) @assigned)
(typed_parameter . (identifier) @assigned type: (_) @type)
(typed_default_parameter name: (_) @assigned type: (_) @type)
[(list_splat_pattern (identifier) @assigned) (dictionary_splat_pattern (identifier) @assigned)]
(assignment left: (identifier) @assigned type: (_)? @type right: (_)? @value)
((assignment left: (attribute object: (identifier) @_self attribute: (_) @field) type: (_)? @type right: (_)? @value)
 (#eq? @_self "self"))
[(pattern_list (identifier) @assigned) (tuple_pattern (identifier) @assigned) (list_pattern (identifier) @assigned)]
(named_expression name: (_) @assigned value: (_) @value)
(for_statement left: (identifier) @assigned right: (_) @each)
(for_in_clause left: (identifier) @assigned right: (_) @each)
(with_item (as_pattern . (_) @value alias: (as_pattern_target (identifier) @assigned)))
(with_item (as_pattern . (_) @each alias: (as_pattern_target (identifier) @assigned)))
(except_clause (as_pattern . (_) @type alias: (as_pattern_target (identifier) @assigned)))
(as_pattern_target [(tuple (identifier) @assigned) (identifier) @assigned])
(type_alias_statement left: (type (identifier) @assigned) right: (_) @value)

(import_statement name: (dotted_name . (identifier) @alias @module))
(import_statement name: (aliased_import name: (_) @module alias: (_) @alias))
(import_from_statement module_name: (_) @module name: (dotted_name (identifier) @alias @key))
(import_from_statement module_name: (_) @module name: (aliased_import name: (dotted_name (identifier) @key) alias: (_) @alias))
(import_from_statement module_name: (_) @module @wildcard (wildcard_import))
(import_statement (dotted_name (identifier) @ignore))
(import_statement (aliased_import (dotted_name (identifier) @ignore)))
(import_from_statement module_name: [(dotted_name (identifier) @ignore) (relative_import (dotted_name (identifier) @ignore))])

(identifier) @use
(keyword_argument name: (_) @ignore)
(attribute object: (_) @object attribute: (_) @name) @member
(member_type (type) @object (identifier) @name) @member
(call function: (_) @callee) @call
((identifier) @self (#any-of? @self "self" "cls" "Self"))
((call function: (identifier) @_super) @super (#eq? @_super "super"))
[(string) (concatenated_string) (integer) (float) (true) (false) (none) (dictionary) (set) (dictionary_comprehension)] @literal
[(list . (_)? @argument) (tuple . (_)? @argument) (list_comprehension body: (_) @argument)] @list
[(parenthesized_expression (_) @value) (await (_) @value) (type (_) @value) (union_type (_) @value)] @same
(assignment right: (_) @value) @same
(boolean_operator (_) @value) @same
(binary_operator "|" right: (_) @value) @same
(binary_operator left: (_) @value "|") @same
[(conditional_expression . (_) @value) (conditional_expression (_) @value .)] @same
((call function: (_) @_cast arguments: (argument_list . (_) @value)) @same (#match? @_cast "^(\\w+[.])?(cast|copy|deepcopy)$") (#not-match? @_cast "^self"))
((call function: (identifier) @_keeps arguments: (argument_list . (_) @value)) @passes (#any-of? @_keeps "list" "sorted" "reversed" "tuple" "set" "iter"))
((call function: (attribute object: (_) @value attribute: (_) @_keeps)) @passes (#any-of? @_keeps "values" "copy"))
((call function: (attribute object: (_) @value attribute: (_) @_takes)) @element (#any-of? @_takes "get" "pop" "popleft" "setdefault"))
(subscript value: (_) @value) @element

; Types. Outside an annotation, a subscript is a type only if what it follows is capitalised.
(generic_type (identifier) @value (type_parameter (_) @argument)) @generic
((subscript value: (_) @value subscript: (_) @argument) @generic (#match? @value "(^|[.])[A-Z]\\w*[a-z]\\w*$"))
((type (subscript value: (_) @value subscript: (_) @argument) @generic))
((generic_type (identifier) @_wrapper (type_parameter (_) @value)) @same (#any-of? @_wrapper "Optional" "Union" "ClassVar" "Final" "Type" "type" "Annotated" "Awaitable"))
((subscript value: (_) @_wrapper subscript: (_) @value) @same (#match? @_wrapper "(^|[.])(Optional|Union|ClassVar|Final|Type|Annotated|Awaitable)$"))
((type (string (string_content) @use @value) @same) (#match? @use "^\\w+$"))
((type (string (string_content) @_text) @unknown) (#not-match? @_text "^\\w+$"))
((subscript value: (_) @_generic subscript: (string (string_content) @use @value) @same)
 (#match? @_generic "(^|[.])[A-Z]\\w*[a-z]\\w*$") (#match? @use "^[A-Z]\\w*$"))
((identifier) @unknown (#any-of? @unknown "Any" "object" "TypeVar" "NewType" "Mock" "MagicMock"))
((attribute attribute: (_) @_any) @unknown (#any-of? @_any "Any" "TypeVar" "Self"))
