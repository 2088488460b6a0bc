#include "tracer/metrics/stalls.h"

#include "tracer/kernels/kernels.h"
#include "tracer/metrics/store.h"
#include "tracer/writer/log.h"

#include <uthash.h>

/* An interval lasts this share of the time so far, which is also the most that a crash loses. */
#define INTERVAL_DIVISOR 16
#define INTERVAL_MIN_NS 100000000u
#define INTERVAL_MAX_NS 60000000000u

/* The samples of the reads around an unload may belong to two kernels at one address. A program that has
 * unloaded code will likely do so again, so for a while its samples are read this often. */
#define HURRIED_REST_NS 4000000u
#define HURRIED_NS 2000000000u

/* About 10 MiB of sums. With more addresses than this, the interval ends early. */
#define ADDRESSES_MAX 65536u
#define REASONS_MAX 64
#define ROW_MAX_BYTES ((REASONS_MAX + 1) * TRACE_VARINT_MAX_BYTES)
#define RECORD_BYTES (4u << 10)

/* The driver decodes this much before its layout is learned, and after that one read in so many, as a check.
 */
#define BYTES_BEFORE_LEARNING (256u << 10)
#define READS_PER_CHECK 128
#define RECENT_SUMS 16384u

struct stall_sum {
    UT_hash_handle hh;
    uint32_t address;
    uint64_t counts[]; /* for each metric but the address */
};

ze_result_t stalls_open(struct stalls *stalls, ze_context_handle_t context, const struct ze_device *tile,
                        struct group *group, uint64_t period_ns) {
    const uint64_t now_ns = trace_now_ns();
    *stalls = (struct stalls){.tile = tile,
                              .address_metric = group_find(group, "IP"),
                              .opened_ns = now_ns,
                              .start_ns = now_ns,
                              .end_ns = now_ns,
                              .unloads = kernels_unload_count()};
    if (stalls->address_metric < 0 || group->metric_count > REASONS_MAX)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    ze_result_t result = stream_open(&stalls->stream, context, tile, group, period_ns);
    if (result == ZE_RESULT_SUCCESS)
        store_define_group(group, tile, TRACE_SAMPLING_STALLS, stalls->stream.period_ns);
    return result;
}

static uint32_t reason_count(const struct stalls *stalls) {
    return stalls->stream.group->metric_count - 1;
}

static int by_address(const struct stall_sum *a, const struct stall_sum *b) {
    return (a->address > b->address) - (a->address < b->address);
}

/* Writes as many sums as fit one record, and returns the next. */
static const struct stall_sum *write_record(const struct stalls *stalls, const struct stall_sum *sum) {
    uint8_t buffer[RECORD_BYTES + ROW_MAX_BYTES], *at = buffer;
    uint64_t samples = 0;
    for (uint32_t previous = 0; sum && at < buffer + RECORD_BYTES; sum = sum->hh.next) {
        at = trace_put_varint(at, sum->address - previous);
        previous = sum->address;
        for (uint32_t i = 0; i < reason_count(stalls); i++) {
            at = trace_put_varint(at, sum->counts[i]);
            samples += sum->counts[i];
        }
    }
    const struct trace_stalls record = {.start_ns = stalls->start_ns,
                                        .duration_ns = stalls->end_ns - stalls->start_ns,
                                        .group = stalls->stream.group->trace_id,
                                        .device = stalls->tile->id,
                                        .address_bits = STALLS_ADDRESS_BITS,
                                        .rows = {buffer, (size_t)(at - buffer)}};
    if (!trace_write_stalls(trace_samples(), &record))
        trace_count_loss("stall samples", trace_drop_reason(), samples);
    return sum;
}

