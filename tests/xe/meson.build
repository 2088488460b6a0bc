intel_root = deps_dir / 'intel/usr'
if not fs.is_dir(intel_root)
  subdir_done()
endif
intel_libraries = intel_root / 'lib/x86_64-linux-gnu'

xe_stand_in = shared_library('xe_stand_in', 'batch.c', 'card.c', 'configurations.c', 'counters.c', 'gpu.c',
                             'i915.c', 'i915_perf.c', 'i915_queries.c',
                             'interpose.c', 'kernels.c', 'libdrm.c', 'loads.c', 'memory.c', 'queues.c', 'reports.c',
                             'stalls.c', 'streams.c', 'sysfs.c', 'timestamps.c', 'xe.c', 'xe_queries.c',
                             include_directories: root_include, dependencies: threads,
                             c_args: ['-idirafter', intel_root / 'include'], gnu_symbol_visibility: 'hidden')
shared_library('xe_watch', 'watch.c', include_directories: root_include, dependencies: [level_zero, threads],
               link_args: ['-Wl,--no-as-needed', intel_libraries / 'libze_intel_gpu.so.1'])
configure_file(input: 'on-xe.in', output: 'on-xe',
               configuration: {'INTEL_LIBRARIES': intel_libraries, 'BUILD': meson.current_build_dir()})
