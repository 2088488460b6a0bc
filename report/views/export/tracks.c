#include "report/views/export/tracks.h"

#include "report/assemble/analyse.h"
#include "report/assemble/signals.h"
#include "report/views/export/commands.h"
#include "report/views/format.h"

#include <inttypes.h>
#include <math.h>

#define LANES_MAX 64
/* Clock drift makes commands that ran back to back overlap by a hair. They are moved by up to this much. */
#define NUDGE_MAX_NS 1000
/* Several threads collect one queue's ends, so they reach the trace out of order. At least this many wait to
 * be sorted before they are drawn. */
#define WAITING_EXECUTIONS 16384u
/* Above every pid that Linux gives. */
#define FIRST_SPARE_PID (1 << 22)

/* A named strip of the timeline, with as many lanes as its slices need. */
struct strip {
    struct track *tracks[LANES_MAX];
    uint64_t end_ns[LANES_MAX]; /* of each lane's last slice */
    uint64_t latest_start_ns;   /* of a queue's executions, drawn or not */
    bool in_order;              /* its slices cannot really overlap */
};

struct waiting_execution {
    struct strip *strip;
    struct slice slice;
};

enum strip_kind {
    STRIP_THREAD,
    STRIP_ACTIVITY,
    STRIP_RANGES,
    STRIP_QUEUE,
    STRIP_FOLDER,
    STRIP_COVERAGE,
    STRIP_STATE,
    STRIP_STEPS,
    STRIP_GAPS,
};

struct counter {
    const struct track *track;
    double value;
};

/* The rows of one tile that follow each other without a gap. */
struct coverage {
    int64_t start_ns, end_ns;
};

struct track_layout {
    const struct analysis *analysis;
    const struct track_writer *writer;
    void *context;
    uint64_t track_count, flow_count;
    GHashTable *pids;

    /* Of the current process. */
    const struct recorded_file *file;
    const struct track *process;
    GHashTable *strips;    /* by strip_key() */
    GHashTable *captions;  /* ids, by the address of what they name */
    GHashTable *coverages; /* by device */
    GPtrArray *owned;
    GArray *executions; /* that wait to be drawn */
    bool needs_sorting;
    struct signals *signals;
    bool has_calls;
};

static void *own(struct track_layout *layout, void *memory) {
    g_ptr_array_add(layout->owned, memory);
    return memory;
}

static uint64_t on_axis_ns(int64_t time_ns) {
    return (uint64_t)MAX(time_ns, 0);
}

static struct track *add_track(struct track_layout *layout, struct track model) {
    struct track *track = own(layout, g_memdup2(&model, sizeof model));
    track->id = ++layout->track_count;
    track->name = own(layout, format_safe(model.name));
    track->unit = model.unit ? own(layout, format_safe(model.unit)) : NULL;
    if (model.parent)
        track->pid = model.parent->pid;
    layout->writer->track(layout->context, track);
    return track;
}

/* A new strip has no first track yet: the caller adds it. */
static struct strip *find_strip(struct track_layout *layout, enum strip_kind kind, uint64_t owner,
                                uint32_t part) {
    void *key = GSIZE_TO_POINTER((uint64_t)kind << 56 | (uint64_t)(part & 0xffffff) << 32 | (uint32_t)owner);
    struct strip *strip = g_hash_table_lookup(layout->strips, key);
    if (!strip) {
        strip = own(layout, g_new0(struct strip, 1));
        g_hash_table_insert(layout->strips, key, strip);
    }
    return strip;
}

G_GNUC_PRINTF(5, 6)
static void name_strip(struct track_layout *layout, struct strip *strip, enum track_kind kind,
                       const struct track *parent, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    strip->tracks[0] = add_track(layout, (struct track){.kind = kind, .parent = parent, .name = name});
}

static void add_slice(struct track_layout *layout, struct strip *strip, struct slice slice) {
    if (strip->in_order && strip->end_ns[0] - slice.start_ns <= NUDGE_MAX_NS)
        slice.start_ns = strip->end_ns[0];
    unsigned lane = 0;
    while (lane < LANES_MAX - 1 && strip->end_ns[lane] > slice.start_ns)
        lane++;
    if (!strip->tracks[lane]) {
        const struct track *first = strip->tracks[0];
        strip->tracks[lane] = add_track(
            layout,
            (struct track){.kind = TRACK_SLICES, .parent = first->parent, .lane = lane, .name = first->name});
    }
    strip->end_ns[lane] = slice.start_ns + slice.duration_ns;
    slice.track = strip->tracks[lane];
    layout->writer->slice(layout->context, &slice);
}