static void write_sums(struct stalls *stalls) {
    HASH_SORT(stalls->sums, by_address);
    for (const struct stall_sum *sum = stalls->sums; sum;)
        sum = write_record(stalls, sum);
    struct stall_sum *sum = stalls->sums;
    HASH_CLEAR(hh, stalls->sums);
    for (struct stall_sum *next; sum; sum = next) {
        if (stalls->recent_sums)
            stalls->recent_sums[(sum->address >> 3) % RECENT_SUMS] = NULL;
        next = sum->hh.next;
        free(sum);
    }
}

/* Samples that the next read gives may have been taken shortly before the last one. */
static void start_interval(struct stalls *stalls, uint64_t last_read_ns) {
    const bool fresh = last_read_ns < stalls->opened_ns + STREAM_LATENCY_NS;
    stalls->start_ns = fresh ? stalls->opened_ns : last_read_ns - STREAM_LATENCY_NS;
}

void stalls_end_interval(struct stalls *stalls) {
    write_sums(stalls);
    start_interval(stalls, stalls->end_ns);
    stalls->cut_ns = trace_now_ns();
    const uint32_t unloads = kernels_unload_count();
    if (unloads == stalls->unloads)
        return;
    stalls->unloads = unloads;
    if (!stalls->hurried_until_ns && stalls->stream.rest_ns > HURRIED_REST_NS) {
        stalls->calm_rest_ns = stalls->stream.rest_ns;
        stalls->stream.rest_ns = HURRIED_REST_NS;
    }
    stalls->hurried_until_ns = stalls->cut_ns + HURRIED_NS;
}

/* An overflow meanwhile has shortened the rest for good. */
static void calm_down(struct stalls *stalls) {
    if (stalls->calm_rest_ns && stalls->stream.rest_ns == HURRIED_REST_NS)
        stalls->stream.rest_ns = stalls->calm_rest_ns;
    stalls->hurried_until_ns = stalls->calm_rest_ns = 0;
}

static struct stall_sum *sum_for(struct stalls *stalls, uint32_t address) {
    struct stall_sum *sum;
    HASH_FIND(hh, stalls->sums, &address, sizeof address, sum);
    if (sum)
        return sum;
    sum = calloc(1, sizeof *sum + reason_count(stalls) * sizeof *sum->counts);
    if (!sum)
        return NULL;
    sum->address = address;
    HASH_ADD(hh, stalls->sums, address, sizeof address, sum);
    if (sum->hh.tbl)
        return sum;
    free(sum);
    return NULL;
}

static void add_row(struct stalls *stalls, const zet_typed_value_t *row) {
    struct stall_sum *sum = sum_for(stalls, stalls_address(row[stalls->address_metric]));
    for (uint32_t reason = 0; reason < reason_count(stalls); reason++) {
        const uint64_t count = group_integer(row[reason + ((int)reason >= stalls->address_metric)]);
        if (sum)
            sum->counts[reason] += count;
        else if (count)
            trace_count_loss("stall samples", "out of memory", count);
    }
}

static void write_sums_if_many(struct stalls *stalls) {
    if (HASH_COUNT(stalls->sums) >= ADDRESSES_MAX) {
        stalls->end_ns = trace_now_ns();
        write_sums(stalls);
    }
}

static void lose_record(const struct stall_layout *layout, unsigned __int128 bits) {
    uint64_t counts[STALL_RECORD_COUNTS_MAX] = {0};
    stall_record_add(layout, bits, counts);
    for (uint32_t reason = 0; reason < layout->count_places; reason++)
        trace_count_loss("stall samples", "out of memory", counts[reason]);
}

static bool take_raw(void *taker, const uint8_t *raw, size_t raw_bytes) {
    struct stalls *stalls = taker;
    const struct stall_layout layout = stalls->layout;
    if (stalls->unchecked_reads++ >= READS_PER_CHECK || raw_bytes % STALL_RECORD_BYTES ||
        stall_records_overflowed(&layout, raw, raw_bytes))
        return false;
    for (const uint8_t *record = raw; record < raw + raw_bytes; record += STALL_RECORD_BYTES) {
        const unsigned __int128 bits = stall_record_bits(record);
        const uint32_t ip = stall_record_ip(bits);
        struct stall_sum **recent = &stalls->recent_sums[ip % RECENT_SUMS];
        if (!*recent || (*recent)->address != ip << 3)
            *recent = sum_for(stalls, ip << 3);
        if (*recent)
            stall_record_add(&layout, bits, (*recent)->counts);
        else
            lose_record(&layout, bits);
    }
    write_sums_if_many(stalls);
    return true;
}

