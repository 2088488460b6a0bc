#include "report/diff/completeness.h"

#include "report/read/catalog.h"

static const char *name_of(const struct passes *run) {
    return traces_name(run->whole->traces);
}

/* --step sets an end too, but a run that hung has fewer steps. */
static bool has_chosen_end(const struct analysis *analysis) {
    const struct selection *selection = traces_selection(analysis->traces);
    return selection->has_to && !selection_has_steps(selection);
}

/* A server is usually ended by a signal. With --to, its end does not matter if it came later. */
static bool ends_after_selection(const struct analysis *pass, const struct process *process) {
    const struct selection *selection = traces_selection(pass->traces);
    return has_chosen_end(pass) && process->end_ns - traces_origin_ns(pass->traces) >= selection->to_ns;
}

/* A helper is a process that is no rank and launched nothing. */
static const struct process *find_unfinished(const struct passes *run, bool among_helpers) {
    EACH (const struct analysis, pass, run->each)
        EACH (const struct process, process, pass->processes)
            if (!process->finished && !ends_after_selection(pass, process) &&
                among_helpers == (process->rank == TRACE_UNKNOWN && !process->usage.launches))
                return process;
    return NULL;
}

/* A program may kill its helpers as a matter of course, and then does so in both runs. */
static void check_processes(const struct passes *run, const struct passes *other, GPtrArray *reasons) {
    const struct process *process = find_unfinished(run, false);
    if (!process && !find_unfinished(other, true))
        process = find_unfinished(run, true);
    if (process)
        g_ptr_array_add(reasons,
                        g_strdup_printf("%s did not finish, so its totals are partial.", name_of(run)));
}

/* A watchdog may end a program that hangs with a normal exit. */
static void check_launches(const struct passes *run, const struct passes *other, GPtrArray *reasons) {
    if (!run->whole->all.unfinished || other->whole->all.unfinished || has_chosen_end(run->whole))
        return;
    EACH (const struct analysed_kernel, kernel, run->whole->kernels) {
        if (kernel->stats.unfinished) {
            g_ptr_array_add(
                reasons, g_strdup_printf("In %s, a launch of %s never ended.", name_of(run), kernel->label));
            return;
        }
    }
}

static void check_files(const struct passes *run, GPtrArray *reasons) {
    bool is_damaged = false, lacks_ranks = false;
    EACH (const struct trace_entry, entry, traces_catalog(run->whole->traces)->entries)
        is_damaged |= entry->wanted && entry->problem;
    EACH (const struct loss, loss, run->whole->losses)
        is_damaged |= g_str_equal(loss->what, "chunks");
    EACH (const struct analysis, pass, run->each)
        lacks_ranks |= pass->job.missing->len > 0;
    if (is_damaged)
        g_ptr_array_add(
            reasons, g_strdup_printf("A file of %s is damaged, so launches may be missing.", name_of(run)));
    if (lacks_ranks)
        g_ptr_array_add(reasons, g_strdup_printf("%s has no file of some ranks.", name_of(run)));
}

/* Returns how many commands, or executions of lists, a pass has no record of. */
static double unrecorded(const struct passes *run) {
    static const char *const kinds[] = {"launches", "commands", "commands of regular lists",
                                        "executions of lists", NULL};
    double count = 0;
    EACH (const struct loss, loss, run->whole->losses)
        count += g_strv_contains(kinds, loss->what) ? (double)loss->count : 0;
    return count / run->count;
}

static bool is_filtered(const struct passes *run) {
    EACH (const struct analysis, pass, run->each)
        if (!pass->summary.filtered)
            return false;
    return true;
}

static void check_recording(const struct passes *run, const struct passes *other, GPtrArray *reasons) {
    if (unrecorded(run) > (1 + CHANGE_FLOOR_SHARE) * unrecorded(other))
        g_ptr_array_add(reasons, g_strdup_printf("%s lost more launches than the other run.", name_of(run)));
    if (is_filtered(run) && !is_filtered(other) &&
        !selection_has_patterns(traces_selection(run->whole->traces)))
        g_ptr_array_add(reasons,
                        g_strdup_printf("Only %s was recorded with --kernel or --exclude. Give the same "
                                        "option to zeprof diff.",
                                        name_of(run)));
}

void completeness_check(const struct passes *const runs[SIDE_COUNT], GPtrArray *reasons) {
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct passes *run = runs[side], *other = runs[side == BEFORE ? AFTER : BEFORE];
        check_processes(run, other, reasons);
        check_launches(run, other, reasons);
        check_files(run, reasons);
        check_recording(run, other, reasons);
    }
}
