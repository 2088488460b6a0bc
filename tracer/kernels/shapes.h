/* What submissions run, each defined in the trace once. Any thread may call these functions, and a shape
 * lives, unchanged, as long as the process. */
#pragma once

#include "tracer/format/format.h"

#include <pthread.h>
#include <uthash.h>

#define SHAPE_SLM_UNKNOWN UINT32_MAX

/* Zero where unknown. */
struct launch_sizes {
    uint32_t groups[3], local[3];
    uint32_t slm_bytes;
};

struct shape {
    uint32_t id;
    struct launch_sizes sizes;
    UT_hash_handle hh;
};

/* One kernel's shapes. All zeros is an empty table. */
struct shape_table {
    pthread_mutex_t lock;
    struct shape *shapes;
};

/* NULL if there is no memory. Past a limit, new shapes of a kernel share one without sizes. */
const struct shape *shape_of_launch(struct shape_table *table, uint32_t kernel_id,
                                    const struct launch_sizes *sizes);

uint32_t shape_of_transfer(enum trace_command command, enum trace_memory source, enum trace_memory target);
