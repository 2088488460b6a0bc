/* From raw data to rows of values. */
#include "tools/simgpu/metrics/report.h"
#include "tools/simgpu/metrics/tap.h"

/* One tile's raw data, and room for its values. With no room, `count` becomes an upper bound. */
struct calculation {
    struct group *group;
    const uint8_t *data;
    size_t size_bytes;
    zet_typed_value_t *values;
    uint32_t count;
};

static ze_result_t calculate_counters(struct calculation *job) {
    struct group *group = job->group;
    uint32_t width = group->metrics->len, room = job->count;
    if (job->size_bytes % sizeof(struct report))
        return ZE_RESULT_ERROR_INVALID_SIZE;
    job->count = job->values ? 0 : job->size_bytes / sizeof(struct report) * width;
    for (size_t at = 0; job->values && at < job->size_bytes; at += sizeof(struct report)) {
        struct report report;
        memcpy(&report, job->data + at, sizeof report);
        if (report.group != group) {
            complain("raw data is calculated with another group than it came from");
            return ZE_RESULT_ERROR_UNKNOWN;
        }
        const struct report *earlier = group->last_report;
        if (earlier && report.time_ns < earlier->time_ns)
            complain("stream data is calculated twice or out of order");
        if ((earlier || group->sampling == SAMPLING_QUERY) && job->count + width <= room) {
            report_values(&report, earlier, job->values + job->count);
            job->count += width;
        }
        if (group->sampling == SAMPLING_STREAM)
            *(group->last_report = group->last_report ?: g_new(struct report, 1)) = report;
    }
    return ZE_RESULT_SUCCESS;
}

static int compare_addresses(const void *left, const void *right) {
    return (left > right) - (left < right);
}

static gboolean write_stall_row(void *address, void *counts, void *data) {
    struct calculation *job = data;
    const GPtrArray *metrics = job->group->metrics;
    if (job->count < metrics->len)
        return true;
    *job->values++ = (zet_typed_value_t){ZET_VALUE_TYPE_UINT64, {.ui64 = GPOINTER_TO_SIZE(address)}};
    for (enum stall_reason reason = 0; reason < STALL_REASONS; reason++)
        if (reason != STALL_PS_DEPENDENCY || job->group->device->card->product->xe2)
            *job->values++ =
                (zet_typed_value_t){ZET_VALUE_TYPE_UINT64, {.ui64 = ((uint64_t *)counts)[reason]}};
    job->count -= metrics->len;
    return false;
}

static ze_result_t calculate_stalls(struct calculation *job) {
    if (job->size_bytes % STALL_RECORD_BYTES)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (!job->values) {
        job->count = job->size_bytes / STALL_RECORD_BYTES * job->group->metrics->len;
        return ZE_RESULT_SUCCESS;
    }
    if (job->size_bytes == 0)
        complain("empty stall data is calculated, which reads past its end");
    g_autoptr(GTree) rows =
        g_tree_new_full((GCompareDataFunc)(void (*)(void))compare_addresses, NULL, NULL, g_free);
    for (size_t at = 0; at < job->size_bytes; at += STALL_RECORD_BYTES) {
        struct stall_record record =
            stall_record_read(job->data + at, job->group->device->card->product->xe2);
        uint64_t *counts = g_tree_lookup(rows, GSIZE_TO_POINTER(record.ip));
        if (!counts)
            g_tree_insert(rows, GSIZE_TO_POINTER(record.ip), counts = g_new0(uint64_t, STALL_REASONS));
        for (size_t reason = 0; reason < STALL_REASONS; reason++)
            counts[reason] += record.counts[reason];
    }
    struct calculation rest = *job;
    g_tree_foreach(rows, write_stall_row, &rest);
    job->count -= rest.count;
    return ZE_RESULT_SUCCESS;
}

static bool starts_with(const struct calculation *job, uint32_t magic) {
    return job->size_bytes >= sizeof magic && memcmp(job->data, &magic, sizeof magic) == 0;
}

