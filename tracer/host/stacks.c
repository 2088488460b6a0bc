#include "tracer/host/stacks.h"

#include "tracer/host/mappings.h"
#include "tracer/host/python.h"
#include "tracer/host/state.h"
#include "tracer/host/unwind.h"
#include "tracer/writer/trace.h"

#include <pthread.h>
#include <sched.h>
#include <uthash.h>

#define FRAMES_MAX 256
/* Some 100,000 stacks of usual depth. */
#define TABLE_MAX_BYTES (16u << 20)
#define FORK_PATIENCE_NS 1000000000u

struct stack {
    uint32_t id;
    UT_hash_handle hh;
    uint8_t key[]; /* its addresses and its Python frames, as in the trace, with a zero between them */
};

/* glibc does not free the lock of dl_iterate_phdr() in the child of a fork, whose next dlopen() or exception
 * would hang. So a fork waits for the stacks that are being taken, and no other is begun meanwhile. */
static void before_fork(void) {
    host_state.stacks.forks++;
    for (uint64_t start_ns = trace_now_ns();
         host_state.stacks.walkers && trace_now_ns() - start_ns < FORK_PATIENCE_NS;)
        sched_yield();
}

static void after_fork_in_parent(void) {
    host_state.stacks.forks--;
}

static void watch_for_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, NULL);
}

void stacks_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    python_find();
}

void stacks_collect(bool wanted) {
    if (wanted)
        stacks_prepare();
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

static uint32_t add(const uint8_t *key, size_t size_bytes, size_t native_bytes) {
    if (host_state.stacks.table_bytes > TABLE_MAX_BYTES || host_state.stacks.last_id + 1 == TRACE_ID_MAX) {
        trace_count_loss("call stacks", "the program has too many distinct ones", 1);
        return 0;
    }
    struct stack *stack = calloc(1, sizeof *stack + size_bytes);
    if (stack) {
        memcpy(stack->key, key, size_bytes);
        HASH_ADD(hh, host_state.stacks.table, key, size_bytes, stack);
    }
    if (!stack || !stack->hh.tbl) {
        free(stack);
        trace_count_loss("call stacks", "zeprof ran out of memory", 1);
        return 0;
    }
    host_state.stacks.table_bytes += sizeof *stack + size_bytes;
    stack->id = ++host_state.stacks.last_id;
    trace_define_stack(
        &(struct trace_stack){.id = stack->id,
                              .addresses = {key, native_bytes},
                              .time_ns = trace_now_ns(),
                              .python_frames = {key + native_bytes + 1, size_bytes - native_bytes - 1}});
    return stack->id;
}

static uint32_t intern(const uint8_t *key, size_t size_bytes, size_t native_bytes, uint64_t unloads) {
    pthread_mutex_lock(&host_state.stacks.lock);
    /* Other code may now lie at the same addresses. */
    if (unloads > host_state.stacks.known_unloads) {
        clear_table();
        host_state.stacks.known_unloads = unloads;
    }
    struct stack *stack;
    HASH_FIND(hh, host_state.stacks.table, key, size_bytes, stack);
    uint32_t id = stack ? stack->id : add(key, size_bytes, native_bytes);
    pthread_mutex_unlock(&host_state.stacks.lock);
    return id;
}

/* Sites need only the inner frames of a sample of the calls, so they lose nothing by these. */
static void count_loss_of_stacks(const char *what, const char *why) {
    if (host_inherited.wants_stacks)
        trace_count_loss(what, why, 1);
}

static uint32_t walk_and_intern(void) {
    uint64_t unloads = mappings_update();
    uintptr_t frames[FRAMES_MAX];
    int count = unwind_stack(frames, FRAMES_MAX, unloads), first = 0;
    if (count == FRAMES_MAX)
        count_loss_of_stacks("outer frames of call stacks", "a stack is deeper than 256 frames");
    while (first < count && mappings_is_tracing_code(frames[first]))
        first++;
    if (first == count) {
        trace_count_loss("call stacks", "the Level Zero loader has no unwind tables", 1);
        return 0;
    }
    uint8_t key[FRAMES_MAX * TRACE_VARINT_MAX_BYTES + 1 + PYTHON_FRAMES_MAX_BYTES], *end = key;
    for (int i = first; i < count; i++)
        end = trace_put_varint(end, frames[i]);
    const size_t native_bytes = (size_t)(end - key);
    *end++ = 0;
    end += python_current_frames(end);
    return intern(key, (size_t)(end - key), native_bytes, unloads);
}

uint32_t stacks_take(void) {
    uint32_t id = 0;
    /* Both counts are sequentially consistent, so this thread sees the fork, or before_fork() sees it. */
    host_state.stacks.walkers++;
    if (host_state.stacks.forks)
        count_loss_of_stacks("call stacks", "another thread was forking");
    else
        id = walk_and_intern();
    host_state.stacks.walkers--;
    return id;
}

uint32_t stacks_current(void) {
    return host_inherited.wants_stacks ? stacks_take() : 0;
}
