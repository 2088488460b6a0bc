#include "report/import/records.h"

#include "report/import/commands.h"

#include <fnmatch.h>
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
    const struct import_plan *plan;
    struct trace_stream *definitions, *events, *samples;
    struct command_table *commands;

    GHashTable *groups; /* a text made of device, sampling and columns -> id */
    uint64_t header;    /* of the rows that `group_ids` is for */
    uint32_t group_ids[QUEUE_IDS];

    struct device_clock clocks[QUEUE_IDS][TABLE_KIND_COUNT];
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
    return row->kind == TABLE_STALLS || row->kind == TABLE_STALL_SHARES;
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
    for (size_t i = 0; i < row->column_count; i++)
        group.metric_count += is_metric(row, &row->columns[i]);
    trace_write_group(records->definitions, &group);
    struct trace_metric metric = {.group = group.id};
    for (const struct import_column *column = row->columns; column < row->columns + row->column_count;
         column++) {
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

/* The files do not name their metric group. 0 past the limit. */
static uint32_t find_group(struct records *records, const struct row_of_table *row,
                           enum trace_sampling sampling, GError **error) {
    uint32_t device = import_devices_tile_id(&records->plan->devices, row), *id = &records->group_ids[device];
    if (row->header != records->header)
        memset(records->group_ids, 0, sizeof records->group_ids);
    records->header = row->header;
    if (*id)
        return *id;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_string_printf(columns, "%u %d", device, row->kind);
    for (size_t i = 0; i < row->column_count; i++)
        g_string_append_printf(columns, "\n%s[%s]", row->columns[i].name, row->columns[i].unit);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA1, columns->str, columns->len);
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(records->groups, key));
    if (*id)
        return *id;
    if (g_hash_table_size(records->groups) >= IMPORT_MAX_GROUPS) {
        g_set_error(error, IMPORT_ERROR, 0, "the files are past the limit of %d distinct headers",
                    IMPORT_MAX_GROUPS);
        return 0;
    }
    *id = g_hash_table_size(records->groups) + 1;
    g_hash_table_insert(records->groups, g_steal_pointer(&key), GUINT_TO_POINTER(*id));
    const char *name = is_stall_table(row) ? "EuStallSampling" : "imported";
    write_group(records, row,
                (struct trace_group){.id = *id, .device = device, .name = name, .sampling = sampling});
    return *id;
}

static struct trace_bytes encode_values(const struct row_of_table *row, uint8_t *buffer) {
    uint8_t *at = buffer;
    for (size_t i = 0; i < row->column_count; i++)
        if (is_metric(row, &row->columns[i]))
            at = value_type(row, &row->columns[i]) == TRACE_VALUE_FLOAT64
                     ? trace_put_float64(at, row->values[i])
                     : trace_put_float32(at, row->values[i]);
    return (struct trace_bytes){buffer, at - buffer};
}

double row_start_ns(const struct row_of_table *row) {
    double start_ns = isnan(row->of[ROLE_START]) ? row->of[ROLE_BEGIN_TIME] : row->of[ROLE_START];
    return start_ns > 0 ? start_ns : NAN;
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
    const struct import_plan *plan = records->plan;
    bool is_on_host = row->kind == TABLE_TIMELINE;
    struct device_clock *clock = &records->clocks[import_devices_tile_id(&plan->devices, row)][row->kind];
    double start_ns = row_start_ns(row) - (is_on_host ? plan->host_origin_ns : plan->device_origin_ns);
    if (isnan(start_ns))
        start_ns = clock->last_ns - clock->shift_ns;
    else if (!is_on_host && start_ns + clock->shift_ns < clock->last_ns - IMPORT_WRAP_NS)
        clock->shift_ns = clock->last_ns - start_ns;
    clock->last_ns = start_ns + clock->shift_ns + row_duration_ns(row);
    return whole(start_ns + clock->shift_ns);
}

