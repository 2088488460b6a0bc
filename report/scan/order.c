#include "report/scan/order.h"

#include <glib.h>

#define FIRST_CAPACITY 256

void order_grow(struct order *order) {
    uint32_t old_capacity = order->capacity;
    order->capacity = order->capacity ? 2 * order->capacity : FIRST_CAPACITY;
    order->pool = g_renew(struct interval, order->pool, order->capacity);
    for (uint32_t index = old_capacity; index < order->capacity; index++)
        order->pool[index].next = index ? INTERVAL_FREE : 0;
    order->heap = g_renew(struct run_head, order->heap, order->capacity);
}

void order_start_run(struct order *order, uint32_t index) {
    struct run_head head = {order->pool[index].start_ns, index};
    uint32_t at = order->runs++;
    for (; at && order->heap[(at - 1) / 2].start_ns > head.start_ns; at = (at - 1) / 2)
        order->heap[at] = order->heap[(at - 1) / 2];
    order->heap[at] = head;
}

void order_sift_down(struct order *order) {
    struct run_head head = order->heap[0];
    uint32_t at = 0;
    for (uint32_t child; (child = 2 * at + 1) < order->runs; at = child) {
        child += child + 1 < order->runs && order->heap[child + 1].start_ns < order->heap[child].start_ns;
        if (order->heap[child].start_ns >= head.start_ns)
            break;
        order->heap[at] = order->heap[child];
    }
    order->heap[at] = head;
}

void order_clear(struct order *order) {
    g_free(order->pool);
    g_free(order->heap);
    *order = (struct order){0};
}
