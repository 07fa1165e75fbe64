((call method: (_) @callee arguments: (argument_list . (string) @name)) @test (#any-of? @callee "it" "specify" "example" "scenario" "test"))
((call method: (_) @callee arguments: (argument_list . (_) @name)) @group (#any-of? @callee "describe" "context" "feature"))
(method name: (_) @name) @test
(class name: (_) @name) @group
