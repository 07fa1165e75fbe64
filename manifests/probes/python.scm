((module) (#set! probe "__trellis__($N)") (#set! source "python/probe.py"))
((module (_) @once)
  (#set! to "__trellis__ = (lambda names: exec($QUOTED_SOURCE, names) or names['probe_for']($TRACE, '$TAG'))({'__name__': 'trellis_probe', '__package__': ''}); __trellis__(0)\n$0"))

([(expression_statement) (return_statement) (raise_statement) (delete_statement) (assert_statement) (pass_statement)
  (break_statement) (continue_statement)] @statement (#set! to "$PROBE; $0"))
([(if_statement) (for_statement) (while_statement) (try_statement) (with_statement) (match_statement)] @statement
  (#set! to "$PROBE\n$INDENT$0"))
((block [(function_definition) (class_definition) (decorated_definition)] @statement) (#set! to "$PROBE\n$INDENT$0"))
((module [(function_definition) (class_definition) (decorated_definition)] @statement) (#set! to "$PROBE\n$INDENT$0"))

(function_definition) @function
[(import_statement) (import_from_statement)] @import

; A docstring has to stay first, and so do these imports.
(expression_statement . [(string) (concatenated_string)] .) @unprobed
(future_import_statement) @unprobed
; These only declare what others do.
(function_definition body: (block . (expression_statement (string))? . (expression_statement (ellipsis)) .)) @unprobed
((decorated_definition (decorator) @name) @unprobed (#match? @name "abstractmethod|overload|\\bn?jit\\b"))

((module (expression_statement [(assignment left: (_) @name) (augmented_assignment left: (_) @name)]) @import) (#eq? @name "__all__"))
(module [(function_definition) (class_definition) (decorated_definition) (expression_statement (assignment left: (identifier)))] @declaration)
[(function_definition name: (_) @declared) (class_definition name: (_) @declared)]
(module (expression_statement (assignment left: (identifier) @declared)))
((call function: (_) @name) @effect (#not-any-of? @name "re.compile" "frozenset" "set" "dict" "tuple" "object" "TypeVar"))
[(assignment left: [(attribute) (subscript)]) (augmented_assignment) (delete_statement)] @effect
((decorator) @effect (#not-match? @effect "^@(property|staticmethod|classmethod|dataclass\\b.*|\\w+\\.setter)$"))
