((source_file) (#set! probe "$SOURCE") (#set! source "probes/rust.txt"))

((block (_) @statement) (#set! to "$PROBE $0"))
((match_arm value: (_) @statement) (#set! to "{ $PROBE $0 }"))
((closure_expression body: (_) @statement) (#set! to "{ $PROBE $0 }"))

[(label) (attribute_item) (inner_attribute_item) (empty_statement) (use_declaration) (function_item)] @other
(match_arm value: (block) @other)
(closure_expression body: (block) @other)
; A probe would take the attribute for itself.
(block (attribute_item) . [(line_comment) (block_comment)]* . (_) @other)

(function_item) @function

; The compiler runs these.
[(const_item) (static_item) (const_block) (enum_item) (type_arguments) (array_type)] @unprobed
(array_expression length: (_) @unprobed)
((function_item (function_modifiers) @name) @unprobed (#match? @name "const"))
((attribute_item) @name . (attribute_item)* . (function_item) @unprobed (#match? @name "proc_macro"))
(use_declaration) @import
