#include "report/scan/launch_calls.h"

#include <string.h>

#define CALLS_MAX 4096u
/* A runtime's batch has no more appends than this. */
#define BATCH_MAX 256u

enum call_kind {
    KIND_NOT_KNOWN,
    KIND_APPENDS_TRANSFER,
    KIND_APPENDS_KERNEL,
    KIND_EXECUTES,
};

static inline const struct host_call *call_at(const struct launch_calls *calls, uint64_t index) {
    return &calls->ring[index & (calls->capacity - 1)];
}

void launch_calls_add(struct launch_calls *calls, const struct host_call *call) {
    if (calls->count == calls->capacity && calls->capacity < CALLS_MAX) {
        calls->capacity = MAX(16, 2 * calls->capacity);
        calls->ring = g_renew(struct host_call, calls->ring, calls->capacity);
    }
    calls->ring[calls->count++ & (calls->capacity - 1)] = *call;
}

void launch_calls_clear(struct launch_calls *calls) {
    g_free(calls->ring);
    g_free(calls->kinds);
}

static enum call_kind kind_at(struct launch_calls *calls, const struct recorded_file *file, uint64_t index) {
    unsigned id = call_at(calls, index)->site.function;
    if (!id || id >= file->functions->len || !file->functions->pdata[id])
        return KIND_NOT_KNOWN;
    if (!calls->kinds)
        calls->kinds = g_new0(uint8_t, MIN(file->functions->len, UINT16_MAX));
    const char *name = ((const struct trace_function *)file->functions->pdata[id])->name;
    if (!calls->kinds[id])
        calls->kinds[id] = strstr(name, "Copy") || strstr(name, "Fill") ? KIND_APPENDS_TRANSFER
                           : strstr(name, "Launch")                     ? KIND_APPENDS_KERNEL
                                                                        : KIND_EXECUTES;
    return calls->kinds[id];
}

/* Returns 1 more than the index of the last call that began by `time_ns`. Commands mostly start in the order
 * of their calls, so the search begins where the previous one ended. */
static uint64_t calls_up_to(const struct launch_calls *calls, uint64_t first, int64_t time_ns) {
    uint64_t low = first, high = calls->count;
    if (calls->submission > low && call_at(calls, calls->submission - 1)->start_ns <= time_ns) {
        low = calls->submission;
        if (low + 1 < high && call_at(calls, low + 1)->start_ns > time_ns)
            high = low + 1;
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (call_at(calls, middle)->start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A runtime gathers commands in a regular list, and executes it from whichever line comes next. So the
 * commands are matched, in order, with the appends since the previous execution. A replayed list has none. */
static const struct host_call *next_append(struct launch_calls *calls, const struct recorded_file *file,
                                           uint64_t first, bool is_kernel) {
    uint64_t *append = &calls->appends[is_kernel], index = MAX(MAX(*append, calls->batch), first);
    const enum call_kind kind = is_kernel ? KIND_APPENDS_KERNEL : KIND_APPENDS_TRANSFER;
    while (index + 1 < calls->submission && kind_at(calls, file, index) != kind)
        index++;
    if (index + 1 < calls->submission)
        *append = index + 1;
    return call_at(calls, (*append > first ? *append : calls->submission) - 1);
}

const struct host_call *launch_calls_find(struct launch_calls *calls, const struct recorded_file *file,
                                          int64_t submit_ns, bool is_kernel,
                                          const struct host_call **append) {
    const uint64_t first = calls->count - MIN(calls->count, calls->capacity), previous = calls->submission;
    const uint64_t end = calls->submission = calls_up_to(calls, first, submit_ns);
    *append = NULL;
    if (end == first)
        return NULL;
    const bool executes = kind_at(calls, file, end - 1) == KIND_EXECUTES;
    if (executes && end != previous) {
        calls->appends[0] = calls->appends[1] = 0;
        for (calls->batch = end - 1; calls->batch > first && end - calls->batch < BATCH_MAX &&
                                     kind_at(calls, file, calls->batch - 1) != KIND_EXECUTES;)
            calls->batch--;
    }
    if (call_at(calls, end - 1)->end_ns < submit_ns)
        return NULL;
    *append = executes ? next_append(calls, file, first, is_kernel) : call_at(calls, end - 1);
    return call_at(calls, end - 1);
}
