/* The program's Level Zero allocations: each one, the peak, and what was never freed. Any thread. */
#pragma once

#include "tracer/ze/callbacks.h"
#include "tracer/ze/device.h"

/* Once, before the tracer is enabled. `define_device` puts a device in the trace before a record names it. */
void memory_start(const struct ze_tracer *tracer, void (*define_device)(const struct ze_device *device));

/* While paused, only the totals go on: memory that is allocated then still counts towards a later peak. */
void memory_collect(bool wanted);

/* Writes the totals that have changed. */
void memory_flush_totals(void);
