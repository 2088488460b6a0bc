#include "report/analysis/layout.h"

#include "report/analysis/counters.h"

/* Each list below defines ROW as its structure. */
#define ONE(kind, name) \
    { MEMBER_##kind, offsetof(ROW, name), sizeof(((ROW *)0)->name) }
#define POINTER(kind, name, optional) \
    { MEMBER_##kind, offsetof(ROW, name), sizeof(void *), optional }
#define TEXT(name) POINTER(TEXT, name, false)
#define RUN_BYTES(first, last) (offsetof(ROW, last) + sizeof(((ROW *)0)->last) - offsetof(ROW, first))
#define ALL(kind, first, last) \
    { MEMBER_##kind, offsetof(ROW, first), RUN_BYTES(first, last) }
#define MAYBE(first, last) \
    { MEMBER_MAX, offsetof(ROW, first), RUN_BYTES(first, last), .optional = true }
#define LIST(kind, name, optional) \
    { MEMBER_##kind, offsetof(ROW, name), RUN_BYTES(name, name), optional, true }

/* clang-format off */
#define ROW struct run_row
static const struct member run[] = {
    LIST(SUM, unattributed, false), LIST(SUM, ambiguous, false), ALL(BITS, stall_reasons, features),
    ALL(SUM, rows, coverable_ns), ONE(FLAG, pinned), ONE(TREND, trend), {0}};
#undef ROW

#define ROW struct process
static const struct member processes[] = {
    TEXT(host), ALL(MAX, pid, start_ns), TEXT(file), ONE(MAX, file_bytes), TEXT(command),
    MAYBE(rank, world_size), ALL(MAX, pass, origin), ONE(FLAG, finished), MAYBE(signal, signal),
    ALL(MAX, end_ns, features), TEXT(recorded_ranks), TEXT(recorded_local_ranks),
    MAYBE(usage.wall_ns, usage.wall_ns), ALL(MAX, usage.busy_ns, usage.launches),
    LIST(MAX, usage.idle_ns, false), LIST(MAX, usage.host_ns, true), ONE(MAX, usage.longest_gap_ns),
    POINTER(SYMBOL, usage.after_gap, true), ONE(FLAG, usage.estimated), ONE(SUM, copies), {0}};
#undef ROW

#define ROW struct device
static const struct member devices[] = {
    TEXT(host), TEXT(uuid), POINTER(TEXT, parent_uuid, true), TEXT(properties.name),
    MAYBE(properties.tile, properties.tile), ONE(MAX, properties.tile_count), TEXT(properties.pci_address),
    ALL(MAX, properties.pci_device_id, properties.integrated), TEXT(properties.driver_version),
    ALL(SUM, launches, span_ns), {0}};
#undef ROW

#define ROW struct leaf_row
static const struct member leaves[] = {
    POINTER(SYMBOL, symbol, true), ALL(MAX, code_hash, local), MAYBE(slm_bytes, slm_bytes),
    POINTER(TEXT, transfer, true), ONE(MAX, pageable), POINTER(RANGE, range, true),
    POINTER(TEXT, stack, true), ONE(MAX, tile), ONE(TALLY, tally), {0}};
#undef ROW

#define ROW struct build_row
static const struct member builds[] = {
    POINTER(SYMBOL, symbol, false), ALL(MAX, code_hash, debug_hash), MAYBE(simd, code_bytes),
    TEXT(device_name), ONE(MAX, device_xe_cores), ONE(SUM, timed_ns), {0}};
#undef ROW

#define ROW struct sites_row
static const struct member sites[] = {
    POINTER(SYMBOL, symbol, false), ALL(MAX, code_hash, page), ONE(SITES, sites), {0}};
#undef ROW

#define ROW struct ranks_row
static const struct member ranks[] = {
    POINTER(SYMBOL, symbol, false), ONE(WIDE_MAX, slowest), ONE(HISTOGRAM, totals), {0}};
#undef ROW

#define ROW struct owner_row
static const struct member owners[] = {ONE(MAX, grouping), TEXT(key), ONE(TALLY, tally), {0}};
#undef ROW

#define ROW struct range_row
static const struct member ranges[] = {POINTER(RANGE, path, false), ALL(SUM, count, host_ns), {0}};
#undef ROW

#define ROW struct call_row
static const struct member calls[] = {
    TEXT(name), ONE(MAX, result), ALL(SUM, count, total_ns), ONE(HISTOGRAM, durations), {0}};
#undef ROW

#define ROW struct memory_use
static const struct member memory[] = {ONE(MAX, kind), ALL(SUM, allocations, live_bytes), {0}};
#undef ROW

#define ROW struct sensor_series
static const struct member sensors[] = {
    TEXT(host), TEXT(device_uuid), TEXT(name), TEXT(unit), ONE(FLAG, cumulative),
    ALL(SUM, samples, covered_ns), ONE(LOWEST, min), ONE(HIGHEST, max), ONE(SUM, throttled_ns),
    ONE(BITS, throttle_reasons), ONE(WIDE_SUM, integral), {0}};
#undef ROW

#define ROW struct loss
static const struct member losses[] = {TEXT(what), TEXT(why), ONE(SUM, count), {0}};
#undef ROW

#define ROW struct message_row
static const struct member messages[] = {TEXT(text), ONE(MAX, quiet), {0}};
#undef ROW

#define ROW struct tally
static const struct member tally[] = {
    ALL(SUM, launches, timed_ns), ALL(SUM, min_ns, bytes), ONE(HISTOGRAM, durations),
    ALL(SUM, queried, max_delay_ns), LIST(SUM, stalls, false), ALL(SUM, energy_covered_ns, throttle_reasons),
    {0}};
#undef ROW

#define ROW struct metric_sum
static const struct member metric_sum[] = {
    TEXT(name), TEXT(unit), ALL(SUM, source, reports), ALL(WIDE_SUM, numerator, squares), ONE(LOWEST, min),
    ONE(HIGHEST, max), {0}};
#undef ROW
/* clang-format on */

#define LAYOUT(type, last_of_key, members) \
    { sizeof(type), offsetof(type, last_of_key) + sizeof(uint64_t), members }

const struct layout table_layouts[TABLE_END] = {
    [TABLE_RUN] = {sizeof(struct run_row), 0, run},
    [TABLE_PROCESSES] = LAYOUT(struct process, file_bytes, processes),
    [TABLE_DEVICES] = LAYOUT(struct device, uuid, devices),
    [TABLE_LEAVES] = LAYOUT(struct leaf_row, tile, leaves),
    [TABLE_BUILDS] = LAYOUT(struct build_row, device_xe_cores, builds),
    [TABLE_SITES] = LAYOUT(struct sites_row, page, sites),
    [TABLE_RANKS] = LAYOUT(struct ranks_row, symbol, ranks),
    [TABLE_OWNERS] = LAYOUT(struct owner_row, key, owners),
    [TABLE_RANGES] = LAYOUT(struct range_row, path, ranges),
    [TABLE_CALLS] = LAYOUT(struct call_row, result, calls),
    [TABLE_MEMORY] = LAYOUT(struct memory_use, kind, memory),
    [TABLE_SENSORS] = LAYOUT(struct sensor_series, unit, sensors),
    [TABLE_LOSSES] = LAYOUT(struct loss, why, losses),
    [TABLE_MESSAGES] = LAYOUT(struct message_row, quiet, messages),
};
static_assert(offsetof(struct leaf_row, tally) <= LAYOUT_KEY_MAX_BYTES, "the longest key fits");

const struct layout tally_layout = {sizeof(struct tally), 0, tally};
const struct layout metric_sum_layout = {sizeof(struct metric_sum), 0, metric_sum};

void layout_clear_row(const struct layout *layout, void *row) {
    for (const struct member *member = layout->members; member->kind; member++) {
        void *value = (char *)row + member->offset;
        if (member->kind == MEMBER_HISTOGRAM)
            histogram_clear(value);
        else if (member->kind == MEMBER_TALLY)
            tally_clear(value);
        else if (member->kind == MEMBER_SITES)
            sites_clear(value);
        else if (member->kind == MEMBER_TREND)
            trend_clear(value);
    }
}
