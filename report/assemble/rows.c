#include "report/assemble/assemble.h"
#include "report/scan/stacks.h"

#include <inttypes.h>

static void row_free(void *data) {
    struct row *row = data;
    /* The launch_stats of a variant's or shape's row is a shallow copy. */
    if (!row->variant)
        launch_stats_clear(&row->stats);
    g_free((void *)row->stack);
    g_free(row->key);
    g_free(row);
}

static struct row *add_row(struct analysis *analysis, struct row row) {
    struct row *copy = g_memdup2(&row, sizeof row);
    g_ptr_array_add(analysis->rows, copy);
    return copy;
}

static bool counts_for_rows(const struct analysis *analysis, const struct launch_row *launch_row) {
    return launch_row->symbol && !launch_row->tile && launch_row_is_selected(analysis, launch_row);
}

static bool range_holds(const struct range_path *outer, const struct range_path *inner) {
    while (inner && outer && inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

/* Stall samples have no times of their own, so those of a kernel that also ran outside a range may be from
 * there. `launch_rows` are those of one kernel. */
static void find_mixed_ranges(const struct launch_row *const *launch_rows, unsigned count,
                              GHashTable *mixed) {
    const struct range_path *common = NULL;
    bool is_first = true, differ = false;
    for (unsigned i = 0; i < count; i++) {
        if (!stall_counts_total(&launch_rows[i]->stats.stalls))
            continue;
        common = is_first ? launch_rows[i]->range : common;
        differ |= common != launch_rows[i]->range;
        is_first = false;
        while (common && !range_holds(common, launch_rows[i]->range))
            common = common->parent;
    }
    for (unsigned i = 0; differ && i < count; i++) {
        if (!stall_counts_total(&launch_rows[i]->stats.stalls))
            continue;
        if (!launch_rows[i]->range)
            g_hash_table_add(mixed, NULL);
        for (const struct range_path *path = launch_rows[i]->range; path != common; path = path->parent)
            g_hash_table_add(mixed, (void *)path);
    }
}

static void drop_mixed_stalls(struct analysis *analysis, const GPtrArray *launch_rows) {
    g_autoptr(GHashTable) mixed = g_hash_table_new(NULL, NULL);
    const struct launch_row *const *all = (const struct launch_row *const *)launch_rows->pdata;
    for (unsigned first = 0, end = 0; first < launch_rows->len; first = end) {
        while (end < launch_rows->len && all[end]->symbol == all[first]->symbol)
            end++;
        find_mixed_ranges(all + first, end - first, mixed);
    }
    EACH (struct row, row, analysis->rows)
        if (g_hash_table_contains(mixed, row->range ? row->range->path : NULL))
            row->stats.stalls = (struct stall_counts){0};
}

static void add_range_rows(struct analysis *analysis, const GPtrArray *launch_rows) {
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    EACH (const struct analysed_range, range, analysis->ranges)
        g_hash_table_insert(rows, (void *)range->path,
                            add_row(analysis, (struct row){g_strdup(range->path->path), .range = range}));
    struct row *outside = NULL;
    EACH (const struct launch_row, launch_row, launch_rows) {
        if (!counts_for_rows(analysis, launch_row))
            continue;
        if (!launch_row->range && !outside)
            outside = add_row(analysis, (struct row){g_strdup("(outside all ranges)")});
        struct row *row = launch_row->range ? g_hash_table_lookup(rows, launch_row->range) : outside;
        row->self_ns += launch_stats_scaled_ns(&launch_row->stats);
        for (; row; row = row->range ? g_hash_table_lookup(rows, row->range->path->parent) : NULL)
            launch_stats_merge(&row->stats, &launch_row->stats);
    }
    drop_mixed_stalls(analysis, launch_rows);
}

static void add_stack_rows(struct analysis *analysis, const GPtrArray *launch_rows) {
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL); /* the current kernel's, by stack */
    const struct analysed_kernel *current = NULL;
    EACH (const struct launch_row, launch_row, launch_rows) {
        if (!counts_for_rows(analysis, launch_row))
            continue;
        const struct analysed_kernel *kernel = analysis_find_kernel(analysis, launch_row->symbol->hash);
        if (kernel != current)
            g_hash_table_remove_all(rows);
        current = kernel;
        struct row *row = g_hash_table_lookup(rows, launch_row->stack);
        if (!row) {
            struct call_stack *stack =
                launch_row->stack ? call_stack_parse(analysis->traces, launch_row->stack) : NULL;
            row = add_row(analysis, (struct row){g_strconcat(stack ? stack->key : "(no stack)", " > ",
                                                             kernel->label, NULL),
                                                 kernel, .stack = stack});
            g_hash_table_insert(rows, (char *)launch_row->stack, row);
        }
        launch_stats_merge(&row->stats, &launch_row->stats);
    }
}

static void add_owner_rows(struct analysis *analysis) {
    g_autoptr(GPtrArray) owners = reduction_rows(analysis->reduction, TABLE_OWNERS);
    EACH (const struct owner_row, owner, owners)
        if (owner->grouping == analysis->by)
            launch_stats_merge(&add_row(analysis, (struct row){g_strdup(owner->key)})->stats, &owner->stats);
}

static void add_shape_rows(struct analysis *analysis, const struct analysed_variant *variant) {
    EACH (const struct analysed_shape, shape, variant->shapes) {
        g_autofree char *sizes = shape_text(shape);
        GString *key = g_string_new(NULL);
        g_string_printf(key, "%s, %s", variant->label, sizes);
        if (shape->label && variant->kernel->given_labels->len > 1)
            g_string_append_printf(key, ", as %s", shape->label);
        if (shape->slm_bytes != variant->properties.slm_bytes && shape->slm_bytes)
            g_string_append_printf(key, ", %" PRIu64 " B SLM", shape->slm_bytes);
        add_row(analysis, (struct row){g_string_free(key, false), variant->kernel, variant, shape,
                                       .stats = *shape->stats});
    }
}

static void add_variant_rows(struct analysis *analysis) {
    EACH (const struct analysed_kernel, kernel, analysis->kernels)
        EACH (const struct analysed_variant, variant, kernel->variants) {
            if (analysis->by == BY_SHAPE)
                add_shape_rows(analysis, variant);
            else
                add_row(analysis,
                        (struct row){g_strdup(variant->label), kernel, variant, .stats = *variant->stats});
        }
}

void assemble_rows(struct analysis *analysis, const GPtrArray *launch_rows) {
    analysis->rows = analysis_own_list(analysis, g_ptr_array_new_with_free_func(row_free));
    if (analysis->by == BY_VARIANT || analysis->by == BY_SHAPE)
        add_variant_rows(analysis);
    else if (analysis->by == BY_RANGE)
        add_range_rows(analysis, launch_rows);
    else if (analysis->by == BY_STACK)
        add_stack_rows(analysis, launch_rows);
    else if (analysis->by >= BY_DEVICE && analysis->by <= BY_RANK)
        add_owner_rows(analysis);
    EACH (struct row, row, analysis->rows) {
        if (!row->variant)
            launch_stats_finish(&row->stats);
        row->share = analysis->summary.kernel_ns
                         ? fmin((double)row->stats.total_ns / (double)analysis->summary.kernel_ns, 1)
                         : 0;
    }
    if (analysis->by != BY_RANGE)
        sort_by_time(analysis->rows, offsetof(struct row, stats));
}
