(comment) @comment
(function_definition name: (_) @name) @function
(program (variable_assignment name: (variable_name) @name) @value)
(program (declaration_command (variable_assignment name: (variable_name) @name)) @value)
(command_name (word) @reference)
