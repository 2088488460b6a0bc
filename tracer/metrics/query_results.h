/* The raw results of finished queries on their way into the trace. Fetching one is quick, and may have to
 * happen on a thread of the program; calculating is slow, and is left to the collector as far as a bounded
 * buffer allows. Any thread may call these functions. */
#pragma once

#include "tracer/format/format.h"
#include "tracer/metrics/group.h"
#include "tracer/metrics/sampler.h"

#include <pthread.h>

/* What the queries of one pool measure. */
struct result_layout {
    const struct group *group; /* the pool's, which for a composite root is the root's */
    size_t raw_bytes;
    uint32_t tile_count;
    struct {
        uint32_t device, group; /* ids in the trace */
    } tiles[GROUP_TILES_MAX];
    unsigned plan_group; /* the group's place in the plan */
    int error_metric, time_metric, active_metric, read_metric, write_metric; /* indices in a row, or -1 */
};

struct result_buffer {
    uint8_t *data;
    size_t used_bytes;
};

struct query_results {
    pthread_mutex_t filling_lock, writing_lock;
    struct result_buffer filling, writing;
    struct group_values values;
    struct sampler *sampler; /* hears of each valid result */
};

void query_results_init(struct query_results *results, struct sampler *sampler);

/* Fills in the indices of the metrics. */
void result_layout_find_metrics(struct result_layout *layout);

/* Copies the query's result, after which it may be used again. False if the driver does not have it, or not
 * yet. `launch_ns` is 0 if it is not known. The layout must live until the next query_results_write() has
 * returned.
 */
bool query_results_fetch(struct query_results *results, const struct result_layout *layout,
                         zet_metric_query_handle_t query, const struct trace_submit *submit,
                         uint64_t launch_ns);

/* Calculates and records all that was fetched. Invalid results are counted as losses. */
void query_results_write(struct query_results *results);
