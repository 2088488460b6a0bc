/* The reduced timeline and the flame graph's paths, packed small. */
#include "report/assemble/analyse.h"
#include "report/assemble/flame.h"
#include "report/assemble/overview.h"
#include "report/views/page/parts.h"

#include <math.h>

#define NAME_MAX_BYTES 120
#define FLAME_PATHS_MAX 3000

static const char *const lane_kind_names[LANE_KIND_COUNT] = {[LANE_STEPS] = "steps",
                                                             [LANE_RANGES] = "ranges",
                                                             [LANE_HOST] = "host",
                                                             [LANE_KERNELS] = "kernels",
                                                             [LANE_TRANSFERS] = "transfers"};

static const char *const quantity_names[OVERVIEW_POWER + 1] = {
    [FIGURE_ACTIVE] = "active",  [FIGURE_STALL] = "stall",      [FIGURE_OCCUPANCY] = "occupancy",
    [FIGURE_READ_GBPS] = "read", [FIGURE_WRITE_GBPS] = "write", [FIGURE_CLOCK_MHZ] = "clock",
    [OVERVIEW_POWER] = "power",
};

static void append_to(json_t *columns, const char *name, json_t *value) {
    if (!json_object_get(columns, name))
        json_object_set_new(columns, name, json_array());
    json_array_append_new(json_object_get(columns, name), value);
}

static json_t *json_of_whole_ns(double time_ns) {
    return json_integer(llround(fmin(time_ns, (double)INT64_MAX / 2)));
}

static void pack_event(json_t *columns, const struct bin *bin, bool joined) {
    append_to(columns, "name", json_integer(bin->high_name));
    if (!joined)
        return;
    append_to(columns, "count", json_of_count(bin->count));
    append_to(columns, "covered", json_of_whole_ns(bin->covered_ns));
    append_to(columns, "high", json_of_whole_ns(bin->high));
    append_to(columns, "high_after", json_integer(bin->high_start_ns - bin->start_ns));
}

static void pack_sample(json_t *columns, const struct bin *bin, bool joined) {
    append_to(columns, "mean", json_of_real(bin->integral / bin->covered_ns));
    if (!joined)
        return;
    append_to(columns, "low", json_of_real(bin->low));
    append_to(columns, "high", json_of_real(bin->high));
}

static json_t *pack_bins(const struct lane *lane) {
    const struct bin *bins = (const struct bin *)lane->bins->data;
    bool joined = false;
    for (unsigned i = 0; i < lane->bins->len; i++)
        joined |= bins[i].count > 1;
    json_t *columns = json_object();
    for (unsigned i = 0; i < lane->bins->len; i++) {
        append_to(columns, "after", json_integer(bins[i].start_ns - (i ? bins[i - 1].start_ns : 0)));
        append_to(columns, "length", json_integer(bins[i].end_ns - bins[i].start_ns));
        (lane->kind == LANE_SIGNAL ? pack_sample : pack_event)(columns, &bins[i], joined);
    }
    return columns;
}

static json_t *json_of_lane(const struct lane *lane) {
    return json_pack("{s:s,s:o,s:o,s:o,s:i,s:o}", "kind", lane_kind_names[lane->kind], "pid",
                     json_of_count(lane->pid), "rank", json_of_count(lane->rank), "number",
                     json_of_count(lane->number), "depth", (int)lane->depth, "bins", pack_bins(lane));
}

static json_t *json_of_signal(const struct lane *lane) {
    bool sensor_clock = lane->from_sensor && lane->quantity == FIGURE_CLOCK_MHZ;
    return json_pack("{s:o,s:s,s:o}", "device", json_of_text(lane->device_uuid), "quantity",
                     sensor_clock ? "sensor_clock" : quantity_names[lane->quantity], "bins", pack_bins(lane));
}

json_t *page_timeline(const struct analysis *analysis, GError **error) {
    struct overview *overview = overview_new(analysis, error);
    if (!overview)
        return NULL;
    json_t *names = json_array(), *lanes = json_array(), *signals = json_array();
    for (unsigned i = 0; i < overview->names->len; i++) {
        const struct event_name *name = &g_array_index(overview->names, struct event_name, i);
        json_array_append_new(names, json_pack("{s:o,s:s*}", "text", page_text(name->text, NAME_MAX_BYTES),
                                               "kernel", name->kernel ? name->kernel->id : NULL));
    }
    EACH (struct lane, lane, overview->lanes) {
        if (lane->kind == LANE_SIGNAL)
            json_array_append_new(signals, json_of_signal(lane));
        else
            json_array_append_new(lanes, json_of_lane(lane));
    }
    json_t *timeline =
        json_pack("{s:o,s:o,s:o,s:o,s:i}", "names", names, "lanes", lanes, "signals", signals, "step_ns",
                  json_of_count(overview->step_ns), "omitted_processes", (int)overview->omitted_processes);
    overview_free(overview);
    return timeline;
}

static int by_time(const void *a, const void *b) {
    const struct flame_path *first = a, *second = b;
    return (first->time_ns < second->time_ns) - (first->time_ns > second->time_ns);
}

static json_t *pack_frames(const struct call_stack *stack, json_t *names, GHashTable *indexes) {
    json_t *frames = json_array();
    for (size_t depth = 0; stack && depth < stack->depth; depth++) {
        const char *function = stack->frames[depth].function;
        if (!g_hash_table_contains(indexes, function)) {
            g_hash_table_insert(indexes, (void *)function, GSIZE_TO_POINTER(json_array_size(names)));
            json_array_append_new(names, page_text(function, NAME_MAX_BYTES));
        }
        json_array_append_new(frames,
                              json_of_count(GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, function))));
    }
    return frames;
}

json_t *page_flame(const struct analysis *analysis, GError **error) {
    if (!(analysis->features & TRACE_FEATURE_STACKS))
        return json_null();
    g_autoptr(analysis_handle) by_stack = analysis_run(analysis->traces, BY_STACK, error);
    if (!by_stack)
        return NULL;
    g_autoptr(GArray) paths = flame_paths(by_stack);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_array_sort(paths, by_time);

    json_t *names = json_array(), *packed = json_array();
    uint64_t omitted_ns = 0;
    for (unsigned i = 0; i < paths->len; i++) {
        const struct flame_path *path = &g_array_index(paths, struct flame_path, i);
        if (i >= FLAME_PATHS_MAX)
            omitted_ns += path->time_ns;
        else
            json_array_append_new(packed, json_pack("{s:o,s:s,s:o,s:s*,s:o}", "frames",
                                                    pack_frames(path->stack, names, indexes), "kernel",
                                                    path->kernel->id, "label",
                                                    page_text(path->kernel->label, NAME_MAX_BYTES), "reason",
                                                    path->reason, "ns", json_of_count(path->time_ns)));
    }
    return json_pack("{s:o,s:o,s:o}", "names", names, "paths", packed, "omitted_ns",
                     json_of_count(omitted_ns));
}
