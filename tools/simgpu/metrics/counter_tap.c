#include "tools/simgpu/metrics/tap.h"

enum {
    MIN_BUFFER_BYTES = 128 << 10,
    MAX_BUFFER_BYTES = 128 << 20,
};

static uint64_t floor_power_of_two(uint64_t number) {
    return 1ULL << (g_bit_storage(MAX(number, 1)) - 1);
}

void counter_tap_open(struct tap *tap, zet_metric_streamer_desc_t *desc) {
    uint64_t tick_ns = MAX(1, 1000000000 / report_clock_hz(tap->group->device->card));
    if (desc->samplingPeriod < 2 * tick_ns)
        complain("a sampling period is shorter than two ticks");
    desc->samplingPeriod = tick_ns * floor_power_of_two(MAX(desc->samplingPeriod / tick_ns, 2));
    tap->period_ns = desc->samplingPeriod;
    tap->report_bytes = sizeof(struct report);
    uint32_t requested_bytes = desc->notifyEveryNReports * (uint32_t)tap->report_bytes * 2;
    size_t buffer_bytes = floor_power_of_two(CLAMP(requested_bytes, MIN_BUFFER_BYTES, MAX_BUFFER_BYTES));
    desc->notifyEveryNReports = buffer_bytes / tap->report_bytes / 2;
    tap->capacity_bytes = 2 * tap->report_bytes * desc->notifyEveryNReports;
    report_stamp(&tap->total, tap->group, tap->open_ns);
    g_clear_pointer(&tap->group->last_report, g_free);
}

void counter_tap_trigger(struct tap *tap, enum report_reason reason, uint32_t marker) {
    tap->total.reason = reason;
    tap->total.marker = marker;
    tap_store(tap, &tap->total);
}

static int compare_starts(const void *left, const void *right) {
    int64_t left_ns = ((const struct activity *)left)->start_ns,
            right_ns = ((const struct activity *)right)->start_ns;
    return (left_ns > right_ns) - (left_ns < right_ns);
}

/* `history` is sorted by start. Work before `*first` has ended; work that ends in this period is moved there.
 */
static void add_period(struct tap *tap, GArray *history, size_t *first, GArray *loads) {
    struct activity *work = (struct activity *)history->data;
    int64_t from_ns = tap->filled_ns, to_ns = tap->filled_ns += tap->period_ns;
    g_array_set_size(loads, 0);
    for (size_t i = *first; i < history->len && work[i].start_ns < to_ns; i++) {
        loads_add(loads, &work[i], from_ns, to_ns);
        if (work[i].end_ns <= to_ns)
            work[i] = work[(*first)++];
    }
    report_stamp(&tap->total, tap->group,
                 tap->group->device->card->settings->broken.row_ends ? from_ns : to_ns);
    report_add(&tap->total, loads, tap->period_ns);
    counter_tap_trigger(tap, REASON_TIMER, 0);
    uint32_t every = tap->group->device->card->settings->metrics.context_switch_every;
    if (every && ++tap->periods % every == 0)
        counter_tap_trigger(tap, REASON_CONTEXT_SWITCH, 0);
}

void counter_tap_fill(struct tap *tap, int64_t now_ns) {
    int64_t periods = (now_ns - tap->filled_ns) / tap->period_ns;
    int64_t kept = MIN(periods, (int64_t)((tap->capacity_bytes - tap->unread->len) / tap->report_bytes));
    g_autoptr(GArray) history = g_array_new(false, false, sizeof(struct activity));
    g_autoptr(GArray) loads = g_array_new(false, false, sizeof(struct load));
    int64_t until_ns = tap->filled_ns + periods * tap->period_ns;
    const struct device *device = tap->group->device;
    const struct device *counted = device->card->settings->broken.tiles ? device->card->tiles[0] : device;
    if (periods > 0 && !machine_history(device_tile(counted, 0), tap->filled_ns, until_ns, history))
        tap->overflowed = true;
    g_array_sort(history, compare_starts);
    size_t first = 0;
    for (int64_t i = 0; i < kept; i++)
        add_period(tap, history, &first, loads);
    if (kept >= periods)
        return;
    /* The counters go on counting while the buffer is full, so the next row spans the gap. */
    g_array_set_size(loads, 0);
    for (size_t i = first; i < history->len; i++)
        loads_add(loads, &g_array_index(history, struct activity, i), tap->filled_ns, until_ns);
    report_add(&tap->total, loads, until_ns - tap->filled_ns);
    tap->filled_ns = until_ns;
    tap->dropped += periods - kept;
    tap->overflowed = true;
}