static uint32_t find_caption(const struct track_layout *layout, const void *key) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(layout->captions, key));
}

static uint32_t add_caption(struct track_layout *layout, const void *key, struct caption caption) {
    g_autofree char *name = format_safe(caption.name);
    g_autofree char *kernel = caption.kernel ? format_safe(caption.kernel) : NULL;
    g_autofree char *place = caption.place ? format_safe(caption.place) : NULL;
    caption.id = g_hash_table_size(layout->captions) + 1;
    caption.name = name;
    caption.kernel = kernel;
    caption.place = place;
    g_hash_table_insert(layout->captions, (void *)key, GUINT_TO_POINTER(caption.id));
    layout->writer->caption(layout->context, &caption);
    return caption.id;
}

static uint32_t plain_caption(struct track_layout *layout, const void *key, const char *category,
                              const char *name) {
    uint32_t id = find_caption(layout, key);
    return id ? id : add_caption(layout, key, (struct caption){.category = category, .name = name});
}

static char *describe_shape(const struct trace_shape *shape) {
    if (shape->groups_x == 0)
        return g_strdup("unknown");
    return g_strdup_printf("%" PRIu64 "x%" PRIu64 "x%" PRIu64 " groups of %" PRIu64 "x%" PRIu64 "x%" PRIu64,
                           shape->groups_x, shape->groups_y, shape->groups_z, shape->local_x, shape->local_y,
                           shape->local_z);
}

/* Each state has a caption of its own, keyed by a different byte of the shape. */
static uint32_t command_caption(struct track_layout *layout, const struct launch_event *event) {
    static const char *const remarks[] = {
        [LAUNCH_TIMED] = "", [LAUNCH_UNTIMED] = " (not timed)", [LAUNCH_UNFINISHED] = " (never finished)"};
    const struct recorded_shape *shape = event->shape;
    const void *key = (const char *)shape + event->state;
    uint32_t id = find_caption(layout, key);
    if (id)
        return id;
    const struct analysed_kernel *kernel = command_kernel(layout->analysis, shape);
    g_autofree char *name = g_strconcat(kernel ? command_label(kernel, shape) : command_kind(shape),
                                        shape->pageable ? " pageable" : "", remarks[event->state], NULL);
    g_autofree char *full_name = kernel ? g_strdup_printf("@%s %s", kernel->id, kernel->symbol->name) : NULL;
    g_autofree char *sizes = kernel ? describe_shape(&shape->record) : NULL;
    g_autofree char *place = kernel ? place_text(&kernel->place) : NULL;
    return add_caption(layout, key,
                       (struct caption){.category = shape->kernel ? "kernel" : "transfer",
                                        .name = name,
                                        .kernel = full_name,
                                        .shape = sizes,
                                        .place = place});
}

static struct strip *thread_strip(struct track_layout *layout, uint32_t thread) {
    struct strip *strip = find_strip(layout, STRIP_THREAD, thread, 0);
    if (!strip->tracks[0]) {
        g_autofree char *name = g_strdup_printf("thread %" PRIu32, thread);
        strip->tracks[0] = add_track(
            layout,
            (struct track){.kind = TRACK_THREAD, .parent = layout->process, .thread = thread, .name = name});
    }
    return strip;
}

static const struct track *device_folder(struct track_layout *layout, const struct recorded_device *device) {
    if (!device)
        return layout->process;
    const struct trace_device *record = &device->record;
    struct strip *strip = find_strip(layout, STRIP_FOLDER, record->id, 0);
    if (!strip->tracks[0]) {
        g_autofree char *tile =
            record->tile == TRACE_UNKNOWN ? g_strdup("") : g_strdup_printf(" tile %" PRIu64, record->tile);
        name_strip(layout, strip, TRACK_FOLDER, layout->process, "%s%s%s%s", record->name,
                   *record->pci_address ? " " : "", record->pci_address, tile);
    }
    return strip->tracks[0];
}

