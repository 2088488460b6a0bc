executable('named-kernels', 'named_kernels.c', dependencies: [program_dep, dl])
