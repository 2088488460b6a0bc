/* The recording of this process, from the start of Level Zero to the exit: all that preload/ needs.
 * Any thread may call these functions at any time. They keep errno, and those that end a recording are safe
 * in a signal handler and in the child of vfork(). */
#pragma once

#include "tracer/ze/api.h"

/* When the library is loaded: makes this process part of a run, its own if it has inherited none. */
void run_prepare(const char *library);

/* The loader has opened this tracing layer. The trace begins once a call has succeeded. */
void run_attach(void *layer);

/* Returns what the loader is to get when it looks up `name` in the tracing layer, and finds `function`. */
void *run_wrap_layer_function(const char *name, void *function);

/* The layer may stop making callbacks on this thread. No call then takes a shortcut, since zeprof must not
 * see a launch without the wait for it. */
void run_keep_to_layer(void);

/* Whether it is zeprof, and not the program, that this thread is working for. */
bool run_is_calling(void);

void run_set_paused(bool paused);

/* PTI_ENABLE_COLLECTION has changed. */
void run_read_pti_variable(void);

void run_push_range(const char *name);
void run_pop_range(void);

/* A label names the kernels that the thread launches until it is popped. */
void run_push_label(const char *label);
void run_pop_label(void);

/* Whether this code is that of a Kokkos which can take a tool without harm. */
bool run_can_be_kokkos_tool(const void *code);

/* This thread is about to sleep for a set time. It is safe in a signal handler. */
void run_note_sleep(void);

/* preload/blocking.h explains these. */
uint64_t run_begin_blocking_call(void);
void run_end_blocking_call(unsigned number, const char *name, uint64_t start_ns);

/* The program is about to activate metric groups of its own. */
void run_yield_counters(ze_device_handle_t device);

/* Makes the program's own call of zesInit. */
ze_result_t run_start_sysman(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags);

void run_before_exec(void);
void run_after_failed_exec(void);

/* For _exit(), which runs no handlers. */
void run_before_sudden_exit(int status);

/* The last thing that exit() does. */
void run_end(void);

/* In exit(), before the destructors of the loader and the driver. */
void run_before_teardown(void);
