((program) (#set! probe "__trellis_$TAG($N)") (#set! source "node/probe.cjs"))
; The runner may check the types or lint as it goes.
((program (_) @once) (#not-match? @once "^#!") (#set! hushes "linters") (#set! to "/* eslint-disable */\n// @ts-nocheck\n$0"))
; A declaration can be called before its line has run, so it can stand last.
((program) @once
  (#set! to "$0\n;\n// @ts-ignore\nfunction __trellis_$TAG(n) { try { const self = __trellis_$TAG; if (!self.exports) { self.exports = () => {}; Function('module', $QUOTED_SOURCE)(self); self.probe = self.exports($TRACE, '$TAG'); } self.probe(n); } catch (error) {} }\n__trellis_$TAG(0);\n"))

((program (_) @statement) (#set! to "$PROBE;$0"))
((statement_block (_) @statement) (#set! to "$PROBE;$0"))
((switch_case ":" (_) @statement) (#set! to "$PROBE;$0"))
((switch_default (_) @statement) (#set! to "$PROBE;$0"))
((if_statement consequence: (_) @statement) (#set! to "{$PROBE;$0}"))
((else_clause (_) @statement) (#set! to "{$PROBE;$0}"))
((for_statement body: (_) @statement) (#set! to "{$PROBE;$0}"))
((for_in_statement body: (_) @statement) (#set! to "{$PROBE;$0}"))
((while_statement body: (_) @statement) (#set! to "{$PROBE;$0}"))
((arrow_function body: (_) @statement) (#set! to "($PROBE,$0)"))

[(statement_block) (hash_bang_line) (empty_statement) (import_statement) (function_declaration) (generator_function_declaration)] @other
(expression_statement . (string) .) @other
(export_statement declaration: (function_declaration)) @other

[(function_declaration) (generator_function_declaration) (function_expression) (generator_function) (arrow_function) (method_definition)] @function
(export_statement declaration: (function_declaration)) @function
(import_statement) @import
(program (lexical_declaration (variable_declarator value: (call_expression function: (identifier) @name))) @import (#eq? @name "require"))
(export_statement (export_clause)) @import

(program [(function_declaration) (generator_function_declaration) (class_declaration) (lexical_declaration) (export_statement declaration: (_))] @declaration)
[(function_declaration name: (_) @declared) (generator_function_declaration name: (_) @declared) (class_declaration name: (_) @declared) (method_definition name: (_) @declared)]
(variable_declarator name: (identifier) @declared)
([(call_expression function: (_) @name) (new_expression constructor: (_) @name)] @effect
  (#not-any-of? @name "Set" "Map" "WeakSet" "WeakMap" "RegExp" "Symbol" "Symbol.for" "Object.freeze"))
[(decorator) (await_expression) (assignment_expression)] @effect
