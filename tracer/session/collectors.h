/* Starts, steers and stops every part of the tracer, in the order that they need. The caller serialises all
 * but collectors_tend(). */
#pragma once

#include "tracer/format/format.h"
#include "tracer/session/settings.h"
#include "tracer/ze/callbacks.h"

/* Once per program image, before the tracer is enabled. Calls no driver. */
void collectors_attach(const struct ze_tracer *tracer, const struct settings *settings);

/* Once the trace is open, before any callback is passed on. */
void collectors_begin(const struct settings *settings, const char *directory);

/* Changes what is collected, and records that. */
void collectors_collect(unsigned features, bool paused);

/* Records what is collected, and changes nothing. */
void collectors_record_state(unsigned features, bool paused, enum trace_capture_mark capture);

/* At the first context. Starting sysman rewrites the loader's tables, which is safest before the program has
 * many threads in Level Zero. */
void collectors_prepare_sensors(void);

/* From the background thread, several times a second. */
void collectors_tend(void);

/* While the driver is alive: waits up to `patience_ns` for work in flight, and frees the counters and the
 * sensors. Timing goes on inside the program's own calls. */
void collectors_stop(uint64_t patience_ns);

/* Lets collectors_collect() use the counters and sensors again, after an exec that failed. */
void collectors_restart(void);

/* Calls no driver. */
void collectors_flush_totals(void);
