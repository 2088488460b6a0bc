#include "report/diff/pairing.h"

#include <string.h>

const char *const pairing_basis_names[PAIRING_BASIS_COUNT] = {NULL,    "name",  "code",
                                                              "place", "sizes", "order"};

/* What can tell a kernel from its siblings. */
enum pairing_clue {
    CLUE_CODE = 1,
    CLUE_SIZES = 2,
    CLUE_LAUNCHES = 4,
    CLUE_FUNCTION = 8, /* with its file */
    CLUE_LINE = 16,
    CLUE_LEAST_SIZE = 32, /* It stays when sizes grow with the steps, and a run has more steps. */
};
#define CLUE_COUNT 6

struct candidate {
    const struct analysed_kernel *kernel;
    enum diff_side side;
    uint64_t clues[CLUE_COUNT]; /* A hash for each bit of enum pairing_clue, or 0 if it is not known. */
    struct candidate *partner;
    enum pairing_basis basis;
    unsigned unsure_group;
};

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t *clue_of(struct candidate *candidate, enum pairing_clue clue) {
    return &candidate->clues[__builtin_ctz(clue)];
}

/* Returns 0 if one of the clues is not known. */
static uint64_t key_of(const struct candidate *candidate, unsigned clues) {
    uint64_t key = 1;
    for (int i = 0; i < CLUE_COUNT; i++) {
        if (clues >> i & 1 && !candidate->clues[i])
            return 0;
        key = clues >> i & 1 ? mix(key, candidate->clues[i]) : key;
    }
    return key;
}

/* The numbers are those of lambdas and unnamed types in each demangler's spelling, and the one that ends the
 * name of a kernel that PyTorch generated. */
char *pairing_unnumbered(const char *name) {
    static GRegex *numbers;
    if (g_once_init_enter(&numbers))
        g_once_init_leave(&numbers,
                          g_regex_new("(?:#|\\$_)\\K\\d+|'(?:lambda|unnamed)\\K\\d*(?=')|^triton_.*_\\K\\d+$",
                                      G_REGEX_RAW, 0, NULL));
    char *result = g_regex_replace_literal(numbers, name, -1, 0, "*", 0, NULL);
    return result ? result : g_strdup(name);
}

/* Two checkouts lie in different folders, so only the file's own name counts. */
static void note_place(struct candidate *candidate) {
    const struct place *place = &candidate->kernel->place;
    if (!place_is_known(place))
        return;
    g_autofree char *function = pairing_unnumbered(place->function ? place->function : "");
    *clue_of(candidate, CLUE_FUNCTION) =
        mix(mix(1, g_str_hash(place->file ? basename(place->file) : "")), g_str_hash(function));
    *clue_of(candidate, CLUE_LINE) = place->line;
}

/* Where the driver did not show a kernel's instructions, its hash is that of its module, and says nothing. */
static struct candidate *candidate_new(const struct passes *run, const struct analysed_kernel *kernel,
                                       enum diff_side side) {
    struct candidate *candidate = g_memdup2(&(struct candidate){kernel, side}, sizeof *candidate);
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    uint64_t least_groups = UINT64_MAX;
    EACH (const struct analysed_variant, variant, kernel->variants) {
        if (variant->properties.code_bytes && variant->properties.code_bytes != TRACE_UNKNOWN)
            *clue_of(candidate, CLUE_CODE) += mix(1, variant->properties.code_hash);
        EACH (const struct analysed_shape, shape, variant->shapes) {
            uint64_t size = 1;
            for (int i = 0; i < 3; i++)
                size = mix(mix(size, shape->groups[i]), shape->local[i]);
            if (shape->groups[0] && g_hash_table_add(sizes, GSIZE_TO_POINTER(size)))
                *clue_of(candidate, CLUE_SIZES) += size;
            uint64_t groups = shape->groups[0] * MAX(shape->groups[1], 1) * MAX(shape->groups[2], 1);
            if (groups && (groups < least_groups ||
                           (groups == least_groups && size < *clue_of(candidate, CLUE_LEAST_SIZE)))) {
                least_groups = groups;
                *clue_of(candidate, CLUE_LEAST_SIZE) = size;
            }
        }
    }
    if (!*clue_of(candidate, CLUE_SIZES))
        *clue_of(candidate, CLUE_SIZES) = 1;
    *clue_of(candidate, CLUE_LAUNCHES) = 1 + kernel->stats.launches / run->count;
    note_place(candidate);
    return candidate;
}

