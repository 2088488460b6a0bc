executable('timing-cases', 'timing_cases.c', dependencies: program_dep)
executable('overlapping-pair', 'overlapping_pair.c', embed_kernels.process('polling_kernels.cl'),
           dependencies: program_dep)
executable('saved-list', 'saved_list.c', dependencies: program_dep)
