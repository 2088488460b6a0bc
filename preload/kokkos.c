/* A tool for Kokkos: its regions become ranges, and its kernels get their labels. Kokkos opens the library
 * that KOKKOS_TOOLS_LIBS names, and looks these functions up in it. */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <stdint.h>

/* This is the start of Kokkos_Tools_ToolSettings. */
struct kokkos_settings {
    bool requires_global_fencing;
};

void kokkosp_request_tool_settings(uint32_t count, struct kokkos_settings *settings);
void kokkosp_push_profile_region(const char *name);
void kokkosp_pop_profile_region(void);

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
