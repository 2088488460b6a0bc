/* Puts intervals that arrive roughly in order of time into order. Each source, such as a queue, is mostly in
 * order by itself, so only the heads of its ascending runs need a heap. One thread; all zero is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interval {
    int64_t start_ns, end_ns;
    union {
        int64_t submit_ns; /* of a command */
        double value;      /* of a reading */
    };
    void *subject;
    uint32_t kind;
    uint32_t next;
};

/* Where one source's latest run ends. All zero is none. */
struct strand {
    int64_t start_ns;
    uint32_t tail;
};

struct run_head {
    int64_t start_ns;
    uint32_t index;
};

struct order {
    struct interval *pool; /* index 0 is none */
    struct run_head *heap;
    uint32_t capacity, used, count, first_free, runs;
    int64_t taken_ns; /* the latest start that was taken, if `has_taken` */
    bool has_taken;
};

void order_grow(struct order *order);
void order_start_run(struct order *order, uint32_t index);
void order_sift_down(struct order *order);
void order_clear(struct order *order);

/* Returns the new interval, to be filled in at once. */
static inline struct interval *order_put(struct order *order, struct strand *strand, int64_t start_ns) {
    if (order->count + 1 >= order->capacity)
        order_grow(order);
    uint32_t index = order->first_free ? order->first_free : ++order->used;
    struct interval *interval = &order->pool[index];
    if (order->first_free)
        order->first_free = interval->next;
    interval->start_ns = start_ns;
    interval->next = 0;
    order->count++;
    bool tail_is_held = strand->tail && (!order->has_taken || strand->start_ns > order->taken_ns);
    if (tail_is_held && start_ns >= strand->start_ns)
        order->pool[strand->tail].next = index;
    else
        order_start_run(order, index);
    *strand = (struct strand){start_ns, index};
    return interval;
}

/* The earliest interval, valid until the next is put. The order must not be empty. */
static inline const struct interval *order_take(struct order *order) {
    uint32_t index = order->heap[0].index;
    struct interval *interval = &order->pool[index];
    order->heap[0] = interval->next ? (struct run_head){order->pool[interval->next].start_ns, interval->next}
                                    : order->heap[--order->runs];
    if (order->runs > 1)
        order_sift_down(order);
    interval->next = order->first_free;
    order->first_free = index;
    order->count--;
    if (!order->has_taken || interval->start_ns > order->taken_ns)
        order->taken_ns = interval->start_ns;
    order->has_taken = true;
    return interval;
}
