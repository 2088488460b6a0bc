#include "report/reduce/layout.h"

#include "report/reduce/counters.h"

/* Each list below defines ROW as its structure. */
#define ONE(kind, name) \
    { MEMBER_##kind, offsetof(ROW, name), sizeof(((ROW *)0)->name) }
#define POINTER(kind, name, optional) \
    { MEMBER_##kind, offsetof(ROW, name), sizeof(void *), optional }
#define TEXT(name) POINTER(TEXT, name, false)
#define MAYBE(name) \
    { MEMBER_MAX, offsetof(ROW, name), sizeof(uint64_t), .optional = true }
#define LIST(kind, name, optional) \
    { MEMBER_##kind, offsetof(ROW, name), sizeof(((ROW *)0)->name), optional, true }

/* clang-format off */
#define ROW struct run_row
static const struct member run[] = {
    LIST(SUM, unattributed, false), LIST(SUM, ambiguous, false), ONE(BITS, stall_reasons), ONE(BITS, features),
    ONE(SUM, rows), ONE(SUM, covered_ns), ONE(SUM, coverable_ns), ONE(FLAG, pinned), ONE(TREND, trend),
    ONE(SUM, mixed_stalls), ONE(TREND, steady_trend), {0}};
#undef ROW

#define ROW struct process
static const struct member processes[] = {
    TEXT(host), ONE(MAX, pid), ONE(MAX, start_ns), TEXT(file), ONE(MAX, file_bytes), TEXT(command), MAYBE(rank),
    MAYBE(world_size), ONE(MAX, pass), ONE(MAX, origin), ONE(FLAG, finished), MAYBE(signal), ONE(MAX, end_ns),
    ONE(MAX, features), TEXT(recorded_ranks), TEXT(recorded_local_ranks), MAYBE(usage.wall_ns),
    ONE(MAX, usage.busy_ns), ONE(MAX, usage.span_ns), ONE(MAX, usage.paused_ns), ONE(MAX, usage.kernel_ns),
    ONE(MAX, usage.transfer_ns), ONE(MAX, usage.launches), LIST(MAX, usage.idle_ns, false),
    LIST(MAX, usage.host_ns, true), ONE(MAX, usage.longest_gap_ns), POINTER(SYMBOL, usage.after_gap, true),
    ONE(FLAG, usage.estimated), ONE(SUM, copies), ONE(FLAG, usage.filtered), ONE(FLAG, usage.busy_unknown),
    ONE(MAX, run_ns), {0}};
#undef ROW

#define ROW struct device
static const struct member devices[] = {
    TEXT(host), TEXT(uuid), POINTER(TEXT, parent_uuid, true), TEXT(properties.name), MAYBE(properties.tile),
    ONE(MAX, properties.tile_count), TEXT(properties.pci_address), ONE(MAX, properties.pci_device_id),
    ONE(MAX, properties.ip_version), ONE(MAX, properties.timer_hz), ONE(MAX, properties.kernel_timestamp_bits),
    ONE(MAX, properties.timestamp_bits), ONE(MAX, properties.xe_cores), ONE(MAX, properties.xves_per_core),
    ONE(MAX, properties.threads_per_xve), ONE(MAX, properties.simd_width), ONE(MAX, properties.slm_bytes),
    ONE(MAX, properties.max_clock_mhz), ONE(MAX, properties.memory_bytes), ONE(MAX, properties.integrated),
    TEXT(properties.driver_version), ONE(SUM, launches), ONE(SUM, busy_ns), ONE(SUM, span_ns),
    ONE(MAX, properties.compute_engines), {0}};
#undef ROW

#define ROW struct launch_row
static const struct member launch_rows[] = {
    POINTER(SYMBOL, symbol, true), ONE(MAX, code_hash), ONE(MAX, groups), ONE(MAX, local), MAYBE(slm_bytes),
    POINTER(TEXT, transfer, true), ONE(MAX, pageable), POINTER(RANGE, range, true),
    POINTER(TEXT, stack, true), ONE(MAX, tile), ONE(STATS, stats), ONE(STRATA, stats.strata),
    POINTER(TEXT, label, true), {0}};
#undef ROW

#define ROW struct variant_row
static const struct member variant_rows[] = {
    POINTER(SYMBOL, symbol, false), ONE(MAX, code_hash), ONE(MAX, binary_hash), ONE(MAX, debug_hash), MAYBE(simd),
    MAYBE(registers), MAYBE(slm_bytes), MAYBE(spill_bytes), MAYBE(private_bytes), MAYBE(arguments),
    MAYBE(code_bytes), TEXT(device_name), ONE(MAX, device_xe_cores), ONE(SUM, timed_ns), {0}};
#undef ROW

#define ROW struct sites_row
static const struct member sites[] = {
    POINTER(SYMBOL, symbol, false), ONE(MAX, code_hash), ONE(MAX, page), ONE(SITES, sites), {0}};
#undef ROW

#define ROW struct ranks_row
static const struct member ranks[] = {
    POINTER(SYMBOL, symbol, false), ONE(WIDE_MAX, slowest), ONE(HISTOGRAM, totals), {0}};
#undef ROW

#define ROW struct owner_row
static const struct member owners[] = {ONE(MAX, grouping), TEXT(key), ONE(STATS, stats), {0}};
#undef ROW

#define ROW struct range_row
static const struct member ranges[] = {POINTER(RANGE, path, false), ONE(SUM, count), ONE(SUM, host_ns), ONE(HISTOGRAM, durations), {0}};
#undef ROW

#define ROW struct call_row
static const struct member calls[] = {
    TEXT(name), ONE(MAX, result), ONE(SUM, count), ONE(SUM, total_ns), ONE(HISTOGRAM, durations), {0}};
#undef ROW

#define ROW struct memory_use
static const struct member memory[] = {
    ONE(MAX, kind), ONE(SUM, allocations), ONE(SUM, allocated_bytes), ONE(SUM, peak_bytes),
    ONE(SUM, live_allocations), ONE(SUM, live_bytes), {0}};
#undef ROW

#define ROW struct sensor_series
static const struct member sensors[] = {
    TEXT(host), TEXT(device_uuid), TEXT(name), TEXT(unit), ONE(FLAG, cumulative), ONE(SUM, samples),
    ONE(SUM, covered_ns), ONE(LOWEST, min), ONE(HIGHEST, max), ONE(SUM, throttled_ns),
    ONE(BITS, throttle_reasons), ONE(WIDE_SUM, integral), {0}};
#undef ROW

#define ROW struct loss
static const struct member losses[] = {TEXT(what), TEXT(why), ONE(SUM, count), {0}};
#undef ROW

#define ROW struct message_row
static const struct member messages[] = {TEXT(text), ONE(MAX, quiet), {0}};
#undef ROW

#define ROW struct device_use_row
static const struct member device_uses[] = {
    TEXT(host), TEXT(uuid), ONE(MAX, run_ns), ONE(MAX, first_ns), ONE(MAX, span_from_ns), ONE(MAX, last_ns), {0}};
#undef ROW

#define ROW struct steps_row
static const struct member steps[] = {
    TEXT(host), ONE(MAX, pid), ONE(MAX, start_ns), MAYBE(rank), ONE(MAX, identity), POINTER(TEXT, range, true),
    ONE(MAX, count), ONE(MAX, warm_up), ONE(MAX, first_index), ONE(MAX, launches), ONE(FLAG, knows_idle),
    ONE(FLAG, knows_causes), ONE(HISTOGRAM, durations), ONE(SUM, kernels_ns), LIST(SUM, idle_ns, false),
    ONE(MAX, steady_from_ns), ONE(MAX, steady_to_ns), ONE(MAX, slowest.index), ONE(MAX, slowest.start_ns),
    POINTER(RANGE, slowest.range, true), ONE(MAX, slowest.kernels_ns), LIST(MAX, slowest.idle_ns, false),
    POINTER(SYMBOL, slowest.kernel, true), ONE(MAX, slowest.kernel_excess_ns), ONE(MAX, slowest.kernel_launches),
    ONE(MAX, slowest.kernel_usual_launches), POINTER(TEXT, slowest.site, true), ONE(MAX, span_ns),
    ONE(MAX, start_up_ns), ONE(MAX, start_up_idle_ns), ONE(MAX, start_up_compile_ns), ONE(FLAG, has_trend),
    ONE(MAX, slowest.site_cause), ONE(MAX, slowest.site_excess_ns), {0}};
#undef ROW

#define ROW struct step_kernel_row
static const struct member step_kernels[] = {
    ONE(MAX, identity), POINTER(SYMBOL, symbol, false), ONE(SUM, launches), ONE(SUM, time_ns), {0}};
#undef ROW

#define SITE_KEY(key) \
    MAYBE(key.cause), POINTER(TEXT, key.call, true), POINTER(TEXT, key.place.file, true), ONE(MAX, key.place.line), \
    POINTER(TEXT, key.place.function, true), POINTER(TEXT, key.until.file, true), ONE(MAX, key.until.line), \
    POINTER(TEXT, key.until.function, true), ONE(MAX, key.traits)

#define ROW struct idle_site_row
static const struct member idle_sites[] = {SITE_KEY(key), LIST(SUM, sums, false), {0}};
#undef ROW

#define ROW struct long_gap_row
static const struct member long_gaps[] = {
    ONE(MAX, shortness), ONE(MAX, start_ns), TEXT(host), ONE(MAX, pid), MAYBE(rank), SITE_KEY(site),
    ONE(MAX, part_ns), ONE(MAX, asleep_ns), {0}};
#undef ROW

#define ROW struct kernel_place_row
static const struct member kernel_places[] = {
    POINTER(SYMBOL, symbol, false), ONE(MAX, is_body), POINTER(TEXT, file, true), ONE(MAX, line),
    POINTER(TEXT, function, true), ONE(SUM, processes), {0}};
#undef ROW

#define ROW struct source_digest
static const struct member source_digests[] = {
    TEXT(path), TEXT(md5), ONE(MAX, hash), ONE(MAX, is_newer_than_program), {0}};
#undef ROW

#define ROW struct pooled_range_row
static const struct member pooled_ranges[] = {
    POINTER(RANGE, path, false), POINTER(RANGE, stand_in, false), ONE(SUM, gpu_self_ns), {0}};
#undef ROW

#define ROW struct pooled_size_row
static const struct member pooled_sizes[] = {
    POINTER(SYMBOL, symbol, false), ONE(MAX, code_hash), ONE(MAX, groups), ONE(MAX, local), MAYBE(slm_bytes),
    ONE(MAX, size.groups), LIST(SUM, size.counts, false), {0}};
#undef ROW

#define ROW struct launch_stats
static const struct member stats[] = {
    ONE(SUM, launches), ONE(SUM, timed), ONE(SUM, unfinished), ONE(SUM, timed_ns), ONE(SUM, min_ns),
    ONE(SUM, max_ns), ONE(SUM, bytes), ONE(HISTOGRAM, durations), ONE(SUM, queried), ONE(SUM, queried_ns),
    ONE(SUM, delayed), ONE(SUM, delay_ns), ONE(SUM, min_delay_ns), ONE(SUM, max_delay_ns),
    LIST(SUM, stalls, false), ONE(SUM, energy_covered_ns), ONE(SUM, energy_nj), ONE(SUM, throttle_covered_ns),
    ONE(SUM, throttled_ns), ONE(SUM, clock_covered_ns), ONE(SUM, clock_mhz_us), ONE(SUM, throttle_reasons),
    LIST(SUM, dropped_queries, false), LIST(SUM, dropped_rows, false), ONE(SUM, stalls_uncovered_ns),
    ONE(SUM, energy_missed_ns), ONE(SUM, throttle_missed_ns), ONE(SUM, clock_missed_ns),
    ONE(SUM, timed_by_rule), ONE(SUM, timed_by_rule_ns), {0}};
#undef ROW

#define ROW struct stratum
static const struct member stratum[] = {
    ONE(MAX, family), ONE(MAX, size_class), ONE(MAX, duration_class), ONE(SUM, launches), ONE(SUM, time_ns),
    ONE(SUM, distant_ns), ONE(SUM, sampled_ns), ONE(FLAG, is_chosen), {0}};
#undef ROW

#define ROW struct metric_sum
static const struct member metric_sum[] = {
    TEXT(name), TEXT(unit), ONE(SUM, source), ONE(SUM, reports), ONE(WIDE_SUM, numerator),
    ONE(WIDE_SUM, denominator), ONE(WIDE_SUM, time_ns), ONE(WIDE_SUM, samples), ONE(WIDE_SUM, plain),
    ONE(WIDE_SUM, squares), ONE(LOWEST, min), ONE(HIGHEST, max), ONE(WIDE_SUM, level),
    ONE(WIDE_SUM, scatter), ONE(WIDE_SUM, variance), ONE(WIDE_SUM, doubt), ONE(WIDE_SUM, launches), {0}};
#undef ROW
/* clang-format on */

#define LAYOUT(type, last_of_key, members) \
    { sizeof(type), offsetof(type, last_of_key) + sizeof(uint64_t), members }

const struct layout table_layouts[TABLE_END] = {
    [TABLE_RUN] = {sizeof(struct run_row), 0, run},
    [TABLE_PROCESSES] = LAYOUT(struct process, file_bytes, processes),
    [TABLE_DEVICES] = LAYOUT(struct device, uuid, devices),
    [TABLE_LAUNCH_ROWS] = LAYOUT(struct launch_row, tile, launch_rows),
    [TABLE_VARIANT_ROWS] = LAYOUT(struct variant_row, device_xe_cores, variant_rows),
    [TABLE_SITES] = LAYOUT(struct sites_row, page, sites),
    [TABLE_RANKS] = LAYOUT(struct ranks_row, symbol, ranks),
    [TABLE_OWNERS] = LAYOUT(struct owner_row, key, owners),
    [TABLE_RANGES] = LAYOUT(struct range_row, path, ranges),
    [TABLE_CALLS] = LAYOUT(struct call_row, result, calls),
    [TABLE_MEMORY] = LAYOUT(struct memory_use, kind, memory),
    [TABLE_SENSORS] = LAYOUT(struct sensor_series, unit, sensors),
    [TABLE_LOSSES] = LAYOUT(struct loss, why, losses),
    [TABLE_MESSAGES] = LAYOUT(struct message_row, quiet, messages),
    [TABLE_IDLE_SITES] = LAYOUT(struct idle_site_row, key.traits, idle_sites),
    [TABLE_LONG_GAPS] = {sizeof(struct long_gap_row), offsetof(struct long_gap_row, part_ns), long_gaps,
                         LONGEST_GAPS_MAX},
    [TABLE_DEVICE_USES] = LAYOUT(struct device_use_row, last_ns, device_uses),
    [TABLE_STEPS] = LAYOUT(struct steps_row, identity, steps),
    [TABLE_STEP_KERNELS] = LAYOUT(struct step_kernel_row, symbol, step_kernels),
    [TABLE_KERNEL_PLACES] = LAYOUT(struct kernel_place_row, function, kernel_places),
    [TABLE_SOURCE_DIGESTS] = LAYOUT(struct source_digest, is_newer_than_program, source_digests),
    [TABLE_POOLED_RANGES] = LAYOUT(struct pooled_range_row, stand_in, pooled_ranges),
    [TABLE_POOLED_SIZES] = LAYOUT(struct pooled_size_row, size.groups[2], pooled_sizes),
};
static_assert(offsetof(struct launch_row, stats) <= LAYOUT_KEY_MAX_BYTES, "the longest key fits");

const struct layout launch_stats_layout = {sizeof(struct launch_stats), 0, stats};
const struct layout stratum_layout = {sizeof(struct stratum), 0, stratum};
const struct layout metric_sum_layout = {sizeof(struct metric_sum), 0, metric_sum};

void layout_clear_row(const struct layout *layout, void *row) {
    for (const struct member *member = layout->members; member->kind; member++) {
        void *value = (char *)row + member->offset;
        if (member->kind == MEMBER_HISTOGRAM)
            histogram_clear(value);
        else if (member->kind == MEMBER_STATS)
            launch_stats_clear(value);
        else if (member->kind == MEMBER_SITES)
            sites_clear(value);
        else if (member->kind == MEMBER_TREND)
            trend_clear(value);
    }
}
