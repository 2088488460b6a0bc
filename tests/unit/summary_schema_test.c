/* The bytes of a summary must not change by accident. Each row below names its members, and numbers them in
 * the order in which they are stored, so the order of a structure or an enum cannot affect what is expected.
 * A new member goes at the end of its layout, and at the end of its numbers here. */
#include "report/reduce/counters.h"
#include "report/reduce/layout.h"
#include "report/reduce/summary.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const struct symbol symbol = {.mangled = "symbol"};
static const struct range_path outer = {.name = "outer"}, inner = {&outer, "inner", .depth = 1};

/* This histogram holds the value 3 twice. */
#define HISTOGRAM                                                                                       \
    {                                                                                                   \
        .count = 2, .total_ns = 6, .min_ns = 3, .max_ns = 3, .squares = 18, .buckets = (uint64_t[]){2}, \
        .first = 3, .length = 1                                                                         \
    }
#define HISTOGRAM_STORED "2 6 3 3 18 0 0 2"

#define STALLS                                                                                         \
    {                                                                                                  \
        {                                                                                              \
            [STALL_ACTIVE] = 1, [STALL_PS_DEPENDENCY] = 2, [STALL_CONTROL] = 3, [STALL_PIPE] = 4,      \
            [STALL_SEND] = 5, [STALL_DIST] = 6, [STALL_SBID] = 7, [STALL_SYNC] = 8, [STALL_FETCH] = 9, \
            [STALL_OTHER] = 10                                                                         \
        }                                                                                              \
    }
#define ONE_TO_TEN "1 2 3 4 5 6 7 8 9 10"

#define FAULTS(first)                                                                                   \
    {                                                                                                   \
        [SAMPLE_VALID] = (first), [SAMPLE_IMPOSSIBLE] = 2, [SAMPLE_FLAGGED] = 3, [SAMPLE_MISTIMED] = 4, \
        [SAMPLE_SHARED] = 5, [SAMPLE_UNCHECKED] = 6, [SAMPLE_WRAPPED] = 7                               \
    }

static struct launch_stats numbered_stats(struct histogram durations) {
    return (struct launch_stats){.launches = 1,
                                 .timed = 2,
                                 .unfinished = 3,
                                 .timed_ns = 4,
                                 .min_ns = 5,
                                 .max_ns = 6,
                                 .bytes = 7,
                                 .durations = durations,
                                 .queried = 8,
                                 .queried_ns = 9,
                                 .delayed = 10,
                                 .delay_ns = 11,
                                 .min_delay_ns = 12,
                                 .max_delay_ns = 13,
                                 .stalls = STALLS,
                                 .energy_covered_ns = 14,
                                 .energy_nj = 15,
                                 .throttle_covered_ns = 16,
                                 .throttled_ns = 17,
                                 .clock_covered_ns = 18,
                                 .clock_mhz_us = 19,
                                 .throttle_reasons = 20,
                                 .dropped_queries = FAULTS(21),
                                 .dropped_rows = FAULTS(22),
                                 .stalls_uncovered_ns = 23,
                                 .energy_missed_ns = 24,
                                 .throttle_missed_ns = 25,
                                 .clock_missed_ns = 26,
                                 .timed_by_rule = 27,
                                 .timed_by_rule_ns = 28};
}
/* The first number of a part or a list is its size in bytes. */
#define STATS_STORED                                                       \
    "61 1 2 3 4 5 6 7 " HISTOGRAM_STORED " 8 9 10 11 12 13 10 " ONE_TO_TEN \
    " 14 15 16 17 18 19 20 7 21 2 3 4 5 6 7 7 22 2 3 4 5 6 7 23 24 25 26 27 28 0"

