/* The GPU set up for one check of the self-test, in a process that ends with the check: so nothing is freed,
 * and whatever fails ends the process with that as the outcome. One thread. */
#pragma once

#include "tools/zeprof/gpu/counter_session.h"
#include "tracer/metrics/query_pool.h"

/* What the kernel reads, and writes again: well above the largest cache, 204 MiB. */
#define RIG_COPY_BYTES (UINT64_C(512) << 20)

enum result {
    RESULT_FAILED,
    RESULT_PASSED,
    RESULT_SKIPPED,
    RESULT_MEASURED, /* a figure that can neither pass nor fail */
};

/* In memory that is shared with the parent. */
struct outcome {
    enum result result;
    char text[512];
};

struct rig {
    struct outcome *outcome;
    const struct ze_device *tile; /* or a whole card, for work that is scaled over its tiles */
    struct counter_session session;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_kernel_handle_t copy;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t regular, immediate;
    ze_event_handle_t timer; /* with the timestamps of the last launch */
    uint64_t
        launch_ns; /* how long the last launch kept the host, from its first call to the end of its wait */
};

_Noreturn void rig_conclude(const struct rig *rig, enum result result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails the check unless the call succeeds. */
#define RIG_CALL(rig, function, ...) rig_require(rig, #function, ze.function(__VA_ARGS__))
void rig_require(const struct rig *rig, const char *what, ze_result_t result);

/* Finds the first GPU, or skips the check. */
void rig_find(struct rig *rig);
/* Then builds the kernel and its buffers. */
void rig_build(struct rig *rig);

/* Runs the kernel once on either list, inside `query` unless that is NULL, and waits. */
void rig_launch(struct rig *rig, bool immediate, const struct query *query);

/* The last launch's own timestamps, and the time between them. */
ze_kernel_timestamp_data_t rig_kernel_times(const struct rig *rig);
double rig_kernel_ns(const struct rig *rig);

/* The time between two readings of the device's clock, of which only a kernel timestamp's bits count. */
double rig_ticks_between_ns(const struct rig *rig, uint64_t earlier, uint64_t later);

/* A pool for an active group. The second is for a group that the driver has been made to configure already.
 */
struct query_pool *rig_pool(struct rig *rig, const struct group *group, bool immediate);
struct query_pool *rig_pool_unprimed(struct rig *rig, const struct group *group, bool immediate);

/* Runs the kernel inside a new query, and returns its valid row for each tile, which the next call replaces.
 */
const zet_typed_value_t *rig_query(struct rig *rig, struct query_pool *pool);
