/* Each period, every Xe-core that runs a kernel yields one sample. */
#include "tools/simgpu/metrics/tap.h"

#include <inttypes.h>
#include <math.h>

enum {
    IP_BITS = 29,
    CLOCKS_PER_STEP = 251,
    MAX_STEPS = 7,
    CORE_BUFFER_BYTES = 512 << 10,
    XE_POLL_NS = 5000000, /* the kernel driver looks at the hardware no more often */
    I915_POLL_NS = 10000000,
    BROKEN_OFFSET = 64 << 20,
};

/* The order of the 8-bit counts that follow the address. */
static const enum stall_reason layouts[2][STALL_REASONS] = {
    {STALL_ACTIVE, STALL_OTHER, STALL_CONTROL, STALL_PIPE, STALL_SEND, STALL_DISTANCE, STALL_SBID, STALL_SYNC,
     STALL_FETCH, STALL_PS_DEPENDENCY},
    {STALL_PS_DEPENDENCY, STALL_OTHER, STALL_CONTROL, STALL_PIPE, STALL_SEND, STALL_DISTANCE, STALL_SBID,
     STALL_SYNC, STALL_FETCH, STALL_ACTIVE},
};

struct stall_record stall_record_read(const uint8_t *bytes, bool xe2) {
    unsigned __int128 bits;
    memcpy(&bits, bytes, sizeof bits);
    struct stall_record record = {clock_wrap((uint64_t)bits, IP_BITS)};
    for (size_t i = 0; i < STALL_REASONS; i++)
        record.counts[layouts[xe2][i]] = (uint8_t)(bits >> (IP_BITS + 8 * i));
    return record;
}

static void store_samples(struct tap *tap, uint64_t address, enum stall_reason reason, uint64_t count) {
    bool xe2 = tap->group->device->card->product->xe2;
    size_t place = 0;
    while (layouts[xe2][place] != reason)
        place++;
    for (uint64_t stored; count && (xe2 || reason != STALL_PS_DEPENDENCY) && !tap->overflowed;
         count -= stored) {
        stored = MIN(count, UINT8_MAX);
        unsigned __int128 record[STALL_RECORD_BYTES / sizeof(__int128)] = {
            clock_wrap(address >> 3, IP_BITS) | (unsigned __int128)stored << (IP_BITS + 8 * place)};
        tap_store(tap, record);
    }
}

static uint32_t core_count(const struct tap *tap) {
    const struct product *product = tap->group->device->card->product;
    return product->slices * product->cores_per_slice;
}

void stall_tap_open(struct tap *tap, zet_metric_streamer_desc_t *desc) {
    double step_ns = CLOCKS_PER_STEP * 1e9 / tap->group->device->card->settings->clock_hz;
    desc->samplingPeriod = (uint32_t)(step_ns * CLAMP(round(desc->samplingPeriod / step_ns), 1, MAX_STEPS));
    tap->period_ns = desc->samplingPeriod;
    tap->report_bytes = STALL_RECORD_BYTES;
    tap->capacity_bytes = (size_t)core_count(tap) * CORE_BUFFER_BYTES;
    desc->notifyEveryNReports = MIN(desc->notifyEveryNReports, tap->capacity_bytes / STALL_RECORD_BYTES);
    tap->samples = json_object();
}

static int compare_kernels(const void *left, const void *right) {
    const struct activity *first = left, *second = right;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    return (int)first->behaviour - (int)second->behaviour;
}

/* Fractions of a sample are rounded by a sequence that is evenly spread, so that shares come out right. */
static void sample_kernel(struct tap *tap, const struct activity *work, double busy_ns) {
    const struct stall_sites *sites = &machine_behaviour(work->behaviour)->stalls;
    uint64_t address =
        work->address + (tap->group->device->card->settings->broken.stall_addresses ? BROKEN_OFFSET : 0);
    double samples = busy_ns / (double)tap->period_ns * core_count(tap);
    double carry = tap->phase = fmod(tap->phase + 0.6180339887, 1);
    for (uint32_t i = 0; i < sites->count; i++) {
        double whole;
        carry = modf(carry + samples * sites->items[i].weight, &whole);
        store_samples(tap, address + sites->items[i].offset, sites->items[i].reason, (uint64_t)whole);
    }
}

void stall_tap_fill(struct tap *tap, int64_t now_ns) {
    const struct device *device = tap->group->device;
    const int64_t poll_ns = device->card->product->xe2 ? XE_POLL_NS : I915_POLL_NS;
    int64_t from_ns = tap->filled_ns, to_ns = tap->filled_ns += (now_ns - from_ns) / poll_ns * poll_ns;
    if (to_ns == from_ns ||
        (device->card->settings->broken.stalls_beside_queries && unit_of(device, 0)->pools))
        return;
    g_autoptr(GArray) history = g_array_new(false, false, sizeof(struct activity));
    bool is_complete = machine_history(device_tile(device, 0), from_ns, to_ns, history);
    g_array_sort(history, compare_kernels);
    const struct activity *work = (struct activity *)history->data;
    double busy_ns = 0;
    for (size_t i = 0; i < history->len; i++) {
        busy_ns += usage_of(&work[i], from_ns, to_ns).busy_ns;
        if (i + 1 < history->len && compare_kernels(&work[i], &work[i + 1]) == 0)
            continue;
        sample_kernel(tap, &work[i], busy_ns);
        busy_ns = 0;
    }
    tap->overflowed |= !is_complete;
}

static void add_count(json_t *object, const char *key, json_int_t count) {
    json_object_set_new(object, key, json_integer(json_integer_value(json_object_get(object, key)) + count));
}

void stall_tap_deliver(struct tap *tap, const uint8_t *records, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += STALL_RECORD_BYTES) {
        struct stall_record record = stall_record_read(records + at, tap->group->device->card->product->xe2);
        char address[24];
        g_snprintf(address, sizeof address, "%" PRIu64, CODE_SEGMENT | (uint64_t)record.ip << 3);
        if (!json_object_get(tap->samples, address))
            json_object_set_new(tap->samples, address, json_object());
        for (size_t reason = 0; reason < STALL_REASONS; reason++)
            if (record.counts[reason])
                add_count(json_object_get(tap->samples, address), stall_names[reason], record.counts[reason]);
    }
}
