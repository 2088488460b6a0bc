#include "tracer/metrics/stream.h"

#include "tracer/metrics/stream_guard.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define RAW_BYTES (128u << 10)
/* An end to reading a stream that fills faster than it is decoded. */
#define DRAIN_MAX_NS 250000000u
#define REPORT_MAX_BYTES 1024

/* The driver does not guard against periods below two of its ticks. */
#define PERIOD_MIN_NS 1000u
#define PERIOD_MAX_NS 1000000000u
#define SLOWEST_STALL_PERIOD_NS 10000000u

/* The counter buffer is sized from notifyEveryNReports, even without an event: ask for this much time. */
#define BUFFERED_NS 2000000000u
#define REPORTS_MIN 256u
#define REPORTS_MAX 16384u

/* An Xe-core's stall buffer holds 8,192 records, and each period may add one for each of its 8 XVEs. A
 * counter buffer holds no fewer periods. Waking up costs more than reading, so it is done as rarely as is
 * safe. */
#define REST_PERIODS 512u
#define REST_MIN_NS 2000000u

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high) {
    return value < low ? low : value > high ? high : value;
}

static bool is_for_stalls(const struct stream *stream) {
    return strcmp(stream->group->name, CATALOG_STALL_GROUP) == 0;
}

ze_result_t stream_open(struct stream *stream, ze_context_handle_t context, const struct ze_device *tile,
                        struct group *group, uint64_t period_ns) {
    *stream = (struct stream){.group = group, .raw = malloc(RAW_BYTES)};
    period_ns = clamp(period_ns ? period_ns : SLOWEST_STALL_PERIOD_NS, PERIOD_MIN_NS, PERIOD_MAX_NS);
    /* A stall buffer has a fixed size, and there the count only delays data. */
    uint32_t reports =
        is_for_stalls(stream) ? 1 : (uint32_t)clamp(BUFFERED_NS / period_ns, REPORTS_MIN, REPORTS_MAX);
    ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    /* Older drivers refuse a count beyond the hardware's range instead of clamping it. */
    for (; stream->raw && reports > 0; reports /= 8) {
        zet_metric_streamer_desc_t request = {.stype = ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
                                              .notifyEveryNReports = reports,
                                              .samplingPeriod = (uint32_t)period_ns};
        stream_guard_begin();
        result =
            ze.zetMetricStreamerOpen(context, tile->handle, group->handle, &request, NULL, &stream->handle);
        stream_guard_end();
        stream->period_ns = request.samplingPeriod;
        stream->rest_ns = clamp((uint64_t)stream->period_ns * REST_PERIODS, REST_MIN_NS, STREAM_REST_MAX_NS);
        if (result == ZE_RESULT_SUCCESS)
            return result;
        if (errno == EBUSY || errno == EACCES)
            break;
    }
    stream->handle = NULL;
    stream_close(stream);
    return result;
}

static ze_result_t calculate(struct stream *stream, size_t raw_bytes, struct stream_batch *batch) {
    /* The stall decoder reads one record even from an empty buffer. */
    if (raw_bytes == 0)
        return ZE_RESULT_SUCCESS;
    ze_result_t result = group_calculate(stream->group, stream->raw, raw_bytes, 0, &stream->values);
    batch->values = stream->values.values;
    batch->rows = stream->values.tile_count ? stream->values.rows[0] : 0;
    if (result != ZE_RESULT_WARNING_DROPPED_DATA)
        return result;
    batch->dropped = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t stream_drain(struct stream *stream, void (*take)(void *taker, const struct stream_batch *batch),
                         void *taker) {
    const uint64_t deadline_ns = trace_now_ns() + DRAIN_MAX_NS;
    do {
        /* Asking for the size first would give the buffer's capacity, not what is waiting. */
        size_t raw_bytes = RAW_BYTES;
        ze_result_t result =
            ze.zetMetricStreamerReadData(stream->handle, UINT32_MAX, &raw_bytes, stream->raw);
        const bool overflowed = result == ZE_RESULT_WARNING_DROPPED_DATA;
        struct stream_batch batch = {.dropped = overflowed, .raw = stream->raw, .raw_bytes = raw_bytes};
        const bool is_taken = result == ZE_RESULT_SUCCESS && raw_bytes && stream->take_raw &&
                              stream->take_raw(taker, stream->raw, raw_bytes);
        if (!is_taken && (result == ZE_RESULT_SUCCESS || overflowed))
            result = calculate(stream, raw_bytes, &batch);
        if (result != ZE_RESULT_SUCCESS)
            return result;
        if (overflowed)
            stream->rest_ns = clamp(stream->rest_ns / 2, REST_MIN_NS, STREAM_REST_MAX_NS);
        if (batch.rows || batch.dropped)
            take(taker, &batch);
        /* A stall stream reports an overflow with no data, and gives the data at the next read. */
        stream->behind = raw_bytes + REPORT_MAX_BYTES >= RAW_BYTES || (overflowed && raw_bytes == 0);
    } while (stream->behind && trace_now_ns() < deadline_ns);
    return ZE_RESULT_SUCCESS;
}

bool stream_close(struct stream *stream) {
    const int saved = errno;
    /* After a failure a counter streamer is still open, and a stall streamer is gone all the same. */
    const bool closed = !stream->handle || ze.zetMetricStreamerClose(stream->handle) == ZE_RESULT_SUCCESS ||
                        is_for_stalls(stream) ||
                        ze.zetMetricStreamerClose(stream->handle) == ZE_RESULT_SUCCESS;
    free(stream->raw);
    free(stream->values.values);
    *stream = (struct stream){0};
    errno = saved;
    return closed;
}
