(binary_expression operator: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(binary_expression operator: _ @mutate (#set! swap "&& ||, || &&"))
((if_statement condition: (parenthesized_expression (_) @mutate)) (#not-match? @mutate "instanceof") (#set! to "!($0)"))
(ternary_expression condition: (_) @mutate (#set! to "!($0)"))
(binary_expression operator: _ @mutate (#set! swap "== !=, != =="))
((binary_expression left: (_) @left operator: _ @mutate right: (_) @right)
  (#not-match? @left "\"") (#not-match? @right "\"") (#set! swap "+ -, - +, * /, / *"))
([(true) (false)] @mutate (#set! swap "true false, false true"))
(block (expression_statement) @mutate (#set! to "") (#set! as "if (false) { $0 }"))
((if_statement consequence: (block [(throw_statement) (continue_statement) (break_statement)] @mutate) !alternative)
  (#set! to "") (#set! as "if (false) { $0 }"))
((decimal_integer_literal) @mutate (#set! to "($0 + 1)"))
((method_declaration type: (void_type) body: (_) @mutate) @function (#set! to "{}"))
((method_declaration type: [(type_identifier) (generic_type) (array_type)] body: (_) @mutate) @function (#set! to "{ return null; }"))

[(method_declaration) (constructor_declaration)] @function

[(line_comment) (block_comment) (annotation) (assert_statement) (switch_label)] @skip
(throw_statement (_) @skip)
((method_invocation object: (_) @name) @skip (#match? @name "(?i)^(log(ger)?|System\\.err)$"))
((variable_declarator name: (_) @name) @skip (#eq? @name "serialVersionUID"))
((method_declaration name: (_) @name) @skip (#eq? @name "hashCode"))
; One more turn of a loop, or a turn over nothing, either fails at once or changes nothing.
(for_statement condition: (binary_expression operator: "<" @spared))
((binary_expression operator: ">" @spared) @name (#match? @name "\\.(length|size)(\\(\\))? > 0$"))
(if_statement consequence: (_) @guarded !alternative) @guard
