#include "tracer/metrics/rows.h"

#include "tracer/metrics/store.h"

/* How far outside the stream's life a row may seem to lie before its stamp is disbelieved. */
#define TOLERANCE_NS 5000000u

/* Driver 24.39 does not report overflows (OaMetricGroupImp::readIoStream), so one shows only as a row that
 * spans many periods. */
#define UNREPORTED_GAP_PERIODS 8
/* A row that ends this much later than its length says has a length that wrapped. */
#define WRAPPED_NS 1000000000u

#define WHY_OVERFLOWED "the stream's buffer overflowed"

ze_result_t rows_open(struct rows *rows, ze_context_handle_t context, const struct ze_device *tile,
                      struct group *group, uint64_t period_ns) {
    *rows = (struct rows){.tile = tile, .opened_ns = trace_now_ns()};
    ze_result_t result = stream_open(&rows->stream, context, tile, group, period_ns);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    row_clock_init(&rows->clock, tile, group);
    store_define_group(group, tile, TRACE_SAMPLING_STREAM, rows->stream.period_ns);
    return result;
}

static const zet_typed_value_t *row_at(const struct rows *rows, const struct stream_batch *batch,
                                       uint32_t index) {
    return batch->values + (size_t)index * rows->stream.group->metric_count;
}

static uint64_t duration_ns(const struct rows *rows, const zet_typed_value_t *row) {
    const int metric = rows->clock.duration_metric;
    return metric >= 0 ? group_integer(row[metric]) : rows->stream.period_ns;
}

static bool stamps_are_credible(struct rows *rows, const struct stream_batch *batch) {
    struct clock_pair pair;
    if (!clock_pair_best(rows->tile, &pair) || !row_clock_synchronize(&rows->clock, &pair))
        return false;
    const uint64_t first_ns = row_clock_end_ns(&rows->clock, row_at(rows, batch, 0));
    const uint64_t last_ns = row_clock_end_ns(&rows->clock, row_at(rows, batch, batch->rows - 1));
    return first_ns + TOLERANCE_NS >= rows->opened_ns && first_ns <= last_ns &&
           last_ns <= trace_now_ns() + TOLERANCE_NS;
}

/* Without stamps, the newest row is taken to have just ended. */
static uint64_t estimate_start_ns(const struct rows *rows, const struct stream_batch *batch) {
    trace_note("the counter rows of %s have no usable timestamps, so they are placed by when they were read",
               rows->tile->properties.name);
    const uint64_t earliest_ns = rows->last_end_ns > rows->opened_ns ? rows->last_end_ns : rows->opened_ns;
    uint64_t length_ns = 0;
    for (uint32_t i = 0; i < batch->rows; i++)
        length_ns += duration_ns(rows, row_at(rows, batch, i));
    const uint64_t now_ns = trace_now_ns();
    return earliest_ns + length_ns < now_ns ? now_ns - length_ns : earliest_ns;
}

/* The row that spans an overflow comes only after all that the buffer still held, which may take many reads.
 * Its 32-bit counters may have wrapped any number of times, so it is dropped. */
static bool count_gap(struct rows *rows, uint64_t length_ns) {
    const uint64_t period_ns = rows->stream.period_ns;
    const uint64_t longest_ns =
        rows->has_overflowed ? period_ns + period_ns / 2 : UNREPORTED_GAP_PERIODS * period_ns;
    if (!period_ns || length_ns <= longest_ns)
        return false;
    trace_count_loss("counter rows", WHY_OVERFLOWED, (length_ns + period_ns / 2) / period_ns);
    rows->awaits_gap = false;
    return true;
}

static void write_row(struct rows *rows, const zet_typed_value_t *row, uint64_t length_ns) {
    uint8_t buffer[STORE_VALUES_MAX_BYTES];
    const struct trace_row record = {.start_ns = rows->last_end_ns - length_ns,
                                     .duration_ns = length_ns,
                                     .group = rows->stream.group->trace_id,
                                     .device = rows->tile->id,
                                     .values = store_values(rows->stream.group, row, buffer)};
    if (!trace_write_row(trace_samples(), &record))
        trace_count_loss("counter rows", trace_drop_reason(), 1);
}

/* On a busy host, this much time can pass between the last read and the close without any overflow. */
#define CLOSING_NS 500000000u

/* A stream that overflowed may end inside a gap. An overflow whose row never came lost at least one. */
static void count_last_gap(struct rows *rows) {
    const uint64_t since_ns = rows->last_end_ns ? rows->last_end_ns : rows->opened_ns,
                   now_ns = trace_now_ns();
    const uint64_t gap_ns = now_ns > since_ns ? now_ns - since_ns : 0;
    if ((rows->has_overflowed || gap_ns > CLOSING_NS) && !count_gap(rows, gap_ns) && rows->awaits_gap)
        trace_count_loss("counter rows", WHY_OVERFLOWED, 1);
    rows->has_overflowed = rows->awaits_gap = false;
}

static void take(void *taker, const struct stream_batch *batch) {
    struct rows *rows = taker;
    if (batch->dropped)
        rows->has_overflowed = rows->awaits_gap = true;
    if (batch->rows == 0)
        return;
    const bool stamped = stamps_are_credible(rows, batch);
    if (!stamped)
        rows->last_end_ns = estimate_start_ns(rows, batch);
    for (uint32_t i = 0; i < batch->rows; i++) {
        const zet_typed_value_t *row = row_at(rows, batch, i);
        const uint64_t length_ns = duration_ns(rows, row);
        const uint64_t previous_end_ns = rows->last_end_ns;
        rows->last_end_ns = stamped ? row_clock_end_ns(&rows->clock, row) : rows->last_end_ns + length_ns;
        /* After a long stop the row's own length has wrapped too. A context switch can repeat a report's
         * timestamp. */
        const bool has_wrapped =
            previous_end_ns && rows->last_end_ns > previous_end_ns + length_ns + WRAPPED_NS;
        if (!count_gap(rows, has_wrapped ? rows->last_end_ns - previous_end_ns : length_ns) && length_ns > 0)
            write_row(rows, row, length_ns);
    }
}

ze_result_t rows_drain(struct rows *rows) {
    ze_result_t result = stream_drain(&rows->stream, take, rows);
    if (result != ZE_RESULT_SUCCESS)
        trace_count_loss("batches of counter rows", "the driver failed to read or decode them", 1);
    return result;
}

bool rows_close(struct rows *rows) {
    if (rows->stream.handle)
        rows_drain(rows);
    if (rows->stream.behind)
        trace_count_loss("batches of counter rows", "they came faster than they could be read", 1);
    count_last_gap(rows);
    return stream_close(&rows->stream);
}