static struct strip *queue_strip(struct track_layout *layout, const struct launch_event *event) {
    const struct trace_queue *queue = &event->queue->record;
    struct strip *strip = find_strip(layout, STRIP_QUEUE, queue->id, event->tile);
    if (!strip->tracks[0]) {
        strip->in_order = queue->flags & TRACE_QUEUE_IN_ORDER;
        g_autofree char *tile =
            event->tile ? g_strdup_printf(", tile %" PRIu32, event->tile - 1) : g_strdup("");
        name_strip(layout, strip, TRACK_SLICES, device_folder(layout, event->queue->device),
                   "%s %" PRIu64 "%s", queue->flags & TRACE_QUEUE_COPY_ONLY ? "copy queue" : "queue",
                   queue->id, tile);
    }
    return strip;
}

static int by_start(const void *left, const void *right) {
    const struct waiting_execution *a = left, *b = right;
    return (a->slice.start_ns > b->slice.start_ns) - (a->slice.start_ns < b->slice.start_ns);
}

static void draw_executions(struct track_layout *layout, unsigned count) {
    if (layout->needs_sorting)
        g_array_sort(layout->executions, by_start);
    layout->needs_sorting = false;
    for (unsigned i = 0; i < count; i++) {
        const struct waiting_execution *execution =
            &g_array_index(layout->executions, struct waiting_execution, i);
        add_slice(layout, execution->strip, execution->slice);
    }
    g_array_remove_range(layout->executions, 0, count);
}

static void add_execution(struct track_layout *layout, const struct launch_event *event, uint64_t flow) {
    struct strip *strip = queue_strip(layout, event);
    const struct waiting_execution execution = {strip,
                                                {.caption = command_caption(layout, event),
                                                 .start_ns = on_axis_ns(event->start_ns),
                                                 .duration_ns = event->duration_ns,
                                                 .flow = flow,
                                                 .bytes = event->shape->kernel ? 0 : event->bytes,
                                                 .queried = event->queried}};
    layout->needs_sorting |= execution.slice.start_ns < strip->latest_start_ns;
    strip->latest_start_ns = MAX(strip->latest_start_ns, execution.slice.start_ns);
    g_array_append_val(layout->executions, execution);
    if (layout->executions->len == 2 * WAITING_EXECUTIONS)
        draw_executions(layout, WAITING_EXECUTIONS);
}

static void on_launch(void *context, const struct launch_event *event) {
    static const char submit[] = "submit";
    struct track_layout *layout = context;
    bool timed = event->state == LAUNCH_TIMED;
    uint64_t flow = 0;
    /* An import does not know who submitted, or when. */
    if (layout->file->process.origin != TRACE_ORIGIN_IMPORTED) {
        flow = timed ? ++layout->flow_count : 0;
        struct slice mark = {.track = thread_strip(layout, event->thread)->tracks[0],
                             .caption = timed ? plain_caption(layout, submit, submit, submit)
                                              : command_caption(layout, event),
                             .start_ns = on_axis_ns(event->submit_ns),
                             .mark = true,
                             .flow = flow};
        layout->writer->slice(layout->context, &mark);
    }
    if (timed)
        add_execution(layout, event, flow);
}

static void on_tile_part(void *context, const struct launch_event *event) {
    if (event->state == LAUNCH_TIMED)
        add_execution(context, event, 0);
}

static void add_span(struct track_layout *layout, struct strip *strip, uint32_t caption,
                     const struct span_event *span) {
    add_slice(layout, strip,
              (struct slice){.caption = caption,
                             .start_ns = on_axis_ns(span->start_ns),
                             .duration_ns = span->duration_ns,
                             .error = span->result});
}

static void on_call(void *context, const struct span_event *event) {
    struct track_layout *layout = context;
    add_span(layout, thread_strip(layout, event->thread),
             plain_caption(layout, event->name, "call", event->name), event);
}

/* Calls cover the same time, so where there are any, these move to a track of their own. */
static void on_host_span(void *context, const struct span_event *event) {
    struct track_layout *layout = context;
    struct strip *strip = layout->has_calls ? find_strip(layout, STRIP_ACTIVITY, event->thread, 0)
                                            : thread_strip(layout, event->thread);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, layout->process, "thread %" PRIu32 " activity",
                   event->thread);
    add_span(layout, strip, plain_caption(layout, event->name, "host", event->name), event);
}

