#include "tools/zeprof/selftest/checks.h"

#include "report/views/format.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/selftest/counters.h"
#include "tracer/metrics/row_clock.h"
#include "tracer/metrics/stalls.h"
#include "tracer/writer/trace.h"

#include <glib.h>
#include <math.h>

#define LAUNCHES 16
#define HAND_OVERS 10
#define CLOCK_SPAN_US 200000
#define CLOCK_RATE_ERROR_MAX 0.01
#define CLOCK_OFFSET_MAX_NS 1e6
#define STALLS_INSIDE_MIN 0.9
/* Caches keep part of the data, and a write may read its line first. */
#define BYTES_SHARE_MIN 0.6
#define BYTES_SHARE_MAX 1.6

static _Noreturn void find_stream(struct rig *rig, const char *name, uint64_t period_ns) {
    struct group *group = counters_try_group(&rig->session, name, STREAMED);
    struct stream stream;
    if (!group || !counter_session_activate(&rig->session, group, NULL) ||
        !counter_session_stream(&rig->session, &stream, group, period_ns))
        rig_conclude(rig, RESULT_SKIPPED, "%s", rig->session.failure.cause);
    rig_conclude(rig, RESULT_PASSED, "%s opens", name);
}

void checks_find_counters(struct rig *rig) {
    find_stream(rig, GPUS_BASIC_GROUP, ROW_PERIOD_NS);
}

void checks_find_stalls(struct rig *rig) {
    find_stream(rig, CATALOG_STALL_GROUP, 0);
}

static struct clock_pair read_clocks(struct rig *rig) {
    struct clock_pair pair;
    if (!clock_pair_read(rig->tile, &pair))
        rig_conclude(rig, RESULT_FAILED, "the driver does not read the GPU's clock");
    return pair;
}

static void check_timestamps(struct rig *rig) {
    ze_kernel_timestamp_result_t stamps;
    const struct clock_pair first = read_clocks(rig);
    const uint64_t before_ns = trace_now_ns();
    rig_launch(rig, true, NULL);
    const uint64_t after_ns = trace_now_ns();
    RIG_CALL(rig, zeEventQueryKernelTimestamp, rig->timer, &stamps);
    g_usleep(CLOCK_SPAN_US);
    const struct clock_pair last = read_clocks(rig);

    const double rate_error = rig_ticks_between_ns(rig, first.device_ticks, last.device_ticks) /
                                  (double)(last.host_ns - first.host_ns) -
                              1;
    if (!(fabs(rate_error) <= CLOCK_RATE_ERROR_MAX))
        rig_conclude(rig, RESULT_FAILED, "the GPU's clock is %+.2f%% off its stated rate", 100 * rate_error);
    const double lead_ns = rig_ticks_between_ns(rig, first.device_ticks, stamps.global.kernelStart) -
                           (double)(int64_t)(before_ns - first.host_ns);
    const double length_ns = rig_ticks_between_ns(rig, stamps.global.kernelStart, stamps.global.kernelEnd);
    const double wait_ns = (double)(after_ns - before_ns);
    const bool inside =
        lead_ns >= -CLOCK_OFFSET_MAX_NS && lead_ns + length_ns <= wait_ns + CLOCK_OFFSET_MAX_NS;
    rig_conclude(rig, inside ? RESULT_PASSED : RESULT_FAILED,
                 "a kernel of %s lies %s the host's wait of %s; the rates differ by %.3f%%",
                 format_ns(length_ns).text, inside ? "inside" : "outside", format_ns(wait_ns).text,
                 100 * fabs(rate_error));
}

struct seen_rows {
    struct row_clock clock;
    uint32_t count;
    uint64_t opened_ns, first_end_ns, last_end_ns; /* the ends are 0 where rows cannot be placed */
};

static void take_rows(void *taker, const struct stream_batch *batch) {
    struct seen_rows *seen = taker;
    struct clock_pair pair;
    if (batch->rows > 0 && clock_pair_best(seen->clock.tile, &pair) &&
        row_clock_synchronize(&seen->clock, &pair)) {
        const size_t last = (size_t)(batch->rows - 1) * seen->clock.group->metric_count;
        if (seen->count == 0)
            seen->first_end_ns = row_clock_end_ns(&seen->clock, batch->values);
        seen->last_end_ns = row_clock_end_ns(&seen->clock, batch->values + last);
    }
    seen->count += batch->rows;
}

