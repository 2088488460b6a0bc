/* A tool for Kokkos: its regions become ranges, and its kernels get their labels. Kokkos opens the library
 * that KOKKOS_TOOLS_LIBS names, and looks these functions up in it. Whether a tool would harm the program is
 * known only when Kokkos asks for that variable, so it is answered then, and never set. */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This is the start of Kokkos_Tools_ToolSettings. */
struct kokkos_settings {
    bool requires_global_fencing;
};

void kokkosp_request_tool_settings(uint32_t count, struct kokkos_settings *settings);
void kokkosp_push_profile_region(const char *name);
void kokkosp_pop_profile_region(void);

DEFINE_NEXT(getenv)

static bool has_found_getenv;

/* An allocator or a sanitizer asks for variables while it starts, and must not meet a look-up then. */
static __attribute__((constructor)) void find_getenv(void) {
    __atomic_store_n(&has_found_getenv, next_getenv() != NULL, __ATOMIC_RELAXED);
}

static BEFORE_SANITIZERS char *value_of(const char *name) {
    if (__atomic_load_n(&has_found_getenv, __ATOMIC_RELAXED))
        return next_getenv()(name);
    for (char **entry = environ; entry && *entry && *name; entry++) {
        size_t length = 0;
        while (name[length] && name[length] == (*entry)[length])
            length++;
        if (!name[length] && (*entry)[length] == '=')
            return *entry + length + 1;
    }
    return NULL;
}

/* Kokkos takes one tool, which the user may have named in an older variable. It splits paths at semicolons.
 */
static char *offer_tool(const void *caller) {
    Dl_info library;
    return !value_of("KOKKOS_PROFILE_LIBRARY") && dladdr((void *)offer_tool, &library) &&
                   !strchr(library.dli_fname, ';') && run_can_be_kokkos_tool(caller)
               ? (char *)library.dli_fname
               : NULL;
}

EXPORTED BEFORE_SANITIZERS char *getenv(const char *name) {
    char *value = value_of(name);
    return !value && interpose_is_named(name, "KOKKOS_TOOLS_LIBS") ? offer_tool(__builtin_return_address(0))
                                                                   : value;
}

/* Otherwise Kokkos would wait for the GPU before and after each kernel. */
EXPORTED void kokkosp_request_tool_settings(uint32_t count, struct kokkos_settings *settings) {
    if (count)
        settings->requires_global_fencing = false;
}

EXPORTED void kokkosp_push_profile_region(const char *name) {
    run_push_range(name);
}

EXPORTED void kokkosp_pop_profile_region(void) {
    run_pop_range();
}

#define DEFINE_PATTERN(pattern)                                                                            \
    void kokkosp_begin_parallel_##pattern(const char *label, uint32_t device, uint64_t *kernel);           \
    void kokkosp_end_parallel_##pattern(uint64_t kernel);                                                  \
    EXPORTED void kokkosp_begin_parallel_##pattern(const char *label, uint32_t device, uint64_t *kernel) { \
        run_push_label(label);                                                                             \
    }                                                                                                      \
    EXPORTED void kokkosp_end_parallel_##pattern(uint64_t kernel) {                                        \
        run_pop_label();                                                                                   \
    }

/* clang-format off */
DEFINE_PATTERN(for)
DEFINE_PATTERN(reduce)
DEFINE_PATTERN(scan)
/* clang-format on */
