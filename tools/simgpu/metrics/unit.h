/* Metric groups, and this process's hold on each tile's two sources of metrics. Call under the driver's lock.
 */
#pragma once

#include "tools/simgpu/core/device.h"
#include "tools/simgpu/metrics/counters.h"

enum {
    MAX_COUNTERS = 72
};

struct metric {
    struct object object;
    const struct catalogue_row *row;
    struct counter counter;
    uint32_t meaning; /* see report_meaning() */
};

struct group {
    struct object object;
    struct device *device;
    const char *name;
    enum stream_source source;
    enum sampling sampling;
    GPtrArray *metrics; /* struct metric: the counters, then the information items */
    uint32_t counter_count;
    struct group *parts[MAX_TILES]; /* per tile; a tile's group is its own part */
    struct report *last_report;     /* that a stream's calculation saw, or NULL */
};

struct unit {
    bool allowed, ever_allowed;
    bool by_variable; /* enabled by ZET_ENABLE_METRICS */
    GPtrArray
        *groups[2]; /* of the tile and, in the first tile's unit, of the whole card; NULL until listed */
    struct source {
        struct group *active;
        struct tap *tap; /* the open streamer's */
        int fd;
        bool holds_fd;
    } sources[2];
    uint32_t pools, closed_streamers;
    uint64_t queries, ends;
    int64_t query_stream_ns; /* when the stream for queries was opened */
    atomic_bool configures;  /* a group is active for queries */
};

extern const struct object_type group_type;

struct unit *unit_of(const struct device *device, uint32_t tile);

/* Takes the tile's stream for this process. If that fails, errno says why, as after the kernel's refusal. */
bool unit_hold(const struct device *device, uint32_t tile, enum stream_source source);

/* Releases it, unless a streamer, a pool or an active query group still needs it. */
void unit_let_go(const struct device *device, uint32_t tile, enum stream_source source);

/* Writes a `metrics` line of the ledger. Takes over `value`. */
void unit_note(const struct device *device, const char *action, const char *key, json_t *value);
