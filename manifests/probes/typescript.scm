[(ambient_declaration) (function_signature) (interface_declaration) (type_alias_declaration)] @unprobed
(export_statement declaration: [(ambient_declaration) (function_signature) (interface_declaration) (type_alias_declaration)]) @unprobed
[(interface_declaration) (type_alias_declaration) (function_signature)] @type
(export_statement declaration: [(interface_declaration) (type_alias_declaration) (function_signature)]) @type
