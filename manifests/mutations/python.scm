(comparison_operator operators: _ @mutate (#set! swap "< <=, <= <, > >=, >= >"))
(boolean_operator operator: _ @mutate (#set! swap "and or, or and"))
(if_statement condition: (_) @mutate (#set! to "not ($0)"))
(elif_clause condition: (_) @mutate (#set! to "not ($0)"))
(if_clause (_) @mutate (#set! to "not ($0)"))
(conditional_expression . (_) . (_) @mutate (#set! to "not ($0)"))
(while_statement condition: (_) @mutate (#set! to "False"))
(comparison_operator operators: _ @mutate (#set! swap "== !=, != =="))
((comparison_operator) @mutate (#set! to "not ($0)"))
((binary_operator left: (_) @left operator: _ @mutate right: (_) @right)
  (#not-match? @left "[\"'\\[]") (#not-match? @right "[\"'\\[]") (#set! swap "+ -, - +, * /, / *, // *"))
(augmented_assignment operator: _ @mutate (#set! swap "-= +=, *= /="))
([(true) (false)] @mutate (#set! swap "True False, False True"))
(block [(raise_statement) (break_statement) (continue_statement) (delete_statement)] @mutate (#set! to "pass"))
(block (expression_statement [(call) (await) (yield) (augmented_assignment) (assignment left: [(attribute) (subscript)] right: (_))]) @mutate
  (#set! to "pass"))
((return_statement (_) @mutate) (#not-eq? @mutate "None") (#set! to "None"))
((integer) @mutate (#set! to "($0 + 1)"))
((assignment right: (_) @mutate) (#not-match? @mutate "^(None$|[a-z]?[\"'])") (#set! to "None"))
((function_definition body: (_) @mutate) @function (#set! to "pass"))

(function_definition) @function

[(comment) (line_continuation) (type) (decorator) (assert_statement) (import_statement) (import_from_statement) (pass_statement) (ellipsis)] @skip
(expression_statement (string)) @skip
; It stands for "none yet", as any other negative number would.
((assignment right: (unary_operator) @skip) (#eq? @skip "-1"))
(string) @skip
(raise_statement (_) @skip)
((raise_statement) @skip (#match? @skip "^raise (NotImplementedError|AssertionError)"))
((call function: (_) @name) @skip (#match? @name "(?i)(^|[._])(log(ger|ging)?\\.\\w+|warn|debug|TypeVar|ParamSpec|NewType|getLogger)$"))
((keyword_argument name: (_) @name) @skip (#any-of? @name "stacklevel" "help" "timeout" "maxsize"))
((assignment left: (_) @name) @skip (#match? @name "(?i)(^__\\w+__$|(^|_)(msg|message|timeout)$)"))
((assignment type: (_) @name) @skip (#match? @name "TypeAlias"))
((if_statement condition: (_) @name) @skip (#match? @name "^[^\"']*(TYPE_CHECKING|__name__ ==|version_info|sys\\.platform)"))
((function_definition name: (_) @name) @skip (#eq? @name "__repr__"))
(if_statement consequence: (_) @guarded !alternative) @guard
