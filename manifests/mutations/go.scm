(binary_expression operator: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(binary_expression operator: _ @mutate (#set! swap "&& ||, || &&"))
(if_statement condition: (_) @mutate (#set! to "!($0)"))
(binary_expression operator: _ @mutate (#set! swap "== !=, != =="))
((binary_expression left: (_) @left operator: _ @mutate right: (_) @right)
  (#not-match? @left "[\"`]") (#not-match? @right "[\"`]") (#set! swap "+ -, - +, * /, / *"))
([(true) (false)] @mutate (#set! swap "true false, false true"))
(statement_list
  [(expression_statement) (assignment_statement) (inc_statement) (dec_statement) (continue_statement) (break_statement) (send_statement)] @mutate
  (#set! to "") (#set! as "if false { $0 }"))
((int_literal) @mutate (#set! to "($0 + 1)"))
([(function_declaration !result body: (_) @mutate) (method_declaration !result body: (_) @mutate)] @function
  (#set! to "{}") (#set! as "{ if false $0 }"))

[(function_declaration) (method_declaration)] @function

[(comment) (import_declaration) (type_declaration) (array_type) (defer_statement)] @skip
((call_expression function: (_) @name) @skip (#match? @name "(?i)(^|\\.)(s?log(ger)?\\.\\w+|errorf|errors\\.New|make|Grow|R?(Un)?lock|Helper)$"))
((assignment_statement left: (_) @name) @skip (#eq? @name "_"))
; One more turn of a loop, or a turn over nothing, either fails at once or changes nothing.
(for_clause condition: (binary_expression operator: "<" @spared))
((binary_expression operator: ">" @spared) @name (#match? @name "^len\\(.*\\) > 0$"))
(if_statement consequence: (_) @guarded !alternative) @guard

([(function_declaration body: (_) @switch) (method_declaration body: (_) @switch)] (#set! on "trellisOS.Getenv(\"$VARIABLE\") == \"$N\""))
((package_clause) @prelude (#set! after "; import trellisOS \"os\""))
; In a copy of the body, `:=` would hide a result that has a name, and a label would be there twice.
([(function_declaration result: (parameter_list (parameter_declaration name: (_)))) (method_declaration result: (parameter_list (parameter_declaration name: (_))))] @unswitched)
(labeled_statement) @unswitched
