/* How a recording starts: when the library is loaded, when Level Zero starts, and again after a fork. */
#include "tracer/host/calls.h"
#include "tracer/host/ranges.h"
#include "tracer/host/state.h"
#include "tracer/kernels/state.h"
#include "tracer/launches/state.h"
#include "tracer/metrics/state.h"
#include "tracer/session/admission.h"
#include "tracer/session/background.h"
#include "tracer/session/clues.h"
#include "tracer/session/collectors.h"
#include "tracer/session/log_context.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/process.h"
#include "tracer/session/run_private.h"
#include "tracer/telemetry/state.h"
#include "tracer/writer/log.h"
#include "tracer/ze/state.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void complain(const struct setting *setting, const char *text, const char *expected) {
    trace_warn("%s=%s is ignored\n  it must be %s", setting->variable, text, expected);
}

void session_after_fork(void) {
    KEEP_ERRNO();
    const bool has_used_level_zero = session_state.is_decided;
    if (session_state.recording_pid)
        control_close(&session_inherited.listener);
    state_clear(&session_state, sizeof session_state);
    process_mark_start();
    writer_after_fork();
    host_after_fork();
    if (!has_used_level_zero)
        return;
    metrics_after_fork();
    telemetry_after_fork();
    launches_after_fork();
    kernels_after_fork();
    ze_after_fork();
}

static void read_environment(void) {
    if (!environment_read_ticket(&session_inherited.ticket))
        environment_new_ticket(&session_inherited.ticket, program_invocation_short_name);
    session_inherited.settings = environment_read_settings(complain);
    if (session_inherited.settings.lock_clock_mhz && session_inherited.ticket.pass == ENVIRONMENT_UNCLAIMED)
        trace_warn("ZEPROF_LOCK_CLOCK is ignored: nothing could restore the clock after a crash\n"
                   "  to hold the clock: zeprof record --lock-clock MHZ -- PROGRAM");
    session_inherited.is_supervised = session_inherited.ticket.pass != ENVIRONMENT_UNCLAIMED;
    session_inherited.rank = rank_find();
    session_inherited.steering =
        steering_start(&session_inherited.settings, session_inherited.ticket.start_realtime_ns);
    run_obey_pti_variable();
    pthread_atfork(ranges_before_fork, ranges_resume_parent, session_after_fork);
}

void run_set_up(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

static void context_created(void) {
    if (atomic_exchange(&session_state.has_context, true))
        return;
    atexit(run_at_exit);
    run_lock();
    collectors_prepare_sensors();
    run_unlock();
}

static struct trace_process describe_process(void) {
    struct trace_process process = process_describe();
    process.rank = session_inherited.rank.world;
    process.local_rank = session_inherited.rank.local;
    process.world_size = session_inherited.rank.world_size;
    process.pass = (uint64_t)session_inherited.ticket.pass;
    process.recorded_ranks = session_inherited.settings.ranks;
    process.recorded_local_ranks = session_inherited.settings.local_ranks;
    return process;
}

static bool create_trace(const struct trace_process *process) {
    TRACE_LOG("recording pass %d in %s", session_inherited.ticket.pass, session_inherited.ticket.path);
    return trace_open(session_inherited.ticket.path, session_inherited.settings.max_size_bytes, process);
}

static bool open_trace(struct trace_process *process) {
    struct reservation reservation;
    bool is_open = admission_begin(&session_inherited.ticket, &session_inherited.settings,
                                   &session_inherited.rank, &reservation);
    if (is_open) {
        *process = describe_process();
        is_open = create_trace(process);
    }
    output_dir_end_reservation(session_inherited.ticket.path, &reservation);
    return is_open;
}

static void begin_recording(const struct trace_process *process) {
    collectors_begin(&session_inherited.settings, session_inherited.ticket.path);
    run_listen(process);
    session_state.recording_pid = getpid();
    atexit(run_at_exit);

    int error = background_start(run_round);
    if (error)
        trace_warn(
            "cannot start a thread: %s. Work is timed only when the program waits for it, and --delay, "
            "--duration and zeprof ctl do nothing.\n  to have them: raise the limit on threads (ulimit -u)",
            strerror(error));
    if (error)
        control_close(&session_inherited.listener);
}

static void first_use(void) {
    run_lock();
    bool is_first = !session_state.is_decided;
    session_state.is_decided = true;
    struct trace_process process;
    if (is_first && open_trace(&process))
        begin_recording(&process);
    run_unlock();
    ranges_catch_up();
    dispatch_set_state(session_state.recording_pid ? DISPATCH_ON : DISPATCH_OFF);
}

static void start_failed(enum host_function function, ze_result_t result) {
    TRACE_LOG("the program's ze%s gave %s", calls_name(function), ze_result_name(result));
    /* After the run, `zeprof record` looks for the cause itself. */
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (session_inherited.ticket.pass == ENVIRONMENT_UNCLAIMED && !atomic_flag_test_and_set(&said))
        trace_warn("nothing to record: ze%s gave %s\n  to find the cause: zeprof doctor",
                   calls_name(function), ze_result_name(result));
}

void run_prepare(const char *library) {
    KEEP_ERRNO();
    process_mark_start();
    trace_log_start();
    log_process("is loaded");
    struct run_ticket own;
    bool inherited = environment_read_ticket(&own);
    if (!inherited)
        environment_new_ticket(&own, program_invocation_short_name);
    if (own.pass != ENVIRONMENT_UNCLAIMED)
        clues_address_to(own.origin);
    environment_export(inherited ? NULL : &own, library);
}

static void attach(void *layer) {
    static const struct dispatch_events events = {first_use, start_failed, context_created};
    const char *tracing = getenv("ZE_ENABLE_TRACING_LAYER");
    if (!tracing || strcmp(tracing, "1") != 0) {
        trace_warn(
            "the program runs unprofiled: Level Zero started without its tracing layer\n"
            "  to profile it: export ZE_ENABLE_TRACING_LAYER=1, and do not let the program change that");
        return;
    }
    if (!ze_api_load()) {
        trace_warn("the program runs unprofiled: %s\n  to find the cause: zeprof doctor", dlerror());
        return;
    }
    collectors_attach(dispatch_tracer(), &session_inherited.settings);
    ze_result_t result = dispatch_start(layer, &events);
    if (result != ZE_RESULT_SUCCESS)
        trace_warn(
            "the program runs unprofiled: the tracing layer gave %s\n  to find the cause: zeprof doctor",
            ze_result_name(result));
}

void run_attach(void *layer) {
    KEEP_ERRNO();
    static atomic_flag attached = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&attached))
        return;
    trace_log_start(); /* Another library's constructor may start Level Zero before ours has run. */
    log_process("sees Level Zero start");
    log_surroundings();
    run_set_up();
    ze_own_calls++;
    const bool is_selected = rank_is_selected(&session_inherited.rank, session_inherited.settings.ranks,
                                              session_inherited.settings.local_ranks);
    TRACE_LOG("rank %lld of %lld, local rank %lld (-1 is unknown): %s",
              (long long)session_inherited.rank.world, (long long)session_inherited.rank.world_size,
              (long long)session_inherited.rank.local, is_selected ? "recorded" : "not selected");
    if (is_selected)
        attach(layer);
    ze_own_calls--;
}

bool run_is_calling(void) {
    return ze_own_calls > 0;
}

void *run_wrap_layer_function(const char *name, void *function) {
    return shortcut_wrap(name, function);
}

void run_keep_to_layer(void) {
    dispatch_keep_to_layer();
}
