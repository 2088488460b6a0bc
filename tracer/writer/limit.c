#include "tracer/writer/limit.h"

#include "tracer/writer/state.h"
#include "tracer/writer/sums.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <string.h>

#define RESERVE_MIN_BYTES (256u << 10)
#define RESERVE_MAX_BYTES (64u << 20)
/* An entry of the table takes less than this in the file, together with a shape of its own. */
#define SUM_BYTES 64
#define NUMBERS_BYTES 32 /* allowed for the numbers of any other record */
/* They place the last events in time. */
#define LATE_CLOCKS_MAX 16
#define OTHER_KERNELS "(other kernels)"

/* What a shape's id stands for. */
struct known_shape {
    uint32_t kernel;    /* 0 for a transfer */
    uint32_t stored_id; /* its id in the file, or 0 if it is not there */
    bool has_label;
};

/* Half of it is for the table, a quarter for kernels, and an eighth each for early copies of the table and
 * for the rest. */
static uint64_t reserve_of(uint64_t max_bytes) {
    uint64_t bytes = max_bytes / 16;
    return bytes < RESERVE_MIN_BYTES   ? RESERVE_MIN_BYTES
           : bytes > RESERVE_MAX_BYTES ? RESERVE_MAX_BYTES
                                       : bytes;
}

uint64_t limit_detail_bytes(uint64_t max_bytes) {
    const uint64_t least_bytes = 3 * (uint64_t)RESERVE_MIN_BYTES;
    if (max_bytes >= least_bytes + RESERVE_MIN_BYTES)
        return max_bytes - reserve_of(max_bytes);
    return max_bytes < least_bytes ? max_bytes : least_bytes;
}

static uint64_t reserve_bytes(void) {
    const char *reason = writer_state.no_room_reason;
    return reason && strcmp(reason, LIMIT_REACHED) != 0 ? RESERVE_MIN_BYTES
                                                        : reserve_of(writer_state.limit.max_bytes);
}

void limit_reach(void) {
    if (!writer_state.no_room_reason)
        writer_state.no_room_reason = LIMIT_REACHED;
    atomic_compare_exchange_strong(&writer_state.full_since_ns, &(uint64_t){0}, trace_now_ns());
}

static bool spend(uint64_t *spent_bytes, uint64_t more_bytes, unsigned eighths) {
    bool fits = *spent_bytes + more_bytes <= reserve_bytes() / 8 * eighths;
    *spent_bytes += fits ? more_bytes : 0;
    return fits;
}

static uint32_t entries(unsigned eighths) {
    uint64_t count = reserve_bytes() / 2 / SUM_BYTES;
    return (uint32_t)(count < RING_SUMS_MAX ? count : RING_SUMS_MAX) / 8 * eighths;
}

