/* The layout of a report. Which counter lies where depends on the group, as the read equations in
 * metrics-discovery's codegen/md_metric_sets_*.cpp show. All other counters stay 0. */
#include "tests/xe/xe.h"

/* A group is known by the number of registers in its configuration. An offset of 0 means that it lacks a
 * counter. */
static const struct group_layout {
    uint32_t report_bytes, registers;
    uint32_t offsets[COUNTER_COUNT];
} layouts[] = {
    {576, 221, {0x40, 0xd8, 0x60, 0x48, 0x178, 0x180, 0x1a8, 0x1b0}}, /* ComputeBasic of Xe2 */
    {576, 247, {0, 0, 0, 0, 0x168, 0x170}},                           /* MemoryProfile */
    {576, 209, {0x40, 0, 0xc0, 0x48, 0x1b8, 0x1c0, 0, 0x190}},        /* VectorEngineProfile */
    {576, 77, {0x118, 0x60, 0x68}},                                   /* VectorEngineStalls */
    {256, 14, {0x2c, 0x30, 0x4c, 0x34, 0xa0, 0xb8}},                  /* ComputeBasic of Meteor Lake */
};

static uint32_t offset_of(const struct counter_unit *unit, unsigned counter) {
    for (const struct group_layout *layout = layouts; layout < layouts + COUNT(layouts); layout++)
        if (layout->report_bytes == gpu_model()->report_bytes &&
            layout->registers == unit->configuration.registers)
            return layout->offsets[counter];
    return 0;
}

/* A percentage is counted as cycles of all vector engines together. */
static uint64_t count_of(const struct counter_unit *unit, unsigned counter, double bytes_per_count) {
    const double cycles_per_ns = CORE_MHZ / 1000.0;
    const double engines = __builtin_popcountll(gpu_cores()) * gpu_model()->engines_per_core;
    const double scale = counter < RATE_READ       ? cycles_per_ns * engines / 100
                         : counter < COUNTER_BUSY  ? 1 / bytes_per_count
                         : counter == COUNTER_BUSY ? cycles_per_ns
                                                   : 1;
    return (uint64_t)(unit->totals[counter] * scale);
}

/* Everything has 64 bits. */
static void fill_wide(uint64_t *words, const uint64_t header[static 4], const struct counter_unit *unit) {
    for (size_t i = 0; i < 4; i++)
        words[i] = header[i];
    words[0x120 / sizeof *words] = count_of(unit, COUNTER_BUSY, 0);
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
        if (offset_of(unit, counter))
            words[offset_of(unit, counter) / sizeof *words] = count_of(unit, counter, 2);
}

/* Everything has 32 bits, and so wraps within seconds. The percentages have 8 more, in a row of bytes of
 * their own. */
static void fill_narrow(uint32_t *words, const uint64_t header[static 4], const struct counter_unit *unit) {
    enum {
        FIRST_COUNTER = 4,
        HIGH_BYTES = 0xa0
    };
    for (size_t i = 0; i < 4; i++)
        words[i] = header[i];
    words[FIRST_COUNTER] = count_of(unit, COUNTER_BUSY, 0);
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++) {
        const uint32_t word = offset_of(unit, counter) / sizeof *words;
        const uint64_t count = count_of(unit, counter, 32);
        if (word)
            words[word] = count;
        if (word && counter < RATE_READ)
            ((uint8_t *)words)[HIGH_BYTES + word - FIRST_COUNTER] = count >> 32;
    }
}

void report_fill(void *report, const struct counter_unit *unit, uint64_t ticks, enum report_reason reason,
                 uint32_t context) {
    const uint64_t cycles = (unsigned __int128)ticks * CORE_MHZ * 1000000 / gpu_model()->counter_hz;
    /* The clock's rate is in units of 16.67 MHz. */
    const uint64_t header[] = {CORE_MHZ * 6 / 100 | reason << 19, ticks, context, cycles};
    if (gpu_model()->report_bytes == REPORT_BYTES_MAX)
        fill_wide(report, header, unit);
    else
        fill_narrow(report, header, unit);
}
