executable('stall-trace', 'stall_trace.c', dependencies: report_dep)
executable('shaped-launches', 'shaped_launches.c', dependencies: program_dep)
executable('native-launches', 'native_launches.c', dependencies: program_dep)
executable('rebuilt-modules', 'rebuilt_modules.c', dependencies: program_dep)
