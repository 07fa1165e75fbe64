((call_expression function: (_) @callee arguments: (arguments . [(string) (template_string)] @name)) @test
  (#match? @callee "^(\\w+\\.)?[xf]?(it|test|specify)\\b") (#not-match? @callee "describe"))
((call_expression function: (_) @callee arguments: (arguments . [(string) (template_string)] @name)) @group
  (#match? @callee "^(test\\.)?[xf]?(describe|suite|context)\\b"))
