(function_definition name: (_) @name) @test
(decorated_definition (function_definition name: (_) @name)) @test
(class_definition name: (_) @name) @group
