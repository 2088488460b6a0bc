#include "report/diff/sizes.h"

#include <math.h>

/* With more shapes than this, each has too few launches to show its spread. */
#define EXACT_SHAPES_MAX 64
/* As among the strata of the counters, there are 8 classes to each doubling of a size. */
#define CLASSES_PER_DOUBLING 8
/* Sizes without a counterpart are taken for the same launches, resized, if their numbers are this close. */
#define RESIZED_COUNT_SHARE 0.9

/* Launches find their counterparts in this order. The second serves a kernel whose group size was tuned. */
enum size_match {
    MATCH_SHAPE,
    MATCH_CLASS,
    MATCH_REST
};

static double finished(const struct launch_stats *stats) {
    return (double)(stats->launches - stats->unfinished);
}

static uint64_t key_of(const struct analysed_shape *shape, enum size_match match) {
    if (!shape || match == MATCH_REST)
        return 0;
    uint64_t key = 0;
    double items = 1;
    for (int i = 0; i < 3; i++) {
        key = ((key * UINT64_C(0x9e3779b97f4a7c15) + shape->groups[i]) * 1000003) + shape->local[i];
        items *= (double)MAX(shape->groups[i], 1) * (double)MAX(shape->local[i], 1);
    }
    return match == MATCH_SHAPE ? key * 1000003 + shape->slm_bytes
                                : (uint64_t)llround(CLASSES_PER_DOUBLING * log2(items));
}

/* The mean of the sum weighs the parts by all their launches, whether those were timed or not. */
static void add_times(struct launch_stats *sum, const struct launch_stats *part) {
    sum->min_ns = sum->timed ? MIN(sum->min_ns, part->min_ns) : part->min_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    sum->launches += part->launches - part->unfinished;
    sum->timed += part->timed;
    sum->total_ns += launch_stats_scaled_ns(part);
    sum->timed_ns = sum->timed >= sum->launches
                        ? sum->total_ns
                        : (uint64_t)((unsigned __int128)sum->total_ns * sum->timed / sum->launches);
    histogram_merge(&sum->durations, &part->durations);
}

static struct size_stratum *stratum_of(const GPtrArray *parts, const unsigned pass_counts[SIDE_COUNT]) {
    struct size_stratum *stratum = g_new0(struct size_stratum, 1);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        stratum->pass_counts[side] = pass_counts[side];
        stratum->passes[side] = g_new0(struct launch_stats, pass_counts[side]);
    }
    EACH (const struct timed_part, part, parts) {
        add_times(&stratum->runs[part->side], part->stats);
        add_times(&stratum->passes[part->side][part->pass], part->stats);
    }
    return stratum;
}

static void stratum_free(void *data) {
    struct size_stratum *stratum = data;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        histogram_clear(&stratum->runs[side].durations);
        for (unsigned i = 0; i < stratum->pass_counts[side]; i++)
            histogram_clear(&stratum->passes[side][i].durations);
        g_free(stratum->passes[side]);
    }
    g_free(stratum);
}

/* Returns lists of the parts that have one key, in the order of their first parts. */
static GPtrArray *group_parts(const GPtrArray *parts, enum size_match match) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    EACH (struct timed_part, part, parts) {
        void *key = GSIZE_TO_POINTER(key_of(part->shape, match));
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_key, key, group);
        }
        g_ptr_array_add(group, part);
    }
    return groups;
}

struct part_sums {
    double launches[SIDE_COUNT], time_ns[SIDE_COUNT];
};

static struct part_sums sum_parts(const GPtrArray *parts) {
    struct part_sums sums = {0};
    EACH (const struct timed_part, part, parts) {
        sums.launches[part->side] += finished(part->stats);
        sums.time_ns[part->side] += (double)launch_stats_scaled_ns(part->stats);
    }
    return sums;
}

/* What is left of both runs is compared if it is most of the kernel, or if it is the same launches at another
 * size. A few odd sizes that chance gave to each run are not alike, and count only in the total. */
static bool rest_is_comparable(struct part_sums rest, struct part_sums all, bool has_many_shapes,
                               const unsigned pass_counts[SIDE_COUNT]) {
    double before = rest.launches[BEFORE] / pass_counts[BEFORE],
           after = rest.launches[AFTER] / pass_counts[AFTER];
    return 2 * rest.time_ns[BEFORE] >= all.time_ns[BEFORE] || 2 * rest.time_ns[AFTER] >= all.time_ns[AFTER] ||
           (!has_many_shapes && fmin(before, after) >= RESIZED_COUNT_SHARE * fmax(before, after));
}

GPtrArray *sizes_match(const GArray *parts, const unsigned pass_counts[SIDE_COUNT]) {
    GPtrArray *strata = g_ptr_array_new_with_free_func(stratum_free);
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    for (unsigned i = 0; i < parts->len; i++)
        if (g_array_index(parts, struct timed_part, i).stats->timed)
            g_ptr_array_add(left, &g_array_index(parts, struct timed_part, i));
    struct part_sums all = sum_parts(left);
    bool has_many_shapes = false;
    for (enum size_match match = MATCH_SHAPE; match <= MATCH_REST; match++) {
        g_autoptr(GPtrArray) groups = group_parts(left, match);
        if (match == MATCH_SHAPE && (has_many_shapes = groups->len > EXACT_SHAPES_MAX))
            continue;
        g_ptr_array_set_size(left, 0);
        EACH (GPtrArray, group, groups) {
            struct part_sums sums = sum_parts(group);
            if (sums.launches[BEFORE] && sums.launches[AFTER] &&
                (match != MATCH_REST || rest_is_comparable(sums, all, has_many_shapes, pass_counts))) {
                g_ptr_array_add(strata, stratum_of(group, pass_counts));
                continue;
            }
            EACH (struct timed_part, part, group)
                g_ptr_array_add(left, part);
        }
    }
    return strata;
}
