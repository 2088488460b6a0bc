executable('simulator-cases', 'main.c', 'commands.c', 'metrics.c', 'sysman.c', dependencies: program_dep)
