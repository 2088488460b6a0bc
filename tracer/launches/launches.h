/* Times every command that the program gives to a device, exactly once, and totals its waits and builds.
 * This is all that the session needs of launches/ and kernels/. Any thread may call these functions.
 * A command counts if it is submitted while not paused, whenever it was built and whenever it ends. */
#pragma once

#include "tracer/ze/callbacks.h"

struct launches_options {
    const char *kernel_pattern, *exclude_pattern; /* NULL or empty for none; a bad one is warned about */
    uint32_t time_one_in;                         /* 0 and 1 time every launch */
};

/* Once, before the tracer is enabled. Calls no driver. The trace must be open by the time that the program
 * has a context. Takes the callbacks of zeDeviceGet, zeDeviceSynchronize, zeContextDestroy,
 * zeDriverGetExtensionFunctionAddress, and of modules, kernels, images, lists, queues, events, fences and
 * graphs. */
void launches_start(const struct ze_tracer *tracer, const struct launches_options *options);

/* While the hooks choose a sample of the launches, they hear how long each takes and whether it runs alone.
 */
void launches_set_sampling(bool samples);

/* Turning it on also stores the binaries of kernels that have already run, at their next launch. */
void launches_keep_binaries(bool keep);

/* The calling thread's innermost range, which owns what it submits. Whoever tracks ranges assigns it. */
extern _Thread_local uint32_t launches_range;

/* The time of this thread's latest append to an immediate list. */
extern _Thread_local uint64_t launches_submit_ns;

/* While set, it is called inside each submitting call for the id of the thread's call stack. */
void launches_set_stack_source(uint32_t (*current_stack)(void));

/* For the background thread, every 20 to 100 ms: times what has finished, and writes totals and clock pairs
 * when they are due. Never waits for a device. */
void launches_collect(void);

/* Like launches_collect(), and writes clock pairs at once. Returns whether no command is left in flight. */
bool launches_settle(void);

/* At exit or exec, while the driver is alive: gives work in flight up to `patience_ns` to finish, then writes
 * all totals. Recording goes on afterwards, and it may be called again. */
void launches_finish(uint64_t patience_ns);

/* Writes the totals without calling the driver: for the last moment, when that may be gone. */
void launches_flush_totals(void);
