#include "report/diff/gate.h"

#include <math.h>

/* Counters miss some kernels in most runs, so a gate on one asks only for this share of the time. */
#define COUNTER_JUDGED_SHARE 0.5

const char *const gate_outcome_names[GATE_OUTCOME_COUNT] = {NULL, "passed", "failed", "undecided"};

static void count(struct gate *gate, const struct change *change, double limit_percent) {
    gate->failures += change_fails(change, limit_percent);
    gate->doubts += change->verdict == VERDICT_UNCHANGED && !isnan(limit_percent) &&
                    change->percent > fmax(limit_percent, 100 * CHANGE_FLOOR_SHARE);
}

static bool is_judged(const struct change *change) {
    return change_is_called(change) || change->verdict == VERDICT_UNCHANGED;
}

static void check_kernels(struct gate *gate, const struct diff *diff) {
    bool has_common = false;
    double common_ns = 0, judged_ns = 0;
    const struct kernel_diff *untimed = NULL;
    EACH (const struct kernel_diff, entry, diff->kernels) {
        double time_ns = fmax(entry->total_ns[AFTER], 0);
        if (entry->after && (isnan(entry->total_ns[AFTER]) || isnan(entry->total_ns[BEFORE])))
            untimed = entry;
        if (entry->paired_by == PAIRED_NOT && !entry->group)
            continue;
        has_common = true;
        common_ns += time_ns;
        judged_ns += is_judged(entry->group ? &entry->group->total : &entry->change) ? time_ns : 0;
    }
    if (!has_common)
        g_ptr_array_add(gate->lacking, g_strdup("The runs have no kernel in common."));
    else if (diff->is_time && untimed)
        g_ptr_array_add(gate->lacking,
                        g_strdup_printf("%s has no times in one of the runs. Leave it out with "
                                        "--exclude @%s, or time more of its launches.",
                                        untimed->kernel->label, untimed->kernel->id));
    else if (!diff->partial->len && (judged_ns < COUNTER_JUDGED_SHARE * common_ns || judged_ns == 0))
        g_ptr_array_add(
            gate->lacking,
            g_strdup_printf("The kernels that can be compared by %s have only %.0f%% of the time.",
                            diff->metric, common_ns ? floor(100 * judged_ns / common_ns) : 0));
}

static void check_copies(struct gate *gate, const struct diff *diff) {
    EACH (const struct transfer_diff, entry, diff->transfers)
        if (entry->time.verdict == VERDICT_UNMEASURED || (entry->after && isnan(entry->time.after)))
            g_ptr_array_add(gate->lacking, g_strdup_printf("The %s copies have no times in one of the runs.",
                                                           entry->transfer->kind));
}

static void check_steps(struct gate *gate, const struct diff *diff) {
    static const char remedy[] = "Put a range around each step, and name it with --steps.";
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++)
        if (!diff->steps.of[side]) {
            g_ptr_array_add(
                gate->lacking,
                g_strdup_printf("%s has no steps. %s", traces_name(diff->runs[side]->whole->traces), remedy));
            return;
        }
    if (!is_judged(&diff->steps.time))
        g_ptr_array_add(gate->lacking,
                        g_strdup_printf("The steps of the runs are turns of different loops. %s", remedy));
}

struct gate gate_judge(const struct diff *diff, struct gate_limits limits) {
    struct gate gate = {limits, .lacking = g_ptr_array_new_with_free_func(g_free)};
    if (isnan(limits.kernels_percent) && isnan(limits.copies_percent) && isnan(limits.steps_percent))
        return gate;
    count(&gate, &diff->kernels_total, limits.kernels_percent);
    count(&gate, &diff->steps.time, limits.steps_percent);
    count(&gate, &diff->copies_total_ns, limits.copies_percent);
    EACH (const struct kernel_diff, entry, diff->kernels)
        count(&gate, &entry->change, limits.kernels_percent);
    EACH (const struct unsure_group, group, diff->unsure)
        count(&gate, &group->total, limits.kernels_percent);
    EACH (const struct transfer_diff, entry, diff->transfers)
        count(&gate, &entry->time, limits.copies_percent);
    EACH (const char, reason, diff->partial)
        g_ptr_array_add(gate.lacking, g_strdup(reason));
    if (!isnan(limits.kernels_percent))
        check_kernels(&gate, diff);
    if (!isnan(limits.copies_percent))
        check_copies(&gate, diff);
    if (!isnan(limits.steps_percent))
        check_steps(&gate, diff);
    gate.outcome = gate.failures ? GATE_FAILED : gate.lacking->len ? GATE_UNDECIDED : GATE_PASSED;
    return gate;
}

void gate_clear(struct gate *gate) {
    g_clear_pointer(&gate->lacking, g_ptr_array_unref);
}
