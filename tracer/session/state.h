/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/state.h"
#include "tracer/launches/hooks.h"
#include "tracer/session/control.h"
#include "tracer/session/dispatch.h"
#include "tracer/session/environment.h"
#include "tracer/session/rank.h"
#include "tracer/session/shortcut.h"
#include "tracer/session/steering.h"

#include <pthread.h>

typedef void task_function(void);

/* The callbacks of all functions differ only in what `params` points to. */
typedef void callback(void *params, ze_result_t result, void *user, void **instance);

struct callbacks {
    callback *prologue, *epilogue;
};

STATE_EXTERN struct session_state {
    /* The lock guards the next two and the inherited steering, and serialises the calls to the collectors. */
    pthread_mutex_t lock;
    unsigned applied_features; /* what the collectors were last told; none at first */
    bool is_decided;

    _Atomic pid_t recording_pid; /* 0 while no trace is open; another's in the child of vfork() */
    _Atomic bool has_context, is_exiting, is_replacing, holds_faults;
    _Atomic int sudden_exit_status;
    _Atomic enum dispatch_state dispatch;
    _Atomic enum teardown teardown;
    _Atomic unsigned calling_thread_count;
    struct {
        _Alignas(64) _Atomic bool is_under_way; /* the thread is inside a call of Level Zero */
    } calling_threads[CALLING_THREADS];
    uint64_t start_ns, listen_due_ns;
    bool owes_answer;         /* to a command of `zeprof ctl` */
    uint64_t settle_until_ns; /* not 0 while that answer waits for the last commands of a capture */
    struct {
        bool is_stopped, wants_sensors;
        uint64_t flushed_ns;
    } collectors;
    struct {
        uint64_t (*round)(void);
        _Atomic bool is_running, is_reserved, is_stuck;
        _Atomic(task_function *) task;
        _Atomic uint32_t wakeups, tasks_done;
    } background;
} session_state;

STATE_EXTERN struct session_inherited {
    /* These four are filled once, at the first need. */
    struct settings settings;
    struct run_ticket ticket;
    struct rank rank;
    bool is_supervised; /* `zeprof record` is there to save and remove a ring */

    struct steering steering;
    struct control_listener listener;
    struct launch_hooks hooks;
    uint64_t clue_origin; /* 0 if no `zeprof record` listens */
    struct {
        struct callbacks adopted[FUNCTION_COUNT];
        const struct dispatch_events *events;
        _Atomic bool has_started; /* a call has succeeded, here or before a fork */
        _Atomic bool is_tracing;
    } dispatch;
    struct layer_functions layer;
} session_inherited;

/* In the child of a fork: runs the handlers of all folders, so that the child may begin a recording of its
 * own. It calls no driver. */
void session_after_fork(void);