static void join(struct candidate *first, struct candidate *second, enum pairing_basis basis) {
    first->partner = second;
    second->partner = first;
    first->basis = second->basis =
        first->kernel->symbol->hash == second->kernel->symbol->hash ? PAIRED_BY_NAME : basis;
}

static unsigned count_unpaired(const GPtrArray *candidates, enum diff_side side) {
    unsigned count = 0;
    EACH (const struct candidate, candidate, candidates)
        count += !candidate->partner && candidate->side == side;
    return count;
}

/* The unpaired candidates that agree in some clues. */
struct lookalikes {
    struct candidate *last[SIDE_COUNT];
    unsigned counts[SIDE_COUNT];
};

static GHashTable *find_lookalikes(const GPtrArray *candidates, unsigned clues) {
    GHashTable *by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH (struct candidate, candidate, candidates) {
        void *key = GSIZE_TO_POINTER(key_of(candidate, clues));
        if (candidate->partner || !key)
            continue;
        struct lookalikes *alike = g_hash_table_lookup(by_key, key);
        if (!alike)
            g_hash_table_insert(by_key, key, alike = g_new0(struct lookalikes, 1));
        alike->last[candidate->side] = candidate;
        alike->counts[candidate->side]++;
    }
    return by_key;
}

/* Returns the candidate of the second run that alone shares the clues with `first`, which no other of the
 * first run has. */
static struct candidate *sole_match(GHashTable *by_key, const struct candidate *first, unsigned clues) {
    const struct lookalikes *alike = g_hash_table_lookup(by_key, GSIZE_TO_POINTER(key_of(first, clues)));
    bool is_sole = alike && alike->counts[BEFORE] == 1 && alike->counts[AFTER] == 1;
    return is_sole && alike->last[BEFORE] == first ? alike->last[AFTER] : NULL;
}

static void pair_by(const GPtrArray *candidates, unsigned clues, enum pairing_basis basis) {
    g_autoptr(GHashTable) by_key = find_lookalikes(candidates, clues);
    EACH (struct candidate, first, candidates) {
        struct candidate *second = sole_match(by_key, first, clues);
        if (second)
            join(first, second, basis);
    }
}

/* Returns whether the clues give a partner to every candidate of the run that has fewer left. `renumbers`
 * says whether any of those has another name. */
static bool explains_all(const GPtrArray *family, unsigned clues, bool *renumbers) {
    g_autoptr(GHashTable) by_key = find_lookalikes(family, clues);
    unsigned matches = 0;
    *renumbers = false;
    EACH (const struct candidate, first, family) {
        const struct candidate *second = sole_match(by_key, first, clues);
        matches += second != NULL;
        *renumbers |= second && first->kernel->symbol->hash != second->kernel->symbol->hash;
    }
    return matches == MIN(count_unpaired(family, BEFORE), count_unpaired(family, AFTER));
}

/* Another size is no doubt about a pair, unless a sibling has the size that one of them had. */
static bool is_contradicted(GHashTable *by_sizes, const struct candidate *first,
                            const struct candidate *second) {
    const struct lookalikes *a = g_hash_table_lookup(by_sizes, GSIZE_TO_POINTER(key_of(first, CLUE_SIZES)));
    const struct lookalikes *b = g_hash_table_lookup(by_sizes, GSIZE_TO_POINTER(key_of(second, CLUE_SIZES)));
    return a != b && (a->counts[AFTER] || b->counts[BEFORE]);
}

/* Numbers follow the order of the source. So where both runs have equally many kernels left after the same
 * paired one, those correspond in their order. The family is sorted by run and by number. */
static void pair_by_order(const GPtrArray *family) {
    g_autoptr(GHashTable) by_sizes = find_lookalikes(family, CLUE_SIZES);
    g_autoptr(GHashTable) gaps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    struct candidate *anchors[SIDE_COUNT] = {NULL};
    EACH (struct candidate, candidate, family) {
        struct candidate **anchor = &anchors[candidate->side];
        if (candidate->partner) {
            *anchor = candidate->side == BEFORE ? candidate : candidate->partner;
            continue;
        }
        if (!g_hash_table_contains(gaps, *anchor))
            g_hash_table_insert(gaps, *anchor, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(gaps, *anchor), candidate);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, gaps);
    for (GPtrArray *gap; g_hash_table_iter_next(&each, NULL, (void **)&gap);) {
        unsigned half = count_unpaired(gap, BEFORE);
        bool fits = gap->len == 2 * half;
        for (unsigned i = 0; fits && i < half; i++)
            fits = !is_contradicted(by_sizes, gap->pdata[i], gap->pdata[half + i]);
        for (unsigned i = 0; fits && i < half; i++)
            join(gap->pdata[i], gap->pdata[half + i], PAIRED_BY_ORDER);
    }
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = *(void *const *)left, *b = *(void *const *)right;
    return a->side != b->side ? (int)a->side - (int)b->side
                              : strverscmp(a->kernel->symbol->name, b->kernel->symbol->name);
}

