/* Keeps definitions within the size limit. When the detail has used its share, the trace is *full*: events
 * and samples stop, and a reserve takes what the totals need, which is the names of kernels and one table of
 * sums. The caller holds the lock of the definitions, and gives their stream. */
#pragma once

#include "tracer/writer/ring.h"

#define LIMIT_REACHED "the trace reached --max-size"

/* The share of a limit that the detail may use. */
uint64_t limit_detail_bytes(uint64_t max_bytes);

/* Makes the trace full for good. Any thread, without the lock. */
void limit_reach(void);

/* Sees each definition before it is written. False if it must not be written: it is then of no use any more,
 * or it has been stored in another form, or it has been counted as lost. */
bool limit_admit(struct trace_stream *stream, unsigned tag, const void *record);

/* Stores totals in a full trace. When the table runs short and `may_fold`, they lose first their range and
 * stack, then their launch sizes, and last their kernel. */
void limit_add_totals(struct trace_stream *stream, struct trace_totals totals, uint32_t device,
                      bool may_fold);

/* Writes the table. Unless `is_last`, it does so only if the reserve allows, and returns whether it did. */
bool limit_write_sums(struct trace_stream *stream, bool is_last);
