executable('timing-cases', 'timing_cases.c', dependencies: program_dep)
