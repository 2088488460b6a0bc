executable('steady', 'steady.c', dependencies: program_dep)
shared_module('scarce-memory', 'scarce_memory.c', override_options: ['b_sanitize=none'])
shared_module('stalled-disk', 'stalled_disk.c', override_options: ['b_sanitize=none'])
