#include "tools/simgpu/base/call.h"

#include "tools/simgpu/base/caller.h"
#include "tools/simgpu/base/clock.h"
#include "tools/simgpu/base/ledger.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fnmatch.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_PRINTED_COMPLAINTS = 20
};

struct simulator sim;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t *fault_matches; /* per fault, the calls that counted so far */
static unsigned complaints;

static _Thread_local struct {
    bool holds_lock;
    const char *function;
    pid_t id;
} thread;

void call_lock(void) {
    pthread_mutex_lock(&mutex);
    thread.holds_lock = true;
}

void call_unlock(void) {
    thread.holds_lock = false;
    pthread_mutex_unlock(&mutex);
}

void call_wait(pthread_cond_t *condition, int64_t deadline_ns) {
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_cond_timedwait(condition, &mutex, &deadline);
}

void call_sleep(int64_t duration_ns) {
    if (duration_ns <= 0)
        return;
    call_unlock();
    clock_sleep(duration_ns);
    call_lock();
}

void call_configure(const struct scenario *scenario) {
    void *frame;
    backtrace(&frame, 1); /* loads the unwinder now, not in some later call */
    fault_matches = g_new0(uint64_t, scenario->faults->len);
    sim.instant = scenario->cards[0].instant;
    sim.inspects_calls = scenario->faults->len || scenario->ledger.calls;
    sim.random = g_rand_new_with_seed(scenario->cards[0].seed);
    sim.scenario = scenario;
}

void call_after_fork(void) {
    thread.id = 0;
    if (sim.scenario && fault_matches)
        memset(fault_matches, 0, sim.scenario->faults->len * sizeof *fault_matches);
    call_unlock();
}

const char *call_function(void) {
    return thread.function ?: "the device";
}

pid_t call_thread_id(void) {
    return thread.id ?: (thread.id = (pid_t)syscall(SYS_gettid));
}

bool call_is_watched(void) {
    return g_str_has_prefix(caller_name(), sim.scenario->ledger.watch);
}

static ze_result_t inject(const struct fault_settings *fault, const char *function) {
    if (fault->lose_device)
        sim.device_lost = true;
    ledger_write("fault",
                 json_pack("{ss ss si}", "name", fault->name, "function", function, "result", fault->result));
    return fault->result;
}

static ze_result_t inspect(const char *function) {
    const char *caller = NULL;
    ze_result_t result = ZE_RESULT_SUCCESS;
    if (sim.scenario->ledger.calls)
        ledger_add("calls", caller = caller_name(), function, 1);
    for (size_t i = 0; i < sim.scenario->faults->len; i++) {
        const struct fault_settings *fault = &g_array_index(sim.scenario->faults, struct fault_settings, i);
        if (fnmatch(fault->function, function, 0) != 0)
            continue;
        if (fault->caller && !g_str_has_prefix(caller ?: (caller = caller_name()), fault->caller))
            continue;
        uint64_t match = ++fault_matches[i];
        if (match >= fault->nth && (!fault->count || match - fault->nth < fault->count))
            result = inject(fault, function);
    }
    return result;
}

struct call call_enter(const char *function) {
    struct call call = {.locked = !thread.holds_lock};
    if (call.locked)
        call_lock();
    if (function) {
        thread.function = function;
        if (sim.inspects_calls)
            call.result = inspect(function);
    }
    return call;
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    LOCK();
    const char *caller = caller_name();
    if (complaints++ < MAX_PRINTED_COMPLAINTS)
        g_printerr("simgpu: complaint: %s (in %s, from %s)\n", what, call_function(), caller);
    ledger_add(NULL, NULL, "complaints", 1);
    ledger_write("complaint",
                 json_pack("{ss ss ss}", "what", what, "function", call_function(), "caller", caller));
}

uint32_t call_enumerate(uint32_t *count, const void *items, uint32_t available) {
    uint32_t stored = items ? MIN(*count, available) : 0;
    *count = *count ? MIN(*count, available) : available;
    return stored;
}

void *call_extension(const void *chain, uint32_t type) {
    for (const ze_base_desc_t *link = chain; link; link = link->pNext)
        if ((uint32_t)link->stype == type)
            return (void *)link;
    return NULL;
}

void call_spend_launch_time(void) {
    if (!sim.instant)
        call_sleep(sim.scenario->cards[0].launch_ns);
}
