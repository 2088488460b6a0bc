/* Puts intervals that arrive roughly in order of time into order. Each source, such as a queue, is mostly in
 * order by itself, so only the heads of its ascending runs need a heap. One thread; all zero is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define INTERVAL_FREE UINT32_MAX

/* This is what `sites` adds to a host span. struct trace_host_span explains it. */
struct span_site {
    uint32_t stack : 22, flags : 4;
    uint32_t function : 12, skipped : 13, asleep_percent : 7;
};

struct interval {
    int64_t start_ns, end_ns;
    union {
        int64_t submit_ns;     /* A command has this. */
        double value;          /* A sensor's reading has this. */
        struct span_site site; /* A host span has this. */
    };
    void *subject;
    uint32_t kind : 7;
    uint32_t is_small : 1; /* A command moves at most SITE_SMALL_COPY_BYTES. */
    uint32_t queue : 24;   /* Only a command has one. */
    uint32_t thread;       /* A command was submitted by it. */
    uint32_t next; /* It is the next interval of the same run, 0 at the run's end, or INTERVAL_FREE. */
};

/* A source remembers the last interval of its latest run, so that the next can be appended. All zero means
 * that it has no run yet. */
struct order_source {
    int64_t start_ns;
    uint32_t tail;
};

struct run_head {
    int64_t start_ns;
    uint32_t index;
};

struct order {
    struct interval *pool; /* Index 0 is never used, and means none. */
    struct run_head *heap;
    uint32_t capacity, count, runs;
    uint32_t cursor;  /* It goes round the pool, so that a run's intervals lie in order in memory. A free list
                         would scatter them. */
    int64_t taken_ns; /* It is the latest start that was taken, if `has_taken` is set. */
    bool has_taken;
};

void order_grow(struct order *order);
void order_start_run(struct order *order, uint32_t index);
void order_sift_down(struct order *order);
void order_clear(struct order *order);

/* The pool is larger than a core's cache, but it is used in order, so prefetching works. */
static inline void order_prefetch(const struct order *order, uint32_t index) {
    __builtin_prefetch(&order->pool[(index + 64) & (order->capacity - 1)]);
}

/* Tells whether an interval that starts at this time comes too late to be taken in order. */
static inline bool order_has_passed(const struct order *order, int64_t start_ns) {
    return start_ns < order->taken_ns && order->has_taken;
}

/* Returns the new interval, to be filled in at once. */
static inline struct interval *order_put(struct order *order, struct order_source *source, int64_t start_ns) {
    if (order->count + order->capacity / 8 >= order->capacity)
        order_grow(order);
    uint32_t index = order->cursor;
    do
        index = (index + 1) & (order->capacity - 1);
    while (order->pool[index].next != INTERVAL_FREE);
    order->cursor = index;
    struct interval *interval = &order->pool[index];
    order_prefetch(order, index);
    interval->start_ns = start_ns;
    interval->next = 0;
    order->count++;
    bool tail_is_held = source->tail && (!order->has_taken || source->start_ns > order->taken_ns);
    if (tail_is_held && start_ns >= source->start_ns)
        order->pool[source->tail].next = index;
    else
        order_start_run(order, index);
    *source = (struct order_source){start_ns, index};
    return interval;
}

/* Returns the earliest interval, which is valid until the next one is put. The order must not be empty. */
static inline const struct interval *order_take(struct order *order) {
    uint32_t index = order->heap[0].index;
    struct interval *interval = &order->pool[index];
    order->heap[0] = interval->next ? (struct run_head){order->pool[interval->next].start_ns, interval->next}
                                    : order->heap[--order->runs];
    const struct run_head *heap = order->heap;
    if ((order->runs > 1 && heap[1].start_ns < heap[0].start_ns) ||
        (order->runs > 2 && heap[2].start_ns < heap[0].start_ns))
        order_sift_down(order);
    order_prefetch(order, index);
    interval->next = INTERVAL_FREE;
    order->count--;
    if (!order->has_taken || interval->start_ns > order->taken_ns)
        order->taken_ns = interval->start_ns;
    order->has_taken = true;
    return interval;
}
