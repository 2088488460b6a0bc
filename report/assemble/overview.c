#include "report/assemble/overview.h"

#include "report/assemble/analyse.h"
#include "report/assemble/signals.h"

/* Limits that keep the page under 10 MB and its timeline readable. */
#define PROCESSES_MAX 16
#define LANES_OF_A_KIND_MAX 8 /* in a process */
#define RANGE_DEPTH_MAX 4
#define SIGNAL_LANES_MAX 512
#define NAMES_MAX 20000

/* Lanes that are reduced together, so that many waits cost the kernels no detail. */
enum pool_kind {
    POOL_DEVICE,
    POOL_HOST,
    POOL_STEPS,
    POOL_SIGNALS,
    POOL_COUNT,
};

static const size_t pool_bins_max[POOL_COUNT] = {
    [POOL_DEVICE] = 60000, [POOL_HOST] = 20000, [POOL_STEPS] = 10000, [POOL_SIGNALS] = 40000};

static const enum pool_kind pool_of_lane[LANE_KIND_COUNT] = {
    [LANE_RANGES] = POOL_HOST,      [LANE_HOST] = POOL_HOST,      [LANE_KERNELS] = POOL_DEVICE,
    [LANE_TRANSFERS] = POOL_DEVICE, [LANE_SIGNAL] = POOL_SIGNALS, [LANE_STEPS] = POOL_STEPS,
};

struct bin_budget {
    size_t bin_count;
    unsigned step_bits; /* a step is 2^step_bits ns */
};

struct reducer {
    struct overview *overview;
    const struct analysis *analysis;
    struct bin_budget pools[POOL_COUNT];
    GHashTable *name_indexes; /* plus one, by the address of what is named */
    GPtrArray *signal_lanes;
    unsigned process_count;

    /* Of the current process. */
    const struct recorded_file *file;
    struct signals *signals;
    GHashTable *lanes; /* by kind, depth and number */
    unsigned lane_counts[LANE_KIND_COUNT];
    enum {
        PROCESS_SILENT,
        PROCESS_SHOWN,
        PROCESS_OMITTED
    } state;
};

static void bin_join(struct bin *into, const struct bin *from) {
    into->start_ns = MIN(into->start_ns, from->start_ns);
    into->end_ns = MAX(into->end_ns, from->end_ns);
    into->count += from->count;
    into->covered_ns += from->covered_ns;
    into->integral += from->integral;
    into->low = MIN(into->low, from->low);
    if (from->high > into->high) {
        into->high = from->high;
        into->high_start_ns = from->high_start_ns;
        into->high_name = from->high_name;
    }
}

static bool in_one_step(const struct bin *a, const struct bin *b, unsigned step_bits) {
    return (uint64_t)a->start_ns >> step_bits == (uint64_t)b->start_ns >> step_bits;
}

static int by_start(const void *a, const void *b) {
    const struct bin *first = a, *second = b;
    return (first->start_ns > second->start_ns) - (first->start_ns < second->start_ns);
}

static void join_steps(GArray *array, unsigned step_bits) {
    struct bin *bins = (struct bin *)array->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < array->len; i++) {
        if (kept && in_one_step(&bins[kept - 1], &bins[i], step_bits))
            bin_join(&bins[kept - 1], &bins[i]);
        else
            bins[kept++] = bins[i];
    }
    g_array_set_size(array, kept);
}

/* Lengthens the step until a quarter of the pool is free, so that this is rare. */
static void reduce_pool(struct reducer *reducer, enum pool_kind kind) {
    struct bin_budget *pool = &reducer->pools[kind];
    EACH (struct lane, lane, reducer->overview->lanes) {
        if (pool_of_lane[lane->kind] == kind)
            g_array_sort(lane->bins, by_start);
    }
    for (;; pool->step_bits++) {
        pool->bin_count = 0;
        EACH (struct lane, lane, reducer->overview->lanes) {
            if (pool_of_lane[lane->kind] != kind)
                continue;
            join_steps(lane->bins, pool->step_bits);
            pool->bin_count += lane->bins->len;
        }
        if (pool->bin_count <= pool_bins_max[kind] / 4 * 3)
            break;
    }
    reducer->overview->step_ns = MAX(reducer->overview->step_ns, UINT64_C(1) << pool->step_bits);
}

