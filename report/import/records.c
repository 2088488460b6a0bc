/* Writes the rows of a process's tables as trace records. */
#include "report/import/writing.h"

#include <math.h>
#include <string.h>

#define ADDRESS_BITS 48
#define QUEUE_IDS (1 + IMPORT_MAX_DEVICES * (1 + IMPORT_MAX_TILES))
#define STALL_ROW_MAX_BYTES ((1 + IMPORT_MAX_COLUMNS) * TRACE_VARINT_MAX_BYTES)

/* How a device's clock, which wraps, continues in the trace. */
struct device_clock {
    double last_ns, shift_ns;
};

/* Rows for further tiles of the launch before them are not launches. */
struct last_launch {
    const struct imported_command *entry;
    double tile, instance;
    uint64_t start_ns, sequence;
};

struct records {
    const struct import_process *process;
    const struct import_devices *devices;
    struct trace_stream *definitions, *events, *samples;
    struct command_table *commands;

    GHashTable *groups;                 /* It has each group's id, by its layout and device. */
    const struct import_layout *layout; /* It is that of the rows that `group_ids` is for. */
    uint32_t group_ids[QUEUE_IDS];

    struct device_clock clocks[QUEUE_IDS];
    uint64_t sequences[QUEUE_IDS];
    struct last_launch last;

    struct trace_stalls stalls; /* being gathered */
    uint64_t last_address;
    uint8_t stall_rows[TRACE_RECORD_MAX_BYTES];
};

/* Numbers are never negative and lie below 2^64. */
static uint64_t whole(double value) {
    return value > 0 ? (uint64_t)fmin(round(value), 0x1p62) : 0;
}

static bool is_stall_table(const struct row_of_table *row) {
    return row->layout->kind == TABLE_STALLS || row->layout->kind == TABLE_STALL_SHARES;
}

static bool is_metric(const struct row_of_table *row, const struct import_column *column) {
    if (is_stall_table(row))
        return column->is_stall;
    return column->role >= ROLE_GPU_TIME && *column->name;
}

static enum trace_value_type value_type(const struct row_of_table *row, const struct import_column *column) {
    return is_stall_table(row) ? TRACE_VALUE_UINT : *column->unit ? TRACE_VALUE_FLOAT64 : TRACE_VALUE_FLOAT32;
}

static void write_group(struct records *records, const struct row_of_table *row, struct trace_group group) {
    for (size_t i = 0; i < row->layout->column_count; i++)
        group.metric_count += is_metric(row, &row->layout->columns[i]);
    trace_write_group(records->definitions, &group);
    struct trace_metric metric = {.group = group.id};
    for (const struct import_column *column = row->layout->columns;
         column < row->layout->columns + row->layout->column_count; column++) {
        if (!is_metric(row, column))
            continue;
        metric.name = column->name;
        metric.unit = is_stall_table(row)              ? "events"
                      : g_str_equal(column->unit, "%") ? "percent"
                                                       : column->unit;
        metric.value_type = value_type(row, column);
        trace_write_metric(records->definitions, &metric);
        metric.index++;
    }
}

/* The files do not name their metric group. */
static uint32_t find_group(struct records *records, const struct row_of_table *row,
                           enum trace_sampling sampling) {
    uint32_t device = import_devices_tile_id(records->devices, row), *id = &records->group_ids[device];
    if (row->layout != records->layout)
        memset(records->group_ids, 0, sizeof records->group_ids);
    records->layout = row->layout;
    if (*id)
        return *id;
    g_autofree char *key = g_strdup_printf("%p %u", (const void *)row->layout, device);
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(records->groups, key));
    if (*id)
        return *id;
    *id = g_hash_table_size(records->groups) + 1;
    g_hash_table_insert(records->groups, g_steal_pointer(&key), GUINT_TO_POINTER(*id));
    const char *name = is_stall_table(row) ? "EuStallSampling" : "imported";
    write_group(records, row,
                (struct trace_group){.id = *id, .device = device, .name = name, .sampling = sampling});
    return *id;
}