/* A double is stored as its bits. */
static double with_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Saves one row. `texts` are those that it defines, whose ids count from 1, and `numbers` are its varints. */
static void assert_stored(enum table_id table, uint64_t kind, const void *row, const char *texts,
                          const char *numbers) {
    struct reduction *reduction = reduction_new(NULL);
    reduction_add(reduction, table, row);
    g_autoptr(GByteArray) pack = summary_pack(reduction);
    g_autoptr(GString) seen_texts = g_string_new(""), seen_numbers = g_string_new("");
    struct trace_cursor cursor = {pack->data, pack->data + pack->len};
    for (struct trace_summary record; summary_next(&cursor, &record);) {
        const uint8_t *bytes = record.data.data;
        if (record.kind == SUMMARY_KIND_TEXT)
            g_string_append_printf(seen_texts, " %.*s", (int)record.data.size - 1, bytes + 1);
        for (size_t i = 0; record.kind == kind && i < record.data.size; i++)
            g_string_append_printf(seen_numbers, " %u", bytes[i]);
    }
    reduction_free(reduction);
    assert_string_equal(g_strchug(seen_texts->str), texts);
    assert_string_equal(g_strchug(seen_numbers->str), numbers);
}

static void the_run_and_its_processes_and_devices_keep_their_bytes(void **state) {
    struct run_row run = {.unattributed = STALLS,
                          .ambiguous = {{[STALL_ACTIVE] = 11}},
                          .stall_reasons = 1,
                          .features = 2,
                          .rows = 3,
                          .covered_ns = 4,
                          .coverable_ns = 5,
                          .pinned = true,
                          .mixed_stalls = 6};
    trend_cover(&run.trend, 7, 8);
    *trend_bin(&run.trend, 7) = (struct trend_bin){.sums = {[TREND_BUSY] = 1,
                                                            [TREND_ACTIVE] = 2,
                                                            [TREND_STALL] = 3,
                                                            [TREND_OCCUPANCY] = 4,
                                                            [TREND_MEMORY_GBPS] = 5},
                                                   .covered_ns = {[TREND_BUSY] = 9}};
    assert_stored(TABLE_RUN, 1, &run, "",
                  "10 " ONE_TO_TEN
                  " 10 11 0 0 0 0 0 0 0 0 0 1 2 3 4 5 1 7 8 10 1 0 2 0 3 0 4 0 5 0 5 9 0 0 0 0 6 0 0");
    trend_clear(&run.trend);

    struct process process = {.host = "host",
                              .pid = 11,
                              .start_ns = 12,
                              .file = "file",
                              .file_bytes = 13,
                              .command = "command",
                              .rank = 14,
                              .world_size = 15,
                              .pass = 16,
                              .origin = 17,
                              .finished = true,
                              .signal = 18,
                              .end_ns = 19,
                              .features = 20,
                              .recorded_ranks = "ranks",
                              .recorded_local_ranks = "local",
                              .usage = {.wall_ns = 21,
                                        .busy_ns = 22,
                                        .span_ns = 23,
                                        .paused_ns = 24,
                                        .kernel_ns = 25,
                                        .transfer_ns = 26,
                                        .launches = 27,
                                        .idle_ns = {[IDLE_COPYING] = 1,
                                                    [IDLE_COMPILING] = 2,
                                                    [IDLE_ALLOCATING] = 3,
                                                    [IDLE_LAUNCHING] = 4,
                                                    [IDLE_WAITING] = 5,
                                                    [IDLE_OUTSIDE] = 6,
                                                    [IDLE_PROFILER] = 7,
                                                    [IDLE_BETWEEN_PROCESSES] = 8,
                                                    [IDLE_MPI] = 9},
                                        .host_ns = {[TRACE_ACTIVITY_COMPILING] = 1,
                                                    [TRACE_ACTIVITY_WAITING] = 2,
                                                    [TRACE_ACTIVITY_ALLOCATING] = 3,
                                                    [TRACE_ACTIVITY_LAUNCHING] = 4,
                                                    [TRACE_ACTIVITY_PROFILER] = 5,
                                                    [TRACE_ACTIVITY_MPI] = 6},
                                        .longest_gap_ns = 28,
                                        .after_gap = &symbol,
                                        .estimated = true},
                              .copies = 29,
                              .run_ns = 30};
#define PROCESS_STORED \
    "1 11 12 2 13 3 14 15 16 17 1 18 19 20 4 5 21 22 23 24 25 26 27 9 1 2 3 4 5 6 7 8 9 6 1 2 3 4 5 6 28 6"
    const char *texts = "host file command ranks local symbol";
    assert_stored(TABLE_PROCESSES, 2, &process, texts, PROCESS_STORED " 1 29 0 0 30");
    process.usage.estimated = false;
    process.usage.filtered = true;
    assert_stored(TABLE_PROCESSES, 2, &process, texts, PROCESS_STORED " 0 29 1 0 30");

    assert_stored(TABLE_DEVICES, 3,
                  &(struct device){.host = "host",
                                   .uuid = "uuid",
                                   .parent_uuid = "parent",
                                   .properties = {.name = "name",
                                                  .tile = 11,
                                                  .tile_count = 12,
                                                  .pci_address = "pci",
                                                  .pci_device_id = 13,
                                                  .ip_version = 14,
                                                  .timer_hz = 15,
                                                  .kernel_timestamp_bits = 16,
                                                  .timestamp_bits = 17,
                                                  .xe_cores = 18,
                                                  .xves_per_core = 19,
                                                  .threads_per_xve = 20,
                                                  .simd_width = 21,
                                                  .slm_bytes = 22,
                                                  .max_clock_mhz = 23,
                                                  .memory_bytes = 24,
                                                  .integrated = 25,
                                                  .driver_version = "driver",
                                                  .compute_engines = 29},
                                   .launches = 26,
                                   .busy_ns = 27,
                                   .span_ns = 28},
                  "host uuid parent name pci driver",
                  "1 2 3 4 11 12 5 13 14 15 16 17 18 19 20 21 22 23 24 25 6 26 27 28 29");
    assert_stored(
        TABLE_DEVICE_USES, 15,
        &(struct device_use_row){
            .host = "host", .uuid = "uuid", .run_ns = 11, .first_ns = 12, .span_from_ns = 13, .last_ns = 14},
        "host uuid", "1 2 11 12 13 14");
}

