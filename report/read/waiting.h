/* Submissions that wait for their end, and ends that came first because another thread wrote them. Memory
 * follows the number in flight. One thread at a time; all zero is empty. */
#pragma once

#include "tracer/format/format.h"

/* Past this, whoever fills the table empties it: there is no other bound on ends that were lost. */
#define WAITING_MAX (1u << 22)

enum half_kind {
    HALF_FREE,
    HALF_SUBMIT,
    HALF_END,
};

struct submit_half {
    uint64_t time_ns, bytes;
    uint32_t shape, range, stack;
    uint32_t thread : 24, queried : 1;
};

struct end_half {
    uint64_t start_ticks, end_ticks, seen_ns;
    uint32_t tile;
    bool untimed, refused;
};

struct half {
    uint64_t sequence;
    uint32_t queue;
    uint32_t next : 30, kind : 2;
    union {
        struct submit_half submit;
        struct end_half end;
    };
};

/* Chains of indices into `halves`, where 0 is none. */
struct waiting {
    struct half *halves;
    uint32_t *chains;
    uint32_t capacity, used, count, first_free;
    uint64_t seed;
};

void waiting_grow(struct waiting *waiting);
void waiting_clear(struct waiting *waiting);

/* Neighbouring sequences get neighbouring chains, which keeps them in the cache. The seed keeps a crafted
 * file from filling one chain. Call waiting_reserve() first. */
static inline uint32_t *waiting_chain(const struct waiting *waiting, uint32_t queue, uint64_t sequence) {
    uint64_t block = ((sequence >> 16) + (queue + UINT64_C(1)) * waiting->seed) * waiting->seed;
    return &waiting->chains[((block >> 32) + sequence) & (waiting->capacity - 1)];
}

/* Makes room for one more. */
static inline void waiting_reserve(struct waiting *waiting) {
    if (waiting->count + 1 >= waiting->capacity)
        waiting_grow(waiting);
}

/* The caller fills in the submission or end. */
static inline struct half *waiting_add(struct waiting *waiting, uint32_t *chain, uint32_t queue,
                                       uint64_t sequence, enum half_kind kind) {
    uint32_t index = waiting->first_free ? waiting->first_free : ++waiting->used;
    struct half *half = &waiting->halves[index];
    if (waiting->first_free)
        waiting->first_free = half->next;
    half->sequence = sequence;
    half->queue = queue;
    half->next = *chain;
    half->kind = kind;
    *chain = index;
    waiting->count++;
    return half;
}

/* The half stays readable until the next is added. */
static inline void waiting_remove(struct waiting *waiting, uint32_t *chain, struct half *half) {
    uint32_t index = (uint32_t)(half - waiting->halves);
    if (*chain == index) {
        *chain = half->next;
    } else {
        struct half *before = &waiting->halves[*chain];
        while (before->next != index)
            before = &waiting->halves[before->next];
        before->next = half->next;
    }
    half->next = waiting->first_free;
    half->kind = HALF_FREE;
    waiting->first_free = index;
    waiting->count--;
}

/* The first half of this command at or after `index` in a chain. */
static inline struct half *waiting_find(const struct waiting *waiting, uint32_t index, uint32_t queue,
                                        uint64_t sequence) {
    for (; index; index = waiting->halves[index].next)
        if (waiting->halves[index].sequence == sequence && waiting->halves[index].queue == queue)
            return &waiting->halves[index];
    return NULL;
}