static void on_range(void *context, const struct span_event *event) {
    struct track_layout *layout = context;
    unsigned depth = event->range->depth;
    struct strip *strip = find_strip(layout, STRIP_RANGES, event->thread, depth);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, layout->process, "thread %" PRIu32 " ranges %u",
                   event->thread, depth + 1);
    add_span(layout, strip, plain_caption(layout, event->range, "range", event->range->name), event);
}

static void on_signal(void *context, struct signal *signal, int64_t start_ns, uint64_t duration_ns,
                      double value) {
    struct track_layout *layout = context;
    struct counter *counter = signal->user;
    if (!counter) {
        counter = signal->user = own(layout, g_new(struct counter, 1));
        counter->value = NAN;
        counter->track = add_track(layout, (struct track){.kind = TRACK_COUNTER,
                                                          .parent = device_folder(layout, signal->device),
                                                          .name = (char *)signal->name,
                                                          .unit = (char *)signal->unit});
    }
    if (value != counter->value)
        layout->writer->value(layout->context, counter->track, on_axis_ns(start_ns), value);
    counter->value = value;
}

/* A viewer draws a counter's last value through any gap, so a track says when the values are real. */
static void add_coverage(struct track_layout *layout, const struct recorded_device *device,
                         const struct coverage *coverage) {
    static const char sampled[] = "counters sampled";
    struct strip *strip = find_strip(layout, STRIP_COVERAGE, device->record.id, 0);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, device_folder(layout, device), "coverage");
    add_span(layout, strip, plain_caption(layout, sampled, "coverage", sampled),
             &(struct span_event){.start_ns = coverage->start_ns,
                                  .duration_ns = (uint64_t)(coverage->end_ns - coverage->start_ns)});
}

static void on_row(void *context, const struct counters_event *row) {
    struct track_layout *layout = context;
    int64_t duration_ns = (int64_t)MIN(row->duration_ns, (uint64_t)TIME_MAX_NS);
    struct coverage *coverage = g_hash_table_lookup(layout->coverages, row->device);
    if (!coverage) {
        coverage = own(layout, g_memdup2(&(struct coverage){row->start_ns, row->start_ns}, sizeof *coverage));
        g_hash_table_insert(layout->coverages, (void *)row->device, coverage);
    } else if (row->start_ns - coverage->end_ns > duration_ns / 2) {
        add_coverage(layout, row->device, coverage);
        coverage->start_ns = row->start_ns;
    }
    coverage->end_ns = MAX(coverage->end_ns, row->start_ns + duration_ns);
    signals_add_row(layout->signals, row);
}

static void on_reading(void *context, const struct reading_event *reading) {
    const struct track_layout *layout = context;
    signals_add_reading(layout->signals, reading);
}

/* The process's own pid, unless another host or an earlier exec has taken it. */
static int32_t claim_pid(struct track_layout *layout, const struct recorded_file *file) {
    uint64_t pid = file->process.pid;
    if (pid > 0 && pid < FIRST_SPARE_PID && g_hash_table_add(layout->pids, GSIZE_TO_POINTER(pid)))
        return (int32_t)pid;
    return FIRST_SPARE_PID + (int32_t)file->index;
}

static char *describe_process(const struct trace_process *process) {
    if (process->rank == TRACE_UNKNOWN)
        return g_strdup(process->command);
    return g_strdup_printf("rank %" PRIu64 " on %s: %s", process->rank, process->host, process->command);
}

static void add_pause(struct track_layout *layout, int64_t start_ns, int64_t end_ns) {
    static const char paused[] = "paused";
    const struct selection *selection = traces_selection(layout->analysis->traces);
    if (selection && selection->has_from)
        start_ns = MAX(start_ns, selection->from_ns);
    if (selection && selection->has_to)
        end_ns = MIN(end_ns, selection->to_ns);
    if (end_ns <= start_ns)
        return;
    struct strip *strip = find_strip(layout, STRIP_STATE, 0, 0);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, layout->process, "zeprof");
    add_span(layout, strip, plain_caption(layout, paused, paused, paused),
             &(struct span_event){.start_ns = start_ns, .duration_ns = (uint64_t)(end_ns - start_ns)});
}

