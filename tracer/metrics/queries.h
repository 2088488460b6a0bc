/* One device's metric queries, from the Begin before a kernel to the result in the trace. Every query that
 * gives no result is counted as a loss. Any thread may call these functions. */
#pragma once

#include "tracer/metrics/budget.h"
#include "tracer/metrics/query_pool.h"

#include <stdatomic.h>

struct queries {
    pthread_mutex_t reading_lock; /* for polling events and fetching results; taken before `lock` */
    pthread_mutex_t lock;         /* for the pools and lists */
    struct query_pool *pools;
    struct query *due;
    struct query_results results;
    _Atomic uint32_t begun;            /* ever */
    _Atomic uint32_t in_lists;         /* not yet released */
    _Atomic uint32_t in_regular_lists; /* those of them that may be executed again */
    _Atomic bool are_inactive;         /* their group is not active, so the driver gives no results */
    struct cost_estimate price;        /* of one on an immediate list, to the program */
    uint32_t delivered, undelivered;   /* on immediate lists; under the reading lock */
};

void queries_init(struct queries *queries, struct sampler *sampler);

/* Appends a Begin. The layout's group must be active, and stay so until the pools are destroyed. */
struct query *queries_begin(struct queries *queries, const struct launch_site *site,
                            const struct result_layout *layout);

/* These follow one `struct query` as launch_hooks describes. */
void queries_end(void *token, const struct launch_site *site, bool appended);
void queries_executing(void *token, bool overlapping);
void queries_timed(void *token, uint64_t launch_ns);
void queries_finished(void *token, const struct trace_submit *submit, bool intact);
void queries_released(void *token);

/* Records the results that have arrived. Never waits. True if no query is in use any more. */
bool queries_collect(struct queries *queries);

/* Gives the queries of finished kernels a moment to deliver, and counts those that do not as lost. */
void queries_settle(struct queries *queries);

/* Destroys the pools of a context whose queries are all released; with NULL, all pools, none being in use. */
void queries_destroy_pools(struct queries *queries, ze_context_handle_t context);