static struct seen_rows stream_a_launch(struct rig *rig, struct group *group) {
    struct stream stream;
    struct seen_rows seen = {.opened_ns = trace_now_ns()};
    counters_open_stream(rig, &rig->session, &stream, group, ROW_PERIOD_NS);
    row_clock_init(&seen.clock, rig->tile, group);
    rig_launch(rig, true, NULL);
    counters_drain(rig, &stream, take_rows, &seen);
    if (seen.count == 0)
        rig_conclude(rig, RESULT_FAILED, "the streamer opened, but gave no rows");
    return seen;
}

static void check_runtime_enabling(struct rig *rig) {
    if (!catalog_can_enable(rig->tile))
        rig_conclude(rig, RESULT_SKIPPED, "drivers before 25.13 lack it, and get ZET_ENABLE_METRICS=1");
    struct group *group = counters_try_group(&rig->session, GPUS_BASIC_GROUP, STREAMED);
    if (!group)
        rig_conclude(rig, RESULT_FAILED, "counters that ZET_ENABLE_METRICS=1 gives are missing without it");
    const uint32_t rows = stream_a_launch(rig, group).count;
    rig_query(rig, counters_open_queries(rig, NULL, false));
    rig_conclude(rig, RESULT_PASSED, "%u rows and a query, enabled after the first launch", rows);
}

static void check_immediate_queries(struct rig *rig) {
    struct query_pool *pool = counters_open_queries(rig, NULL, true);
    for (int i = 0; i < LAUNCHES; i++)
        rig_query(rig, pool);
    rig_conclude(rig, RESULT_PASSED, "%d of %d gave a valid result", LAUNCHES, LAUNCHES);
}

static void check_hand_overs(struct rig *rig) {
    struct group *streamed = counters_load_group(rig, &rig->session, GPUS_BASIC_GROUP, STREAMED);
    for (int i = 0; i < HAND_OVERS; i++) {
        struct query_pool *pool = counters_open_queries(rig, NULL, false);
        rig_query(rig, pool);
        query_pool_destroy(pool);
        stream_a_launch(rig, streamed);
    }
    rig_conclude(rig, RESULT_PASSED, "queries and the streamer took %d turns each", HAND_OVERS);
}

static void check_row_times(struct rig *rig) {
    const struct seen_rows seen =
        stream_a_launch(rig, counters_load_group(rig, &rig->session, GPUS_BASIC_GROUP, STREAMED));
    const uint64_t closed_ns = trace_now_ns();
    if (seen.last_end_ns == 0)
        rig_conclude(rig, RESULT_FAILED, "the driver gives no clock to place rows by");
    const double early_ns = (double)(int64_t)(seen.opened_ns - seen.first_end_ns);
    const double off_ns = fmax(early_ns, (double)(int64_t)(seen.last_end_ns - closed_ns));
    if (off_ns > CLOCK_OFFSET_MAX_NS)
        rig_conclude(rig, RESULT_FAILED, "rows lie %s outside the time of their stream",
                     format_ns(off_ns).text);
    rig_conclude(rig, RESULT_PASSED, "%u rows lie inside the time of their stream", seen.count);
}

static void check_bytes(struct rig *rig) {
    static const enum known_metric directions[] = {KNOWN_READ_BYTES, KNOWN_WRITE_BYTES};
    struct query_pool *pool = counters_open_queries(rig, NULL, false);
    const zet_typed_value_t *row = rig_query(rig, pool);
    double counted_bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        const int metric = group_find_known(pool->layout.group, directions[i]);
        counted_bytes += metric >= 0 ? group_real(row[metric]) : 0;
    }
    const double share = counted_bytes / (2.0 * RIG_COPY_BYTES);
    rig_conclude(rig, share >= BYTES_SHARE_MIN && share <= BYTES_SHARE_MAX ? RESULT_PASSED : RESULT_FAILED,
                 "%s counted for a copy that moves %s", format_bytes(counted_bytes).text,
                 format_bytes(2.0 * RIG_COPY_BYTES).text);
}

struct seen_stalls {
    const struct group *group;
    uint32_t code_address;
    size_t code_bytes;
    uint64_t samples, inside;
};

