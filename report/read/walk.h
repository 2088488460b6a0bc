/* One pass over a file's events and samples, a chunk at a time, so that several files can be read side
 * by side. No selection applies. One thread at a time. */
#pragma once

#include "report/read/visit.h"
#include "report/read/waiting.h"
#include "tracer/format/decode.h"

/* Events and samples are read apart, each at its own pace. */
struct walk_cursor {
    unsigned next;       /* in the index of chunks */
    int64_t progress_ns; /* the latest time seen; INT64_MAX at the end */
};

struct file_walk {
    struct recorded_file *file;
    const struct visitor *visitor;
    void *context;
    struct walk_cursor events, samples;
    int64_t latest_ns;
    struct waiting waiting;
    GHashTable *threads; /* the ranges that each has open */
    GArray *values;
};

/* Neither this nor walk_finish() calls the visitor's `begin` or `end`. */
void walk_init(struct file_walk *walk, struct recorded_file *file, const struct visitor *visitor,
               void *context);

/* About how far in time the walk has come; INT64_MAX when nothing is left. */
int64_t walk_progress_ns(const struct file_walk *walk);

/* Visits one chunk. */
void walk_step(struct file_walk *walk);

/* Visits what never ended, and frees the walk's memory. */
void walk_finish(struct file_walk *walk);

/* For the files that make up the walk. Each returns the latest time that the record shows. */
int64_t walk_sample(struct file_walk *walk, const struct trace_record *record);
int64_t walk_host_event(struct file_walk *walk, const struct trace_record *record, uint32_t thread);
void walk_close_ranges(struct file_walk *walk);

static inline uint64_t walk_duration_ns(uint64_t recorded_ns) {
    return MIN(recorded_ns, (uint64_t)TIME_MAX_NS);
}
