executable('workloads', 'workloads.c', embed_kernels.process('token_kernels.cl'), dependencies: program_dep)
executable('large-runs', 'large_runs.c', dependencies: program_dep)
shared_module('empty-tracer', 'empty_tracer.c', dependencies: [level_zero, ze_loader])

if sycl_compiler.found()
  custom_target('sycl-loop', input: 'sycl_loop.cpp', output: 'sycl-loop', command: sycl_compile)
endif

executable('idle-lists', 'idle_lists.c', dependencies: program_dep)
