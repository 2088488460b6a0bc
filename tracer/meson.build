# uthash must not exit the profiled program when memory runs out.
# Vectorising packs small structs into wide loads that stall on store forwarding: 15 ns a launch.
tracer_args = ['-DHASH_NONFATAL_OOM=1', '-ftls-model=initial-exec', '-fno-tree-vectorize']

trace = static_library('trace', run_command(glob, 'trace', check: false).stdout().split(),
                       c_args: tracer_args, include_directories: root_include, dependencies: threads,
                       gnu_symbol_visibility: 'hidden')
trace_dep = declare_dependency(link_with: trace, include_directories: root_include, dependencies: threads)

tracer = static_library('tracer', run_command(glob, 'run', 'launches', 'metrics', 'host', 'telemetry', 'kernels', 'ze', check: false).stdout().split(),
                        c_args: tracer_args, dependencies: [trace_dep, level_zero],
                        gnu_symbol_visibility: 'hidden')
tracer_dep = declare_dependency(link_with: tracer, dependencies: [trace_dep, level_zero])
