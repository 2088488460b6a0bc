executable('script', 'script.c', 'own_tools.c', dependencies: program_dep)
executable('dump-trace', 'dump_trace.c', dependencies: [trace_dep, glib, jansson, math])
test('driver_rules', executable('driver_rules_test', 'driver_rules_test.c', dependencies: [cmocka, tracer_dep]))