static void launches_and_their_samples_keep_their_bytes(void **state) {
    struct launch_row row = {.symbol = &symbol,
                             .code_hash = 11,
                             .groups = {12, 13, 14},
                             .local = {15, 16, 17},
                             .slm_bytes = 18,
                             .transfer = "transfer",
                             .pageable = 19,
                             .range = &inner,
                             .stack = "stack",
                             .label = "label",
                             .tile = 20,
                             .stats = numbered_stats((struct histogram)HISTOGRAM)};
    struct metric_sum sum = {.name = "name",
                             .unit = "unit",
                             .source = METRIC_FROM_STREAM,
                             .reports = 11,
                             .numerator = 12,
                             .denominator = 13,
                             .time_ns = 14,
                             .samples = 15,
                             .plain = 16,
                             .squares = 17,
                             .min = with_bits(18),
                             .max = with_bits(19),
                             .level = 20,
                             .scatter = 21,
                             .variance = 22,
                             .doubt = 23,
                             .launches = 24};
    g_autoptr(GArray) sums = g_array_new(false, false, sizeof sum);
    g_array_append_val(sums, sum);
    strata_add(&row.stats.strata,
               &(struct stratum){.family = 11,
                                 .size_class = 12,
                                 .duration_class = 13,
                                 .launches = 14,
                                 .time_ns = 15,
                                 .distant_ns = 16,
                                 .sampled_ns = 17,
                                 .is_chosen = true,
                                 .sums = sums},
               false);
    assert_stored(TABLE_LAUNCH_ROWS, 4, &row, "symbol transfer outer inner stack name unit label",
                  "1 11 12 13 14 15 16 17 18 2 19 2 3 4 5 20 " STATS_STORED " 1 8 11 12 13 14 15 16 17 1"
                  " 1 28 6 7 1 11 12 0 13 0 14 0 15 0 16 0 17 0 18 19 20 0 21 0 22 0 23 0 24 0 8");
    strata_clear(&row.stats.strata);

    assert_stored(TABLE_VARIANT_ROWS, 5,
                  &(struct variant_row){.symbol = &symbol,
                                        .code_hash = 11,
                                        .binary_hash = 12,
                                        .debug_hash = 13,
                                        .simd = 14,
                                        .registers = 15,
                                        .slm_bytes = 16,
                                        .spill_bytes = 17,
                                        .private_bytes = 18,
                                        .arguments = 19,
                                        .code_bytes = 20,
                                        .device_name = "device",
                                        .device_xe_cores = 21,
                                        .timed_ns = 22},
                  "symbol device", "1 11 12 13 14 15 16 17 18 19 20 2 21 22");
    assert_stored(TABLE_SITES, 6,
                  &(struct sites_row){.symbol = &symbol,
                                      .code_hash = 11,
                                      .page = 12,
                                      .sites = {.at = &(struct stall_site){.offset = 13, .counts = STALLS},
                                                .count = 1,
                                                .capacity = 1,
                                                .sorted = 1}},
                  "symbol", "1 11 12 1 11 13 " ONE_TO_TEN);
    assert_stored(TABLE_RANKS, 7, &(struct ranks_row){.symbol = &symbol, .slowest = 11, .totals = HISTOGRAM},
                  "symbol", "1 11 0 " HISTOGRAM_STORED);
    const struct {
        enum grouping grouping;
        const char *stored;
    } owners[] = {
        {BY_DEVICE, "5 1 " STATS_STORED}, {BY_PROCESS, "6 1 " STATS_STORED}, {BY_RANK, "7 1 " STATS_STORED}};
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        assert_stored(TABLE_OWNERS, 8,
                      &(struct owner_row){.grouping = owners[i].grouping,
                                          .key = "key",
                                          .stats = numbered_stats((struct histogram)HISTOGRAM)},
                      "key", owners[i].stored);
}

