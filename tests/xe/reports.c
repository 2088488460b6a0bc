/* The layout of a report. Which counter lies where depends on the group, as the read equations in
 * metrics-discovery's codegen/md_metric_sets_*.cpp show. All other counters stay 0. */
#include "tests/xe/xe.h"

/* A group is known by the number of registers in its configuration. An offset of 0 means that it lacks a
 * counter. */
static const struct group_layout {
    uint32_t registers;
    uint32_t offsets[COUNTER_COUNT];
} layouts[] = {
    {221, {0x40, 0xd8, 0x60, 0x48, 0x178, 0x180, 0x1a8, 0x1b0}}, /* ComputeBasic */
    {247, {0, 0, 0, 0, 0x168, 0x170}},                           /* MemoryProfile */
    {209, {0x40, 0, 0xc0, 0x48, 0x1b8, 0x1c0, 0, 0x190}},        /* VectorEngineProfile */
    {77, {0x118, 0x60, 0x68}},                                   /* VectorEngineStalls */
};

enum {
    OFFSET_BUSY = 0x120,
    BYTES_PER_COUNT = 2
};

/* A percentage is counted as cycles of all vector engines together. */
static uint64_t count_of(const struct counter_unit *unit, unsigned counter) {
    const double cycles_per_ns = CORE_MHZ / 1000.0;
    const double engines = __builtin_popcountll(gpu_cores()) * gpu_model()->engines_per_core;
    const double scale = counter < RATE_READ       ? cycles_per_ns * engines / 100
                         : counter < COUNTER_BUSY  ? 1.0 / BYTES_PER_COUNT
                         : counter == COUNTER_BUSY ? cycles_per_ns
                                                   : 1;
    return (uint64_t)(unit->totals[counter] * scale);
}

void report_fill(void *report, const struct counter_unit *unit, uint64_t ticks, enum report_reason reason,
                 uint32_t context) {
    uint64_t *words = report;
    words[0] = CORE_MHZ * 6 / 100 | reason << 19; /* the clock is in units of 16.67 MHz */
    words[1] = ticks;
    words[2] = context;
    words[3] = ticks * (CORE_MHZ * UINT64_C(1000000) / CLOCK_HZ);
    words[OFFSET_BUSY / sizeof *words] = count_of(unit, COUNTER_BUSY);
    for (const struct group_layout *layout = layouts; layout < layouts + COUNT(layouts); layout++)
        for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
            if (layout->registers == unit->configuration.registers && layout->offsets[counter])
                words[layout->offsets[counter] / sizeof *words] = count_of(unit, counter);
}
