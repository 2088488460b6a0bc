#include "report/assemble/flame.h"

static void add_row(GArray *paths, const struct row *row) {
    /* Samples that could not be placed under one caller are taken to be alike under all. */
    const struct stall_counts *stalls =
        stall_counts_total(&row->stats.stalls) ? &row->stats.stalls : &row->kernel->stats.stalls;
    uint64_t samples = stall_counts_total(stalls);
    struct flame_path path = {.stack = row->stack, .kernel = row->kernel, .time_ns = row->stats.total_ns};
    if (samples == 0) {
        g_array_append_val(paths, path);
        return;
    }
    /* Rounding the running sum, not each part, loses no nanosecond. */
    uint64_t samples_so_far = 0, given_ns = 0;
    for (enum stall_reason reason = 0; reason < STALL_REASON_COUNT; reason++) {
        samples_so_far += stalls->of[reason];
        path.reason = stall_reason_names[reason];
        path.time_ns =
            (uint64_t)((unsigned __int128)row->stats.total_ns * samples_so_far / samples) - given_ns;
        given_ns += path.time_ns;
        if (path.time_ns > 0)
            g_array_append_val(paths, path);
    }
}

GArray *flame_paths(const struct analysis *analysis) {
    GArray *paths = g_array_new(false, false, sizeof(struct flame_path));
    EACH (struct row, row, analysis->rows) {
        if (row->stats.total_ns > 0)
            add_row(paths, row);
    }
    return paths;
}
