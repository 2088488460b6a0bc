#include "report/diff/steps.h"

#include "report/diff/durations.h"
#include "report/model/steps.h"

#include <math.h>

/* Fusing kernels changes the launches of a step, and a longer run changes the number of steps. If both change
 * by this factor in opposite directions, the runs' steps are different loops, such as tokens and layers. */
#define OTHER_LOOP_FACTOR 1.5

static bool are_other_loops(const struct steps *first, const struct steps *second) {
    double counts = (double)second->count / (double)first->count;
    double launches = (double)MAX(second->launches, 1) / (double)MAX(first->launches, 1);
    return (counts >= OTHER_LOOP_FACTOR && launches <= 1 / OTHER_LOOP_FACTOR) ||
           (launches >= OTHER_LOOP_FACTOR && counts <= 1 / OTHER_LOOP_FACTOR);
}

static struct launch_stats as_launches(const struct histogram *durations) {
    return (struct launch_stats){.launches = durations->count,
                                 .timed = durations->count,
                                 .timed_ns = durations->total_ns,
                                 .min_ns = durations->min_ns,
                                 .max_ns = durations->max_ns,
                                 .durations = *durations};
}

void steps_compare(struct diff *diff) {
    const unsigned pass_counts[SIDE_COUNT] = {diff->runs[BEFORE]->each->len, diff->runs[AFTER]->each->len};
    g_autofree struct launch_stats *stats =
        g_new(struct launch_stats, pass_counts[BEFORE] + pass_counts[AFTER]);
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct timed_part));
    const struct steps *first = NULL;
    bool are_unlike = false;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < pass_counts[side]; i++) {
            const struct steps *steps = ((const struct analysis *)diff->runs[side]->each->pdata[i])->steps;
            if (!steps)
                continue;
            first = first ? first : steps;
            are_unlike |= are_other_loops(first, steps);
            diff->steps.of[side] = diff->steps.of[side] ? diff->steps.of[side] : steps;
            stats[parts->len] = as_launches(&steps->durations);
            g_array_append_vals(parts, &(struct timed_part){&stats[parts->len], NULL, side, i}, 1);
        }
    }
    struct duration_comparison durations;
    durations_measure(&durations, parts, pass_counts, FALSE_ALARM_RISK);
    struct change *time = &diff->steps.time;
    *time = durations_judge(&durations, NULL);
    if (are_unlike)
        *time = change_judge(durations.plain_ns[BEFORE], durations.plain_ns[AFTER], NAN, false);
    durations_clear(&durations);
}
