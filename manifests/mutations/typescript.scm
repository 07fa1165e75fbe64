[(type_annotation) (type_arguments) (type_parameters) (literal_type) (type_alias_declaration) (interface_declaration)
  (enum_declaration) (ambient_declaration) (decorator)] @skip
; The grammar takes a tagged template with a type argument, as in sql<Row>`…`, for two comparisons.
((binary_expression) @skip (#match? @skip "^[^`]*<[^`]*>\\s*`"))
