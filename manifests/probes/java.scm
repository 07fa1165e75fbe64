((program) (#set! probe "$SOURCE") (#set! source "probes/java.txt"))

((block (_) @statement) (#set! to "$PROBE $0"))
((constructor_body (_) @statement) (#set! to "$PROBE $0"))
((switch_block_statement_group (_) @statement) (#set! to "$PROBE $0"))
((if_statement consequence: (_) @statement) (#set! to "{ $PROBE $0 }"))
((if_statement alternative: (_) @statement) (#set! to "{ $PROBE $0 }"))
((for_statement body: (_) @statement) (#set! to "{ $PROBE $0 }"))
((enhanced_for_statement body: (_) @statement) (#set! to "{ $PROBE $0 }"))
((while_statement body: (_) @statement) (#set! to "{ $PROBE $0 }"))

[(block) (switch_label) (explicit_constructor_invocation)] @other

[(method_declaration) (constructor_declaration)] @function
(import_declaration) @import
