#include "tracer/session/run.h"

#include "tracer/base/pause.h"
#include "tracer/host/calls.h"
#include "tracer/host/ranges.h"
#include "tracer/host/state.h"
#include "tracer/kernels/state.h"
#include "tracer/launches/launches.h"
#include "tracer/launches/state.h"
#include "tracer/metrics/metrics.h"
#include "tracer/metrics/state.h"
#include "tracer/session/admission.h"
#include "tracer/session/background.h"
#include "tracer/session/clues.h"
#include "tracer/session/collectors.h"
#include "tracer/session/control.h"
#include "tracer/session/dispatch.h"
#include "tracer/session/environment.h"
#include "tracer/session/log_context.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/parse.h"
#include "tracer/session/process.h"
#include "tracer/session/state.h"
#include "tracer/session/steering.h"
#include "tracer/telemetry/state.h"
#include "tracer/telemetry/telemetry.h"
#include "tracer/writer/log.h"
#include "tracer/ze/state.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUND_PERIOD_NS 50000000u
/* How long work that is still in flight may delay an exit or an exec. */
#define PATIENCE_NS 200000000u

static uint64_t realtime_ns(void) {
    return clock_now_ns(CLOCK_REALTIME);
}

static bool is_recording(void) {
    return session_state.recording_pid && session_state.recording_pid == getpid();
}

static void complain(const struct setting *setting, const char *text, const char *expected) {
    trace_warn("%s=%s is ignored\n  it must be %s", setting->variable, text, expected);
}

/* As in unitrace, the variable counts only in a run that starts paused. */
static void obey_pti_variable(void) {
    const char *text = getenv("PTI_ENABLE_COLLECTION");
    bool enabled = false;
    if (session_inherited.settings.start_paused && (!text || !*text || parse_flag(text, &enabled)) &&
        enabled == session_inherited.steering.paused)
        steering_set_paused(&session_inherited.steering, !enabled, realtime_ns());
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
    obey_pti_variable();
    pthread_atfork(ranges_before_fork, ranges_resume_parent, session_after_fork);
}

static void set_up(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

static void lock_steering(void) {
    pthread_mutex_lock(&session_state.lock);
    ze_own_calls++;
}

/* Puts any change into effect first. */
static void unlock_steering(void) {
    steering_advance(&session_inherited.steering, realtime_ns());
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

static void obey(const char *command, uint64_t time_ns) {
    lock_steering();
    obey_locked(command, time_ns);
    unlock_steering();
}

static void listen_if_due(void) {
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns < session_state.listen_due_ns)
        return;
    session_state.listen_due_ns = now_ns + control_period_ns(&session_inherited.rank);
    if (control_receive(&session_inherited.listener, obey))
        control_acknowledge(&session_inherited.listener);
}

static uint64_t background_round(void) {
    /* A process ends with its last thread, and ours must not keep it alive. */
    if (!process_has_program_threads())
        exit(EXIT_SUCCESS);
    if (session_state.is_exiting || session_state.is_replacing)
        return ROUND_PERIOD_NS;
    collectors_tend();
    listen_if_due();

    lock_steering();
    uint64_t change_ns = steering_next_change_ns(&session_inherited.steering);
    unlock_steering();
    uint64_t now_ns = realtime_ns();
    return change_ns <= now_ns                    ? 0
           : change_ns - now_ns < ROUND_PERIOD_NS ? change_ns - now_ns
                                                  : ROUND_PERIOD_NS;
}

static void stop_collectors(uint64_t patience_ns) {
    lock_steering();
    collectors_stop(patience_ns);
    unlock_steering();
}

static void stop_for_exit(void) {
    stop_collectors(atomic_exchange(&session_state.is_exiting, true) ? 0 : PATIENCE_NS);
}

/* Handlers run in the reverse order of their registration. So one from the first call precedes the driver's
 * teardown, and one from the first context precedes that of the SYCL runtime, which destroys the context. */
static void at_exit_while_driver_lives(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(stop_for_exit);
    session_state.is_exiting = true;
}

static void context_created(void) {
    if (atomic_exchange(&session_state.has_context, true))
        return;
    atexit(at_exit_while_driver_lives);
    lock_steering();
    collectors_prepare_sensors();
    unlock_steering();
}

static bool create_trace(void) {
    struct trace_process process = process_describe();
    process.rank = session_inherited.rank.world;
    process.local_rank = session_inherited.rank.local;
    process.world_size = session_inherited.rank.world_size;
    process.pass = (uint64_t)session_inherited.ticket.pass;
    process.recorded_ranks = session_inherited.settings.ranks;
    process.recorded_local_ranks = session_inherited.settings.local_ranks;
    TRACE_LOG("recording pass %d in %s", session_inherited.ticket.pass, session_inherited.ticket.path);
    return trace_open(session_inherited.ticket.path, session_inherited.settings.max_size_bytes, &process);
}

static bool open_trace(void) {
    struct reservation reservation;
    bool is_open = admission_begin(&session_inherited.ticket, &session_inherited.settings,
                                   &session_inherited.rank, &reservation) &&
                   create_trace();
    output_dir_end_reservation(session_inherited.ticket.path, &reservation);
    return is_open;
}

static void begin_recording(void) {
    collectors_begin(&session_inherited.settings, session_inherited.ticket.path);
    /* The child of a fork has obeyed what its parent had. */
    uint64_t obeyed_position = session_inherited.listener.position;
    control_listen(&session_inherited.listener, session_inherited.ticket.path, session_inherited.rank.world);
    session_inherited.listener.position = obeyed_position;
    control_receive(&session_inherited.listener, obey_locked);
    control_acknowledge(&session_inherited.listener);
    session_state.recording_pid = getpid();
    atexit(at_exit_while_driver_lives);

    int error = background_start(background_round);
    if (error)
        trace_warn(
            "cannot start a thread: %s. Work is timed only when the program waits for it, and --delay, "
            "--duration and zeprof ctl do nothing.\n  to have them: raise the limit on threads (ulimit -u)",
            strerror(error));
    if (error)
        control_close(&session_inherited.listener);
}

static void first_use(void) {
    lock_steering();
    bool is_first = !session_state.is_decided;
    session_state.is_decided = true;
    if (is_first && open_trace())
        begin_recording();
    unlock_steering();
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
    set_up();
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

void run_set_paused(bool paused) {
    KEEP_ERRNO();
    set_up();
    lock_steering();
    steering_set_paused(&session_inherited.steering, paused, realtime_ns());
    unlock_steering();
}

void run_read_pti_variable(void) {
    KEEP_ERRNO();
    set_up();
    lock_steering();
    obey_pti_variable();
    unlock_steering();
}

void run_push_range(const char *name) {
    KEEP_ERRNO();
    set_up();
    launches_range = ranges_push(name);
}

void run_pop_range(void) {
    KEEP_ERRNO();
    launches_range = ranges_pop();
}

void run_yield_counters(ze_device_handle_t device) {
    KEEP_ERRNO();
    if (session_state.recording_pid)
        metrics_yield(device);
}

ze_result_t run_start_sysman(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags) {
    return telemetry_pass_zes_init(zes_init, flags, session_state.recording_pid != 0);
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
    lock_steering();
    if (!session_state.is_exiting) {
        collectors_restart();
        session_state.applied_features = 0;
    }
    unlock_steering();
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

void run_end(void) {
    if (is_recording())
        background_run(close_for_exit);
}