static void write_launch(struct records *records, const struct row_of_table *row,
                         struct imported_command *entry) {
    uint32_t queue = import_devices_id(&records->plan->devices, row);
    uint64_t duration_ns = row_duration_ns(row), start_ns = records->last.start_ns;
    if (isnan(row_start_ns(row))) {
        command_table_add_totals(entry, (struct trace_totals){.queue = queue,
                                                              .ended = 1,
                                                              .timed = duration_ns > 0,
                                                              .total_ticks = duration_ns,
                                                              .min_ticks = duration_ns,
                                                              .max_ticks = duration_ns});
        return;
    }
    uint64_t sequence = records->last.sequence;
    uint64_t delay_ns = MIN(start_ns, whole(row->of[ROLE_START] - row->of[ROLE_SUBMIT]));
    trace_write_submit(records->events, &(struct trace_submit){.queue = queue,
                                                               .shape = entry->shape.id,
                                                               .sequence = sequence,
                                                               .time_ns = start_ns - delay_ns,
                                                               .bytes = entry->bytes,
                                                               .queried = row->kind == TABLE_QUERY});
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

/* A row of a timeline, of intervals, of queries or of aggregated metrics. */
static bool add_launch(struct records *records, const struct row_of_table *row,
                       struct imported_command *entry, GError **error) {
    struct last_launch *last = &records->last;
    uint32_t queue = import_devices_id(&records->plan->devices, row);
    if (!continues_launch(last, row, entry)) {
        *last = (struct last_launch){entry, .instance = row->of[ROLE_INSTANCE],
                                     .start_ns = place_in_time(records, row),
                                     .sequence = ++records->sequences[queue]};
        if (row->kind == records->plan->launch_source)
            write_launch(records, row, entry);
    }
    last->tile = row->of[ROLE_TILE];
    if (isnan(row->of[ROLE_GPU_TIME]) || !entry->kernel || !row_duration_ns(row))
        return true;
    uint8_t buffer[IMPORT_MAX_COLUMNS * sizeof(double)];
    struct trace_query query = {
        .submit_ns = last->start_ns,
        .group = find_group(records, row, TRACE_SAMPLING_QUERY, error),
        .device = import_devices_tile_id(&records->plan->devices, row),
        .queue = queue,
        .sequence = last->sequence,
        .shape = entry->shape.id,
        .values = encode_values(row, buffer),
    };
    if (query.group)
        trace_write_query(records->samples, &query);
    return query.group;
}

static bool add_sample(struct records *records, const struct row_of_table *row,
                       const struct imported_command *entry, GError **error) {
    uint8_t buffer[IMPORT_MAX_COLUMNS * sizeof(double)];
    struct trace_row sample = {
        .start_ns = place_in_time(records, row),
        .duration_ns = row_duration_ns(row),
        .group = find_group(records, row, TRACE_SAMPLING_STREAM, error),
        .device = import_devices_tile_id(&records->plan->devices, row),
        .values = encode_values(row, buffer),
        .shape = entry && entry->kernel ? entry->shape.id : 0,
    };
    if (sample.group && sample.duration_ns)
        trace_write_row(records->samples, &sample);
    return sample.group;
}

static void flush_stalls(struct records *records) {
    if (records->stalls.rows.size)
        trace_write_stalls(records->samples, &records->stalls);
    records->stalls.rows = (struct trace_bytes){records->stall_rows, 0};
    records->last_address = 0;
}

/* Shares are rounded, so the largest takes what is left of the samples. */
static uint8_t *encode_counts(const struct row_of_table *row, uint8_t *at) {
    bool has_shares = row->kind == TABLE_STALL_SHARES;
    double scale = has_shares ? row->of[ROLE_SAMPLES] / 100 : 1,
           left = has_shares ? row->of[ROLE_SAMPLES] : 0;
    size_t largest = SIZE_MAX;
    for (size_t i = 0; has_shares && i < row->column_count; i++) {
        if (!row->columns[i].is_stall)
            continue;
        left -= round(row->values[i] * scale);
        largest = largest == SIZE_MAX || row->values[i] > row->values[largest] ? i : largest;
    }
    for (size_t i = 0; i < row->column_count; i++)
        if (row->columns[i].is_stall)
            at = trace_put_varint(at, whole(round(row->values[i] * scale) + (i == largest ? left : 0)));
    return at;
}

static bool add_stalls(struct records *records, const struct row_of_table *row,
                       const struct imported_command *entry, GError **error) {
    struct trace_stalls *stalls = &records->stalls;
    uint32_t group = find_group(records, row, TRACE_SAMPLING_STALLS, error);
    uint64_t kernel = entry && entry->kernel ? entry->kernel->id : 0;
    bool has_address = row->kind == TABLE_STALLS && kernel;
    uint64_t address = has_address ? row->address : 0;
    if (!group)
        return false;
    if (group != stalls->group || kernel != stalls->kernel || address <= records->last_address ||
        stalls->rows.size + STALL_ROW_MAX_BYTES + 1024 > sizeof records->stall_rows)
        flush_stalls(records);
    stalls->group = group;
    stalls->kernel = kernel;
    stalls->device = import_devices_tile_id(&records->plan->devices, row);
    stalls->address_bits = has_address ? ADDRESS_BITS : 0;
    uint8_t *at = trace_put_varint(records->stall_rows + stalls->rows.size, address - records->last_address);
    stalls->rows.size = encode_counts(row, at) - records->stall_rows;
    records->last_address = address;
    return true;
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

static bool add_function(struct records *records, const struct row_of_table *row, GError **error) {
    static const struct {
        const char *pattern;
        enum trace_activity activity;
    } activities[] = {
        {"zeModuleCreate", TRACE_ACTIVITY_COMPILING},
        {"cl*Program", TRACE_ACTIVITY_COMPILING},
        {"ze*Synchronize", TRACE_ACTIVITY_WAITING},
        {"clFinish", TRACE_ACTIVITY_WAITING},
        {"clWaitForEvents", TRACE_ACTIVITY_WAITING},
        {"zeMemAlloc*", TRACE_ACTIVITY_ALLOCATING},
        {"zeCommandListAppendLaunch*", TRACE_ACTIVITY_LAUNCHING},
        {"zeCommandQueueExecuteCommandLists", TRACE_ACTIVITY_LAUNCHING},
    };
    struct trace_api_totals totals = {.function = command_table_function(records->commands, row->name, error),
                                      .count = whole(row->of[ROLE_CALLS]),
                                      .total_ns = whole(row->of[ROLE_TIME])};
    if (!totals.function)
        return false;
    trace_write_api_totals(records->definitions, &totals);
    for (size_t i = 0; i < G_N_ELEMENTS(activities) && records->plan->has_host_totals; i++)
        if (!fnmatch(activities[i].pattern, row->name, 0))
            trace_write_host_totals(
                records->definitions,
                &(struct trace_host_totals){activities[i].activity, totals.count, totals.total_ns});
    return true;
}

static void add_timing(struct records *records, const struct row_of_table *row,
                       struct imported_command *entry) {
    command_table_add_totals(entry, (struct trace_totals){
                                        .queue = import_devices_id(&records->plan->devices, row),
                                        .ended = whole(row->of[ROLE_CALLS]),
                                        .timed = whole(row->of[ROLE_CALLS]),
                                        .total_ticks = whole(row->of[ROLE_TIME]),
                                        .min_ticks = whole(row->of[ROLE_MIN]),
                                        .max_ticks = whole(row->of[ROLE_MAX]),
                                    });
}

static bool names_no_kernel(const char *name) {
    return !*name || g_str_equal(name, "<unknown>") || g_str_equal(name, "NoKernel") ||
           g_str_has_prefix(name, "NoKernel(");
}

bool records_add(struct records *records, const struct row_of_table *row, GError **error) {
    if (row->kind == TABLE_API)
        return add_function(records, row, error);
    struct imported_command *entry = NULL;
    if (!names_no_kernel(row->name) && !(entry = command_table_find(records->commands, row->name, error)))
        return false;
    if (is_stall_table(row))
        return add_stalls(records, row, entry, error);
    if (row->kind == TABLE_STREAM || row->kind == TABLE_RAW_STREAM)
        return add_sample(records, row, entry, error);
    if (!entry || !entry->shape.id)
        return true;
    if (row->kind == TABLE_TIMING)
        add_timing(records, row, entry);
    else if (row->kind != TABLE_PROPERTIES)
        return add_launch(records, row, entry, error);
    else if (entry->kernel)
        add_properties(row, entry->kernel);
    return true;
}

struct records *records_new(struct trace_builder *builder, const struct import_plan *plan) {
    struct records *records = g_new0(struct records, 1);
    records->plan = plan;
    records->definitions = trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS);
    records->events = trace_builder_stream(builder, TRACE_CHUNK_EVENTS);
    records->samples = trace_builder_stream(builder, TRACE_CHUNK_SAMPLES);
    records->commands = command_table_new();
    records->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return records;
}

void records_start_file(struct records *records) {
    records->header = 0;
    records->last.entry = NULL;
    memset(records->clocks, 0, sizeof records->clocks);
}

void records_finish(struct records *records) {
    flush_stalls(records);
    command_table_write(records->commands, records->definitions);
    command_table_free(records->commands);
    g_hash_table_unref(records->groups);
    g_free(records);
}
