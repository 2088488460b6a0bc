# A test program is: executable('NAME', 'NAME.c', dependencies: program_dep)
program_library = static_library('program', 'program.c', 'gpu.c', embed_kernels.process('test_kernels.cl'),
                                 include_directories: root_include, dependencies: level_zero, pic: true)
program_dep = declare_dependency(link_with: program_library, include_directories: root_include,
                                 dependencies: [level_zero, ze_loader, threads])

foreach name : ['clock_reader', 'idle_patterns', 'in_flight', 'launch_loop', 'paced_launches', 'short_cuts',
                'steady_launches', 'two_threads']
  executable(name.replace('_', '-'), name + '.c', dependencies: program_dep)
endforeach
executable('random-program', 'random/main.c', 'random/lanes.c', 'random/lists.c', dependencies: program_dep)
executable('run-case', 'cases/main.c', 'cases/commands.c', 'cases/devices.c', 'cases/driver.c', 'cases/edges.c',
           'cases/events.c', 'cases/graphs.c', 'cases/lists.c', 'cases/threads.c', 'cases/waits.c',
           'cases/borrowing.c', 'cases/scaling.c', 'cases/visits.c', dependencies: program_dep)

if sycl_compiler.found()
  sycl_features = custom_target('sycl-features', input: 'sycl_features.cpp', output: 'sycl-features',
                                command: sycl_compile + ['-I', meson.project_source_root()])
  idle_mistakes = custom_target('idle-mistakes', input: 'idle_mistakes.cpp', output: 'idle-mistakes', command: sycl_compile)
  custom_target('sycl-queue', input: 'sycl_queue.cpp', output: 'libsycl-queue.so',
                command: sycl_compile + ['-shared', '-fPIC'])
  alias_target('sycl-programs', sycl_example, sycl_features, idle_mistakes)
endif
