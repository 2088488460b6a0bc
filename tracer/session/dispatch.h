/* The one tracer of the process. The tracing layer allocates for each tracer on each call, so the modules
 * share this one: it hears every core call, times it, and passes it on to the module that asked for it. */
#pragma once

#include "tracer/host/functions.h"
#include "tracer/ze/callbacks.h"

/* Called inside callbacks, on the program's threads. */
struct dispatch_events {
    /* Level Zero is in use and dispatch is neither on nor off: this should decide. */
    void (*first_use)(void);
    void (*start_failed)(enum host_function function, ze_result_t result);
    void (*context_created)(void);
};

enum dispatch_state {
    DISPATCH_UNDECIDED,
    DISPATCH_ON,
    DISPATCH_OFF,
};

/* What the modules register their callbacks with, before dispatch_start(). */
const struct ze_tracer *dispatch_tracer(void);

/* Once. `layer` is the tracing layer's handle. */
ze_result_t dispatch_start(void *layer, const struct dispatch_events *events);

/* Any thread. A call that a module has seen begin, it also sees end. */
void dispatch_set_state(enum dispatch_state state);

/* Where a call goes that has a shortcut. Like the layer, it makes no callbacks inside another call. */
enum dispatch_route {
    ROUTE_LAYER,
    ROUTE_SHORTCUT,
    ROUTE_BELOW
};

enum dispatch_route dispatch_route(void);
void dispatch_keep_to_layer(void); /* for this thread, from now on */
void dispatch_before_call(enum host_function function, void *params, void **instance);
void dispatch_after_call(enum host_function function, void *params, ze_result_t result, void **instance);

/* Whether this thread is inside a call of Level Zero. It is safe in a signal handler. */
bool dispatch_is_in_call(void);

#define CALLING_THREADS 256u

/* How far exit() is with the destructors of the libraries, the loader's and the driver's among them. */
enum teardown {
    TEARDOWN_NOT_BEGUN,
    TEARDOWN_BEGUN,
    TEARDOWN_OVER
};

/* The thread that exits calls this. */
void dispatch_note_teardown(enum teardown teardown);
