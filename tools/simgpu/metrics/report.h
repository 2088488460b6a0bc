/* Raw counter data, and its calculation into values. A query's report covers its work; a stream's reports are
 * cumulative, and a row is the difference of two. Any thread. */
#pragma once

#include "tools/simgpu/metrics/unit.h"

struct report {
    const struct group *group; /* the tile's */
    uint64_t ticks;            /* of the metric clock, wrapped */
    uint32_t reason, marker;
    uint32_t mhz, is_bad;
    double time_ns, clocks;
    double sums[MAX_COUNTERS]; /* a count, or a percentage times the clocks */
};

enum report_reason {
    REASON_TIMER = 1,
    REASON_CONTEXT_SWITCH = 8,
    REASON_MARKER = 64,
};

/* Precedes the counter data of a device with two tiles. */
struct tiles_header {
    uint32_t magic, tile_count, offsets_at, sizes_at, data_at;
    uint32_t offsets[MAX_TILES], sizes[MAX_TILES];
};

#define TILES_MAGIC 0xFFFEDCBAU

struct tiles_header tiles_header(uint32_t first_bytes, uint32_t second_bytes);

uint64_t report_clock_hz(const struct card *card);

/* Not wrapped. */
uint64_t report_ticks(const struct card *card, int64_t time_ns);

void report_stamp(struct report *report, const struct group *group, int64_t time_ns);

/* Collects the work of one interval, by behaviour. */
struct load {
    uint32_t behaviour;
    struct usage usage;
    double read_bytes, write_bytes; /* of transfers */
};

void loads_add(GArray *loads, const struct activity *work, int64_t from_ns, int64_t to_ns);

/* Adds an interval to a stamped report. Whatever time the loads leave is idle; if they overlap, they share
 * it. */
void report_add(struct report *report, const GArray *loads, int64_t duration_ns);

/* How a metric's value follows from a report. */
uint32_t report_meaning(const struct catalogue_row *row);

/* A value for each metric of the group. `earlier` is NULL for a query. */
void report_values(const struct report *report, const struct report *earlier, zet_typed_value_t *values);

/* For the ledger: the counters of a query by name. */
json_t *report_describe(const struct report *report);
