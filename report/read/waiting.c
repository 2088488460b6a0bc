#include "report/read/waiting.h"

#include <glib.h>

#define FIRST_CAPACITY 64

void waiting_grow(struct waiting *waiting) {
    if (!waiting->seed)
        waiting->seed = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    waiting->capacity = waiting->capacity ? 2 * waiting->capacity : FIRST_CAPACITY;
    waiting->halves = g_renew(struct half, waiting->halves, waiting->capacity);
    g_free(waiting->chains);
    waiting->chains = g_new0(uint32_t, waiting->capacity);
    for (uint32_t index = 1; index <= waiting->used; index++) {
        struct half *half = &waiting->halves[index];
        if (half->kind != HALF_FREE) {
            uint32_t *chain = waiting_chain(waiting, half->queue, half->sequence);
            half->next = *chain;
            *chain = index;
        }
    }
}

void waiting_clear(struct waiting *waiting) {
    g_free(waiting->halves);
    g_free(waiting->chains);
    *waiting = (struct waiting){0};
}
