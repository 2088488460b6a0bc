/* The time that the program's threads spend building modules, waiting for a device, or held up by zeprof. Any
 * thread. */
#pragma once

#include "tracer/format/format.h"

/* The two halves of a callback pair; `call` carries the start. Nothing is recorded while paused. */
void activity_begin(void **call);
void activity_end(void **call, enum trace_activity activity);

/* Records that zeprof has made the calling thread wait, unless recording is paused. */
void activity_record_delay(uint64_t start_ns, uint64_t duration_ns);

/* Writes the totals of spans that the trace had no room for. */
void activity_flush(void);
