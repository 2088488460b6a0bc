/* How a recording is steered: by the program's calls, by timers and by `zeprof ctl`. */
#include "tracer/base/pause.h"
#include "tracer/host/blocking_calls.h"
#include "tracer/host/kokkos.h"
#include "tracer/host/ranges.h"
#include "tracer/host/sites.h"
#include "tracer/kernels/launch_labels.h"
#include "tracer/launches/launches.h"
#include "tracer/metrics/metrics.h"
#include "tracer/session/background.h"
#include "tracer/session/collectors.h"
#include "tracer/session/environment.h"
#include "tracer/session/parse.h"
#include "tracer/session/process.h"
#include "tracer/session/run_private.h"
#include "tracer/telemetry/telemetry.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <string.h>

#define ROUND_PERIOD_NS 50000000u
/* How long the commands that are in flight at the end of a capture get to finish. */
#define SETTLE_NS 2000000000u

/* As in unitrace, the variable counts only in a run that starts paused. */
void run_obey_pti_variable(void) {
    const char *text = getenv("PTI_ENABLE_COLLECTION");
    bool enabled = false;
    if (session_inherited.settings.start_paused && (!text || !*text || parse_flag(text, &enabled)) &&
        enabled == session_inherited.steering.paused)
        steering_set_paused(&session_inherited.steering, !enabled, clock_now_ns(CLOCK_REALTIME));
}

void run_lock(void) {
    pthread_mutex_lock(&session_state.lock);
    ze_own_calls++;
}

void run_unlock(void) {
    steering_advance(&session_inherited.steering, clock_now_ns(CLOCK_REALTIME));
    if (session_state.recording_pid &&
        (session_inherited.steering.features != session_state.applied_features ||
         session_inherited.steering.paused != pause_covers(PAUSE_RECORDS))) {
        collectors_collect(session_inherited.steering.features, session_inherited.steering.paused);
        session_state.applied_features = session_inherited.steering.features;
        if (steering_next_change_ns(&session_inherited.steering) != STEERING_NEVER)
            background_wake();
    }
    ze_own_calls--;
    pthread_mutex_unlock(&session_state.lock);
}

static void obey_locked(const char *command, uint64_t time_ns) {
    if (!steering_obey(&session_inherited.steering, command, time_ns))
        trace_warn("a command from zeprof ctl is not understood\n  use the same version of zeprof for both");
}

/* `zeprof ctl` finds the beginning and the end of a capture by these records. */
static void mark_capture(enum trace_capture_mark mark) {
    run_lock();
    collectors_record_state(session_state.applied_features, pause_covers(PAUSE_RECORDS), mark);
    run_unlock();
}

static void obey(const char *command, uint64_t time_ns) {
    if (strcmp(command, STEERING_CAPTURE_END) == 0)
        session_state.settle_until_ns = trace_now_ns() + SETTLE_NS;
    else if (strncmp(command, STEERING_CAPTURE, strlen(STEERING_CAPTURE)) == 0)
        mark_capture(TRACE_CAPTURE_BEGINS);
    run_lock();
    obey_locked(command, time_ns);
    run_unlock();
}

void run_listen(const struct trace_process *process) {
    /* The child of a fork has obeyed what its parent had. */
    uint64_t obeyed_position = session_inherited.listener.position;
    control_listen(&session_inherited.listener, session_inherited.ticket.path, process);
    session_inherited.listener.position = obeyed_position;
    control_receive(&session_inherited.listener, obey_locked);
    control_acknowledge(&session_inherited.listener);
}

static void listen_if_due(void) {
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns < session_state.listen_due_ns)
        return;
    session_state.listen_due_ns = now_ns + control_period_ns(&session_inherited.rank);
    session_state.owes_answer |= control_receive(&session_inherited.listener, obey);
}

/* The sender may read the trace next, so the effect of its command must be in the file. */
static void answer_when_settled(void) {
    if (!session_state.owes_answer)
        return;
    if (session_state.settle_until_ns) {
        if (!launches_settle() && trace_now_ns() < session_state.settle_until_ns)
            return;
        session_state.settle_until_ns = 0;
        collectors_flush_totals();
        mark_capture(TRACE_CAPTURE_ENDS);
    }
    trace_flush();
    control_acknowledge(&session_inherited.listener);
    session_state.owes_answer = false;
}

uint64_t run_round(void) {
    /* A process ends with its last thread, and ours must not keep it alive. */
    if (!process_has_program_threads())
        exit(EXIT_SUCCESS);
    if (session_state.is_exiting || session_state.is_replacing)
        return ROUND_PERIOD_NS;
    collectors_tend();
    listen_if_due();
    answer_when_settled();

    run_lock();
    uint64_t change_ns = steering_next_change_ns(&session_inherited.steering);
    run_unlock();
    uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
    return change_ns <= now_ns                    ? 0
           : change_ns - now_ns < ROUND_PERIOD_NS ? change_ns - now_ns
                                                  : ROUND_PERIOD_NS;
}

void run_set_paused(bool paused) {
    KEEP_ERRNO();
    run_set_up();
    run_lock();
    steering_set_paused(&session_inherited.steering, paused, clock_now_ns(CLOCK_REALTIME));
    run_unlock();
}

void run_read_pti_variable(void) {
    KEEP_ERRNO();
    run_set_up();
    run_lock();
    run_obey_pti_variable();
    run_unlock();
}

void run_note_sleep(void) {
    if (!dispatch_is_in_call())
        sites_note_sleep();
}

void run_push_range(const char *name) {
    KEEP_ERRNO();
    run_set_up();
    launches_range = ranges_push(name);
}

void run_pop_range(void) {
    KEEP_ERRNO();
    launches_range = ranges_pop();
}

void run_push_label(const char *label) {
    launch_labels_push(label);
}

void run_pop_label(void) {
    launch_labels_pop();
}

bool run_can_be_kokkos_tool(const void *code) {
    KEEP_ERRNO();
    return kokkos_has_room_for_tool(code);
}

uint64_t run_begin_blocking_call(void) {
    return blocking_calls_begin();
}

void run_end_blocking_call(unsigned number, const char *name, uint64_t start_ns) {
    KEEP_ERRNO();
    blocking_calls_end(number, name, start_ns);
}

void run_yield_counters(ze_device_handle_t device) {
    KEEP_ERRNO();
    if (session_state.recording_pid)
        metrics_yield(device);
}

ze_result_t run_start_sysman(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags) {
    return telemetry_pass_zes_init(zes_init, flags, session_state.recording_pid != 0);
}
