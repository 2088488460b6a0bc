#include "tracer/host/stacks.h"

#include "tracer/host/mappings.h"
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

static _Atomic bool is_wanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stack *stacks;
static size_t table_bytes;
static uint32_t last_id;
static uint64_t known_unloads;

void stacks_collect(bool wanted) {
    /* The first backtrace() loads the unwinder, which is better not done inside a launch. */
    if (wanted && !is_wanted)
        backtrace(&(void *){NULL}, 1);
    is_wanted = wanted;
}

static void clear_table(void) {
    struct stack *stack = stacks;
    HASH_CLEAR(hh, stacks);
    for (struct stack *next; stack; stack = next) {
        next = stack->hh.next;
        free(stack);
    }
    table_bytes = 0;
}

static uint32_t add(const uint8_t *addresses, size_t size_bytes) {
    if (table_bytes > TABLE_MAX_BYTES || last_id + 1 == TRACE_ID_MAX) {
        trace_count_loss("call stacks", "the program has too many distinct ones", 1);
        return 0;
    }
    struct stack *stack = calloc(1, sizeof *stack + size_bytes);
    if (stack) {
        memcpy(stack->addresses, addresses, size_bytes);
        HASH_ADD(hh, stacks, addresses, size_bytes, stack);
    }
    if (!stack || !stack->hh.tbl) {
        free(stack);
        trace_count_loss("call stacks", "zeprof ran out of memory", 1);
        return 0;
    }
    table_bytes += sizeof *stack + size_bytes;
    stack->id = ++last_id;
    trace_define_stack(&(struct trace_stack){
        .id = stack->id, .addresses = {addresses, size_bytes}, .time_ns = trace_now_ns()});
    return stack->id;
}

static uint32_t intern(const uint8_t *addresses, size_t size_bytes, uint64_t unloads) {
    pthread_mutex_lock(&lock);
    /* Other code may now lie at the same addresses. */
    if (unloads > known_unloads) {
        clear_table();
        known_unloads = unloads;
    }
    struct stack *stack;
    HASH_FIND(hh, stacks, addresses, size_bytes, stack);
    uint32_t id = stack ? stack->id : add(addresses, size_bytes);
    pthread_mutex_unlock(&lock);
    return id;
}

uint32_t stacks_current(void) {
    if (!is_wanted)
        return 0;
    uint64_t unloads = mappings_update();
    void *frames[FRAMES_MAX];
    int count = backtrace(frames, FRAMES_MAX), first = 0;
    if (count == FRAMES_MAX)
        trace_count_loss("outer frames of call stacks", "a stack is deeper than 256 frames", 1);
    /* In a program built with a sanitizer, the innermost frame is its wrapper of backtrace(). */
    while (first < count && !mappings_is_plumbing((uintptr_t)frames[first]))
        first++;
    while (first < count && mappings_is_plumbing((uintptr_t)frames[first]))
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

void stacks_forget(void) {
    pthread_mutex_init(&lock, NULL);
    stacks = NULL;
    table_bytes = last_id = 0;
    mappings_forget();
}