static struct trace_bytes encode_values(const struct row_of_table *row, uint8_t *buffer) {
    uint8_t *at = buffer;
    for (size_t i = 0; i < row->layout->column_count; i++)
        if (is_metric(row, &row->layout->columns[i]))
            at = value_type(row, &row->layout->columns[i]) == TRACE_VALUE_FLOAT64
                     ? trace_put_float64(at, row->values[i])
                     : trace_put_float32(at, row->values[i]);
    return (struct trace_bytes){buffer, at - buffer};
}

/* 0 for a query that measured nothing. */
static uint64_t row_duration_ns(const struct row_of_table *row) {
    if (!isnan(row->of[ROLE_END]))
        return whole(row->of[ROLE_END] - row->of[ROLE_START]);
    if (!isnan(row->of[ROLE_KERNEL_TIME]))
        return whole(row->of[ROLE_KERNEL_TIME]);
    return row->of[ROLE_CLOCKS] == 0 ? 0 : whole(row->of[ROLE_GPU_TIME]);
}

/* A row with no time of its own, or one after a wrap, follows the row before it. */
static uint64_t place_in_time(struct records *records, const struct row_of_table *row) {
    struct device_clock *clock = &records->clocks[import_devices_tile_id(records->devices, row)];
    double start_ns = row_start_ns(row) - records->process->device_origin_ns;
    if (isnan(start_ns))
        start_ns = clock->last_ns - clock->shift_ns;
    else if (start_ns + clock->shift_ns < clock->last_ns - IMPORT_WRAP_NS)
        clock->shift_ns = clock->last_ns - start_ns;
    clock->last_ns = start_ns + clock->shift_ns + (double)row_duration_ns(row);
    return (uint64_t)records->process->device_start_ns + whole(start_ns + clock->shift_ns);
}

static void write_launch(struct records *records, const struct row_of_table *row,
                         struct imported_command *entry) {
    uint32_t queue = import_devices_queue(records->devices, row);
    uint64_t duration_ns = row_duration_ns(row), start_ns = records->last.start_ns;
    if (isnan(row_start_ns(row))) {
        command_table_add_totals(entry,
                                 (struct trace_totals){.queue = queue,
                                                       .ended = 1,
                                                       .timed = duration_ns > 0,
                                                       .total_ticks = duration_ns,
                                                       .min_ticks = duration_ns,
                                                       .max_ticks = duration_ns},
                                 0);
        return;
    }
    uint64_t sequence = records->last.sequence;
    uint64_t delay_ns = MIN(start_ns, whole(row->of[ROLE_START] - row->of[ROLE_SUBMIT]));
    trace_write_submit(records->events, &(struct trace_submit){.queue = queue,
                                                               .shape = entry->shape.id,
                                                               .sequence = sequence,
                                                               .time_ns = start_ns - delay_ns,
                                                               .bytes = entry->bytes,
                                                               .queried = row->layout->kind == TABLE_QUERY});
    trace_write_end(records->events, &(struct trace_end){.queue = queue,
                                                         .sequence = sequence,
                                                         .start_ticks = start_ns,
                                                         .end_ticks = start_ns + duration_ns,
                                                         .untimed = !duration_ns});
}

static bool continues_launch(const struct last_launch *last, const struct row_of_table *row,
                             const struct imported_command *entry) {
    return entry == last->entry && row->of[ROLE_TILE] > last->tile &&
           (isnan(last->instance) || row->of[ROLE_INSTANCE] == last->instance);
}

/* Takes a row of intervals, of queries or of aggregated metrics. */
static void add_launch(struct records *records, const struct row_of_table *row,
                       struct imported_command *entry) {
    struct last_launch *last = &records->last;
    uint32_t queue = import_devices_queue(records->devices, row);
    if (!continues_launch(last, row, entry)) {
        *last = (struct last_launch){entry, .instance = row->of[ROLE_INSTANCE],
                                     .start_ns = place_in_time(records, row),
                                     .sequence = ++records->sequences[queue]};
        if (row->layout->kind == records->process->launch_source)
            write_launch(records, row, entry);
    }
    last->tile = row->of[ROLE_TILE];
    if (isnan(row->of[ROLE_GPU_TIME]) || !entry->kernel || !row_duration_ns(row))
        return;
    uint8_t buffer[IMPORT_MAX_COLUMNS * sizeof(double)];
    struct trace_query query = {
        .submit_ns = last->start_ns,
        .group = find_group(records, row, TRACE_SAMPLING_QUERY),
        .device = import_devices_tile_id(records->devices, row),
        .queue = queue,
        .sequence = last->sequence,
        .shape = entry->shape.id,
        .values = encode_values(row, buffer),
    };
    trace_write_query(records->samples, &query);
}

