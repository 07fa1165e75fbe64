(binary operator: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(binary operator: _ @mutate (#set! swap "&& ||, || &&, and or, or and"))
([(if condition: (_) @mutate) (elsif condition: (_) @mutate) (unless condition: (_) @mutate) (conditional condition: (_) @mutate)
  (if_modifier condition: (_) @mutate) (unless_modifier condition: (_) @mutate)] (#set! to "!($0)"))
(binary operator: _ @mutate (#set! swap "== !=, != =="))
((binary left: (_) @left operator: _ @mutate right: (_) @right)
  (#not-match? @left "[\"']") (#not-match? @right "[\"']") (#set! swap "+ -, - +, * /, / *"))
([(true) (false)] @mutate (#set! swap "true false, false true"))
([(method body: (body_statement [(call) (assignment) (operator_assignment) (binary)] @mutate))
  (then [(call) (assignment) (operator_assignment) (binary) (return) (next) (break)] @mutate)
  (else [(call) (assignment) (operator_assignment) (binary)] @mutate)] (#set! to "nil"))
((integer) @mutate (#set! to "($0 + 1)"))
([(method body: (_) @mutate) (singleton_method body: (_) @mutate)] @function (#set! to "nil"))

[(method) (singleton_method)] @function

[(comment) (string) (heredoc_body)] @skip
((call receiver: (_) @name) @skip (#match? @name "(?i)log(ger)?$"))
((call method: (_) @name) @skip (#any-of? @name "warn" "require" "require_relative"))
((call method: (_) @name arguments: (_) @skip) (#any-of? @name "raise" "fail"))
[(if consequence: (_) @guarded !alternative) (if_modifier body: (_) @guarded)] @guard