static ze_result_t calculate_tile(struct calculation *job) {
    if (starts_with(job, TILES_MAGIC) || starts_with(job, STALL_BLOCK_MAGIC))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (job->group->source == STREAM_STALLS)
        return calculate_stalls(job);
    if (!job->data)
        complain("a NULL buffer is calculated, which Intel's driver reads even when it is empty");
    return job->size_bytes ? calculate_counters(job) : ZE_RESULT_NOT_READY;
}

/* Calculates a piece of `whole`, and adds its values to those that `done` counts. */
static ze_result_t calculate_piece(const struct calculation *whole, uint32_t tile, size_t offset,
                                   size_t size_bytes, uint32_t *done) {
    if (offset > whole->size_bytes || size_bytes > whole->size_bytes - offset) {
        complain("the data of two tiles is calculated with an incomplete header");
        return ZE_RESULT_ERROR_INVALID_SIZE;
    }
    struct calculation piece = {whole->group->parts[tile], whole->data + offset, size_bytes,
                                whole->values ? whole->values + *done : NULL, whole->count - *done};
    if (size_bytes == 0)
        return ZE_RESULT_SUCCESS;
    TRY(calculate_tile(&piece));
    *done += piece.count;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t calculate_part(const struct calculation *whole, uint32_t tile, uint32_t *done) {
    if (whole->group->source == STREAM_COUNTERS) {
        struct tiles_header header;
        if (whole->size_bytes < sizeof header)
            return ZE_RESULT_ERROR_INVALID_SIZE;
        memcpy(&header, whole->data, sizeof header);
        if (header.magic != TILES_MAGIC)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        return calculate_piece(whole, tile, (size_t)header.data_at + header.offsets[tile], header.sizes[tile],
                               done);
    }
    struct stall_block block;
    for (size_t at = 0; at + sizeof block <= whole->size_bytes; at += sizeof block + block.size_bytes) {
        memcpy(&block, whole->data + at, sizeof block);
        if (block.magic != STALL_BLOCK_MAGIC)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        if (block.tile == tile)
            TRY(calculate_piece(whole, tile, at + sizeof block, block.size_bytes, done));
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricGroupCalculateMetricValues(zet_metric_group_handle_t hMetricGroup,
                                                zet_metric_group_calculation_type_t type, size_t rawDataSize,
                                                const uint8_t *pRawData, uint32_t *pMetricValueCount,
                                                zet_typed_value_t *pMetricValues) {
    ENTER_HOT();
    FIND(group, hMetricGroup);
    if (group->device->tile_count > 1)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct calculation job = {group, pRawData, rawDataSize, *pMetricValueCount ? pMetricValues : NULL,
                              *pMetricValueCount};
    TRY(calculate_tile(&job));
    *pMetricValueCount = job.count;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricGroupCalculateMultipleMetricValuesExp(
    zet_metric_group_handle_t hMetricGroup, zet_metric_group_calculation_type_t type, size_t rawDataSize,
    const uint8_t *pRawData, uint32_t *pSetCount, uint32_t *pTotalMetricValueCount, uint32_t *pMetricCounts,
    zet_typed_value_t *pMetricValues) {
    ENTER_HOT();
    FIND(group, hMetricGroup);
    bool sizing = !*pSetCount || !*pTotalMetricValueCount;
    struct calculation job = {group, pRawData, rawDataSize, sizing ? NULL : pMetricValues,
                              *pTotalMetricValueCount};
    uint32_t tile_count = group->device->tile_count, done = 0;
    *pSetCount = sizing ? tile_count : MIN(*pSetCount, tile_count);
    for (uint32_t tile = 0; tile < *pSetCount; tile++) {
        uint32_t before = done;
        TRY(tile_count > 1 ? calculate_part(&job, tile, &done) : calculate_tile(&job));
        done = tile_count > 1 ? done : job.count;
        if (!sizing)
            pMetricCounts[tile] = done - before;
    }
    *pTotalMetricValueCount = done;
    return done || tile_count == 1 || group->source == STREAM_STALLS || !sizing
               ? ZE_RESULT_SUCCESS
               : ZE_RESULT_ERROR_INVALID_SIZE;
}
