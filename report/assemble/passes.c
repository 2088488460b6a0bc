#include "report/assemble/passes.h"

#include "report/assemble/analyse.h"
#include "report/read/catalog.h"

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static GArray *pass_numbers(const struct analysis *whole) {
    GArray *numbers = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    EACH (struct process, process, whole->processes)
        if (g_hash_table_add(seen, &process->pass))
            g_array_append_val(numbers, process->pass);
    g_array_sort(numbers, compare_numbers);
    return numbers;
}

static struct traces *open_pass(const struct traces *all, uint64_t pass, const struct selection *selection) {
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    EACH (const struct trace_entry, entry, traces_catalog(all)->entries)
        if (entry->wanted && !entry->problem && entry->pass == pass)
            g_ptr_array_add(files, (char *)entry->path);
    return traces_open_files(files, selection);
}

struct passes *passes_analyse(struct traces *traces, GError **error) {
    /* An analysis narrows the selection to the times of its own steps. */
    const struct selection *selection = traces_selection(traces);
    g_autoptr(passes_handle) passes = g_new(struct passes, 1);
    *passes = (struct passes){.whole = analysis_run(traces, BY_KERNEL, error),
                              .each = g_ptr_array_new(),
                              .traces = g_ptr_array_new_with_free_func((GDestroyNotify)traces_close)};
    if (!passes->whole)
        return NULL;
    g_autoptr(GArray) numbers = pass_numbers(passes->whole);
    passes->count = MAX(numbers->len, 1);
    if (passes->count == 1 || traces_have_summary(traces)) {
        g_ptr_array_add(passes->each, passes->whole);
        return g_steal_pointer(&passes);
    }
    for (unsigned i = 0; i < numbers->len; i++) {
        g_ptr_array_add(passes->traces, open_pass(traces, g_array_index(numbers, uint64_t, i), selection));
        struct analysis *analysis = analysis_run(passes->traces->pdata[i], BY_KERNEL, error);
        if (!analysis)
            return NULL;
        g_ptr_array_add(passes->each, analysis);
    }
    return g_steal_pointer(&passes);
}

void passes_free(struct passes *passes) {
    EACH (struct analysis, analysis, passes->each)
        if (analysis != passes->whole)
            analysis_free(analysis);
    analysis_free(passes->whole);
    g_ptr_array_unref(passes->each);
    g_ptr_array_unref(passes->traces);
    g_free(passes);
}
