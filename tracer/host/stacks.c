#include "tracer/host/stacks.h"

#include "tracer/host/mappings.h"
#include "tracer/host/state.h"
#include "tracer/writer/trace.h"

#include <execinfo.h>
#include <pthread.h>
#include <uthash.h>

#define FRAMES_MAX 256
/* Some 100,000 stacks of usual depth. */
#define TABLE_MAX_BYTES (16u << 20)

struct stack {
    uint32_t id;
    UT_hash_handle hh;
    uint8_t addresses[]; /* as in the trace */
};

void stacks_collect(bool wanted) {
    /* The first backtrace() loads the unwinder, which is better not done inside a launch. */
    if (wanted && !host_inherited.wants_stacks)
        backtrace(&(void *){NULL}, 1);
    host_inherited.wants_stacks = wanted;
}

static void clear_table(void) {
    struct stack *stack = host_state.stacks.table;
    HASH_CLEAR(hh, host_state.stacks.table);
    for (struct stack *next; stack; stack = next) {
        next = stack->hh.next;
        free(stack);
    }
    host_state.stacks.table_bytes = 0;
}

static uint32_t add(const uint8_t *addresses, size_t size_bytes) {
    if (host_state.stacks.table_bytes > TABLE_MAX_BYTES || host_state.stacks.last_id + 1 == TRACE_ID_MAX) {
        trace_count_loss("call stacks", "the program has too many distinct ones", 1);
        return 0;
    }
    struct stack *stack = calloc(1, sizeof *stack + size_bytes);
    if (stack) {
        memcpy(stack->addresses, addresses, size_bytes);
        HASH_ADD(hh, host_state.stacks.table, addresses, size_bytes, stack);
    }
    if (!stack || !stack->hh.tbl) {
        free(stack);
        trace_count_loss("call stacks", "zeprof ran out of memory", 1);
        return 0;
    }
    host_state.stacks.table_bytes += sizeof *stack + size_bytes;
    stack->id = ++host_state.stacks.last_id;
    trace_define_stack(&(struct trace_stack){
        .id = stack->id, .addresses = {addresses, size_bytes}, .time_ns = trace_now_ns()});
    return stack->id;
}

static uint32_t intern(const uint8_t *addresses, size_t size_bytes, uint64_t unloads) {
    pthread_mutex_lock(&host_state.stacks.lock);
    /* Other code may now lie at the same addresses. */
    if (unloads > host_state.stacks.known_unloads) {
        clear_table();
        host_state.stacks.known_unloads = unloads;
    }
    struct stack *stack;
    HASH_FIND(hh, host_state.stacks.table, addresses, size_bytes, stack);
    uint32_t id = stack ? stack->id : add(addresses, size_bytes);
    pthread_mutex_unlock(&host_state.stacks.lock);
    return id;
}

uint32_t stacks_current(void) {
    if (!host_inherited.wants_stacks)
        return 0;
    uint64_t unloads = mappings_update();
    void *frames[FRAMES_MAX];
    int count = backtrace(frames, FRAMES_MAX), first = 0;
    if (count == FRAMES_MAX)
        trace_count_loss("outer frames of call stacks", "a stack is deeper than 256 frames", 1);
    /* In a program built with a sanitizer, the innermost frame is its wrapper of backtrace(). */
    while (first < count && !mappings_is_tracing_code((uintptr_t)frames[first]))
        first++;
    while (first < count && mappings_is_tracing_code((uintptr_t)frames[first]))
        first++;
    if (first == count) {
        trace_count_loss("call stacks", "the stack cannot be unwound; is libgcc_s.so.1 installed?", 1);
        return 0;
    }
    uint8_t addresses[FRAMES_MAX * TRACE_VARINT_MAX_BYTES], *end = addresses;
    for (int i = first; i < count; i++)
        end = trace_put_varint(end, (uintptr_t)frames[i]);
    return intern(addresses, (size_t)(end - addresses), unloads);
}
