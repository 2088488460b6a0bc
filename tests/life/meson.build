executable('steps', 'steps.c', dependencies: program_dep)
executable('endless-names', 'endless_names.c', dependencies: program_dep, c_args: '-fno-optimize-sibling-calls')
executable('other-python', 'other_python.c', dependencies: program_dep, export_dynamic: true)
executable('host-calls', 'host_calls.c', dependencies: program_dep, c_args: ['-g', '-fno-optimize-sibling-calls'])
executable('second-tracer', 'second_tracer.c', dependencies: program_dep)
executable('counted-allocations', 'counted_allocations.c', dependencies: program_dep)
executable('last-words', 'last_words.c', dependencies: program_dep)
shared_module('statx-counter', 'statx_counter.c', override_options: ['b_sanitize=none'])
shared_module('slow-lock', 'slow_lock.c', dependencies: threads, override_options: ['b_sanitize=none'])

library_user = shared_library('library_user', 'library_user.c', dependencies: program_dep)
executable('library-main', 'library_main.c', link_with: library_user, export_dynamic: true)

if fs.exists(deps_dir / 'itt/lib/libittnotify.a')
  executable('itt-user', 'itt_user.c', c_args: ['-idirafter', deps_dir / 'itt/include'],
             link_args: [deps_dir / 'itt/lib/libittnotify.a', '-ldl'], dependencies: program_dep)
endif
