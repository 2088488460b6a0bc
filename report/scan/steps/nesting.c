/* Chooses the main loop among all loops. Of loops that follow each other, as prefill and decode do, it is the
 * one with the most launches and time. Of nested loops it may be either: 12 layers inside each of 200 tokens
 * and a checkpoint after every 50 of 200 steps have the same form. */
#include "report/scan/steps/loop.h"

/* Candidates whose counts differ by less than this factor mark the same loop. */
#define LEVEL_FACTOR 1.75
#define MOST_TURNS 0.9

/* A level is the candidates that mark one loop of a nest. */
struct loop_level {
    const struct loop_candidate *marker;
    uint32_t first, last; /* Its kernels that run once a turn are seen from here to there. */
};

static double weight(const struct loop_candidate *candidate) {
    return (double)candidate->regular_launches * ((double)candidate->regular_ns + 1);
}

static bool is_nested(const struct loop_candidate *a, const struct loop_candidate *b) {
    double shared = (double)MIN(a->regular_until, b->regular_until) - MAX(a->regular_from, b->regular_from);
    return 2 * shared >= MAX(a->regular_until - a->regular_from, b->regular_until - b->regular_from);
}

/* One kernel is a safer marker than several, which a second queue may run in another order. */
static double merit(const struct loop_candidate *candidate) {
    double balance = 2.0 * candidate->regular - candidate->turns;
    return candidate->tokens == 1 ? balance : balance - 1.5 - 0.1 * candidate->tokens;
}

static uint32_t count_in_example(const struct kernel_sequence *sequence, const struct loop_candidate *inner,
                                 const struct loop_candidate *outer) {
    uint64_t gram = 0;
    uint32_t count = 0;
    for (uint32_t i = outer->example - MIN(outer->example, GRAM_MAX_TOKENS);
         i < outer->example + outer->length; i++) {
        gram = gram << 16 | sequence->tokens[i];
        count += i >= outer->example && (gram & gram_mask(inner->tokens)) == inner->gram;
    }
    return count;
}

/* The outer loop is the main one if it has enough turns, compared with the inner turns in each of them. Each
 * sign moves the bar by a factor. */
static bool prefers_outer(const struct kernel_sequence *sequence, const struct loop_candidate *inner,
                          const struct loop_level *level) {
    const struct loop_candidate *outer = level->marker;
    uint32_t repeats = count_in_example(sequence, inner, outer);
    double bar = 0.5;
    /* People ask for a checkpoint every 10, 25 or 100 steps. */
    if (repeats % 5 == 0)
        bar *= 16;
    /* A program seldom ends in the middle of a step, but often between two checkpoints. */
    if (outer->is_loose ||
        (sequence->excerpt->parts == 1 && (uint64_t)repeats * outer->count != inner->count && repeats > 4))
        bar *= 8;
    /* A checkpoint stands on one side of the inner loop, and a step often has kernels on both. */
    if (level->first < inner->first && level->last > inner->last)
        bar /= 16;
    /* A program tends to wait once a step. A wait after every kernel says nothing. */
    uint32_t waits = sequence->wait_sums[inner->regular_until] - sequence->wait_sums[inner->regular_from];
    bool inner_waits = inner->waited >= MOST_TURNS * inner->regular;
    if (inner_waits && waits < MOST_TURNS * (inner->regular_until - inner->regular_from))
        bar *= 32;
    else if (!inner_waits && outer->waited >= MOST_TURNS * outer->regular)
        bar /= 8;
    return outer->count / sequence->excerpt->share >= bar * inner->count / outer->count;
}

static int compare_counts(const void *left, const void *right) {
    const struct loop_candidate *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : (a->first > b->first) - (a->first < b->first);
}

static void add_to_level(struct loop_level *level, const struct loop_candidate *candidate) {
    if (!level->marker || merit(candidate) > merit(level->marker))
        level->marker = candidate;
    if (candidate->tokens == 1) {
        level->first = MIN(level->first, candidate->first);
        level->last = MAX(level->last, candidate->last);
    }
}

static bool is_main(const struct kernel_sequence *sequence, const struct loop_candidate *candidate) {
    double whole = (candidate->regular + 1.0) / candidate->regular;
    return whole * (double)candidate->regular_launches >= LOOP_MIN_LAUNCH_SHARE * sequence->length ||
           (whole * (double)candidate->regular_ns >
                LOOP_MIN_TIME_SHARE * (double)sequence->time_sums_ns[sequence->length] &&
            candidate->regular_launches >= 8);
}

const struct loop_candidate *loop_candidates_choose(const struct kernel_sequence *sequence,
                                                    GArray *candidates) {
    g_array_sort(candidates, compare_counts);
    const struct loop_candidate *all = (const void *)candidates->data, *heaviest = NULL, *chosen = NULL;
    for (unsigned i = 0; i < candidates->len; i++)
        heaviest = !heaviest || weight(&all[i]) > weight(heaviest) ? &all[i] : heaviest;
    for (unsigned i = 0; i < candidates->len;) {
        struct loop_level level = {.first = UINT32_MAX};
        for (; i < candidates->len && (!level.marker || all[i].count * LEVEL_FACTOR > level.marker->count);
             i++)
            if (is_nested(&all[i], heaviest))
                add_to_level(&level, &all[i]);
        if (level.marker && (!chosen || prefers_outer(sequence, chosen, &level)))
            chosen = level.marker;
    }
    return chosen && is_main(sequence, chosen) ? chosen : NULL;
}
