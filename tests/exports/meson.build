executable('named-kernels', 'named_kernels.c', dependencies: [program_dep, dl])
executable('placed-launches', 'placed_launches.c', dependencies: [program_dep, dl])
executable('placed-launches-without-libdl', 'placed_launches.c', c_args: '-DWITHOUT_LIBDL',
           dependencies: [program_dep, dl])