static void add_sample(struct records *records, const struct row_of_table *row,
                       const struct imported_command *entry) {
    uint8_t buffer[IMPORT_MAX_COLUMNS * sizeof(double)];
    struct trace_row sample = {
        .start_ns = place_in_time(records, row),
        .duration_ns = row_duration_ns(row),
        .group = find_group(records, row, TRACE_SAMPLING_STREAM),
        .device = import_devices_tile_id(records->devices, row),
        .values = encode_values(row, buffer),
        .shape = entry && entry->kernel ? entry->shape.id : 0,
    };
    if (sample.duration_ns)
        trace_write_row(records->samples, &sample);
}

static void flush_stalls(struct records *records) {
    if (records->stalls.rows.size)
        trace_write_stalls(records->samples, &records->stalls);
    records->stalls.rows = (struct trace_bytes){records->stall_rows, 0};
    records->last_address = 0;
}

/* Shares are rounded, so the largest takes what is left of the samples. */
static uint8_t *encode_counts(const struct row_of_table *row, uint8_t *at) {
    bool has_shares = row->layout->kind == TABLE_STALL_SHARES;
    double scale = has_shares ? row->of[ROLE_SAMPLES] / 100 : 1,
           left = has_shares ? row->of[ROLE_SAMPLES] : 0;
    size_t largest = SIZE_MAX;
    for (size_t i = 0; has_shares && i < row->layout->column_count; i++) {
        if (!row->layout->columns[i].is_stall)
            continue;
        left -= round(row->values[i] * scale);
        largest = largest == SIZE_MAX || row->values[i] > row->values[largest] ? i : largest;
    }
    for (size_t i = 0; i < row->layout->column_count; i++)
        if (row->layout->columns[i].is_stall)
            at = trace_put_varint(at, whole(round(row->values[i] * scale) + (i == largest ? left : 0)));
    return at;
}

static void add_stalls(struct records *records, const struct row_of_table *row,
                       const struct imported_command *entry) {
    struct trace_stalls *stalls = &records->stalls;
    uint32_t group = find_group(records, row, TRACE_SAMPLING_STALLS);
    uint64_t kernel = entry && entry->kernel ? entry->kernel->id : 0;
    bool has_address = row->layout->kind == TABLE_STALLS && kernel;
    uint64_t address = has_address ? row->address : 0;
    if (group != stalls->group || kernel != stalls->kernel || address <= records->last_address ||
        stalls->rows.size + STALL_ROW_MAX_BYTES + 1024 > sizeof records->stall_rows)
        flush_stalls(records);
    stalls->group = group;
    stalls->kernel = kernel;
    stalls->device = import_devices_tile_id(records->devices, row);
    stalls->address_bits = has_address ? ADDRESS_BITS : 0;
    uint8_t *at = trace_put_varint(records->stall_rows + stalls->rows.size, address - records->last_address);
    stalls->rows.size = encode_counts(row, at) - records->stall_rows;
    records->last_address = address;
}

/* Tables list the longest-running binary of a name first. */
static void add_properties(const struct row_of_table *row, struct trace_kernel *kernel) {
    uint64_t *fields[ROLE_COUNT] = {
        [ROLE_SIMD] = &kernel->simd,         [ROLE_ARGUMENTS] = &kernel->arguments,
        [ROLE_SLM] = &kernel->slm_bytes,     [ROLE_PRIVATE] = &kernel->private_bytes,
        [ROLE_SPILL] = &kernel->spill_bytes, [ROLE_REGISTERS] = &kernel->registers,
    };
    for (size_t role = 0; role < ROLE_COUNT; role++)
        if (fields[role] && *fields[role] == TRACE_UNKNOWN && !isnan(row->of[role]))
            *fields[role] = whole(row->of[role]);
}

