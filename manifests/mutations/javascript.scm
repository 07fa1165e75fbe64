(binary_expression operator: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(binary_expression operator: _ @mutate (#set! swap "&& ||, || &&"))
(if_statement condition: (parenthesized_expression (_) @mutate) (#set! to "!($0)"))
(ternary_expression condition: (_) @mutate (#set! to "!($0)"))
(while_statement condition: (parenthesized_expression (_) @mutate) (#set! to "false"))
(binary_expression operator: _ @mutate (#set! swap "=== !==, !== ===, == !=, != =="))
((binary_expression left: (_) @left operator: _ @mutate right: (_) @right)
  (#not-match? @left "[\"'`]") (#not-match? @right "[\"'`]") (#set! swap "+ -, - +, * /, / *"))
([(true) (false)] @mutate (#set! swap "true false, false true"))
([(throw_statement) (break_statement) (continue_statement)] @mutate (#set! to "") (#set! as "{}"))
((statement_block
  (expression_statement
    [(call_expression) (await_expression) (assignment_expression) (augmented_assignment_expression) (update_expression)]) @mutate)
  (#set! to "") (#set! as ";"))
((return_statement (_) @mutate) (#not-any-of? @mutate "undefined" "null") (#set! to "undefined"))
((number) @mutate (#set! to "($0 + 1)"))
([(function_declaration body: (_) @mutate) (method_definition body: (_) @mutate)] @function (#set! to "{}"))

[(function_declaration) (method_definition) (generator_function_declaration)] @function
(variable_declarator value: [(arrow_function) (function_expression)]) @function

[(comment) (import_statement) (template_string)] @skip
(throw_statement (_) @skip)
((call_expression function: (_) @name) @skip (#match? @name "(?i)(^|\\.)((console|log(ger)?)\\.\\w+|debug|assert(\\.\\w+)?|emitWarning|deprecate)$"))
((call_expression function: (super)) @skip)
((pair key: (_) @name) @skip (#match? @name "(?i)timeout|message|^(configurable|enumerable|writable)$"))
; One more turn of a loop, or a turn over nothing, either fails at once or changes nothing.
(for_statement condition: (binary_expression operator: "<" @spared))
((binary_expression operator: ">" @spared) @name (#match? @name "\\.(length|size) > 0$"))
(if_statement consequence: (_) @guarded !alternative) @guard
