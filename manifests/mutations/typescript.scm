[(type_annotation) (type_arguments) (type_parameters) (literal_type) (type_alias_declaration) (interface_declaration)
  (enum_declaration) (ambient_declaration) (decorator)] @skip
