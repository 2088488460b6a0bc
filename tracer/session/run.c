#include "tracer/session/run.h"

#include "tracer/host/calls.h"
#include "tracer/host/ranges.h"
#include "tracer/launches/launches.h"
#include "tracer/metrics/metrics.h"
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
#include "tracer/session/steering.h"
#include "tracer/telemetry/telemetry.h"
#include "tracer/writer/log.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUND_PERIOD_NS 50000000u
/* How long work that is still in flight may delay an exit or an exec. */
#define PATIENCE_NS 200000000u

#define KEEP_ERRNO() __attribute__((cleanup(ze_restore_errno), unused)) const int saved_errno = errno

/* Filled once, at the first need. */
static struct settings settings;
static struct run_ticket ticket;
static struct rank rank;
static bool is_supervised; /* `zeprof record` is there to save and remove a ring */

/* The lock guards these, and serialises the calls to the modules. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct steering steering;
static struct steering applied; /* what the modules were last told; no features at first */
static struct control_listener listener;
static bool is_decided;

static _Atomic pid_t recording_pid; /* 0 while no trace is open; another's in the child of vfork() */
static _Atomic bool has_context, is_exiting, is_replacing;
static _Atomic int sudden_exit_status;

static uint64_t realtime_ns(void) {
    return clock_now_ns(CLOCK_REALTIME);
}

static bool is_recording(void) {
    return recording_pid && recording_pid == getpid();
}

static void complain(const struct setting *setting, const char *text, const char *expected) {
    trace_warn("%s=%s is ignored\n  it must be %s", setting->variable, text, expected);
}

static void after_fork_in_parent(void) {
    ranges_after_fork(false);
}

static void after_fork_in_child(void) {
    KEEP_ERRNO();
    pthread_mutex_init(&lock, NULL);
    process_mark_start();
    trace_forget();
    ranges_after_fork(true);
    if (recording_pid) {
        control_close(&listener);
        background_forget();
        collectors_forget();
    }
    dispatch_set_state(DISPATCH_UNDECIDED);
    applied = (struct steering){0};
    recording_pid = 0;
    is_decided = false;
    has_context = false;
    is_exiting = false;
    is_replacing = false;
}

/* As in unitrace, the variable counts only in a run that starts paused. */
static void obey_pti_variable(void) {
    const char *text = getenv("PTI_ENABLE_COLLECTION");
    bool enabled = false;
    if (settings.start_paused && (!text || !*text || parse_flag(text, &enabled)) &&
        enabled == steering.paused)
        steering_set_paused(&steering, !enabled, realtime_ns());
}

static void read_environment(void) {
    if (!environment_read_ticket(&ticket))
        environment_new_ticket(&ticket, program_invocation_short_name);
    settings = environment_read_settings(complain);
    if (settings.lock_clock_mhz && ticket.pass == ENVIRONMENT_UNCLAIMED)
        trace_warn("ZEPROF_LOCK_CLOCK is ignored: nothing could restore the clock after a crash\n"
                   "  to hold the clock: zeprof record --lock-clock MHZ -- PROGRAM");
    is_supervised = ticket.pass != ENVIRONMENT_UNCLAIMED;
    rank = rank_find();
    steering = steering_start(&settings, ticket.start_realtime_ns);
    obey_pti_variable();
    pthread_atfork(ranges_before_fork, after_fork_in_parent, after_fork_in_child);
}

static void set_up(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

static void lock_steering(void) {
    pthread_mutex_lock(&lock);
    ze_own_calls++;
}

/* Puts any change into effect first. */
static void unlock_steering(void) {
    steering_advance(&steering, realtime_ns());
    if (recording_pid && (steering.features != applied.features || steering.paused != applied.paused)) {
        collectors_collect(steering.features, steering.paused);
        applied = steering;
        if (steering_next_change_ns(&steering) != STEERING_NEVER)
            background_wake();
    }
    ze_own_calls--;
    pthread_mutex_unlock(&lock);
}

static void obey_locked(const char *command, uint64_t time_ns) {
    if (!steering_obey(&steering, command, time_ns))
        trace_warn("a command from zeprof ctl is not understood\n  use the same version of zeprof for both");
}

static void obey(const char *command, uint64_t time_ns) {
    lock_steering();
    obey_locked(command, time_ns);
    unlock_steering();
}

static void listen_if_due(void) {
    static uint64_t due_ns;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns < due_ns)
        return;
    due_ns = now_ns + control_period_ns(&rank);
    if (control_receive(&listener, obey))
        control_acknowledge(&listener);
}

