(binary_expression operator: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(binary_expression operator: _ @mutate (#set! swap "&& ||, || &&"))
((if_expression condition: (_expression) @mutate) (#set! to "!($0)"))
((match_pattern condition: (_expression) @mutate) (#set! to "!($0)"))
((while_expression condition: (_expression) @mutate) (#set! to "false") (#set! as "false && ($0)"))
(binary_expression operator: _ @mutate (#set! swap "== !=, != =="))
(binary_expression operator: _ @mutate (#set! swap "+ -, - +, * /, / *, % /, << >>, >> <<, & |, | &"))
(compound_assignment_expr operator: _ @mutate (#set! swap "+= -=, -= +=, *= /=, |= &=, &= |="))
((unary_expression "!" @mutate) (#set! to ""))
((boolean_literal) @mutate (#set! swap "true false, false true"))
((field_expression field: (_) @mutate)
  (#set! swap "is_some is_none, is_none is_some, is_ok is_err, is_err is_ok, min max, max min, any all, all any"))
((expression_statement
  [(call_expression) (try_expression) (await_expression) (assignment_expression) (continue_expression) (break_expression)] ";") @mutate
  (#set! to "") (#set! as "if false { $0 }"))
((if_expression consequence: (block (expression_statement (return_expression)) @mutate) !alternative)
  (#set! to "") (#set! as "if false { $0 }"))
((integer_literal) @mutate (#set! to "($0 + 1)"))
((function_item !return_type body: (_) @mutate) @function (#set! to "{}") (#set! as "{ if false $0 }"))
((function_item return_type: (_) @type body: (_) @mutate) @function (#match? @type "Result(<(\\(\\)|bool|usize|String|Option|Vec)|$)")
  (#set! to "{ Ok(Default::default()) }") (#set! as "{ if false $0 else { Ok(Default::default()) } }"))
((function_item return_type: (_) @type body: (_) @mutate) @function (#match? @type "^(bool|[iuf](\\d+|size)|String|&str|(Option|Vec)<.*)$")
  (#set! to "{ Default::default() }") (#set! as "{ if false $0 else { Default::default() } }"))

(function_item) @function

[(line_comment) (block_comment) (attribute_item) (type_arguments) (array_type) (enum_variant) (parameters)] @skip
(match_pattern . (_) @skip)
(const_item value: (binary_expression) @skip)
(array_expression length: (_)) @skip
(let_condition pattern: (_) @skip)
(field_expression field: (integer_literal) @skip)
((macro_invocation macro: (_) @name) @skip (#match? @name "(trace|debug|info|warn|error|assert(_eq|_ne)?|unreachable|todo|unimplemented)$"))
((call_expression function: (_) @name) @skip (#match? @name "^drop$|(abort|handle_alloc_error)$|\\.(reserve|shrink_to_fit)$"))
((call_expression function: (_) @name arguments: (_) @skip) (#match? @name "with_capacity$"))
((attribute_item) @name . (attribute_item)* . [(mod_item) (function_item) (impl_item)] @skip (#match? @name "\\btest\\b|\\bbench\\b|cfg\\((windows|target_)"))
((binary_expression left: (_) @name) @skip (#match? @name "^[a-z:]*(size|align)_of::"))
((function_item name: (_) @name) @skip (#match? @name "^(expecting|size_hint)$"))
((impl_item trait: (_) @name) @skip (#match? @name "Debug$"))
(if_expression consequence: (_) @guarded !alternative) @guard
(let_declaration type: (_) @skip)

((function_item body: (_) @switch)
  (#set! on "{ #[allow(warnings, unused_extern_crates)] extern crate std as trellis_std; trellis_std::env::var(\"$VARIABLE\").as_deref() == trellis_std::result::Result::Ok(\"$N\") }"))
((function_item (function_modifiers) @name) @unswitched (#match? @name "const"))
((function_item return_type: (_) @name) @unswitched (#match? @name "\\bimpl\\b"))
