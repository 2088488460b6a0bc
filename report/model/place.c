#include "report/model/place.h"

#include <fnmatch.h>
#include <glib.h>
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
    "libkokkos*", "libtorch*", "libc10*", "libmkl*", "libdnnl*", "libccl*", "libmpi*", "libopen-pal*", NULL};

/* These are matched against a function's short name, if its file is not known. */
static const char *const library_functions[] = {"sycl::*",   "cl::sycl::*", "std::*",        "__gnu_cxx::*",
                                                "oneapi::*", "dpct::*",     "syclcompat::*", "Kokkos*::*",
                                                "RAJA::*",   "at::*",       "c10::*",        "torch::*",
                                                "_start",    "__libc_*",    "(unknown)",     NULL};

static bool matches_any(const char *text, const char *const *globs) {
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

char *place_function(const struct place *place) {
    if (!place || !place->function)
        return NULL;
    GString *name = g_string_new(NULL);
    unsigned depth = 0;
    for (const char *at = place->function; *at; at++) {
        if (depth == 0 && *at == ' ' && strchr(at, '(') && !g_str_has_prefix(at, " const"))
            g_string_truncate(name, 0);
        else if (strchr("<([", *at))
            depth++;
        else if (depth && strchr(">)]", *at))
            depth--;
        else if (depth == 0)
            g_string_append_c(name, *at);
    }
    if (name->len == 0)
        g_string_assign(name, place->function);
    return g_string_free(name, false);
}

bool place_is_users(const struct place *frame) {
    if (frame->object && (matches_any(basename(frame->object), library_objects) ||
                          matches_any(frame->object, library_folders)))
        return false;
    if (frame->file)
        return !matches_any(frame->file, library_folders) &&
               !matches_any(basename(frame->file), library_sources);
    g_autofree char *function = place_function(frame);
    return function && !matches_any(function, library_functions);
}

const struct place *place_pick(const struct place *frames, size_t count) {
    const struct place *without_line = NULL;
    for (size_t i = count; i-- > 0;) {
        if (!place_is_users(&frames[i]))
            continue;
        if (frames[i].file && frames[i].line)
            return &frames[i];
        without_line = without_line ? without_line : &frames[i];
    }
    return without_line;
}

char *place_text(const struct place *place) {
    if (!place || !place->file)
        return place_function(place);
    const char *name = basename(place->file);
    return place->line ? g_strdup_printf("%s:%u", name, place->line) : g_strdup(name);
}
