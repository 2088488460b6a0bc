/* Supplies the threads' streams and the shared stream of definitions with blocks. */
#include "tracer/base/thread.h"
#include "tracer/writer/limit.h"
#include "tracer/writer/log.h"
#include "tracer/writer/state.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <utlist.h>

#define WAKE_WRITER_AT_BLOCKS 64u
#define OVERFLOW_BLOCK_BYTES (64u << 10)
#define OVERFLOW_MAX_BYTES (64u << 20)

struct writer_state writer_state;
struct writer_inherited writer_inherited;

static void give_up_block(struct ring_stream *self) {
    if (self->block) {
        writer_state.promised_bytes -= RING_BLOCK_BYTES - self->stream.used_bytes;
        ring_seal(self->block);
    }
    self->block = NULL;
    self->stream.used_bytes = self->stream.capacity_bytes = 0;
}

static bool take_block(struct ring_stream *self, struct ring *ring, enum trace_chunk_kind kind) {
    if (!(self->block = ring_take(ring, kind, &self->stream)))
        return false;
    writer_state.promised_bytes += RING_BLOCK_BYTES;
    if (ring_blocks_taken(ring) >= WAKE_WRITER_AT_BLOCKS)
        trace_thread_wake(&writer_state.writer_wakeups);
    return true;
}

static bool file_has_room(void) {
    bool has_room = writer_state.promised_bytes + RING_BLOCK_BYTES <= writer_state.allowed_bytes;
    if (!has_room && writer_state.no_room_reason && !writer_state.full_since_ns)
        limit_reach();
    return has_room && !writer_state.full_since_ns;
}

uint64_t trace_full_since_ns(void) {
    return writer_state.full_since_ns;
}

const char *trace_drop_reason(void) {
    return writer_state.full_since_ns ? writer_state.no_room_reason
                                      : "the disk did not keep up, and the ring was full";
}

static bool refill_thread_stream(struct trace_stream *stream, size_t need_bytes);

static _Thread_local struct ring_stream events = {.stream.refill = refill_thread_stream};
static _Thread_local struct ring_stream samples = {.stream.refill = refill_thread_stream};

static void on_thread_exit(void *unused) {
    give_up_block(&events);
    give_up_block(&samples);
}

static void create_exit_key(void) {
    writer_inherited.has_exit_key = !pthread_key_create(&writer_inherited.exit_key, on_thread_exit);
}

static bool refill_thread_stream(struct trace_stream *stream, size_t need_bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct ring_stream *self = (struct ring_stream *)stream;
    struct ring *ring = writer_state.ring;
    give_up_block(self);
    if (!ring || need_bytes > RING_BLOCK_BYTES || !file_has_room() ||
        !take_block(self, ring, self == &events ? TRACE_CHUNK_EVENTS : TRACE_CHUNK_SAMPLES))
        return false;
    pthread_once(&once, create_exit_key);
    if (writer_inherited.has_exit_key)
        pthread_setspecific(writer_inherited.exit_key, self);
    return true;
}

/* What is left of a block is not used in a full trace, since new records may refer to names that it lacks. */
static inline struct trace_stream *unless_full(struct ring_stream *self) {
    if (__builtin_expect(atomic_load_explicit(&writer_state.full_since_ns, memory_order_relaxed) != 0, false))
        give_up_block(self);
    return &self->stream;
}

struct trace_stream *trace_events(void) {
    return unless_full(&events);
}

struct trace_stream *trace_samples(void) {
    return unless_full(&samples);
}

static bool take_overflow_block(struct trace_stream *stream, size_t need_bytes) {
    size_t capacity_bytes = need_bytes > OVERFLOW_BLOCK_BYTES ? need_bytes : OVERFLOW_BLOCK_BYTES;
    if (capacity_bytes > TRACE_CHUNK_MAX_BYTES ||
        writer_state.definitions.overflow_bytes + capacity_bytes > OVERFLOW_MAX_BYTES)
        return false;
    struct overflow *overflow = malloc(sizeof *overflow + capacity_bytes);
    if (!overflow)
        return false;
    *overflow = (struct overflow){.capacity_bytes = (uint32_t)capacity_bytes};
    LL_APPEND(writer_state.definitions.overflows, overflow);
    writer_state.definitions.overflow_bytes += capacity_bytes;
    stream->data = overflow->data;
    stream->published = &overflow->published;
    stream->capacity_bytes = overflow->capacity_bytes;
    trace_thread_wake(&writer_state.writer_wakeups); /* the heap does not survive a crash */
    return true;
}

static bool refill_definitions(struct trace_stream *stream, size_t need_bytes) {
    struct ring *ring = writer_state.ring;
    give_up_block(&writer_state.definitions.writing);
    if (!ring)
        return false;
    return (!writer_state.definitions.overflows && need_bytes <= RING_BLOCK_BYTES &&
            take_block(&writer_state.definitions.writing, ring, TRACE_CHUNK_DEFINITIONS)) ||
           take_overflow_block(stream, need_bytes);
}

static struct trace_stream *lock_definitions(void) {
    pthread_mutex_lock(&writer_state.definitions.lock);
    struct trace_stream *stream = &writer_state.definitions.writing.stream;
    stream->refill = refill_definitions; /* The state starts as all zeros. */
    return stream;
}

#define DEFINE_DEFINE(name, tag)                                                                      \
    void trace_define_##name(const struct trace_##name *record) {                                     \
        struct trace_stream *stream = lock_definitions();                                             \
        bool written = !limit_admit(stream, tag, record) || trace_write_##name(stream, record);       \
        pthread_mutex_unlock(&writer_state.definitions.lock);                                         \
        if (trace_log_is_on())                                                                        \
            trace_log_definition(tag, record);                                                        \
        if (!written)                                                                                 \
            trace_count_loss("names and totals", "there was no memory to hold them for the disk", 1); \
    }
TRACE_DEFINITIONS(DEFINE_DEFINE)

void trace_add_totals(const struct trace_totals *totals, uint32_t device, bool may_fold) {
    struct trace_stream *stream = lock_definitions();
    bool is_full = writer_state.ring && writer_state.full_since_ns;
    if (is_full)
        limit_add_totals(stream, *totals, device, may_fold);
    pthread_mutex_unlock(&writer_state.definitions.lock);
    if (!is_full)
        trace_define_totals(totals);
}

bool streams_write_sums(bool is_last) {
    bool is_written = limit_write_sums(lock_definitions(), is_last);
    pthread_mutex_unlock(&writer_state.definitions.lock);
    return is_written;
}

struct overflow *streams_take_overflow(struct ring *ring, uint64_t *horizon) {
    pthread_mutex_lock(&writer_state.definitions.lock);
    struct overflow *taken = writer_state.definitions.overflows;
    if (taken)
        give_up_block(&writer_state.definitions.writing);
    writer_state.definitions.overflows = NULL;
    *horizon = ring->next_ticket;
    pthread_mutex_unlock(&writer_state.definitions.lock);
    return taken;
}

void streams_free_overflow(struct overflow *overflow) {
    writer_state.definitions.overflow_bytes -= overflow->capacity_bytes;
    free(overflow);
}

void writer_after_fork(void) {
    state_clear(&writer_state, sizeof writer_state);
    events = samples = (struct ring_stream){.stream.refill = refill_thread_stream};
}
