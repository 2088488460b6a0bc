/* The time that the program's threads spend building modules, waiting for a device, or held up by zeprof. Any
 * thread. */
#pragma once

#include "tracer/format/format.h"

/* While it is set, this function completes each span of a wait or a build before it is written. */
void activity_set_describer(void (*describe_span)(struct trace_host_span *span));

/* The two halves of a callback pair; `call` carries the start. Nothing is recorded while paused. */
void activity_begin(void **call);
void activity_end(void **call, enum trace_activity activity);

/* Ends the build of a module from these bytes, and notes whether the device has had the same before. */
void activity_end_build(void **call, const void *device, const void *input, size_t size_bytes);

/* Records that zeprof has made the calling thread wait, unless recording is paused. */
void activity_record_delay(uint64_t start_ns, uint64_t duration_ns);

/* Writes the totals of spans that the trace had no room for. */
void activity_flush(void);