/* Returns the element, which is all zeros at first, or NULL. */
static void *element_of(struct growing_array *array, uint64_t id, size_t element_bytes) {
    if (id >= array->count) {
        size_t count = 2 * id + 64;
        char *grown = id < TRACE_ID_MAX ? reallocarray(array->data, count, element_bytes) : NULL;
        if (!grown)
            return NULL;
        memset(grown + array->count * element_bytes, 0, (count - array->count) * element_bytes);
        *array = (struct growing_array){grown, count};
    }
    return (char *)array->data + id * element_bytes;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* No event refers to a shape any more, so the ids that follow the stored ones are free. */
static uint32_t store_shape(struct trace_stream *stream, struct trace_shape shape) {
    shape.id = ++writer_state.limit.last_shape;
    trace_write_shape(stream, &shape);
    return (uint32_t)shape.id;
}

static uint32_t store_sizeless_shape(struct trace_stream *stream, uint64_t kernel, bool has_label) {
    return store_shape(stream, (struct trace_shape){.kernel = kernel,
                                                    .slm_bytes = TRACE_UNKNOWN,
                                                    .label = has_label ? TRACE_OTHER_LABELS : NULL});
}

static bool admit_shape(struct trace_stream *stream, const struct trace_shape *shape, bool is_full) {
    struct known_shape *known = element_of(&writer_state.limit.shapes, shape->id, sizeof *known);
    if (!is_full)
        writer_state.limit.last_shape = larger(writer_state.limit.last_shape, shape->id);
    if (known)
        *known = (struct known_shape){(uint32_t)shape->kernel,
                                      !is_full        ? (uint32_t)shape->id
                                      : shape->kernel ? 0
                                                      : store_shape(stream, *shape),
                                      shape->label && *shape->label};
    return !is_full;
}

/* Kernels come in the order of their ids, and come again only to name a binary. */
static bool admit_kernel(const struct trace_kernel *kernel, bool is_full) {
    struct writer_limit *limit = &writer_state.limit;
    if (is_full && (kernel->id != limit->last_kernel + 1 || limit->other_shape ||
                    !spend(&limit->kernel_bytes, strlen(kernel->symbol) + 2 * (size_t)NUMBERS_BYTES, 2)))
        return false;
    limit->last_kernel = larger(limit->last_kernel, kernel->id);
    return true;
}

static bool admit_place(const struct trace_kernel_place *place) {
    return place->file && place->function && place->kernel <= writer_state.limit.last_kernel &&
           !writer_state.limit.other_shape &&
           spend(&writer_state.limit.kernel_bytes,
                 strlen(place->file) + strlen(place->function) + NUMBERS_BYTES, 1);
}

/* Totals need a queue only to find its device, so one queue stands for all that are not stored. */
static bool admit_queue(const struct trace_queue *queue, bool is_full) {
    uint32_t *first = element_of(&writer_state.limit.first_queues, queue->device, sizeof *first);
    if (is_full && first && *first)
        return false;
    if (first && !*first)
        *first = (uint32_t)queue->id;
    return true;
}

static bool admit_state(size_t text_bytes) {
    if (spend(&writer_state.limit.state_bytes, text_bytes + NUMBERS_BYTES, 1))
        return true;
    trace_count_loss("names and totals", writer_state.no_room_reason, 1);
    return false;
}

static bool admit_when_full(unsigned tag, const void *record) {
    switch (tag) {
    case TRACE_TAG_process:
    case TRACE_TAG_exit:
    case TRACE_TAG_death:
    case TRACE_TAG_device:
    case TRACE_TAG_warning:
    case TRACE_TAG_loss:
    case TRACE_TAG_totals: /* The trace has become full only now. */
        return true;
    case TRACE_TAG_host_totals:
    case TRACE_TAG_api_totals:
    case TRACE_TAG_memory_totals:
        return !sums_add(writer_state.ring, tag, record, entries(8)) && admit_state(0);
    case TRACE_TAG_clock:
        return writer_state.limit.late_clocks++ < LATE_CLOCKS_MAX;
    case TRACE_TAG_collecting:
        return admit_state(0);
    case TRACE_TAG_function:
        return admit_state(strlen(((const struct trace_function *)record)->name));
    case TRACE_TAG_kernel_place:
        return admit_place(record);
    case TRACE_TAG_unmeasured:
        return writer_state.limit.late_unmeasured++ == 0;
    case TRACE_TAG_range:
        trace_count_loss("ranges", writer_state.no_room_reason, 1);
        return false;
    case TRACE_TAG_stack:
        trace_count_loss("call stacks", writer_state.no_room_reason, 1);
        return false;
    default: /* Only events and samples refer to the others. */
        return false;
    }
}

bool limit_admit(struct trace_stream *stream, unsigned tag, const void *record) {
    if (!writer_state.ring)
        return true;
    uint64_t bytes = writer_state.promised_bytes + writer_state.definitions.overflow_bytes;
    if (bytes > writer_state.file.max_bytes ||
        (writer_state.no_room_reason && bytes > writer_state.allowed_bytes))
        limit_reach();
    bool is_full = writer_state.full_since_ns;
    if (tag == TRACE_TAG_shape)
        return admit_shape(stream, record, is_full);
    if (tag == TRACE_TAG_kernel)
        return admit_kernel(record, is_full);
    if (tag == TRACE_TAG_queue)
        return admit_queue(record, is_full);
    return !is_full || admit_when_full(tag, record);
}

static uint32_t shape_of_other_kernels(struct trace_stream *stream) {
    struct writer_limit *limit = &writer_state.limit;
    if (!limit->other_shape) {
        const uint64_t id = limit->last_kernel + 1, unknown = TRACE_UNKNOWN;
        trace_write_kernel(stream, &(struct trace_kernel){.id = id,
                                                          .symbol = OTHER_KERNELS,
                                                          .simd = unknown,
                                                          .registers = unknown,
                                                          .slm_bytes = unknown,
                                                          .spill_bytes = unknown,
                                                          .private_bytes = unknown,
                                                          .arguments = unknown,
                                                          .code_bytes = unknown});
        limit->other_shape = store_sizeless_shape(stream, id, false);
    }
    return limit->other_shape;
}

/* Returns 0 if the kernel is not stored, or has no such shape yet and the table has no room for one more. */
static uint32_t sizeless_shape_of(struct trace_stream *stream, struct known_shape shape) {
    const uint64_t kernel = shape.kernel;
    struct writer_limit *limit = &writer_state.limit;
    uint32_t *id = kernel && kernel <= limit->last_kernel
                       ? element_of(&limit->sizeless_shapes, 2 * kernel + shape.has_label, sizeof *id)
                       : NULL;
    if (id && !*id && sums_have_room(writer_state.ring, entries(7)))
        *id = store_sizeless_shape(stream, kernel, shape.has_label);
    return id ? *id : 0;
}

static bool try_entry(const struct trace_totals *totals, unsigned eighths) {
    return totals->shape && sums_add(writer_state.ring, TRACE_TAG_totals, totals, entries(eighths));
}

/* Returns false if even the coarsest key finds no entry. */
static bool fold(struct trace_stream *stream, struct trace_totals *totals, struct known_shape shape) {
    totals->shape = shape.stored_id ? shape.stored_id : sizeless_shape_of(stream, shape);
    if (try_entry(totals, 2))
        return true;
    totals->range = totals->stack = 0;
    if (try_entry(totals, shape.kernel ? 3 : 8))
        return true;
    if (shape.stored_id && !shape.kernel)
        return false;
    totals->shape = sizeless_shape_of(stream, shape);
    if (try_entry(totals, 7))
        return true;
    totals->shape = shape_of_other_kernels(stream);
    return try_entry(totals, 8);
}

void limit_add_totals(struct trace_stream *stream, struct trace_totals totals, uint32_t device,
                      bool may_fold) {
    const struct trace_totals given = totals;
    const struct known_shape *known = element_of(&writer_state.limit.shapes, totals.shape, sizeof *known);
    const struct known_shape shape = known ? *known : (struct known_shape){0};
    const uint32_t *queue = element_of(&writer_state.limit.first_queues, device, sizeof *queue);
    totals.queue = queue && *queue ? *queue : totals.queue;
    /* Commands that may not fold have a part of their count in the file already, under this very key. */
    if (!may_fold && shape.stored_id) {
        totals.shape = shape.stored_id;
        if (!try_entry(&totals, 1))
            trace_write_totals(stream, &totals);
        return;
    }
    if (!fold(stream, &totals, shape))
        trace_write_totals(stream, &totals);
    const char *why = writer_state.no_room_reason;
    if (totals.shape == writer_state.limit.other_shape)
        trace_count_loss("kernels of launches", why, given.submitted);
    else if (totals.shape != shape.stored_id)
        trace_count_loss("launch sizes", why, given.submitted);
    if (totals.range != given.range || totals.stack != given.stack)
        trace_count_loss("ranges of launches", why, given.submitted);
}

bool limit_write_sums(struct trace_stream *stream, bool is_last) {
    struct ring *ring = writer_state.ring;
    if (!ring ||
        (!is_last && !spend(&writer_state.limit.copy_bytes, (ring->sum_count + 16) * (uint64_t)SUM_BYTES, 1)))
        return false;
    return sums_write(ring, stream, &(uint32_t){0});
}
