#include "report/model/analysis.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const idle_cause_names[IDLE_CAUSE_COUNT] = {"copying",   "compiling",         "allocating",
                                                        "launching", "waiting",           "outside",
                                                        "profiler",  "between_processes", "mpi"};
const char *const grouping_names[GROUPING_COUNT] = {"kernel", "variant", "shape", "range", "stack",
                                                    "device", "process", "rank",  "step",  "site"};

const char *memory_kind_name(uint64_t kind) {
    static const char *const names[] = {
        [TRACE_MEMORY_UNKNOWN] = "all",   [TRACE_MEMORY_PAGEABLE] = "pageable",
        [TRACE_MEMORY_HOST] = "host",     [TRACE_MEMORY_DEVICE] = "device",
        [TRACE_MEMORY_SHARED] = "shared", [TRACE_MEMORY_IMAGE] = "image"};
    return kind < G_N_ELEMENTS(names) ? names[kind] : "other";
}

const struct analysed_kernel *analysis_find_kernel(const struct analysis *analysis, uint64_t hash) {
    return g_hash_table_lookup(analysis->kernels_by_hash, &hash);
}

static int compare_devices(const void *key, const void *element) {
    const struct device *a = key, *b = *(void *const *)element;
    int order = strcmp(a->host, b->host);
    return order ? order : strcmp(a->uuid, b->uuid);
}

const struct device *analysis_find_device(const struct analysis *analysis, const char *host,
                                          const char *uuid) {
    const GPtrArray *devices = analysis->devices;
    void **found = devices->len ? bsearch(&(struct device){host, uuid}, devices->pdata, devices->len,
                                          sizeof(void *), compare_devices)
                                : NULL;
    return found ? *found : NULL;
}

uint64_t analysis_trend(const struct analysis *analysis, enum trend_series series, double *values,
                        size_t count) {
    const struct usage *summary = &analysis->summary;
    if (series == TREND_BUSY && (summary->estimated || summary->filtered || summary->busy_unknown))
        return 0;
    return trend_sample(analysis->trend, series, values, count);
}

static void append_sizes(GString *text, const uint64_t sizes[3]) {
    int dimensions = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
    for (int i = 0; i < dimensions; i++)
        g_string_append_printf(text, "%s%" PRIu64, i ? "x" : "", sizes[i]);
}

uint64_t single_size_ns(const struct analysed_shape *shape, const struct single_size *size) {
    uint64_t untimed = size->counts.finished - MIN(size->counts.timed, size->counts.finished);
    return size->counts.timed_ns + (untimed && shape->stats->timed
                                        ? count_from((double)untimed * launch_stats_mean_ns(shape->stats))
                                        : 0);
}

char *shape_text(const struct analysed_shape *shape) {
    GString *text = g_string_new(shape->groups[0] ? "" : "unknown");
    if (shape->groups[0])
        append_sizes(text, shape->groups);
    g_string_append(
        text, shape->groups[0] == 1 && shape->groups[1] <= 1 && shape->groups[2] <= 1 ? " group" : " groups");
    if (shape->local[0])
        append_sizes(g_string_append(text, " of "), shape->local);
    return g_string_free(text, false);
}