static uint64_t background_round(void) {
    /* A process ends with its last thread, and ours must not keep it alive. */
    if (!process_has_program_threads())
        exit(EXIT_SUCCESS);
    if (is_exiting || is_replacing)
        return ROUND_PERIOD_NS;
    collectors_tend();
    listen_if_due();

    lock_steering();
    uint64_t change_ns = steering_next_change_ns(&steering);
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
    stop_collectors(atomic_exchange(&is_exiting, true) ? 0 : PATIENCE_NS);
}

/* Handlers run in the reverse order of their registration. So one from the first call precedes the driver's
 * teardown, and one from the first context precedes that of the SYCL runtime, which destroys the context. */
static void at_exit_while_driver_lives(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(stop_for_exit);
    is_exiting = true;
}

static void context_created(void) {
    if (atomic_exchange(&has_context, true))
        return;
    atexit(at_exit_while_driver_lives);
    lock_steering();
    collectors_prepare_sensors();
    unlock_steering();
}

static bool create_trace(void) {
    struct trace_process process = process_describe();
    process.rank = rank.world;
    process.local_rank = rank.local;
    process.world_size = rank.world_size;
    process.pass = (uint64_t)ticket.pass;
    process.recorded_ranks = settings.ranks;
    process.recorded_local_ranks = settings.local_ranks;
    TRACE_LOG("recording pass %d in %s", ticket.pass, ticket.path);
    return trace_open(ticket.path, settings.max_size_bytes, &process);
}

static bool open_trace(void) {
    struct reservation reservation;
    bool is_open = admission_begin(&ticket, &settings, &rank, &reservation) && create_trace();
    output_dir_end_reservation(ticket.path, &reservation);
    return is_open;
}

static void begin_recording(void) {
    collectors_begin(&settings, ticket.path);
    /* The child of a fork has obeyed what its parent had. */
    uint64_t obeyed_position = listener.position;
    control_listen(&listener, ticket.path, rank.world);
    listener.position = obeyed_position;
    control_receive(&listener, obey_locked);
    control_acknowledge(&listener);
    recording_pid = getpid();
    atexit(at_exit_while_driver_lives);

    int error = background_start(background_round);
    if (error)
        trace_warn(
            "cannot start a thread: %s. Work is timed only when the program waits for it, and --delay, "
            "--duration and zeprof ctl do nothing.\n  to have them: raise the limit on threads (ulimit -u)",
            strerror(error));
    if (error)
        control_close(&listener);
}

static void first_use(void) {
    lock_steering();
    bool is_first = !is_decided;
    is_decided = true;
    if (is_first && open_trace())
        begin_recording();
    unlock_steering();
    ranges_catch_up();
    dispatch_set_state(recording_pid ? DISPATCH_ON : DISPATCH_OFF);
}

static void start_failed(enum host_function function, ze_result_t result) {
    TRACE_LOG("the program's ze%s gave %s", calls_name(function), ze_result_name(result));
    /* After the run, `zeprof record` looks for the cause itself. */
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (ticket.pass == ENVIRONMENT_UNCLAIMED && !atomic_flag_test_and_set(&said))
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
    collectors_attach(dispatch_tracer(), &settings);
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
    const bool is_selected = rank_is_selected(&rank, settings.ranks, settings.local_ranks);
    TRACE_LOG("rank %lld of %lld, local rank %lld (-1 is unknown): %s", (long long)rank.world,
              (long long)rank.world_size, (long long)rank.local, is_selected ? "recorded" : "not selected");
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
    steering_set_paused(&steering, paused, realtime_ns());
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
    if (recording_pid)
        metrics_yield(device);
}

ze_result_t run_start_sysman(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags) {
    return telemetry_pass_zes_init(zes_init, flags, recording_pid != 0);
}

static void save_for_exec(void) {
    is_replacing = true;
    if (!is_exiting)
        stop_collectors(PATIENCE_NS);
    collectors_flush_totals();
    trace_define_exit(&(struct trace_exit){.time_ns = trace_now_ns(), .by_exec = true});
    if (is_supervised && !admission_is_late(&ticket))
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
    if (!is_exiting) {
        collectors_restart();
        applied = (struct steering){0};
    }
    unlock_steering();
    is_replacing = false;
}

void run_after_failed_exec(void) {
    KEEP_ERRNO();
    if (is_recording())
        background_run(go_on_after_exec);
}

static void close_recording(void) {
    dispatch_set_state(DISPATCH_OFF);
    recording_pid = 0;
    trace_close();
    background_end();
}

static void close_for_sudden_exit(void) {
    if (!atomic_exchange(&is_exiting, true))
        stop_collectors(0);
    collectors_flush_totals();
    trace_define_death(&(struct trace_death){
        .last_seen_ns = trace_now_ns(), .signal = TRACE_UNKNOWN, .exit_status = sudden_exit_status & 0xff});
    close_recording();
}

void run_before_sudden_exit(int status) {
    if (!is_recording())
        return;
    sudden_exit_status = status;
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
