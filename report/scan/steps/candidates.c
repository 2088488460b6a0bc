/* Finds the grams that mark a loop: those between whose occurrences the program mostly launches the same
 * kernels. The order of the launches within a turn does not matter. */
#include "report/scan/steps/loop.h"

#include <string.h>

#define MIN_REGULAR_SHARE 0.75
/* Few turns are enough only if they have this many launches together. */
#define MIN_LAUNCHES 6

/* A loose loop's backbone is the kernels that are launched equally often in this share of its turns. */
#define BACKBONE_SHARE 0.85
#define BACKBONE_MIN_SIGHTINGS 12
#define LOOSE_TRIES 8

static unsigned hash_gram(const void *gram) {
    return (unsigned)(GPOINTER_TO_SIZE(gram) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static bool is_turn(const struct kernel_sequence *sequence, uint32_t from, uint32_t until) {
    return sequence->excerpt->parts == 1 || sequence->launches[from]->part == sequence->launches[until]->part;
}

static void add_regular_turn(struct loop_candidate *candidate, const struct kernel_sequence *sequence,
                             uint32_t from, uint32_t until) {
    if (!candidate->regular++)
        candidate->regular_from = from;
    candidate->regular_until = until;
    candidate->example = from;
    candidate->length = until - from;
    candidate->regular_launches += until - from;
    candidate->regular_ns += sequence->time_sums_ns[until] - sequence->time_sums_ns[from];
    candidate->waited += sequence->wait_sums[until] != sequence->wait_sums[from];
}

static bool marks_loop(const struct loop_candidate *candidate) {
    return candidate->regular + 1 >= LOOP_MIN_STEPS &&
           candidate->regular >= MIN_REGULAR_SHARE * candidate->turns &&
           candidate->regular_launches + candidate->length >= MIN_LAUNCHES - (candidate->length == 1);
}

/* Numbers the grams of this length, and returns how many differ. `numbers` comes with those of the grams that
 * are a token shorter, which mostly tell the number without a search. */
static uint32_t number_grams(const struct kernel_sequence *sequence, unsigned tokens, uint32_t *numbers,
                             uint32_t shorter_count) {
    g_autoptr(GHashTable) known = g_hash_table_new(hash_gram, NULL);
    g_autofree struct {
        uint64_t gram;
        uint32_t number;
    } *latest = g_malloc0_n(shorter_count, sizeof *latest);
    uint64_t gram = 0;
    for (uint32_t i = 0; i < sequence->length; i++) {
        gram = (gram << 16 | sequence->tokens[i]) & gram_mask(tokens);
        if (latest[numbers[i]].gram != gram) {
            uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(known, GSIZE_TO_POINTER(gram)));
            if (!number)
                g_hash_table_insert(known, GSIZE_TO_POINTER(gram),
                                    GUINT_TO_POINTER(number = g_hash_table_size(known) + 1));
            latest[numbers[i]].gram = gram;
            latest[numbers[i]].number = number - 1;
        }
        numbers[i] = latest[numbers[i]].number;
    }
    return g_hash_table_size(known);
}

/* The first pass finds each gram's commonest turn by a majority vote, and the second counts it. */
static void measure_grams(const struct kernel_sequence *sequence, unsigned tokens, const uint32_t *numbers,
                          struct loop_candidate *all) {
    uint64_t gram = 0;
    for (uint32_t i = 0; i < sequence->length; i++) {
        struct loop_candidate *it = &all[numbers[i]];
        gram = (gram << 16 | sequence->tokens[i]) & gram_mask(tokens);
        if (!it->count++) {
            *it = (struct loop_candidate){gram, tokens, .count = 1, .first = i};
        } else if (is_turn(sequence, it->last, i)) {
            uint64_t signature = sequence->hash_sums[i] - sequence->hash_sums[it->last];
            it->signature = it->votes ? it->signature : signature;
            it->votes += signature == it->signature ? 1 : (uint32_t)-1;
            it->turns++;
        }
        it->last = i;
    }
    for (uint32_t i = 0; i < sequence->length; i++) {
        struct loop_candidate *it = &all[numbers[i]];
        if (i != it->first && sequence->hash_sums[i] - sequence->hash_sums[it->last] == it->signature &&
            is_turn(sequence, it->last, i))
            add_regular_turn(it, sequence, it->last, i);
        it->last = i;
    }
}

/* This is how one kernel appears in the turns of a loose loop. */
struct turn_count {
    uint32_t now, usual, votes, agreeing;
};

enum loose_pass {
    PASS_VOTE,
    PASS_COUNT,
    PASS_JUDGE,
};

static bool is_backbone(const struct turn_count *count, const struct loop_candidate *candidate) {
    return count->agreeing >= BACKBONE_SHARE * candidate->turns;
}

/* Returns how many kernels of the backbone the turn launches as often as usual. */
static uint32_t pass_turn(const struct kernel_sequence *sequence, const struct loop_candidate *candidate,
                          struct turn_count *counts, uint32_t from, uint32_t until, enum loose_pass pass) {
    uint32_t matches = 0;
    for (uint32_t i = from; i < until; i++)
        counts[sequence->tokens[i]].now++;
    for (uint32_t i = from; i < until; i++) {
        struct turn_count *count = &counts[sequence->tokens[i]];
        if (count->now && pass == PASS_VOTE) {
            count->usual = count->votes ? count->usual : count->now;
            count->votes += count->now == count->usual ? 1 : (uint32_t)-1;
        } else if (count->now && count->now == count->usual) {
            count->agreeing += pass == PASS_COUNT;
            matches += is_backbone(count, candidate);
        }
        count->now = 0;
    }
    return matches;
}

/* Returns the number of kernels in the backbone, or 0 if chance could have made it. Among many kernels that
 * run in a random order, some keep their count for a few turns. */
static uint32_t measure_backbone(const struct kernel_sequence *sequence,
                                 const struct loop_candidate *candidate, const struct turn_count *counts) {
    uint64_t kernels = 0, launches = 0;
    for (unsigned token = 0; token < sequence->excerpt->hashes->len; token++) {
        kernels += is_backbone(&counts[token], candidate);
        launches += is_backbone(&counts[token], candidate) ? counts[token].usual * counts[token].agreeing : 0;
    }
    bool is_certain =
        kernels > 1 && (kernels - 1) * candidate->turns >= BACKBONE_MIN_SIGHTINGS &&
        (candidate->turns >= BACKBONE_MIN_SIGHTINGS || 2 * launches >= candidate->last - candidate->first);
    return is_certain ? (uint32_t)kernels : 0;
}

static int compare_lengths(const void *left, const void *right) {
    const uint32_t *a = left, *b = right;
    return (a[1] > b[1]) - (a[1] < b[1]);
}

/* A step may launch some kernels only now and then, or run an inner loop until it converges. */
static bool measure_loosely(const struct kernel_sequence *sequence, struct loop_candidate *candidate) {
    g_autofree struct turn_count *counts = g_new0(struct turn_count, sequence->excerpt->hashes->len);
    g_autoptr(GArray) turns = g_array_new(false, false, 2 * sizeof(uint32_t));
    *candidate = (struct loop_candidate){
        candidate->gram, 1, candidate->count, candidate->first, candidate->last, candidate->turns,
        .is_loose = true};
    uint32_t backbone = 0;
    for (enum loose_pass pass = PASS_VOTE; pass <= PASS_JUDGE; pass++) {
        for (uint32_t from = candidate->first, until = from + 1; until <= candidate->last; until++) {
            if (sequence->tokens[until] != candidate->gram)
                continue;
            if (is_turn(sequence, from, until) &&
                5 * pass_turn(sequence, candidate, counts, from, until, pass) >= 4 * backbone &&
                pass == PASS_JUDGE) {
                add_regular_turn(candidate, sequence, from, until);
                g_array_append_vals(turns, (uint32_t[]){from, until - from}, 1);
            }
            from = until;
        }
        if (pass == PASS_COUNT && !(backbone = measure_backbone(sequence, candidate, counts)))
            return false;
    }
    if (!turns->len)
        return false;
    g_array_sort(turns, compare_lengths);
    const uint32_t *median = (const uint32_t *)turns->data + turns->len / 2 * 2;
    candidate->example = median[0];
    candidate->length = median[1];
    return marks_loop(candidate);
}

static int compare_counts(const void *left, const void *right) {
    const struct loop_candidate *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : (a->first > b->first) - (a->first < b->first);
}

/* Kernels of a backbone run equally often, so the counts that most kernels share are tried first. */
static void add_loose_candidates(GArray *found, const struct kernel_sequence *sequence,
                                 struct loop_candidate *kernels, uint32_t count) {
    qsort(kernels, count, sizeof *kernels, compare_counts);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        bool is_found = false;
        for (; end < count && kernels[end].count == kernels[first].count; end++) {
            is_found |= marks_loop(&kernels[end]);
            kernels[end].votes = 0;
        }
        kernels[first].votes = is_found || kernels[first].count < LOOP_MIN_STEPS ? 0 : end - first;
    }
    for (unsigned tries = 0; tries < LOOSE_TRIES; tries++) {
        struct loop_candidate *best = NULL;
        for (uint32_t i = 0; i < count; i++)
            best = kernels[i].votes > (best ? best->votes : 0) ? &kernels[i] : best;
        if (!best)
            return;
        if (measure_loosely(sequence, best))
            g_array_append_val(found, *best);
    }
}

GArray *loop_candidates_find(const struct kernel_sequence *sequence) {
    GArray *found = g_array_new(false, false, sizeof(struct loop_candidate));
    g_autofree uint32_t *numbers = g_new(uint32_t, sequence->length);
    for (uint32_t i = 0; i < sequence->length; i++)
        numbers[i] = sequence->tokens[i];
    uint32_t count = sequence->excerpt->hashes->len;
    for (unsigned tokens = 1; tokens <= GRAM_MAX_TOKENS && sequence->length; tokens++) {
        count = number_grams(sequence, tokens, numbers, count);
        g_autofree struct loop_candidate *all = g_new0(struct loop_candidate, count);
        measure_grams(sequence, tokens, numbers, all);
        for (uint32_t i = 0; i < count; i++)
            if (marks_loop(&all[i]))
                g_array_append_val(found, all[i]);
        if (tokens == 1)
            add_loose_candidates(found, sequence, all, count);
        /* Where nearly all grams differ, no longer one can occur often. */
        if (count > sequence->length / 2 + GRAM_MAX_TOKENS)
            break;
    }
    return found;
}
