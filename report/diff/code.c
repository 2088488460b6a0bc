#include "report/diff/code.h"

#include "report/code/profile.h"

/* These bound the time of a diff after a change of compiler, and the length of one kernel's list. */
#define KERNELS_MAX 50
#define LOOPS_MAX 16

/* Adds to a figure of one run, which is 0 in the other unless that has it too. */
static void add(GArray *figures, enum diff_side side, const char *name, double value, bool is_headline) {
    name = g_intern_string(name);
    unsigned index = 0;
    while (index < figures->len && g_array_index(figures, struct detail, index).name != name)
        index++;
    if (index == figures->len)
        g_array_append_vals(figures, &(struct detail){name, "", .headline = is_headline}, 1);
    struct change *change = &g_array_index(figures, struct detail, index).change;
    *(side == BEFORE ? &change->before : &change->after) += value;
}

static void add_named(GArray *figures, enum diff_side side, const char *prefix, const char *name,
                      double value, bool is_headline) {
    g_autofree char *whole = g_strconcat(prefix, name, NULL);
    add(figures, side, whole, value, is_headline);
}

static void add_totals(GArray *figures, enum diff_side side, const char *prefix,
                       const struct code_totals *totals) {
    bool is_loop = *prefix;
    add_named(figures, side, prefix, "instructions", totals->instructions, true);
    add_named(figures, side, prefix, "peak_live_registers", totals->peak_live_registers, !is_loop);
    add_named(figures, side, prefix, "emulated", totals->emulated, true);
    g_autofree char *mix = g_strconcat(prefix, "mix: ", NULL);
    for (enum mix_class class = 0; class < MIX_COUNT; class ++)
        add_named(figures, side, mix, mix_class_names[class], totals->mix[class],
                  class == MIX_SPILL || (!is_loop && (class == MIX_FP64 || class == MIX_MATH ||
                                                      class == MIX_XMX || class == MIX_BARRIER)));
}

/* Loops are numbered in the order of the code, and compared one by one only if both runs have equally many.
 */
static void add_profile(GArray *figures, enum diff_side side, const struct code_profile *profile,
                        bool with_loops) {
    add_totals(figures, side, "", &profile->totals);
    add(figures, side, "loops", profile->model->flow->loop_count, true);
    for (unsigned i = 0; with_loops && i < MIN(profile->model->flow->loop_count, LOOPS_MAX); i++) {
        g_autofree char *prefix = g_strdup_printf("loop %u: ", i + 1);
        add_totals(figures, side, prefix, &profile->loops[i].totals);
    }
    for (unsigned i = 0; i < profile->messages->len; i++) {
        g_autofree char *message =
            code_describe(profile->model, g_array_index(profile->messages, uint32_t, i));
        add_named(figures, side, "messages: ", message, 1, true);
    }
    EACH (const struct finding, finding, profile->findings)
        add_named(figures, side, "findings: ", finding->rule, 1, true);
}

static void compare_profiles(GArray *figures, const struct code_profile *before,
                             const struct code_profile *after) {
    if (before->model->failure || after->model->failure)
        return;
    bool with_loops = before->model->flow->loop_count == after->model->flow->loop_count;
    add_profile(figures, BEFORE, before, with_loops);
    add_profile(figures, AFTER, after, with_loops);
    for (unsigned i = 0; i < figures->len; i++) {
        struct detail *figure = &g_array_index(figures, struct detail, i);
        figure->change = change_judge(figure->change.before, figure->change.after, 0,
                                      g_str_has_suffix(figure->name, "mix: xmx"));
    }
}

/* As for the properties, the binary that took the most time stands for a kernel. */
void code_compare(struct diff *diff) {
    struct modules *modules[SIDE_COUNT] = {modules_new(diff->before->traces),
                                           modules_new(diff->after->traces)};
    unsigned compared = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        if (!entry->before || !entry->after)
            continue;
        const struct analysed_variant *first = entry->before->variants->pdata[0],
                                      *second = entry->after->variants->pdata[0];
        if (first->properties.code_hash == second->properties.code_hash || !first->properties.binary_hash ||
            !second->properties.binary_hash || compared++ >= KERNELS_MAX)
            continue;
        struct code_profile *before = code_profile_of_variant(modules[BEFORE], first);
        struct code_profile *after = code_profile_of_variant(modules[AFTER], second);
        compare_profiles(entry->code, before, after);
        code_profile_free(before);
        code_profile_free(after);
    }
    modules_free(modules[BEFORE]);
    modules_free(modules[AFTER]);
}
