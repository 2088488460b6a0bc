/* The time that the program's threads spend building modules or waiting for a device. Any thread. */
#pragma once

#include "tracer/trace/format.h"

/* The two halves of a callback pair; `call` carries the start. Nothing is recorded while paused. */
void activity_begin(void **call);
void activity_end(void **call, enum trace_activity activity);

void activity_set_paused(bool paused);

/* Writes the totals of spans that the trace had no room for. */
void activity_flush(void);

/* In the child of a fork. */
void activity_forget(void);
