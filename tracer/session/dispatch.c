#include "tracer/session/dispatch.h"

#include "tracer/base/thread.h"
#include "tracer/host/calls.h"
#include "tracer/host/sites.h"
#include "tracer/launches/launches.h"
#include "tracer/session/state.h"

#include <string.h>

#define EXIT_WAIT_NS 500000000u
#define CALLS_WAIT_NS 100000000u
#define CALLS_POLL_NS 100000u

/* A call inside another gets no callbacks, so a thread has one at a time. */
static _Thread_local struct {
    uint64_t start_ns; /* 0 if it is not timed */
    _Atomic bool *is_under_way;
    bool is_open, is_from_layer, is_passed_on, keeps_to_layer;
    bool is_past_the_exit; /* The thread is the one that exits, or has waited for that one. */
} call;

static void nap(uint64_t length_ns) {
    _Atomic uint32_t never_woken = 0;
    trace_thread_sleep(&never_woken, 0, length_ns);
}

/* The driver's destructor is about to free what a call uses. A program that goes on calling would mostly be
 * gone before that matters, but saving the trace takes longer. So its threads wait here for the end. While
 * destructors still run, one of those may be waiting for the thread, hence the limit. */
static __attribute__((cold)) void wait_for_the_exit(void) {
    if (call.is_past_the_exit)
        return;
    do
        nap(EXIT_WAIT_NS);
    while (session_state.teardown == TEARDOWN_OVER);
    call.is_past_the_exit = true;
}

/* Past CALLING_THREADS, threads share their flags, and the exit may miss a call. */
static inline void note_under_way(bool is_under_way) {
    if (!call.is_under_way)
        call.is_under_way =
            &session_state.calling_threads[session_state.calling_thread_count++ % CALLING_THREADS]
                 .is_under_way;
    atomic_store_explicit(call.is_under_way, is_under_way, memory_order_relaxed);
}

bool dispatch_is_in_call(void) {
    return ze_own_calls || call.is_open;
}

/* Calls that are under way get a moment to leave the driver. */
void dispatch_note_teardown(enum teardown teardown) {
    call.is_past_the_exit = true;
    session_state.teardown = teardown;
    if (call.is_under_way)
        note_under_way(false);
    const uint64_t deadline_ns = trace_now_ns() + CALLS_WAIT_NS;
    for (unsigned i = 0; teardown == TEARDOWN_BEGUN && i < CALLING_THREADS; i++)
        while (session_state.calling_threads[i].is_under_way && trace_now_ns() < deadline_ns)
            nap(CALLS_POLL_NS);
}

static bool is_on(void) {
    /* This pairs with dispatch_set_state(), so a callback that is passed on finds the trace open. */
    return atomic_load_explicit(&session_state.dispatch, memory_order_acquire) == DISPATCH_ON;
}

/* A program that finds no driver gets no trace, so the first use is the first call that succeeds. */
static __attribute__((cold)) void before_call_while_not_on(void) {
    ZE_CALLBACK_GUARD();
    if (session_state.dispatch == DISPATCH_UNDECIDED && session_inherited.dispatch.has_started)
        session_inherited.dispatch.events->first_use();
    call.start_ns = session_state.dispatch == DISPATCH_UNDECIDED ? trace_now_ns() : 0;
}

static __attribute__((cold)) void after_call_while_not_on(enum host_function function, ze_result_t result) {
    ZE_CALLBACK_GUARD();
    if (!call.start_ns)
        return;
    uint64_t duration_ns = trace_now_ns() - call.start_ns;
    if (result != ZE_RESULT_SUCCESS && !session_inherited.dispatch.has_started) {
        session_inherited.dispatch.events->start_failed(function, result);
        return;
    }
    session_inherited.dispatch.has_started = true;
    session_inherited.dispatch.events->first_use();
    if (is_on() && calls_begin(function))
        calls_record(function, call.start_ns, duration_ns, result);
}

void dispatch_before_call(enum host_function function, void *params, void **instance) {
    call.is_open = true;
    if (session_state.teardown)
        wait_for_the_exit();
    note_under_way(true);
    if (!is_on())
        before_call_while_not_on();
    call.is_passed_on = is_on();
    if (!call.is_passed_on)
        return;
    call.start_ns = calls_begin(function);
    if (session_inherited.dispatch.adopted[function].prologue)
        session_inherited.dispatch.adopted[function].prologue(params, ZE_RESULT_SUCCESS, NULL, instance);
}

