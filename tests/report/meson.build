executable('write-trace', 'write_trace.c', dependencies: [trace_dep, glib])
