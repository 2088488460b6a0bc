/* The label that a framework such as Kokkos has given to the launches that a thread is about to make. Each
 * thread has its own, and may set it before Level Zero has started. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LAUNCH_LABEL_MAX_BYTES 128
/* Kokkos nests a label when it prepares a kernel's memory. Deeper ones take the label around them. */
#define LAUNCH_LABELS_MAX_DEPTH 3

struct launch_label {
    uint32_t hash; /* It is never 0. */
    char text[LAUNCH_LABEL_MAX_BYTES];
};

extern _Thread_local struct launch_labels {
    unsigned depth;
    struct launch_label nested[LAUNCH_LABELS_MAX_DEPTH];
} launch_labels;

void launch_labels_push(const char *text);

/* A pop too many does nothing. */
void launch_labels_pop(void);

/* Returns the thread's innermost label, or NULL. */
static inline const struct launch_label *launch_labels_current(void) {
    unsigned depth =
        launch_labels.depth < LAUNCH_LABELS_MAX_DEPTH ? launch_labels.depth : LAUNCH_LABELS_MAX_DEPTH;
    return depth ? &launch_labels.nested[depth - 1] : NULL;
}
