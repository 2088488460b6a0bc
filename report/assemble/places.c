/* Gives each kernel its place, and lets labels and places select kernels. */
#include "report/assemble/assemble.h"
#include "report/read/source_names.h"
#include "tracer/format/debug_info.h"

/* A body is better than a line that launches it, and that is better than a function alone. */
static unsigned rank_of(const struct kernel_place_row *row) {
    return row->is_body ? 3 : row->file ? 2 : row->function != NULL;
}

/* Returns each kernel's best row, by the hash of its symbol. Of equals, most processes have it. */
static GHashTable *best_rows(const struct analysis *analysis) {
    GHashTable *best = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_KERNEL_PLACES);
    EACH (struct kernel_place_row, row, rows) {
        const struct kernel_place_row *other = g_hash_table_lookup(best, &row->symbol->hash);
        if (!other || rank_of(row) > rank_of(other) ||
            (rank_of(row) == rank_of(other) && row->processes > other->processes))
            g_hash_table_insert(best, (void *)&row->symbol->hash, row);
    }
    return best;
}

static void debug_info_destroy(void *info) {
    debug_info_free(info);
    g_free(info);
}

/* A trace from before places were recorded may still have the kernel's binary. */
static void find_in_binary(struct traces *traces, GHashTable *modules, struct analysed_kernel *kernel) {
    const struct analysed_variant *variant = kernel->variants->pdata[0];
    const uint64_t *hash = &variant->properties.binary_hash;
    struct debug_info *info = g_hash_table_lookup(modules, hash);
    if (!info) {
        g_hash_table_insert(modules, (void *)hash, info = g_new0(struct debug_info, 1));
        g_autoptr(GBytes) binary = *hash ? traces_binary(traces, *hash) : NULL;
        if (binary)
            debug_info_read(info, g_bytes_get_data(binary, NULL), g_bytes_get_size(binary));
    }
    const struct kernel_body *body = debug_info_body(info, kernel->symbol->mangled);
    if (body)
        kernel->place = (struct place){source_name_of_file(traces, body->file), body->line,
                                       source_name_of_function(traces, body->function)};
    kernel->place_is_body = body;
}

void place_kernels(const struct analysis *analysis, const GPtrArray *kernels) {
    g_autoptr(GHashTable) best = best_rows(analysis);
    g_autoptr(GHashTable) modules =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, debug_info_destroy);
    EACH (struct analysed_kernel, kernel, kernels) {
        const struct kernel_place_row *row = g_hash_table_lookup(best, &kernel->symbol->hash);
        if (row) {
            kernel->place = (struct place){row->file, (unsigned)row->line, row->function};
            kernel->place_is_body = row->is_body;
        } else {
            find_in_binary(analysis->traces, modules, kernel);
        }
    }
}

bool select_by_label_and_place(const struct analysis *analysis, const GPtrArray *kernels,
                               const GPtrArray *launch_rows) {
    const struct selection *selection = traces_selection(analysis->traces);
    if (!selection->kernels && !selection->excluded)
        return false;
    g_autofree struct named_kernel *named = g_new(struct named_kernel, kernels->len);
    g_autoptr(GHashTable) by_hash = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < kernels->len; i++) {
        const struct analysed_kernel *kernel = kernels->pdata[i];
        named[i] = (struct named_kernel){kernel->symbol->name, kernel->label, kernel->given_labels,
                                         kernel->place.file, kernel->place.line};
        g_hash_table_insert(by_hash, (void *)&kernel->symbol->hash, &named[i]);
    }
    selection_match_labels(selection, named, kernels->len);
    /* The symbols of one OpenMP kernel differ between builds. */
    bool has_changed = false;
    EACH (const struct launch_row, row, launch_rows) {
        const struct named_kernel *kernel =
            row->symbol ? g_hash_table_lookup(by_hash, &row->symbol->hash) : NULL;
        if (kernel)
            has_changed |= traces_add_match(row->symbol, kernel->match);
    }
    return has_changed;
}