static void the_other_tables_keep_their_bytes(void **state) {
    assert_stored(TABLE_RANGES, 9,
                  &(struct range_row){.path = &inner, .count = 11, .host_ns = 12, .durations = HISTOGRAM},
                  "outer inner", "2 1 2 11 12 " HISTOGRAM_STORED);
    assert_stored(
        TABLE_CALLS, 10,
        &(struct call_row){.name = "name", .result = 11, .count = 12, .total_ns = 13, .durations = HISTOGRAM},
        "name", "1 11 12 13 " HISTOGRAM_STORED);
    assert_stored(TABLE_MEMORY, 11,
                  &(struct memory_use){.kind = 1,
                                       .allocations = 2,
                                       .allocated_bytes = 3,
                                       .peak_bytes = 4,
                                       .live_allocations = 5,
                                       .live_bytes = 6},
                  "", "1 2 3 4 5 6");
    assert_stored(TABLE_SENSORS, 12,
                  &(struct sensor_series){.host = "host",
                                          .device_uuid = "uuid",
                                          .name = "name",
                                          .unit = "unit",
                                          .cumulative = true,
                                          .samples = 11,
                                          .covered_ns = 12,
                                          .min = with_bits(13),
                                          .max = with_bits(14),
                                          .throttled_ns = 15,
                                          .throttle_reasons = 16,
                                          .integral = 17},
                  "host uuid name unit", "1 2 3 4 1 11 12 13 14 15 16 17 0");
    assert_stored(TABLE_LOSSES, 13, &(struct loss){.what = "what", .why = "why", .count = 11}, "what why",
                  "1 2 11");
    assert_stored(TABLE_MESSAGES, 14, &(struct message_row){.text = "text", .quiet = 11}, "text", "1 11");
    assert_int_equal(TABLE_END, 24);
}

/* The lists of idle time may grow, so they are spelled out here from their length. */
static void places_and_sources_keep_their_bytes(void **state) {
    assert_stored(TABLE_KERNEL_PLACES, 20,
                  &(struct kernel_place_row){.symbol = &symbol,
                                             .is_body = 11,
                                             .file = "file",
                                             .line = 12,
                                             .function = "function",
                                             .processes = 13},
                  "symbol file function", "1 11 2 12 3 13");
    assert_stored(
        TABLE_SOURCE_DIGESTS, 21,
        &(struct source_digest){.path = "path", .md5 = "md5", .hash = 11, .is_newer_than_program = 12},
        "path md5", "1 2 11 12");
}

