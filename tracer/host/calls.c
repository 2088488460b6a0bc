#include "tracer/host/calls.h"

#include "tracer/host/sites.h"
#include "tracer/host/state.h"

#include <fnmatch.h>

/* Two readings of the clock would be a noticeable part of an append that is quicker than this. The appends
 * that follow such a one go untimed, and count in the totals as if they had taken as long. */
#define QUICK_APPEND_NS 1000
#define APPENDS_SKIPPED 63

#define FUNCTION_NAME(name) "ze" #name,
static const char *const names[] = {HOST_FUNCTIONS(FUNCTION_NAME)};

/* The first pattern that matches a name applies. */
static const struct {
    const char *pattern;
    enum call_interest interest;
} activities[] = {
    {"zeMemAlloc*", CALL_ALLOCATES},
    {"zeMemFree*", CALL_ALLOCATES},
    {"zePhysicalMem[CD]*", CALL_ALLOCATES},
    {"zeVirtualMem*[Mm]ap", CALL_ALLOCATES},
    {"zeImage[CD]*", CALL_ALLOCATES},
    {"zeContextMake*Resident", CALL_ALLOCATES},
    {"zeCommandQueueExecuteCommandLists", CALL_SUBMITS},
    {"zeCommandListImmediateAppend*", CALL_SUBMITS},
    {"zeCommandListAppendGraph*", CALL_SUBMITS},
    {"zeCommandListAppendLaunch*", CALL_APPENDS},
    {"zeCommandListAppend*Copy*", CALL_APPENDS},
    {"zeCommandListAppendMemoryFill*", CALL_APPENDS},
};

_Thread_local unsigned calls_appends_to_skip;
_Thread_local enum host_function calls_current;

const char *calls_name(enum host_function function) {
    return names[function] + 2;
}

static unsigned activity_of(enum host_function function) {
    for (size_t i = 0; i < sizeof activities / sizeof *activities; i++)
        if (fnmatch(activities[i].pattern, names[function], 0) == 0)
            return activities[i].interest;
    return 0;
}

void calls_collect(unsigned features) {
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        if (!host_inherited.calls.classified)
            host_inherited.calls.always[function] = (uint8_t)activity_of(function);
        unsigned interest =
            !features ? 0
                      : host_inherited.calls.always[function] | (features & TRACE_FEATURE_API ? CALL_API : 0);
        atomic_store_explicit(&host_inherited.calls.interest[function], interest, memory_order_relaxed);
    }
    host_inherited.calls.classified = true;
}

static void add(struct call_total *total, uint64_t count, uint64_t total_ns) {
    atomic_fetch_add_explicit(&total->total_ns, total_ns, memory_order_relaxed);
    atomic_fetch_add_explicit(&total->count, count, memory_order_relaxed);
}

static void add_dropped_call(struct function_totals *function, uint32_t result, uint64_t duration_ns) {
    for (int slot = result != 0; slot < RESULTS_PER_FUNCTION; slot++) {
        uint32_t held = 0;
        if (!result || atomic_compare_exchange_strong(&function->dropped[slot].result, &held, result) ||
            held == result) {
            add(&function->dropped[slot].total, 1, duration_ns);
            return;
        }
    }
    trace_count_loss("API calls", trace_drop_reason(), 1);
}

/* Returns the id of the function's record. */
static inline uint64_t define_function(enum host_function id) {
    struct function_totals *function = &host_state.calls.functions[id];
    if (!atomic_load_explicit(&function->defined, memory_order_relaxed) &&
        !atomic_exchange(&function->defined, true))
        trace_define_function(&(struct trace_function){.id = id + 1, .name = names[id]});
    return id + 1;
}

static void write_call(enum host_function id, uint64_t start_ns, uint64_t duration_ns, uint32_t result) {
    struct trace_api_call call = {
        .start_ns = start_ns, .duration_ns = duration_ns, .function = define_function(id), .result = result};
    if (!trace_write_api_call(trace_events(), &call))
        add_dropped_call(&host_state.calls.functions[id], result, duration_ns);
}

void calls_describe_span(struct trace_host_span *span) {
    span->function = define_function(calls_current);
    sites_describe(span);
}

void calls_write_span(const struct trace_host_span *span) {
    if (!trace_write_host_span(trace_events(), span))
        add(&host_state.calls.unrecorded[span->activity], 1, span->duration_ns);
}

void calls_mark_append(uint64_t submit_ns) {
    struct trace_host_span span = {.start_ns = submit_ns, .activity = TRACE_ACTIVITY_LAUNCHING};
    calls_describe_span(&span);
    trace_write_host_span(trace_events(), &span);
}

void calls_record(enum host_function function, uint64_t start_ns, uint64_t duration_ns, ze_result_t result) {
    unsigned interest = atomic_load_explicit(&host_inherited.calls.interest[function], memory_order_relaxed);
    if (interest & CALL_API)
        write_call(function, start_ns, duration_ns, result);
    if (interest & ~CALL_API) {
        struct trace_host_span span = {start_ns, duration_ns,
                                       interest & CALL_ALLOCATES ? TRACE_ACTIVITY_ALLOCATING
                                                                 : TRACE_ACTIVITY_LAUNCHING};
        if (sites_are_wanted())
            calls_describe_span(&span);
        calls_write_span(&span);
    }
    if (interest == CALL_APPENDS && duration_ns < QUICK_APPEND_NS) {
        calls_appends_to_skip = APPENDS_SKIPPED;
        add(&host_state.calls.unrecorded[TRACE_ACTIVITY_LAUNCHING], APPENDS_SKIPPED,
            APPENDS_SKIPPED * duration_ns);
    }
}

static bool take(struct call_total *total, uint64_t *count, uint64_t *total_ns) {
    if (!atomic_load_explicit(&total->count, memory_order_relaxed))
        return false;
    *count = atomic_exchange(&total->count, 0);
    *total_ns = atomic_exchange(&total->total_ns, 0);
    return true;
}

void calls_flush_totals(void) {
    for (unsigned activity = 0;
         activity < sizeof host_state.calls.unrecorded / sizeof *host_state.calls.unrecorded; activity++) {
        struct trace_host_totals totals = {.activity = activity};
        if (take(&host_state.calls.unrecorded[activity], &totals.count, &totals.total_ns))
            trace_define_host_totals(&totals);
    }
    for (unsigned id = 0; id < FUNCTION_COUNT; id++) {
        for (int slot = 0; slot < RESULTS_PER_FUNCTION && host_state.calls.functions[id].defined; slot++) {
            struct trace_api_totals totals = {.function = id + 1};
            if (!take(&host_state.calls.functions[id].dropped[slot].total, &totals.count, &totals.total_ns))
                continue;
            totals.result = host_state.calls.functions[id].dropped[slot].result;
            trace_define_api_totals(&totals);
        }
    }
}
