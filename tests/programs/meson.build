# A test program is: executable('NAME', 'NAME.c', dependencies: program_dep)
program_library = static_library('program', 'program.c', 'gpu.c', embed_kernels.process('test_kernels.cl'),
                                 include_directories: root_include, dependencies: level_zero, pic: true)
program_dep = declare_dependency(link_with: program_library, include_directories: root_include,
                                 dependencies: [level_zero, ze_loader, threads])

executable('launch-loop', 'launch_loop.c', dependencies: program_dep)

if sycl_compiler.found()
  alias_target('sycl-programs', sycl_example)
endif