static void idle_sites_keep_their_bytes(void **state) {
    const struct idle_site_key key = {.cause = IDLE_MPI,
                                      .call = "call",
                                      .place = {"file", 11, "function"},
                                      .until = {"next_file", 12, "next_function"},
                                      .traits = SITE_REPEATED + 10 * SITE_SMALL + 100 * SITE_PAGEABLE};
    assert_stored(TABLE_IDLE_SITES, 18,
                  &(struct idle_site_row){key,
                                          {[SITE_GAPS] = 1,
                                           [SITE_IDLE_NS] = 2,
                                           [SITE_LONG_GAPS] = 3,
                                           [SITE_LONG_NS] = 4,
                                           [SITE_ASLEEP_NS] = 5,
                                           [SITE_CALLS] = 6,
                                           [SITE_CALL_NS] = 7,
                                           [SITE_INNER_CALLS] = 8,
                                           [SITE_CAUSED_GAPS] = 9,
                                           [SITE_CAUSED_NS] = 10,
                                           [SITE_KERNELS] = 11}},
                  "call file function next_file next_function",
                  "8 1 2 11 3 4 12 5 165 3 11 " ONE_TO_TEN " 11");
    assert_stored(TABLE_LONG_GAPS, 19,
                  &(struct long_gap_row){.shortness = 21,
                                         .start_ns = 22,
                                         .host = "host",
                                         .pid = 23,
                                         .rank = 24,
                                         .site = key,
                                         .part_ns = 25,
                                         .asleep_ns = 26},
                  "host call file function next_file next_function",
                  "21 22 1 23 24 8 2 3 11 4 5 12 6 165 3 25 26");
}

static void steps_keep_their_bytes(void **state) {
    g_autoptr(GString) idle = g_string_new(NULL);
    g_string_printf(idle, "%d 9", IDLE_CAUSE_COUNT);
    for (int cause = 1; cause < IDLE_CAUSE_COUNT; cause++)
        g_string_append(idle, " 0");
    g_autofree char *stored = g_strdup_printf("1 11 12 13 14 2 15 16 17 18 1 0 " HISTOGRAM_STORED
                                              " 19 %s 20 21 22 23 1 3 24 %s 4 25 26 27 5 28 29 30 31 1 32 33",
                                              idle->str, idle->str);
    assert_stored(TABLE_STEPS, 16,
                  &(struct steps_row){.host = "host",
                                      .pid = 11,
                                      .start_ns = 12,
                                      .rank = 13,
                                      .identity = 14,
                                      .range = "range",
                                      .count = 15,
                                      .warm_up = 16,
                                      .first_index = 17,
                                      .launches = 18,
                                      .knows_idle = true,
                                      .durations = HISTOGRAM,
                                      .kernels_ns = 19,
                                      .idle_ns = {9},
                                      .steady_from_ns = 20,
                                      .steady_to_ns = 21,
                                      .slowest = {.index = 22,
                                                  .start_ns = 23,
                                                  .range = &outer,
                                                  .kernels_ns = 24,
                                                  .idle_ns = {9},
                                                  .kernel = &symbol,
                                                  .kernel_excess_ns = 25,
                                                  .kernel_launches = 26,
                                                  .kernel_usual_launches = 27,
                                                  .site = "site",
                                                  .site_cause = 32,
                                                  .site_excess_ns = 33},
                                      .span_ns = 28,
                                      .start_up_ns = 29,
                                      .start_up_idle_ns = 30,
                                      .start_up_compile_ns = 31,
                                      .has_trend = true},
                  "host range outer symbol site", stored);
    assert_stored(TABLE_STEP_KERNELS, 17,
                  &(struct step_kernel_row){.identity = 11, .symbol = &symbol, .launches = 12, .time_ns = 13},
                  "symbol", "11 1 12 13");
    assert_stored(TABLE_POOLED_RANGES, 22,
                  &(struct pooled_range_row){.path = &inner, .stand_in = &outer, .gpu_self_ns = 11},
                  "outer inner", "2 1 2 1 1 11");
    assert_stored(TABLE_POOLED_SIZES, 23,
                  &(struct pooled_size_row){
                      .symbol = &symbol,
                      .code_hash = 11,
                      .groups = {12, 13, 14},
                      .local = {15, 16, 17},
                      .slm_bytes = 18,
                      .size = {.groups = {19, 20, 21},
                               .counts = {.launches = 22, .finished = 23, .timed = 24, .timed_ns = 25}}},
                  "symbol", "1 11 12 13 14 15 16 17 18 19 20 21 4 22 23 24 25");
}