static void add_pauses(struct track_layout *layout, const struct recorded_file *file) {
    RECORDED_EACH (file, collecting, change) {
        bool last = change + 1 == change_end;
        if (change->features == 0)
            add_pause(layout, recorded_file_time_ns(file, change->time_ns),
                      last ? file->end_ns : recorded_file_time_ns(file, change[1].time_ns));
    }
}

static void on_begin(void *context, const struct recorded_file *file) {
    struct track_layout *layout = context;
    g_autofree char *name = describe_process(&file->process);
    layout->file = file;
    layout->signals = signals_new(file, on_signal, layout);
    layout->process = add_track(
        layout, (struct track){.kind = TRACK_PROCESS, .pid = claim_pid(layout, file), .name = name});
    layout->has_calls = false;
    RECORDED_EACH (file, collecting, change) {
        layout->has_calls |= (change->features & TRACE_FEATURE_API) != 0;
    }
    add_pauses(layout, file);
}

static void on_step(void *context, const struct step *step) {
    static const char steady[] = "step", warm_up[] = "warm-up step";
    struct track_layout *layout = context;
    struct strip *strip = find_strip(layout, STRIP_STEPS, 0, 0);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, layout->process, "steps");
    const char *name = step->is_warm_up ? warm_up : steady;
    add_slice(layout, strip,
              (struct slice){.caption = plain_caption(layout, name, steady, name),
                             .start_ns = on_axis_ns(step->start_ns),
                             .duration_ns = step->duration_ns,
                             .step = step->index});
}

static void on_gap(void *context, const struct long_gap *gap) {
    struct track_layout *layout = context;
    struct strip *strip = find_strip(layout, STRIP_GAPS, 0, 0);
    if (!strip->tracks[0])
        name_strip(layout, strip, TRACK_SLICES, layout->process, "GPU idle");
    g_autofree char *where = idle_site_where(&gap->site);
    g_autofree char *name = g_strconcat(gap->has_cause ? idle_site_activity(&gap->site) : "idle",
                                        where ? ": " : NULL, where, NULL);
    /* The key is the text's second byte, since a range or a call may have the same interned name. */
    const char *key = traces_intern(layout->analysis->traces, name);
    add_span(layout, strip, plain_caption(layout, key + 1, "idle", name),
             &(struct span_event){.start_ns = gap->start_ns, .duration_ns = gap->duration_ns});
}

static void on_end(void *context, const struct recorded_file *file) {
    struct track_layout *layout = context;
    draw_executions(layout, layout->executions->len);
    analysis_visit_steps(layout->analysis, file->index, on_step, layout);
    analysis_visit_gaps(layout->analysis, file->index, on_gap, layout);
    for (unsigned i = 0; i < file->devices->len; i++) {
        const struct coverage *coverage = g_hash_table_lookup(layout->coverages, file->devices->pdata[i]);
        if (coverage)
            add_coverage(layout, file->devices->pdata[i], coverage);
    }
    signals_free(layout->signals);
    g_hash_table_remove_all(layout->strips);
    g_hash_table_remove_all(layout->captions);
    g_hash_table_remove_all(layout->coverages);
    g_ptr_array_set_size(layout->owned, 0);
}

bool tracks_write(const struct analysis *analysis, const struct track_writer *writer, void *context,
                  GError **error) {
    static const struct visitor visitor = {
        .begin = on_begin,
        .launch = on_launch,
        .tile_part = on_tile_part,
        .host_span = on_host_span,
        .call = on_call,
        .range = on_range,
        .row = on_row,
        .reading = on_reading,
        .end = on_end,
    };
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) strips = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) captions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) coverages = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) executions = g_array_new(false, false, sizeof(struct waiting_execution));
    struct track_layout layout = {
        .analysis = analysis,
        .writer = writer,
        .context = context,
        .pids = pids,
        .strips = strips,
        .captions = captions,
        .coverages = coverages,
        .owned = owned,
        .executions = executions,
    };
    return traces_visit(analysis->traces, &visitor, &layout, error);
}