static void add_bin(struct reducer *reducer, struct lane *lane, int64_t start_ns, uint64_t duration_ns,
                    double value, uint32_t name) {
    duration_ns = MIN(duration_ns, (uint64_t)TIME_MAX_NS);
    struct bin bin = {.start_ns = start_ns,
                      .end_ns = start_ns + (int64_t)duration_ns,
                      .count = 1,
                      .covered_ns = (double)duration_ns,
                      .integral = value * (double)duration_ns,
                      .low = value,
                      .high = value,
                      .high_start_ns = start_ns,
                      .high_name = name};
    enum pool_kind kind = pool_of_lane[lane->kind];
    struct bin_budget *pool = &reducer->pools[kind];
    struct bin *last = lane->bins->len ? &g_array_index(lane->bins, struct bin, lane->bins->len - 1) : NULL;
    if (pool->step_bits && last && in_one_step(last, &bin, pool->step_bits)) {
        bin_join(last, &bin);
        return;
    }
    g_array_append_val(lane->bins, bin);
    if (++pool->bin_count > pool_bins_max[kind])
        reduce_pool(reducer, kind);
}

static struct lane *add_lane(struct reducer *reducer, struct lane model) {
    model.bins = g_array_new(false, false, sizeof(struct bin));
    struct lane *lane = g_memdup2(&model, sizeof model);
    g_ptr_array_add(reducer->overview->lanes, lane);
    return lane;
}

/* A process takes its place at its first event, so that launchers and shells take none. */
static bool process_is_shown(struct reducer *reducer) {
    if (reducer->state == PROCESS_SILENT) {
        reducer->state = reducer->process_count++ < PROCESSES_MAX ? PROCESS_SHOWN : PROCESS_OMITTED;
        reducer->overview->omitted_processes += reducer->state == PROCESS_OMITTED;
    }
    return reducer->state == PROCESS_SHOWN;
}

static void *lane_key(enum lane_kind kind, unsigned depth, uint64_t number) {
    return GSIZE_TO_POINTER(number << 16 | depth << 8 | kind);
}

static struct lane *event_lane(struct reducer *reducer, enum lane_kind kind, unsigned depth,
                               uint64_t number) {
    struct lane *lane = g_hash_table_lookup(reducer->lanes, lane_key(kind, depth, number));
    if (!lane && reducer->lane_counts[kind] >= LANES_OF_A_KIND_MAX) {
        number = 0;
        lane = g_hash_table_lookup(reducer->lanes, lane_key(kind, depth, number));
    }
    if (lane)
        return lane;
    const struct recorded_file *file = reducer->file;
    lane = add_lane(reducer,
                    (struct lane){kind, file->index, file->process.pid, file->process.rank, number, depth});
    reducer->lane_counts[kind]++;
    g_hash_table_insert(reducer->lanes, lane_key(kind, depth, number), lane);
    return lane;
}

/* Name 0 stands for all that do not fit. */
static uint32_t name_index(struct reducer *reducer, const char *text, const struct symbol *symbol) {
    const void *key = symbol ? (const void *)symbol : text;
    GArray *names = reducer->overview->names;
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(reducer->name_indexes, key));
    if (index || names->len >= NAMES_MAX)
        return index;
    const struct analysed_kernel *kernel =
        symbol ? analysis_find_kernel(reducer->analysis, symbol->hash) : NULL;
    struct event_name name = {kernel ? kernel->label : symbol ? symbol->name : text, kernel};
    g_hash_table_insert(reducer->name_indexes, (void *)key, GUINT_TO_POINTER(names->len));
    g_array_append_val(names, name);
    return names->len - 1;
}

static void on_launch(void *context, const struct launch_event *event) {
    struct reducer *reducer = context;
    const struct recorded_kernel *kernel = event->shape->kernel;
    if (event->state != LAUNCH_TIMED || !process_is_shown(reducer))
        return;
    add_bin(reducer, event_lane(reducer, kernel ? LANE_KERNELS : LANE_TRANSFERS, 0, event->queue->record.id),
            event->start_ns, event->duration_ns, (double)event->duration_ns,
            name_index(reducer, event->shape->transfer, kernel ? kernel->symbol : NULL));
}

static void add_span(struct reducer *reducer, enum lane_kind kind, unsigned depth,
                     const struct span_event *event) {
    if (depth < RANGE_DEPTH_MAX && process_is_shown(reducer))
        add_bin(reducer, event_lane(reducer, kind, depth, event->thread), event->start_ns, event->duration_ns,
                (double)event->duration_ns, name_index(reducer, event->name, NULL));
}

static void on_host_span(void *context, const struct span_event *event) {
    add_span(context, LANE_HOST, 0, event);
}

static void on_range(void *context, const struct span_event *event) {
    add_span(context, LANE_RANGES, event->range->depth, event);
}

static void on_step(void *context, const struct step *step) {
    add_bin(context, event_lane(context, LANE_STEPS, 0, 0), step->start_ns, step->duration_ns,
            (double)step->duration_ns, (uint32_t)step->index);
}

