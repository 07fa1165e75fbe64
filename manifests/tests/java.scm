(method_declaration name: (_) @name) @test
(class_declaration name: (_) @name) @group
