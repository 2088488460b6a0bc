/* The one recording of this process. Any thread may call any function at any time; none waits for the disk,
 * and before trace_open() or in a forked child they record nothing. */
#pragma once

#include "tracer/base/clock.h"
#include "tracer/format/encode.h"

/* Creates this process's file in an existing directory, its ring and its writer thread, and writes `process`.
 * Near max_bytes only totals are kept. Warns and returns false if nothing can be recorded. */
bool trace_open(const char *directory, uint64_t max_bytes, const struct trace_process *process);

/* Returns once all that was recorded is in the file, or after a bounded wait. */
void trace_flush(void);

/* Flushes, and removes the ring's file, which nobody else would after an exec. If the process goes on after
 * all, it calls trace_stay(), and from then on a crash loses what was not yet written. */
void trace_leave(void);
void trace_stay(void);

/* Flushes and removes the ring. Nothing is recorded afterwards. */
void trace_close(void);

/* In the child of a fork: drops the parent's recording, so that trace_open() may start another. */
void writer_after_fork(void);

/* The calling thread's streams, for trace_write_*(). Never NULL. A write that returns false was dropped:
 * add it to the totals, or count it with trace_count_loss() and trace_drop_reason(). */
struct trace_stream *trace_events(void);
struct trace_stream *trace_samples(void);
const char *trace_drop_reason(void);

/* trace_define_kernel(&(struct trace_kernel){...}) and so on, for each definition. They take a lock. */
#define TRACE_DECLARE_DEFINE(name, tag) void trace_define_##name(const struct trace_##name *record);
TRACE_DEFINITIONS(TRACE_DECLARE_DEFINE)

/* When the trace became full, or 0. From then on it takes no events and samples, and few definitions. */
uint64_t trace_full_since_ns(void);

/* Like trace_define_totals(), for a queue of this device. In a full trace the totals add up in a bounded
 * table, under a coarser key if need be. `may_fold` allows that, and needs their submissions to have come
 * since it was full. */
void trace_add_totals(const struct trace_totals *totals, uint32_t device, bool may_fold);

/* Takes over malloc'ed `data`, stores it in the background, once per directory, and returns its hash.
 * Returns 0 and counts a loss if it cannot be kept. */
uint64_t trace_store_binary(void *data, size_t size_bytes);

/* Counts something dropped. Both texts must be literals: "launch times", "the event was destroyed early". */
void trace_count_loss(const char *what, const char *why, uint64_t count);

/* Prints each line on stderr after "zeprof: ", and records it; once per distinct text. Works without a
 * recording. The first line names the cause, a second the remedy. */
void trace_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Like trace_warn(), but only the report shows it: for what is routinely unavailable. */
void trace_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
