#include "report/read/visit.h"

#include "report/read/catalog.h"
#include "report/read/walk.h"

/* Stands between the walk and a visitor, and applies the selection. */
struct visit_filter {
    const struct selection *selection;
    const struct visitor *visitor;
    void *context;
};

static bool keeps_command(const struct selection *selection, const struct recorded_shape *shape,
                          const struct range_path *range) {
    return (shape->kernel ? shape->kernel->selected : !selection->kernels) &&
           (range ? range->selected : !selection->ranges);
}

static bool keeps_span(const struct selection *selection, int64_t start_ns, uint64_t duration_ns) {
    return (!selection->has_from || start_ns + (int64_t)duration_ns >= selection->from_ns) &&
           (!selection->has_to || start_ns < selection->to_ns);
}

static bool is_only_a_stack(const struct span_event *span) {
    return !span->duration_ns && span->record->function;
}

#define FILTER(name, event_type, condition)                                 \
    static void filter_##name(void *data, const struct event_type *event) { \
        const struct visit_filter *filter = data;                           \
        const struct selection *selection = filter->selection;              \
        if (condition)                                                      \
            filter->visitor->name(filter->context, event);                  \
    }
#define COMMAND_IS_KEPT \
    selection_has_time(selection, event->start_ns) && keeps_command(selection, event->shape, event->range)
#define SPAN_IS_KEPT keeps_span(selection, event->start_ns, event->duration_ns)

#define CALLBACKS(X)                                                         \
    X(launch, launch_event, COMMAND_IS_KEPT)                                 \
    X(tile_part, launch_event, COMMAND_IS_KEPT)                              \
    X(query, counters_event, COMMAND_IS_KEPT)                                \
    X(host_span, span_event, SPAN_IS_KEPT && !is_only_a_stack(event))        \
    X(call, span_event, SPAN_IS_KEPT)                                        \
    X(range, span_event, SPAN_IS_KEPT && event->range->selected)             \
    X(row, counters_event, SPAN_IS_KEPT)                                     \
    X(stalls, stalls_event, SPAN_IS_KEPT)                                    \
    X(reading, reading_event, selection_has_time(selection, event->time_ns)) \
    X(allocation, allocation_event, selection_has_time(selection, event->time_ns))
CALLBACKS(FILTER)

#define FILTER_IF_WANTED(name, event_type, condition) .name = visitor->name ? filter_##name : NULL,

static void visit_file(struct recorded_file *file, const struct visitor *visitor, void *context) {
    struct visit_filter filter = {traces_file_selection(file->traces, file->index), visitor, context};
    const struct visitor filtering = {CALLBACKS(FILTER_IF_WANTED)};
    struct file_walk walk;
    if (visitor->begin)
        visitor->begin(context, file);
    walk_init(&walk, file, &filtering, &filter);
    while (walk_progress_ns(&walk) != INT64_MAX)
        walk_step(&walk);
    walk_finish(&walk);
    if (visitor->end)
        visitor->end(context, file);
}

bool traces_visit(struct traces *traces, const struct visitor *visitor, void *context, GError **error) {
    if (traces_have_summary(traces)) {
        g_set_error(
            error, TRACES_ERROR, 0,
            "%s is a summary from `zeprof merge`, which keeps no single launches: use the traces that it "
            "was made from",
            traces_name(traces));
        return false;
    }
    catalog_begin_progress(traces_catalog(traces), "reading the events");
    const GPtrArray *entries = traces_catalog(traces)->entries;
    for (unsigned i = 0; i < entries->len; i++) {
        const struct trace_entry *entry = entries->pdata[i];
        if (!entry->wanted || entry->problem)
            continue;
        struct recorded_file *file = recorded_file_load(traces, entry, error);
        if (!file)
            return false;
        visit_file(file, visitor, context);
        recorded_file_free(file);
    }
    return true;
}
