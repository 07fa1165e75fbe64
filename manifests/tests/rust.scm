(function_item name: (_) @name) @test
(mod_item name: (_) @name) @group
