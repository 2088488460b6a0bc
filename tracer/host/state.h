/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/state.h"
#include "tracer/format/format.h"
#include "tracer/host/functions.h"

#include <pthread.h>
#include <stdatomic.h>

struct ze_device;

/* Success, and room for the few errors that one function returns. */
#define RESULTS_PER_FUNCTION 8

struct call_total {
    _Atomic uint64_t count, total_ns;
};

struct function_totals {
    _Atomic bool defined;
    struct {
        _Atomic uint32_t result; /* 0 in the first slot is success, in another a free slot */
        struct call_total total;
    } dropped[RESULTS_PER_FUNCTION];
};

#define TRACING_CODE_MAX 8
#define CACHED_RULE_BITS 12

/* unwind.c explains it. */
struct cached_rule {
    _Atomic uint64_t check, rule;
};

/* The totals of one kind of memory on one device. */
struct account {
    struct trace_memory_totals totals;
    bool changed;
    struct account *next;
};

/* What python_find() has found. */
struct python_interpreter {
    bool is_found;
    const struct python_layout *_Atomic layout; /* It is set last. It is NULL if frames cannot be read. */
    int (*is_initialized)(void);
    void *(*thread_state)(void);
    uintptr_t code_type, text_type;
    _Atomic unsigned fitted_stacks;
};

#define BLOCKING_FUNCTIONS_MAX 256

STATE_EXTERN struct host_state {
    struct {
        _Atomic bool are_wanted, is_defined[BLOCKING_FUNCTIONS_MAX];
    } blocking_calls;
    struct {
        pthread_mutex_t lock;
        struct python_line *lines;
    } python;
    struct {
        _Atomic bool is_open;
        _Atomic uint64_t paused_ns, resumed_ns;
    } ranges;
    struct {
        pthread_mutex_t lock;
        struct allocation *live;
        struct account *accounts, everything;
        _Atomic bool any_tracked;
    } memory;
    struct {
        pthread_mutex_t lock;
        struct stack *table;
        size_t table_bytes;
        uint32_t last_id;
        uint64_t known_unloads;
        _Atomic unsigned walkers, forks; /* the threads that are taking a stack, and those in fork() */
    } stacks;
    struct cached_rule rules[1 << CACHED_RULE_BITS];
    /* glibc runs one dl_iterate_phdr() at a time, so its lock also guards the writing of all this. The counts
     * are atomic because ThreadSanitizer cannot see that lock. */
    struct {
        _Atomic uint64_t loads, unloads;
        _Atomic size_t defined_count; /* objects are listed in the order of their loading */
        struct {
            uintptr_t start, end;
        } tracing_code[TRACING_CODE_MAX];
        _Atomic unsigned tracing_code_count;
    } mappings;
    struct {
        struct call_total unrecorded[TRACE_ACTIVITY_MPI + 1];
        struct function_totals functions[FUNCTION_COUNT];
    } calls;
} host_state;

STATE_EXTERN struct host_inherited {
    struct {
        _Atomic uint8_t interest[FUNCTION_COUNT]; /* bits of enum call_interest */
        uint8_t always[FUNCTION_COUNT];           /* those bits that depend on no feature */
        bool classified;
    } calls;
    struct {
        pthread_mutex_t lock;    /* is held across a fork */
        struct range *outermost; /* by name */
        struct range *oldest, *newest;
        size_t table_bytes;
        pthread_key_t early_key;
        bool has_early_key;
    } ranges;
    struct python_interpreter python;
    _Atomic bool wants_memory, wants_stacks, wants_sites;
    void (*device_definer)(const struct ze_device *device);
} host_inherited;

/* In the child of a fork, after ranges_before_fork(): drops the parent's totals, allocations and stacks. It
 * calls no driver. */
void host_after_fork(void);
