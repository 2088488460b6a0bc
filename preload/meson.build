ioctl_sources = files('interpose.c', 'ioctl.c')
preload_sources = ioctl_sources + files('dlsym.S', 'blocking.c', 'bootstrap.c', 'exec.c', 'exit.c', 'itt.c', 'kokkos.c',
                                       'layer_lifetime.c', 'ze_interpose.c', 'sleep.c', 'steer.c')
preload_link_depends = files('libzeprof.map')
# The library has threads and exit handlers, so it must stay even if ITT opens and closes it.
preload_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'libzeprof.map', '-Wl,-z,nodelete']
mpi_wrapper_sources = files('mpi/lookup.c', 'mpi/wrappers.c')

install_headers('zeprof.h', 'zeprof.f90')