/* -1 if the signal is not charted. */
static int quantity_of(const struct signal *signal) {
    switch (signal->figure) {
    case FIGURE_ACTIVE:
    case FIGURE_STALL:
    case FIGURE_OCCUPANCY:
    case FIGURE_READ_GBPS:
    case FIGURE_WRITE_GBPS:
    case FIGURE_CLOCK_MHZ:
        return (int)signal->figure;
    default:
        return !signal->group && g_str_equal(signal->name, SIGNAL_POWER) ? OVERVIEW_POWER : -1;
    }
}

/* Processes that took turns at sampling a device share its lanes. NULL if the signal has none. */
static struct lane *signal_lane(struct reducer *reducer, const struct signal *signal) {
    if (quantity_of(signal) < 0 || !signal->device)
        return NULL;
    struct lane model = {.kind = LANE_SIGNAL,
                         .device_uuid = traces_intern(reducer->analysis->traces, signal->device->uuid),
                         .quantity = quantity_of(signal),
                         .from_sensor = !signal->group};
    EACH (struct lane, lane, reducer->signal_lanes) {
        if (lane->device_uuid == model.device_uuid && lane->quantity == model.quantity &&
            lane->from_sensor == model.from_sensor)
            return lane;
    }
    if (reducer->signal_lanes->len >= SIGNAL_LANES_MAX)
        return NULL;
    struct lane *lane = add_lane(reducer, model);
    g_ptr_array_add(reducer->signal_lanes, lane);
    return lane;
}

static void on_signal(void *context, struct signal *signal, int64_t start_ns, uint64_t duration_ns,
                      double value) {
    static struct lane none;
    if (!signal->user) {
        struct lane *lane = signal_lane(context, signal);
        signal->user = lane ? lane : &none;
    }
    if (signal->user != &none)
        add_bin(context, signal->user, start_ns, duration_ns, value, 0);
}

static void on_row(void *context, const struct counters_event *row) {
    signals_add_row(((struct reducer *)context)->signals, row);
}

static void on_reading(void *context, const struct reading_event *reading) {
    signals_add_reading(((struct reducer *)context)->signals, reading);
}

static void on_begin(void *context, const struct recorded_file *file) {
    struct reducer *reducer = context;
    reducer->file = file;
    reducer->signals = signals_new(file, on_signal, reducer);
    reducer->state = PROCESS_SILENT;
    memset(reducer->lane_counts, 0, sizeof reducer->lane_counts);
}

static void on_end(void *context, const struct recorded_file *file) {
    struct reducer *reducer = context;
    if (reducer->state == PROCESS_SHOWN)
        analysis_visit_steps(reducer->analysis, file->index, on_step, reducer);
    signals_free(reducer->signals);
    g_hash_table_remove_all(reducer->lanes);
}

static int by_place(const void *a, const void *b) {
    const struct lane *first = *(void *const *)a, *second = *(void *const *)b;
    const uint64_t keys[][2] = {
        {first->kind == LANE_SIGNAL, second->kind == LANE_SIGNAL},
        {first->rank, second->rank},
        {first->process, second->process},
        {first->kind, second->kind},
        {first->number - 1, second->number - 1},
        {first->depth, second->depth},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void lane_free(void *data) {
    struct lane *lane = data;
    g_array_unref(lane->bins);
    g_free(lane);
}

struct overview *overview_new(const struct analysis *analysis, GError **error) {
    static const struct visitor visitor = {
        .begin = on_begin,
        .launch = on_launch,
        .host_span = on_host_span,
        .range = on_range,
        .row = on_row,
        .reading = on_reading,
        .end = on_end,
    };
    struct overview *overview = g_new0(struct overview, 1);
    overview->lanes = g_ptr_array_new_with_free_func(lane_free);
    overview->names = g_array_new(false, false, sizeof(struct event_name));
    g_array_append_val(overview->names, (struct event_name){"other"});

    g_autoptr(GHashTable) name_indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lanes = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) signal_lanes = g_ptr_array_new();
    struct reducer reducer = {.overview = overview,
                              .analysis = analysis,
                              .name_indexes = name_indexes,
                              .signal_lanes = signal_lanes,
                              .lanes = lanes};
    if (!traces_have_summary(analysis->traces) &&
        !traces_visit(analysis->traces, &visitor, &reducer, error)) {
        overview_free(overview);
        return NULL;
    }
    EACH (struct lane, lane, overview->lanes) {
        g_array_sort(lane->bins, by_start);
    }
    g_ptr_array_sort(overview->lanes, by_place);
    return overview;
}

void overview_free(struct overview *overview) {
    g_ptr_array_unref(overview->lanes);
    g_array_unref(overview->names);
    g_free(overview);
}