static void record_call(enum host_function function, ze_result_t result) {
    ZE_CALLBACK_GUARD();
    /* Where the others have their result, this one has a handle. */
    calls_record(function, call.start_ns, trace_now_ns() - call.start_ns,
                 function == FUNCTION_DriverGetDefaultContext ? ZE_RESULT_SUCCESS : result);
}

static __attribute__((noinline)) void mark_append(void) {
    ZE_CALLBACK_GUARD();
    calls_mark_append(launches_submit_ns);
}

static void pass_on_result(enum host_function function, void *params, ze_result_t result, void **instance) {
    if (session_inherited.dispatch.adopted[function].epilogue)
        session_inherited.dispatch.adopted[function].epilogue(params, result, NULL, instance);
    if (call.start_ns)
        record_call(function, result);
    else if (calls_is_append(function) && sites_are_wanted() && sites_want_append(launches_submit_ns))
        mark_append();
}

void dispatch_after_call(enum host_function function, void *params, ze_result_t result, void **instance) {
    calls_current = function;
    if (call.is_passed_on)
        pass_on_result(function, params, result, instance);
    else
        after_call_while_not_on(function, result);
    note_under_way(false);
    call.is_open = call.is_from_layer = false;
}

void dispatch_keep_to_layer(void) {
    call.keeps_to_layer = true;
}

enum dispatch_route dispatch_route(void) {
    if (!session_inherited.dispatch.is_tracing || call.keeps_to_layer)
        return ROUTE_LAYER;
    return dispatch_is_in_call() ? ROUTE_BELOW : ROUTE_SHORTCUT;
}

/* The layer does not know of a call that took a shortcut, and so reports the calls inside it. */
static __attribute__((noinline)) void before_call(void *params, void **instance,
                                                  enum host_function function) {
    if (dispatch_is_in_call())
        return;
    call.is_from_layer = true;
    dispatch_before_call(function, params, instance);
}

static __attribute__((noinline)) void after_call(void *params, ze_result_t result, void **instance,
                                                 enum host_function function) {
    if (call.is_from_layer)
        dispatch_after_call(function, params, result, instance);
}

#define DEFINE_THUNKS(name)                                                                    \
    static void before_##name(void *params, ze_result_t result, void *user, void **instance) { \
        before_call(params, instance, FUNCTION_##name);                                        \
    }                                                                                          \
    static void after_##name(void *params, ze_result_t result, void *user, void **instance) {  \
        after_call(params, result, instance, FUNCTION_##name);                                 \
    }
HOST_FUNCTIONS(DEFINE_THUNKS)

#define THUNKS(name) {before_##name, after_##name},
static const struct callbacks thunks[] = {HOST_FUNCTIONS(THUNKS)};

static bool adopt(const char *name, void (*prologue)(void), void (*epilogue)(void)) {
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        if (strcmp(calls_name(function), name) == 0) {
            session_inherited.dispatch.adopted[function] =
                (struct callbacks){(callback *)prologue, (callback *)epilogue};
            return true;
        }
    }
    return false;
}

const struct ze_tracer *dispatch_tracer(void) {
    static const struct ze_tracer tracer = {.adopt = adopt};
    return &tracer;
}

static void after_context(void *params, ze_result_t result, void *user, void **instance) {
    ZE_CALLBACK_GUARD();
    session_inherited.dispatch.events->context_created();
}

ze_result_t dispatch_start(void *layer, const struct dispatch_events *new_events) {
    session_inherited.dispatch.events = new_events;
    session_inherited.dispatch.adopted[FUNCTION_ContextCreate].epilogue = after_context;
    session_inherited.dispatch.adopted[FUNCTION_ContextCreateEx].epilogue = after_context;
    session_inherited.dispatch.adopted[FUNCTION_DriverGetDefaultContext].epilogue = after_context;

    static struct ze_tracer tracer;
    ze_result_t result = ze_tracer_create(&tracer, layer);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    for (int function = 0; function < FUNCTION_COUNT; function++)
        ze_tracer_register(&tracer, calls_name(function), (void (*)(void))thunks[function].prologue,
                           (void (*)(void))thunks[function].epilogue);
    result = ze_tracer_enable(&tracer, true);
    session_inherited.dispatch.is_tracing = result == ZE_RESULT_SUCCESS;
    return result;
}

void dispatch_set_state(enum dispatch_state new_state) {
    session_state.dispatch = new_state;
}
