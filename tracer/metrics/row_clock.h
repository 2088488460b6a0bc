/* Places the counter streamer's rows on the host's clock. A row clock belongs to one thread. */
#pragma once

#include "tracer/metrics/group.h"
#include "tracer/ze/clock_pair.h"

struct row_clock {
    const struct ze_device *tile;
    const struct group *group;
    int stamp_metric, duration_metric; /* indices in a row, or -1 */
    uint64_t hz;                       /* of the counters' clock */
    uint32_t bits;
    uint64_t host_ns, ticks; /* one instant */
};

void row_clock_init(struct row_clock *clock, const struct ze_device *tile, const struct group *group);

/* Call it after each read, with a pair of the tile's. False if rows cannot be placed. */
bool row_clock_synchronize(struct row_clock *clock, const struct clock_pair *pair);

/* When a row ended. In spite of its name, that is what QueryBeginTime holds in a stream: it is taken from the
 * later of the row's two reports (CalculateNextReport in metrics-discovery). */
uint64_t row_clock_end_ns(const struct row_clock *clock, const zet_typed_value_t *row);
