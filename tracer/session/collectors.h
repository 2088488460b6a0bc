/* Starts, steers and stops every part of the tracer, in the order that they need. The caller serialises all
 * but parts_tend(). */
#pragma once

#include "tracer/session/settings.h"
#include "tracer/ze/callbacks.h"

/* Once per program image, before the tracer is enabled. Calls no driver. */
void parts_attach(const struct ze_tracer *tracer, const struct settings *settings);

/* Once the trace is open, before any callback is passed on. */
void parts_begin(const struct settings *settings, const char *directory);

/* Changes what is collected, and records that. */
void parts_collect(unsigned features, bool paused);

/* At the first context. Starting sysman rewrites the loader's tables, which is safest before the program has
 * many threads in Level Zero. */
void parts_prepare_sensors(void);

/* From the background thread, several times a second. */
void parts_tend(void);

/* While the driver is alive: waits up to `patience_ns` for work in flight, and frees the counters and the
 * sensors. Timing goes on inside the program's own calls. */
void parts_stop(uint64_t patience_ns);

/* Lets parts_collect() use the counters and sensors again, after an exec that failed. */
void parts_restart(void);

/* Calls no driver. */
void parts_flush_totals(void);

/* In the child of a fork. */
void parts_forget(void);