/* Follows each read that the driver has decoded. Learning overwrites the batch's values. */
static void learn_or_check_layout(struct stalls *stalls, const struct stream_batch *batch) {
    const bool was_tried = stalls->decoded_bytes >= BYTES_BEFORE_LEARNING;
    stalls->decoded_bytes += batch->raw_bytes;
    if (stalls->stream.take_raw && batch->rows) {
        stalls->unchecked_reads = 0;
        if (stall_records_agree(&stalls->layout, batch, stalls->address_metric))
            return;
        TRACE_LOG(
            "the driver decodes stall records in another way than it first showed, and now decodes all");
        stalls->stream.take_raw = NULL;
    } else if (!was_tried && stalls->decoded_bytes >= BYTES_BEFORE_LEARNING) {
        stalls->layout =
            stall_records_learn(stalls->stream.group, stalls->address_metric, &stalls->stream.values);
        stalls->recent_sums = stalls->layout.count_places ? calloc(RECENT_SUMS, sizeof(void *)) : NULL;
        stalls->stream.take_raw = stalls->recent_sums ? take_raw : NULL;
        stalls->unchecked_reads = READS_PER_CHECK;
        TRACE_LOG("stall records are decoded by %s",
                  stalls->recent_sums ? "the driver's layout" : "the driver");
    }
}

static void take(void *taker, const struct stream_batch *batch) {
    struct stalls *stalls = taker;
    if (batch->dropped)
        trace_count_loss("batches of stall samples", "the stream's buffer overflowed", 1);
    for (uint32_t i = 0; i < batch->rows; i++)
        add_row(stalls, batch->values + (size_t)i * stalls->stream.group->metric_count);
    learn_or_check_layout(stalls, batch);
    write_sums_if_many(stalls);
}

static uint64_t interval_ns(const struct stalls *stalls) {
    const uint64_t share_ns = (stalls->end_ns - stalls->opened_ns) / INTERVAL_DIVISOR;
    return share_ns < INTERVAL_MIN_NS   ? INTERVAL_MIN_NS
           : share_ns > INTERVAL_MAX_NS ? INTERVAL_MAX_NS
                                        : share_ns;
}

ze_result_t stalls_drain(struct stalls *stalls) {
    const uint64_t read_ns = trace_now_ns();
    ze_result_t result = stream_drain(&stalls->stream, take, stalls);
    if (result != ZE_RESULT_SUCCESS)
        trace_count_loss("batches of stall samples", "the driver failed to read or decode them", 1);
    stalls->end_ns = trace_now_ns();
    if (stalls->hurried_until_ns && read_ns > stalls->hurried_until_ns)
        calm_down(stalls);
    const bool is_past_cut = stalls->cut_ns && read_ns > stalls->cut_ns + STREAM_LATENCY_NS;
    if (is_past_cut)
        stalls->cut_ns = 0;
    if (!stalls->sums || is_past_cut || stalls->end_ns - stalls->start_ns >= interval_ns(stalls)) {
        write_sums(stalls);
        start_interval(stalls, read_ns);
    }
    return result;
}

void stalls_close(struct stalls *stalls) {
    if (!stalls->stream.handle)
        return;
    stalls_drain(stalls);
    if (stalls->stream.behind)
        trace_count_loss("batches of stall samples", "they came faster than they could be read", 1);
    write_sums(stalls);
    stream_close(&stalls->stream);
    free(stalls->recent_sums);
    stalls->recent_sums = NULL;
}
