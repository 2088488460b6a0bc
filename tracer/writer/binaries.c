/* Kernel binaries on their way to the trace directory. They are too large for the ring. */
#include "tracer/base/thread.h"
#include "tracer/format/file.h"
#include "tracer/writer/state.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <utlist.h>

#define WHAT "kernel binaries"

struct binary {
    struct binary *next;
    uint64_t hash;
    void *data;
    size_t size_bytes;
};

static const char *why_refused(size_t size_bytes) {
    if (size_bytes > TRACE_BINARY_MAX_BYTES)
        return "larger than 512 MiB";
    return writer_state.binaries.waiting_bytes + size_bytes > TRACE_BINARY_MAX_BYTES
               ? "the disk did not keep up"
               : NULL;
}

uint64_t trace_store_binary(void *data, size_t size_bytes) {
    const char *why = why_refused(size_bytes);
    struct binary *binary = why || !writer_state.ring ? NULL : malloc(sizeof *binary);
    if (!binary) {
        trace_count_loss(WHAT, why ? why : "out of memory", 1);
        free(data);
        return 0;
    }
    uint64_t hash = trace_hash(data, size_bytes);
    *binary = (struct binary){.hash = hash, .data = data, .size_bytes = size_bytes};
    writer_state.binaries.waiting_bytes += size_bytes;
    pthread_mutex_lock(&writer_state.binaries.lock);
    LL_PREPEND(writer_state.binaries.waiting, binary);
    pthread_mutex_unlock(&writer_state.binaries.lock);
    trace_thread_wake(&writer_state.writer_wakeups);
    return hash;
}

uint64_t binaries_store(const char *directory, uint64_t room_bytes) {
    pthread_mutex_lock(&writer_state.binaries.lock);
    struct binary *taken = writer_state.binaries.waiting, *binary, *next;
    writer_state.binaries.waiting = NULL;
    pthread_mutex_unlock(&writer_state.binaries.lock);

    uint64_t stored_bytes = 0;
    LL_FOREACH_SAFE (taken, binary, next) {
        if (trace_file_has_binary(directory, binary->hash))
            ; /* from an earlier module, or another rank */
        else if (binary->size_bytes > room_bytes - stored_bytes)
            trace_count_loss(WHAT, "the trace reached --max-size", 1);
        else if (!trace_file_store_binary(directory, binary->hash, binary->data, binary->size_bytes))
            trace_count_loss(WHAT, "they could not be written to the trace directory", 1);
        else
            stored_bytes += binary->size_bytes;
        writer_state.binaries.waiting_bytes -= binary->size_bytes;
        free(binary->data);
        free(binary);
    }
    return stored_bytes;
}
