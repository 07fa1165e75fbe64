((program) (#set! probe "$trellis_$TAG.($N)") (#set! source "probes/ruby.txt"))
((program (_) @once) (#set! to "$SOURCE\n$0"))

((program (_) @statement) (#set! to "$PROBE; $0"))
((body_statement (_) @statement) (#set! to "$PROBE; $0"))
((block_body (_) @statement) (#set! to "$PROBE; $0"))
((then (_) @statement) (#set! to "$PROBE; $0"))
((else (_) @statement) (#set! to "$PROBE; $0"))
((do (_) @statement) (#set! to "$PROBE; $0"))
((begin (_) @statement) (#set! to "$PROBE; $0"))
((ensure (_) @statement) (#set! to "$PROBE; $0"))
((if_modifier body: (_) @statement) (#set! to "($PROBE; $0)"))
((unless_modifier body: (_) @statement) (#set! to "($PROBE; $0)"))
((method body: (_) @statement) (#set! to "($PROBE; $0)"))
((singleton_method body: (_) @statement) (#set! to "($PROBE; $0)"))

[(body_statement) (rescue) (else) (ensure) (empty_statement) (uninterpreted)] @other

[(method) (singleton_method)] @function
[(call) (class) (module) (assignment left: [(constant) (global_variable) (element_reference) (call)])] @effect
((call method: (_) @name) @import (#any-of? @name "require" "require_relative"))
