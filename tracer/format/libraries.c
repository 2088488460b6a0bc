#include "tracer/format/libraries.h"

#include <fnmatch.h>
#include <string.h>

/* These are matched against a whole path. */
static const char *const library_folders[] = {
    /* The compiler and the system. */
    "*/include/sycl/*", "*/include/CL/*", "*/include/syclcompat*", "*/include/oneapi/*", "*/include/dpct/*",
    "*/include/c++/*", "*/lib/clang/*", "*/lib/gcc/*", "*/libdevice/*", "/usr/include/*", "*/sysdeps/*",
    "*/libstdc++-v3/*",
    /* Frameworks, whose headers are also used from their source trees. */
    "*/oneapi/dpl/*", "*/desul/atomics/*", "*/include/RAJA/*", "*/include/camp/*", "*/ATen/*", "*/c10/*",
    "*/torch/csrc/*",
    /* Python and its packages. */
    "*/site-packages/*", "*/dist-packages/*", "*/lib/python3*/*", "*/lib64/python3*/*", "<frozen *",
    "<string>", NULL};

/* These are matched against the last part of a path. */
static const char *const library_sources[] = {
    "Kokkos_*",        "KokkosExp_*",     "KokkosBlas*", "KokkosSparse_*",
    "KokkosKernels_*", "KokkosBatched_*", "AMReX_Gpu*",  NULL};
static const char *const library_objects[] = {
    /* The GPU runtimes. */
    "libzeprof*", "libze_*", "libsycl*", "libur_*", "libpi_*", "libumf*", "libxpti*", "libomptarget*",
    /* The system. */
    "libc.so*", "libc-2*", "libpthread*", "libstdc++*", "libgcc_s*", "ld-linux*", "libffi*", "libasan*",
    "libtsan*", "libgomp*", "libiomp*", "libomp.*", "libtbb*", "python", "python[0-9]*", "libpython*",
    /* Frameworks. */
    "libkokkos*", "libtorch*", "libc10*", "libmkl*", "libdnnl*", "libccl*", "libmpi*", "libopen-pal*",
    /* Tools that wrap MPI. */
    "libdarshan*", "libscorep*", "libTAU*", "libVT*", "libmps*", "libipm*", "libunitrace*", NULL};

static bool matches_any(const char *text, const char *const *globs) {
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

bool library_has_source(const char *path) {
    return matches_any(path, library_folders) || matches_any(basename(path), library_sources);
}

bool library_has_object(const char *path) {
    return matches_any(path, library_folders) || matches_any(basename(path), library_objects);
}
