(function_declaration name: (_) @name) @test
(method_declaration name: (_) @name) @test