/* These members are derived from others, or are stored by code of their own. */
#define UNLISTED(layout, type, name) \
    { &(layout), offsetof(type, name), sizeof(((type *)0)->name) }
#define UNLISTED_FROM(layout, type, name) \
    { &(layout), offsetof(type, name), sizeof(type) - offsetof(type, name) }
static const struct {
    const struct layout *layout;
    size_t offset, size_bytes;
} unlisted[] = {
    UNLISTED(table_layouts[TABLE_DEVICES], struct device, properties.id),
    UNLISTED(table_layouts[TABLE_DEVICES], struct device, properties.uuid),
    UNLISTED(table_layouts[TABLE_DEVICES], struct device, properties.parent),
    UNLISTED(table_layouts[TABLE_SENSORS], struct sensor_series, mean),
    UNLISTED(table_layouts[TABLE_SENSORS], struct sensor_series, total),
    UNLISTED(launch_stats_layout, struct launch_stats, total_ns),
    UNLISTED_FROM(launch_stats_layout, struct launch_stats, strata),
    {&stratum_layout, offsetof(struct stratum, sums), sizeof(void *)},
};

static bool is_accounted_for(const struct layout *layout, size_t offset) {
    for (const struct member *member = layout->members; member->kind; member++) {
        bool is_wide = member->kind == MEMBER_WIDE_SUM || member->kind == MEMBER_WIDE_MAX ||
                       member->kind == MEMBER_HISTOGRAM || member->kind == MEMBER_STATS;
        bool may_be_padding = is_wide && offset + sizeof(uint64_t) == member->offset;
        if (may_be_padding || offset - member->offset < member->size_bytes)
            return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(unlisted); i++)
        if (unlisted[i].layout == layout && offset - unlisted[i].offset < unlisted[i].size_bytes)
            return true;
    return false;
}

static void assert_all_listed(const struct layout *layout, const char *name) {
    for (size_t offset = 0; offset < layout->size_bytes; offset += sizeof(uint64_t))
        if (!is_accounted_for(layout, offset))
            fail_msg("%s has a member at byte %zu that is neither in layout.c nor in `unlisted`", name,
                     offset);
}

/* A member that its layout lacks would be lost when rows merge. */
static void every_member_of_a_row_is_stored_or_derived(void **state) {
    for (enum table_id table = TABLE_RUN; table < TABLE_END; table++) {
        g_autofree char *name = g_strdup_printf("the row of table %d", table);
        assert_all_listed(&table_layouts[table], name);
    }
    assert_all_listed(&launch_stats_layout, "struct launch_stats");
    assert_all_listed(&stratum_layout, "struct stratum");
    assert_all_listed(&metric_sum_layout, "struct metric_sum");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_run_and_its_processes_and_devices_keep_their_bytes),
        cmocka_unit_test(launches_and_their_samples_keep_their_bytes),
        cmocka_unit_test(the_other_tables_keep_their_bytes),
        cmocka_unit_test(steps_keep_their_bytes),
        cmocka_unit_test(idle_sites_keep_their_bytes),
        cmocka_unit_test(places_and_sources_keep_their_bytes),
        cmocka_unit_test(every_member_of_a_row_is_stored_or_derived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
