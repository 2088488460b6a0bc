/* Records one tile's counter streamer as rows of the trace. It belongs to one thread. */
#pragma once

#include "tracer/metrics/row_clock.h"
#include "tracer/metrics/stream.h"

/* All zero while it is closed. */
struct rows {
    struct stream stream;
    struct row_clock clock;
    const struct ze_device *tile;
    uint64_t opened_ns, last_end_ns;
    bool has_overflowed; /* From then on, a long row spans reports that were lost. */
    bool awaits_gap;     /* The latest overflow's row has not come yet. */
};

/* As stream_open(). */
ze_result_t rows_open(struct rows *rows, ze_context_handle_t context, const struct ze_device *tile,
                      struct group *group, uint64_t period_ns);

/* Records what is waiting. A failure is counted as a loss. */
ze_result_t rows_drain(struct rows *rows);

/* Drains and closes. Accepts closed rows. False as for stream_close(). */
bool rows_close(struct rows *rows);
