/* Tries the ranges, the kernels of all threads together, and those of the busiest threads alone. */
#include "report/scan/steps/loop.h"

#define THREADS_TRIED 3

/* A loop as one sequence shows it. */
struct loop_trial {
    struct main_loop loop;
    double weight;
    bool is_exact;
};

static void sequence_fill(struct kernel_sequence *sequence, const struct excerpt *excerpt,
                          const struct main_loop *loop) {
    unsigned most = excerpt->launches->len;
    *sequence = (struct kernel_sequence){excerpt,
                                         0,
                                         g_new(const struct excerpt_launch *, most),
                                         g_new(uint16_t, most),
                                         g_new0(uint64_t, most + 1),
                                         g_new0(uint64_t, most + 1),
                                         g_new0(uint32_t, most + 1)};
    bool has_waited = false;
    for (unsigned i = 0; i < most; i++) {
        const struct excerpt_launch *launch = &g_array_index(excerpt->launches, struct excerpt_launch, i);
        if (loop->has_thread && launch->thread != loop->thread)
            continue;
        if (!launch->is_wait) {
            uint32_t at = sequence->length++;
            sequence->launches[at] = launch;
            sequence->tokens[at] = launch->token;
            sequence->hash_sums[at + 1] =
                sequence->hash_sums[at] + g_array_index(excerpt->hashes, uint64_t, launch->token);
            sequence->time_sums_ns[at + 1] = sequence->time_sums_ns[at] + launch->duration_ns;
            sequence->wait_sums[at + 1] = sequence->wait_sums[at] + has_waited;
        }
        has_waited = launch->is_wait;
    }
}

static void sequence_clear(struct kernel_sequence *sequence) {
    g_free(sequence->launches);
    g_free(sequence->tokens);
    g_free(sequence->hash_sums);
    g_free(sequence->time_sums_ns);
    g_free(sequence->wait_sums);
}

static struct loop_trial try_sequence(const struct excerpt *excerpt, struct main_loop loop) {
    struct loop_trial trial = {loop};
    struct kernel_sequence sequence;
    sequence_fill(&sequence, excerpt, &loop);
    g_autoptr(GArray) candidates = loop_candidates_find(&sequence);
    const struct loop_candidate *chosen = loop_candidates_choose(&sequence, candidates);
    if (chosen) {
        loop_from_candidate(&trial.loop, &sequence, chosen);
        trial.weight = (double)chosen->regular_launches * ((double)chosen->regular_ns + 1);
        trial.is_exact = !chosen->is_loose && chosen->regular >= 0.9 * chosen->turns;
    }
    sequence_clear(&sequence);
    return trial;
}

struct thread_use {
    uint32_t thread;
    uint64_t launches;
};

static int compare_threads(const void *left, const void *right) {
    const struct thread_use *a = left, *b = right;
    return (a->launches < b->launches) - (a->launches > b->launches);
}

/* The busiest thread comes first. */
static GArray *list_threads(const struct excerpt *excerpt) {
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *threads = g_array_new(false, false, sizeof(struct thread_use));
    for (unsigned i = 0, place = 0; i < excerpt->launches->len; i++) {
        const struct excerpt_launch *launch = &g_array_index(excerpt->launches, struct excerpt_launch, i);
        if (launch->is_wait)
            continue;
        if (!place || g_array_index(threads, struct thread_use, place - 1).thread != launch->thread)
            place = GPOINTER_TO_UINT(g_hash_table_lookup(places, GUINT_TO_POINTER(launch->thread)));
        if (!place) {
            g_array_append_val(threads, (struct thread_use){launch->thread});
            g_hash_table_insert(places, GUINT_TO_POINTER(launch->thread),
                                GUINT_TO_POINTER(place = threads->len));
        }
        g_array_index(threads, struct thread_use, place - 1).launches++;
    }
    g_array_sort(threads, compare_threads);
    return threads;
}

/* Threads that share the work of each step make one exact loop together. Threads that each run a loop of
 * their own do not, or one with more steps than any of them has. */
static bool prefers_thread(const struct loop_trial *own, const struct loop_trial *all) {
    if (own->loop.kind == LOOP_NONE || all->loop.kind == LOOP_NONE)
        return own->loop.kind != LOOP_NONE;
    double own_ns = (double)own->loop.last_ns - (double)own->loop.first_ns;
    double all_ns = (double)all->loop.last_ns - (double)all->loop.first_ns;
    return own_ns >= 0.7 * all_ns && 100 * own->weight >= all->weight &&
           (!all->is_exact || (double)all->loop.count > 1.2 * (double)own->loop.count);
}

static struct main_loop detect(const struct excerpt *excerpt, struct main_loop empty) {
    struct loop_trial all = try_sequence(excerpt, empty), best = {empty};
    g_autoptr(GArray) threads = list_threads(excerpt);
    empty.has_thread = true;
    for (unsigned i = 0; threads->len > 1 && i < MIN(threads->len, THREADS_TRIED); i++) {
        const struct thread_use *use = &g_array_index(threads, struct thread_use, i);
        if (use->launches < g_array_index(threads, struct thread_use, 0).launches / 10)
            break;
        empty.thread = use->thread;
        struct loop_trial own = try_sequence(excerpt, empty);
        best = own.weight > best.weight ? own : best;
    }
    return prefers_thread(&best, &all) ? best.loop : all.loop;
}

void main_loop_find(struct main_loop *loop, struct recorded_file *file) {
    *loop = (struct main_loop){LOOP_OF_RANGES};
    if (traces_selection(file->traces)->step_ranges)
        return;
    struct excerpt excerpt;
    uint16_t *tokens = g_new0(uint16_t, file->kernels->len);
    excerpt_read(&excerpt, file, tokens);
    *loop = detect(&excerpt, (struct main_loop){LOOP_NONE, tokens});
    loop->family = loop_family_choose(&excerpt, loop);
    loop->kind = loop->family ? LOOP_OF_RANGES : loop->kind;
    excerpt_clear(&excerpt);
}

void main_loop_clear(struct main_loop *loop) {
    g_clear_pointer(&loop->tokens, g_free);
}
