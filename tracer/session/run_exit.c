/* How a recording ends: at exit(), at _exit() or before an exec. */
#include "tracer/session/admission.h"
#include "tracer/session/background.h"
#include "tracer/session/collectors.h"
#include "tracer/session/late_faults.h"
#include "tracer/session/run_private.h"
#include "tracer/writer/trace.h"

#include <unistd.h>

/* How long work that is still in flight may delay an exit or an exec. */
#define PATIENCE_NS 200000000u

static bool is_recording(void) {
    return session_state.recording_pid && session_state.recording_pid == getpid();
}

static void stop_collectors(uint64_t patience_ns) {
    run_lock();
    collectors_stop(patience_ns);
    run_unlock();
}

static void stop_for_exit(void) {
    stop_collectors(atomic_exchange(&session_state.is_exiting, true) ? 0 : PATIENCE_NS);
}

/* Handlers run in the reverse order of their registration. So one from the first call precedes the driver's
 * teardown, and one from the first context precedes that of the SYCL runtime, which destroys the context. */
void run_at_exit(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(stop_for_exit);
    session_state.is_exiting = true;
}

static void save_for_exec(void) {
    session_state.is_replacing = true;
    if (!session_state.is_exiting)
        stop_collectors(PATIENCE_NS);
    collectors_flush_totals();
    trace_define_exit(&(struct trace_exit){.time_ns = trace_now_ns(), .by_exec = true});
    if (session_inherited.is_supervised && !admission_is_late(&session_inherited.ticket))
        trace_flush();
    else
        trace_leave();
}

void run_before_exec(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(save_for_exec);
}

static void go_on_after_exec(void) {
    trace_stay();
    run_lock();
    if (!session_state.is_exiting) {
        collectors_restart();
        session_state.applied_features = 0;
    }
    run_unlock();
    session_state.is_replacing = false;
}

void run_after_failed_exec(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(go_on_after_exec);
}

static void close_recording(void) {
    dispatch_set_state(DISPATCH_OFF);
    session_state.recording_pid = 0;
    trace_close();
    background_end();
}

static void close_for_sudden_exit(void) {
    if (!atomic_exchange(&session_state.is_exiting, true))
        stop_collectors(0);
    collectors_flush_totals();
    trace_define_death(&(struct trace_death){.last_seen_ns = trace_now_ns(),
                                             .signal = TRACE_UNKNOWN,
                                             .exit_status = session_state.sudden_exit_status & 0xff});
    close_recording();
}

void run_before_sudden_exit(int status) {
    if (!is_recording())
        return;
    session_state.sudden_exit_status = status;
    background_run(close_for_sudden_exit);
}

static void close_for_exit(void) {
    collectors_flush_totals();
    trace_define_exit(&(struct trace_exit){.time_ns = trace_now_ns()});
    close_recording();
}

static void wait_for_closing(void) {
    background_run(close_for_exit);
}

void run_before_teardown(void) {
    dispatch_note_teardown(TEARDOWN_BEGUN);
}

void run_end(void) {
    dispatch_note_teardown(TEARDOWN_OVER);
    if (is_recording())
        late_faults_hold_during(wait_for_closing);
}
