executable('named-kernels', 'named_kernels.c', dependencies: [program_dep, dl])
executable('placed-launches', 'placed_launches.c', dependencies: [program_dep, dl])
