# One program for each family of MPI that is installed; `zeprof merge` runs the launcher's. Intel MPI and Cray
# MPICH share MPICH's binary interface.
merge_programs = 0
foreach family, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: false, include_type: 'system')
  if mpi.found() and not get_option('mpi').disabled()
    # Some packages pass on the options that they were compiled with, which are not ours to take.
    mpi_folders = ['-isystem', mpi.get_variable('includedir')]
    executable('zeprof-merge-' + family, 'main.c', c_args: mpi_folders,
               dependencies: [report_dep, mpi.partial_dependency(link_args: true, links: true)],
               install: true, install_dir: get_option('libexecdir') / 'zeprof')
    merge_programs += 1
  endif
endforeach
if get_option('mpi').enabled() and merge_programs == 0
  error('pkg-config finds neither Open MPI (ompi-c) nor MPICH (mpich)')
endif
