/* A thread samples its calls in windows of a few in a row, since the time between two calls needs the stacks
 * of both. Between windows it skips as many calls as keep it within its budget. Each sampled call says how
 * many were skipped, so that the report can scale it. */
#include "tracer/host/sites.h"

#include "tracer/host/calls.h"
#include "tracer/host/stacks.h"
#include "tracer/writer/trace.h"

#include <sys/resource.h>

/* Sampling may take one part in this many of a thread's time, and may save up this much. */
#define BUDGET_DIVISOR 250
#define ALLOWANCE_NS 1000000
/* A stack that seems to take longer was interrupted, or was the first of its kind. */
#define STACK_COST_MAX_NS 20000u
/* This is about what a sampled call costs beside its stack. */
#define RECORD_COST_NS 100
#define SKIPPED_MAX 4000
/* A busy thread reads its use of the processor this often, to have something to compare a pause with. */
#define READING_AGE_MAX_NS 1000000u
/* A thread that has run for less before its first call was started for the occasion, as for a request. */
#define NEW_THREAD_NS 2000000u
/* The calls after a long one get stacks too, up to the launch that ends the gap, and one more
 * that may execute its list. */
#define FOLLOWED_MAX 8

_Thread_local struct site_sampler sites_sampler;

static _Thread_local struct {
    unsigned taken, skipped; /* The open window has had this many calls, and followed this many. */
    int64_t debt_ns;         /* It is what the thread has used of its allowance. */
    uint64_t closed_ns, chance;
} window;

/* The thread's use of the processor up to `time_ns`, which is 0 before the first reading. */
static _Thread_local struct processor_use {
    uint64_t time_ns, running_ns;
    long sleeps;
} latest_use;

void sites_collect(bool wanted) {
    if (wanted)
        stacks_prepare();
    host_inherited.wants_sites = wanted;
}

static void read_processor_use(uint64_t now_ns) {
    struct timespec running;
    struct rusage usage;
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running) == 0 && getrusage(RUSAGE_THREAD, &usage) == 0)
        latest_use = (struct processor_use){
            now_ns, (uint64_t)running.tv_sec * 1000000000u + (uint64_t)running.tv_nsec, usage.ru_nvcsw};
}

/* The earlier reading may be older than the pause. The thread is taken to have run until the pause began. A
 * thread that never gave up the processor was not asleep, however long others kept it waiting. */
static void describe_pause(struct trace_host_span *span, const struct processor_use *before,
                           uint64_t pause_ns) {
    if (!before->time_ns) {
        span->asleep_percent = latest_use.time_ns && latest_use.running_ns < NEW_THREAD_NS ? 100 : 0;
        return;
    }
    uint64_t passed_ns = latest_use.time_ns - before->time_ns,
             running_ns = latest_use.running_ns - before->running_ns;
    uint64_t off_ns = passed_ns > running_ns ? passed_ns - running_ns : 0;
    off_ns = off_ns < pause_ns ? off_ns : pause_ns;
    if (latest_use.sleeps != before->sleeps)
        span->asleep_percent = (100 * off_ns + pause_ns / 2) / pause_ns;
    else if (pause_ns - off_ns < SITES_LONG_NS)
        span->flags |= TRACE_SPAN_AFTER_PREEMPTION;
}

/* Chooses at random around the number that pays off the debt, so as not to fall in step with a loop. */
static void close_window(uint64_t now_ns) {
    uint64_t elapsed_ns = now_ns - window.closed_ns, calls = window.skipped + window.taken;
    window.debt_ns -= (int64_t)(elapsed_ns / BUDGET_DIVISOR);
    window.debt_ns = window.debt_ns < 0 ? 0 : window.debt_ns;
    uint64_t skipped = 0;
    if (window.debt_ns > ALLOWANCE_NS) {
        skipped = (uint64_t)(window.debt_ns - ALLOWANCE_NS) * BUDGET_DIVISOR * calls / (elapsed_ns + 1);
        skipped = skipped < SKIPPED_MAX ? skipped : SKIPPED_MAX;
        window.chance = (window.chance + now_ns) * 6364136223846793005u + 1442695040888963407u;
        skipped = skipped / 2 + (window.chance >> 33) % (skipped + TRACE_SITE_WINDOW);
    }
    sites_sampler.calls_to_skip = window.skipped = (unsigned)skipped;
    window.taken = 0;
    window.closed_ns = now_ns;
}

static __attribute__((noinline)) void take_stack(struct trace_host_span *span, uint64_t pause_ns,
                                                 bool is_sampled) {
    const uint64_t end_ns = span->start_ns + span->duration_ns;
    const bool is_long = span->duration_ns >= SITES_LONG_NS || pause_ns >= SITES_LONG_NS;
    const bool is_forced = is_long || sites_sampler.calls_to_follow;
    const bool closes_window = is_sampled && ++window.taken == TRACE_SITE_WINDOW;
    if (span->flags & TRACE_SPAN_AFTER_TIMER && pause_ns < TRACE_CHOSEN_SLEEP_MAX_NS && latest_use.time_ns &&
        span->duration_ns < SITES_LONG_NS) {
        /* The program chose this pause, so no reading is needed. The next must not count it again. */
        latest_use.time_ns += pause_ns;
        latest_use.sleeps++;
    } else if (is_long || (closes_window && end_ns - latest_use.time_ns >= READING_AGE_MAX_NS)) {
        struct processor_use before = latest_use;
        read_processor_use(end_ns);
        if (pause_ns >= SITES_LONG_NS)
            describe_pause(span, &before, pause_ns);
    }
    span->stack = stacks_take();
    unsigned to_follow = is_long ? FOLLOWED_MAX : sites_sampler.calls_to_follow - is_forced;
    sites_sampler.calls_to_follow = span->activity == TRACE_ACTIVITY_LAUNCHING ? to_follow > 0 : to_follow;
    if (!is_forced) {
        uint64_t cost_ns = trace_now_ns() - end_ns;
        window.debt_ns +=
            RECORD_COST_NS + (int64_t)(cost_ns < STACK_COST_MAX_NS ? cost_ns : STACK_COST_MAX_NS);
        span->skipped = window.skipped;
    }
    if (closes_window)
        close_window(end_ns);
}

void sites_describe(struct trace_host_span *span) {
    struct site_sampler *sampler = &sites_sampler;
    uint64_t pause_ns = span->start_ns > sampler->latest_ns ? span->start_ns - sampler->latest_ns : 0;
    bool is_sampled = !sampler->calls_to_skip;
    sampler->calls_to_skip -= !is_sampled;
    span->flags |= sampler->flags;
    sampler->flags = 0;
    sampler->latest_ns = span->start_ns + span->duration_ns;
    if (is_sampled || sampler->calls_to_follow || span->duration_ns >= SITES_LONG_NS ||
        pause_ns >= SITES_LONG_NS)
        take_stack(span, pause_ns, is_sampled);
}

void sites_record(enum trace_activity activity, uint64_t function, uint64_t start_ns, uint64_t end_ns) {
    struct trace_host_span span = {
        .start_ns = start_ns, .duration_ns = end_ns - start_ns, .activity = activity, .function = function};
    if (sites_are_wanted())
        sites_describe(&span);
    calls_write_span(&span);
}