/* A function whose single calls are in the trace needs no totals. */
static void add_function(struct records *records, const struct row_of_table *row) {
    const struct imported_function *function = command_table_function(records->commands, row->label);
    struct trace_api_totals totals = {
        .function = function->id, .count = whole(row->of[ROLE_CALLS]), .total_ns = whole(row->of[ROLE_TIME])};
    if (function->has_events)
        return;
    trace_write_api_totals(records->definitions, &totals);
    if (function->has_activity)
        trace_write_host_totals(records->definitions, &(struct trace_host_totals){
                                                          function->activity, totals.count, totals.total_ns});
}

/* A table of submissions has no minimum and no maximum, which stay 0. */
static void add_timing(struct records *records, const struct row_of_table *row,
                       struct imported_command *entry) {
    bool is_timing = row->layout->kind == TABLE_TIMING;
    struct trace_totals totals = {.queue = import_devices_queue(records->devices, row),
                                  .ended = whole(row->of[ROLE_CALLS]),
                                  .timed = whole(row->of[ROLE_CALLS]),
                                  .total_ticks = whole(row->of[is_timing ? ROLE_TIME : ROLE_EXECUTE]),
                                  .min_ticks = whole(row->of[ROLE_MIN]),
                                  .max_ticks = whole(row->of[ROLE_MAX])};
    command_table_add_totals(entry, totals, row->tile_part);
}

static bool names_no_kernel(const char *name) {
    return !*name || g_str_equal(name, "<unknown>") || g_str_equal(name, "NoKernel") ||
           g_str_has_prefix(name, "NoKernel(");
}

static void add_command_row(struct records *records, const struct row_of_table *row,
                            struct imported_command *entry) {
    switch (row->layout->kind) {
    case TABLE_TIMING:
    case TABLE_SUBMISSION:
        add_timing(records, row, entry);
        break;
    case TABLE_TRAFFIC:
        entry->moves += whole(row->of[ROLE_CALLS]);
        entry->moved_bytes += whole(row->of[ROLE_BYTES]);
        break;
    case TABLE_PROPERTIES:
        if (entry->kernel)
            add_properties(row, entry->kernel);
        break;
    default:
        add_launch(records, row, entry);
    }
}

static void add_row(struct records *records, const struct row_of_table *row) {
    enum table_kind kind = row->layout->kind;
    const char *name = row->label->text;
    if (kind == TABLE_API) {
        add_function(records, row);
        return;
    }
    /* A table of traffic also has calls that run nothing on the device. */
    if (kind == TABLE_TRAFFIC && !g_str_has_prefix(name, "zeCommandListAppend") &&
        !g_str_has_prefix(name, "clEnqueue"))
        return;
    struct imported_command *entry =
        names_no_kernel(name) ? NULL : command_table_find(records->commands, row->label, 0);
    if (is_stall_table(row))
        add_stalls(records, row, entry);
    else if (kind == TABLE_STREAM || kind == TABLE_RAW_STREAM)
        add_sample(records, row, entry);
    else if (entry && entry->shape.id)
        add_command_row(records, row, entry);
}

static void add_part(struct records *records, struct spool *spool, const struct import_part *part) {
    records->last.entry = NULL;
    memset(records->clocks, 0, sizeof records->clocks);
    for (unsigned i = 0; i < spool_extent_count(part->lane); i++) {
        g_autofree struct spool_cursor *cursor = spool_open_extent(spool, part->lane, i);
        for (struct row_of_table row; row_take(cursor, &row);)
            add_row(records, &row);
    }
}

void records_write(const struct process_writing *writing) {
    g_autofree struct records *records = g_new0(struct records, 1);
    records->process = writing->process;
    records->devices = writing->devices;
    records->commands = writing->commands;
    records->definitions = trace_builder_stream(writing->builder, TRACE_CHUNK_DEFINITIONS);
    records->events = trace_builder_stream(writing->builder, TRACE_CHUNK_EVENTS);
    records->samples = trace_builder_stream(writing->builder, TRACE_CHUNK_SAMPLES);
    records->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (enum table_kind kind = TABLE_TIMING; kind < TABLE_KIND_COUNT; kind++)
        PROCESS_EACH_SOURCE(writing->process, source)
    if (source_used_part(source, kind))
        add_part(records, writing->spool, source->parts[kind]);
    flush_stalls(records);
    g_hash_table_unref(records->groups);
}
