executable('script', 'script.c', 'own_tools.c', dependencies: program_dep)
executable('dump-trace', 'dump_trace.c', dependencies: [trace_dep, glib, jansson, math])
