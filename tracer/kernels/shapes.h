/* What submissions run, each defined in the trace once. Any thread may call these functions, and a shape
 * lives, unchanged, as long as the process. */
#pragma once

#include "tracer/format/format.h"

#include <pthread.h>
#include <uthash.h>

#define SHAPE_SLM_UNKNOWN UINT32_MAX
/* A program may number its labels. Past this many, those of one kernel share a shape. */
#define SHAPE_LABELS_MAX 32

/* Zero where unknown. */
struct launch_sizes {
    uint32_t groups[3], local[3];
    uint32_t slm_bytes;
    uint32_t label_hash; /* It is that of the thread's launch_label, or 0. */
};

struct shape {
    uint32_t id;
    struct launch_sizes sizes;
    UT_hash_handle hh;
    char label[];
};

/* One kernel's shapes. All zeros is an empty table. */
struct shape_table {
    pthread_mutex_t lock;
    struct shape *shapes;
    unsigned label_count;
    uint32_t *label_hashes; /* It has room for SHAPE_LABELS_MAX, once there is one. */
};

/* NULL if there is no memory. Past a limit, new shapes of a kernel share one without sizes. `label` is the
 * text of the sizes' label, and empty without one. */
const struct shape *shape_of_launch(struct shape_table *table, uint32_t kernel_id,
                                    const struct launch_sizes *sizes, const char *label);

uint32_t shape_of_transfer(enum trace_command command, enum trace_memory source, enum trace_memory target);