static void take_stalls(void *taker, const struct stream_batch *batch) {
    struct seen_stalls *seen = taker;
    const int address_metric = group_find(seen->group, "IP");
    for (uint32_t i = 0; i < batch->rows && address_metric >= 0; i++) {
        const zet_typed_value_t *row = batch->values + (size_t)i * seen->group->metric_count;
        const bool inside = stalls_address(row[address_metric]) - seen->code_address < seen->code_bytes;
        for (int metric = 0; metric < (int)seen->group->metric_count; metric++) {
            const uint64_t samples = metric == address_metric ? 0 : group_integer(row[metric]);
            seen->samples += samples;
            seen->inside += inside ? samples : 0;
        }
    }
}

/* As in a recording, the stream opens first and lives through the next activation. */
static void sample_stalls(struct rig *rig, bool beside_queries, struct seen_stalls *seen) {
    struct group *group = counters_load_group(rig, &rig->session, CATALOG_STALL_GROUP, STREAMED);
    struct stream stream;
    seen->group = group;
    counters_require(rig, &rig->session,
                     counter_session_activate(&rig->session, NULL, group) &&
                         counter_session_stream(&rig->session, &stream, group, 0));
    struct query_pool *pool = beside_queries ? counters_open_queries(rig, group, false) : NULL;
    for (int i = 0; i < LAUNCHES; i++) {
        if (pool)
            rig_query(rig, pool);
        else
            rig_launch(rig, true, NULL);
    }
    counters_drain(rig, &stream, take_stalls, seen);
    if (seen->samples == 0)
        rig_conclude(rig, RESULT_FAILED, "the stall stream opened, but gave no samples");
}

static void check_stalls_beside_queries(struct rig *rig) {
    struct seen_stalls seen = {0};
    sample_stalls(rig, true, &seen);
    rig_conclude(rig, RESULT_PASSED, "%s samples beside %d queries", format_count(seen.samples).text,
                 LAUNCHES);
}

static void check_stall_addresses(struct rig *rig) {
    ze_result_t (*get_address)(ze_kernel_handle_t, uint64_t *) =
        ze_extension(rig->tile->driver, "zexKernelGetBaseAddress");
    uint64_t address = 0;
    if (!get_address || get_address(ze_translate(ZE_HANDLE_KERNEL, rig->copy), &address) != ZE_RESULT_SUCCESS)
        rig_conclude(rig, RESULT_FAILED, "the driver does not tell where a kernel's code lies");
    struct seen_stalls seen = {.code_address = (uint32_t)address};
    /* An older loader only tells the size of the whole module. */
    if (ze.zeKernelGetBinaryExp(rig->copy, &seen.code_bytes, NULL) != ZE_RESULT_SUCCESS)
        RIG_CALL(rig, zeModuleGetNativeBinary, rig->module, &seen.code_bytes, NULL);
    sample_stalls(rig, false, &seen);
    const double share = (double)seen.inside / (double)seen.samples;
    rig_conclude(rig, share >= STALLS_INSIDE_MIN ? RESULT_PASSED : RESULT_FAILED,
                 "%.0f%% of %s samples lie inside the kernel", 100 * share, format_count(seen.samples).text);
}

const struct check checks[] = {
    {"timestamps", .run = check_timestamps},
    {"runtime enabling", .needs_counters = true, .without_variable = true, .run = check_runtime_enabling},
    {"immediate queries", .needs_counters = true, .run = check_immediate_queries},
    {"hand-overs", .needs_counters = true, .run = check_hand_overs},
    {"row times", .needs_counters = true, .run = check_row_times},
    {"row ends", .needs_counters = true, .run = check_row_ends},
    {"clock skew", .needs_counters = true, .run = check_clock_skew},
    {"query times", .needs_counters = true, .run = check_query_times},
    {"query cost", .needs_counters = true, .run = check_query_cost},
    {"hand-over cost", .needs_counters = true, .run = check_hand_over_cost},
    {"bytes", .needs_counters = true, .run = check_bytes},
    {"stalls beside queries", .needs_counters = true, .needs_stalls = true,
     .run = check_stalls_beside_queries},
    {"stall addresses", .needs_stalls = true, .run = check_stall_addresses},
    {"refusals", .needs_counters = true, .prepare = start_counter_holder, .run = check_refusals},
    {"descriptors", .needs_counters = true, .run = check_descriptors},
    {"tiles", .needs_counters = true, .prepare = show_whole_cards, .run = check_tiles},
    {"composite queries", .needs_counters = true, .prepare = show_whole_cards,
     .run = check_composite_queries},
    {"sensors", .run = check_sensors},
    {"bandwidth", .run = measure_bandwidth},
    {NULL},
};
