/* Chooses the ranges that are the program's steps. A family is the ranges whose paths differ only in their
 * numbers, such as "step 1" and "step 2". */
#include "report/scan/steps/loop.h"

/* From its first launch to its last, a family of steps holds this share of the launches. That rules out a
 * range around one part of each step. */
#define MIN_DENSITY 0.8
/* Fewer instances than this may be phases, such as "stage 1" to "stage 3". */
#define SURE_INSTANCES 8

struct family_use {
    const struct range_path *family;
    uint64_t instances, launches, time_ns;
    uint64_t first, last;         /* These count among the launches of all threads. */
    uint64_t own_first, own_last; /* These count among those of the thread that it first ran on. */
    uint32_t thread;
    bool has_one_thread;
};

static bool is_named_as_step(const struct range_path *family) {
    return g_regex_match_simple("step|iter|token|batch|frame|cycle|decode", family->name,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void add_launch(GHashTable *uses, const struct excerpt *excerpt, const struct excerpt_launch *launch,
                       uint64_t position, uint64_t own_position) {
    for (const struct range_path *family = launch->range ? launch->range->family : NULL; family;
         family = family->parent) {
        struct family_use *use = g_hash_table_lookup(uses, family);
        if (!use) {
            use = g_new(struct family_use, 1);
            *use = (struct family_use){family,
                                       GPOINTER_TO_UINT(g_hash_table_lookup(excerpt->instances, family)),
                                       .first = position,
                                       .own_first = own_position,
                                       .thread = launch->thread,
                                       .has_one_thread = true};
            g_hash_table_insert(uses, (void *)family, use);
        }
        use->launches++;
        use->time_ns += launch->duration_ns;
        use->last = position;
        use->own_last = own_position;
        use->has_one_thread &= use->thread == launch->thread;
    }
}

/* Another thread may launch a part of the step, as PyTorch's does for the backward pass. */
static bool is_dense(const struct family_use *use) {
    uint64_t extent = use->has_one_thread ? use->own_last - use->own_first : use->last - use->first;
    return (double)use->launches >= MIN_DENSITY * (double)(extent + 1);
}

static bool holds(const struct range_path *outer, const struct range_path *inner) {
    while (inner && inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

/* Steps are the outermost ranges, but not a few epochs or requests that each hold many steps. */
static bool prefers_inner(const struct family_use *outer, const struct family_use *inner) {
    if (is_named_as_step(outer->family) || 2 * inner->launches < outer->launches)
        return false;
    return is_named_as_step(inner->family) ||
           (outer->instances < SURE_INSTANCES && inner->instances >= 4 * outer->instances * outer->instances);
}

static int compare_uses(const void *left, const void *right) {
    const struct family_use *a = *(void *const *)left, *b = *(void *const *)right;
    return a->family->depth != b->family->depth ? (int)a->family->depth - (int)b->family->depth
                                                : (a->first > b->first) - (a->first < b->first);
}

static const struct family_use *choose_among(GPtrArray *possible) {
    const struct family_use *chosen = NULL;
    g_ptr_array_sort(possible, compare_uses);
    for (unsigned i = 0; i < possible->len; i++) {
        const struct family_use *use = possible->pdata[i];
        if (!chosen ||
            (holds(chosen->family, use->family) ? prefers_inner(chosen, use)
                                                : (double)use->launches * (double)use->time_ns >
                                                      (double)chosen->launches * (double)chosen->time_ns))
            chosen = use;
    }
    return chosen;
}

const struct range_path *loop_family_choose(const struct excerpt *excerpt, const struct main_loop *detected) {
    if (!g_hash_table_size(excerpt->instances))
        return NULL;
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);
    uint64_t launches = 0, time_ns = 0;
    for (unsigned i = 0; i < excerpt->launches->len; i++) {
        const struct excerpt_launch *launch = &g_array_index(excerpt->launches, struct excerpt_launch, i);
        if (launch->is_wait)
            continue;
        size_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(by_thread, GUINT_TO_POINTER(launch->thread)));
        g_hash_table_insert(by_thread, GUINT_TO_POINTER(launch->thread), GSIZE_TO_POINTER(own + 1));
        add_launch(uses, excerpt, launch, launches++, own);
        time_ns += launch->duration_ns;
    }
    g_autoptr(GPtrArray) possible = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, uses);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct family_use *use = value;
        if (use->instances >= LOOP_MIN_STEPS + excerpt->parts - 1 && is_dense(use) &&
            ((double)use->launches >= LOOP_MIN_LAUNCH_SHARE * (double)launches ||
             (double)use->time_ns > LOOP_MIN_TIME_SHARE * (double)time_ns))
            g_ptr_array_add(possible, value);
    }
    const struct family_use *chosen = choose_among(possible);
    if (!chosen || is_named_as_step(chosen->family))
        return chosen ? chosen->family : NULL;
    if (detected->kind == LOOP_NONE)
        return chosen->instances >= SURE_INSTANCES ? chosen->family : NULL;
    /* A range around each layer or each launch lies inside the loop that the kernels show. */
    return (double)chosen->instances / excerpt->share < 1.5 * (double)detected->count ? chosen->family : NULL;
}