/* A family has the kernels whose names differ only in their numbers. Weak clues count only if they explain
 * all that is left: a new lambda often takes the line or the size of an old one. Lines that agree with the
 * numbers say nothing, since a new lambda as long as its neighbours gives just that. */
static void pair_family(GPtrArray *family) {
    g_ptr_array_sort(family, compare_candidates);
    pair_by(family, CLUE_CODE | CLUE_SIZES, PAIRED_BY_CODE);
    pair_by(family, CLUE_CODE, PAIRED_BY_CODE);
    pair_by(family, CLUE_CODE | CLUE_SIZES | CLUE_LAUNCHES, PAIRED_BY_CODE);
    pair_by(family, CLUE_FUNCTION, PAIRED_BY_PLACE);
    bool renumbers;
    if (explains_all(family, CLUE_FUNCTION | CLUE_LINE, &renumbers) && renumbers)
        pair_by(family, CLUE_FUNCTION | CLUE_LINE, PAIRED_BY_PLACE);
    if (count_unpaired(family, BEFORE) != count_unpaired(family, AFTER) ||
        explains_all(family, CLUE_SIZES, &renumbers))
        pair_by(family, CLUE_SIZES, PAIRED_BY_SIZES);
    if (count_unpaired(family, BEFORE) != count_unpaired(family, AFTER) &&
        explains_all(family, CLUE_SIZES | CLUE_LAUNCHES, &renumbers))
        pair_by(family, CLUE_SIZES | CLUE_LAUNCHES, PAIRED_BY_SIZES);
    if (count_unpaired(family, BEFORE) != count_unpaired(family, AFTER))
        pair_by(family, CLUE_LEAST_SIZE, PAIRED_BY_SIZES);
    pair_by_order(family);
}

static bool is_in_a_pass(const struct passes *run, const struct analysed_kernel *kernel) {
    EACH (const struct analysis, pass, run->each)
        if (analysis_find_kernel(pass, kernel->symbol->hash))
            return true;
    return false;
}

/* Returns lists of candidates, in the order of their first members. */
static GPtrArray *find_families(const GPtrArray *candidates) {
    GPtrArray *families = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH (struct candidate, candidate, candidates) {
        const struct symbol *symbol = candidate->kernel->symbol;
        g_autofree char *name = pairing_unnumbered(symbol->name);
        const char *key = g_str_equal(name, symbol->name) ? symbol->mangled : name;
        GPtrArray *family = g_hash_table_lookup(by_name, key);
        if (!family) {
            g_ptr_array_add(families, family = g_ptr_array_new());
            g_hash_table_insert(by_name, g_strdup(key), family);
        }
        g_ptr_array_add(family, candidate);
    }
    return families;
}

GArray *pairing_find(const struct passes *const runs[SIDE_COUNT]) {
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
    for (int side = AFTER; side >= BEFORE; side--)
        EACH (const struct analysed_kernel, kernel, runs[side]->whole->kernels)
            if (is_in_a_pass(runs[side], kernel))
                g_ptr_array_add(candidates, candidate_new(runs[side], kernel, side));
    g_autoptr(GPtrArray) families = find_families(candidates);
    EACH (GPtrArray, family, families)
        pair_family(family);
    /* A kernel that was renamed, or whose function was, still has its code. */
    pair_by(candidates, CLUE_CODE, PAIRED_BY_CODE);
    unsigned groups = 0;
    EACH (const GPtrArray, family, families) {
        unsigned group = count_unpaired(family, BEFORE) && count_unpaired(family, AFTER) ? ++groups : 0;
        EACH (struct candidate, candidate, family)
            candidate->unsure_group = candidate->partner ? 0 : group;
    }
    GArray *pairs = g_array_new(false, false, sizeof(struct kernel_pair));
    EACH (const struct candidate, candidate, candidates) {
        struct kernel_pair pair = {.basis = candidate->basis, .unsure_group = candidate->unsure_group};
        pair.kernels[candidate->side] = candidate->kernel;
        if (candidate->partner)
            pair.kernels[candidate->partner->side] = candidate->partner->kernel;
        if (!candidate->partner || candidate->side == AFTER)
            g_array_append_val(pairs, pair);
    }
    return pairs;
}
