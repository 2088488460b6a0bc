/* A stream is a ring in one of the card's files, into which the kernels of every process put records. Its
 * owner's descriptor holds a lock on that file. So, as in Linux, the stream lives while any descriptor or
 * mapping refers to it, and ends with the last process that has one. */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RING_BYTES_MAX (128 << 20)

/* This process's way to a stream. */
static struct ring_file {
    int file;
    char *ring;
    struct stat identity;
    struct stream *_Atomic stream; /* set once this process has opened it */
    _Atomic int descriptor;
} ring_files[TILES_MAX * STREAM_KINDS];

/* With `descriptor`, it also opens the file under a name that contains what /proc calls Linux's stream. */
static struct ring_file *attach(const struct stream *stream, int *descriptor) {
    struct ring_file *ours = &ring_files[stream->tile * STREAM_KINDS + stream->kind];
    char name[32], alias[32];
    snprintf(name, sizeof name, "%u.ring%u", stream->tile, stream->kind);
    snprintf(alias, sizeof alias, "%u.%s", stream->tile, gpu_driver()->stream_names[stream->kind]);
    if (ours->ring) {
        munmap(ours->ring, RING_BYTES_MAX);
        close(ours->file);
    }
    ours->file = card_file(name, descriptor ? alias : NULL, descriptor);
    ours->ring = mmap(NULL, RING_BYTES_MAX, PROT_READ | PROT_WRITE, MAP_SHARED, ours->file, 0);
    if (ours->ring == MAP_FAILED || fstat(ours->file, &ours->identity) != 0)
        xe_fail("cannot map a stream's ring");
    return ours;
}

static struct ring_file *ring_file_of(const struct stream *stream) {
    struct ring_file *ours = &ring_files[stream->tile * STREAM_KINDS + stream->kind];
    return ours->ring ? ours : attach(stream, NULL);
}

static bool is_open(const struct stream *stream) {
    struct flock probe = {.l_type = F_WRLCK};
    return fcntl(ring_file_of(stream)->file, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

static const char *ledger_type(const struct stream *stream) {
    return stream->kind == STREAM_STALLS ? "stall_stream" : "counter_stream";
}

static int take_over(struct stream *stream, struct stream fresh) {
    int descriptor = -1;
    struct ring_file *ours = attach(stream, &descriptor);
    if (descriptor < 0)
        return -EMFILE;
    *stream = fresh;
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0 ||
        ftruncate(ours->file, 0) != 0 || ftruncate(ours->file, fresh.size_bytes) != 0)
        xe_fail("cannot make a stream");
    ours->descriptor = descriptor;
    ours->stream = stream;
    return descriptor;
}

int stream_open(enum stream_kind kind, uint32_t tile, uint32_t record_bytes, uint32_t size_bytes,
                uint64_t poll_ns) {
    static uint64_t refused_ns;
    if (tile >= gpu_tiles() || size_bytes < 2 * record_bytes || size_bytes > RING_BYTES_MAX)
        return -EINVAL;
    struct stream *stream = &card_lock()->streams[tile][kind];
    const struct stream fresh = {kind, tile, record_bytes, size_bytes, .poll_ns = LATER(poll_ns, 1)};
    int result = is_open(stream) ? -EBUSY : take_over(stream, fresh);
    card_unlock();
    /* Intel's driver asks again without a pause, which must not flood the ledger. */
    if (result == -EBUSY && clock_ns() - refused_ns > NS_PER_S / 100) {
        refused_ns = clock_ns();
        xe_ledger("refused", "\"stream\": \"%s\", \"tile\": %u", ledger_type(stream), tile);
    }
    return result;
}

struct stream *stream_of(int descriptor) {
    for (const struct ring_file *ours = ring_files; ours < ring_files + COUNT(ring_files); ours++) {
        struct stat status;
        if (ours->stream && ours->descriptor == descriptor && fstat(descriptor, &status) == 0 &&
            status.st_dev == ours->identity.st_dev && status.st_ino == ours->identity.st_ino)
            return ours->stream;
    }
    return NULL;
}

void stream_enable(struct stream *stream, bool enabled) {
    queues_advance();
    if (stream->kind == STREAM_COUNTERS)
        counters_catch_up(stream->tile);
    card_lock();
    if (enabled && !stream->enabled) {
        stream->head = stream->polled_tail = stream->tail = 0;
        stream->overflowed = false;
    }
    stream->enabled = enabled;
    card_unlock();
    xe_ledger(ledger_type(stream), "\"tile\": %u, \"enabled\": %s", stream->tile, enabled ? "true" : "false");
}

bool stream_is_live(struct stream *stream) {
    stream->enabled = stream->enabled && is_open(stream);
    return stream->enabled;
}

/* No record is split at the end of the ring. */
static uint32_t after(const struct stream *stream, uint32_t offset) {
    return offset + 2 * stream->record_bytes > stream->size_bytes ? 0 : offset + stream->record_bytes;
}

static void poll_until(struct stream *stream, uint64_t time_ns) {
    if (time_ns / stream->poll_ns > stream->polls) {
        stream->polls = time_ns / stream->poll_ns;
        stream->polled_tail = stream->tail;
    }
}

/* Stall sampling stops when its ring is full. The counters run over theirs, which then seems empty. */
bool stream_append(struct stream *stream, const void *record, uint64_t time_ns) {
    poll_until(stream, time_ns);
    const bool full = after(stream, stream->tail) == stream->head;
    stream->overflowed |= full;
    if (full && stream->kind == STREAM_STALLS)
        return false;
    memcpy(ring_file_of(stream)->ring + stream->tail, record, stream->record_bytes);
    stream->tail = after(stream, stream->tail);
    return true;
}

bool stream_overflowed(struct stream *stream) {
    card_lock();
    const bool overflowed = stream->overflowed;
    stream->overflowed = false;
    card_unlock();
    return overflowed;
}

size_t stream_take(struct stream *stream, char *target, size_t room) {
    size_t used = 0;
    card_lock();
    poll_until(stream, clock_ns());
    for (; stream->head != stream->polled_tail && used + stream->record_bytes <= room;
         used += stream->record_bytes) {
        memcpy(target + used, ring_file_of(stream)->ring + stream->head, stream->record_bytes);
        stream->head = after(stream, stream->head);
    }
    const size_t flood_bytes =
        stream->kind == STREAM_STALLS ? stalls_flood(stream->tile, target + used, room - used) : 0;
    card_unlock();
    return used + flood_bytes;
}
