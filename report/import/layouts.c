#include "report/import/layouts.h"

#include "tracer/format/metric_names.h"

#include <string.h>

#define HAS(role) (1u << ROLE_##role)

static const char *const role_names[ROLE_OTHER] = {
    [ROLE_KERNEL] = "Kernel",
    [ROLE_FUNCTION] = "Function",
    [ROLE_CALLS] = "Calls",
    [ROLE_TIME] = "Time",
    [ROLE_AVERAGE] = "Average",
    [ROLE_MIN] = "Min",
    [ROLE_MAX] = "Max",
    [ROLE_EXECUTE] = "Execute",
    [ROLE_BYTES] = "Bytes Moved",
    [ROLE_SIMD] = "SIMD",
    [ROLE_ARGUMENTS] = "Number of Arguments",
    [ROLE_SLM] = "SLM Per Work Group",
    [ROLE_PRIVATE] = "Private Memory Per Thread",
    [ROLE_SPILL] = "Spill Memory Per Thread",
    [ROLE_REGISTERS] = "Register File Size Per Thread",
    [ROLE_INSTANCE] = "GlobalInstanceId",
    [ROLE_DEVICE] = "Device",
    [ROLE_TILE] = "SubDeviceId",
    [ROLE_SUBMIT] = "Submit",
    [ROLE_START] = "Start",
    [ROLE_END] = "End",
    [ROLE_KERNEL_TIME] = "KernelTime",
    [ROLE_ADDRESS] = "IP",
    [ROLE_SAMPLES] = "Samples",
    [ROLE_GPU_TIME] = "GpuTime",
    [ROLE_CLOCKS] = "GpuCoreClocks",
    [ROLE_BEGIN_TIME] = "QueryBeginTime",
    [ROLE_QUERY_FLAG] = "CoreFrequencyChanged",
    [ROLE_SBID] = "SbidStall",
};

/* A table is of the first kind whose columns it has. */
static const struct {
    enum table_kind kind;
    uint32_t columns, required;
} signatures[] = {
    {TABLE_STALLS, HAS(ADDRESS) | HAS(SBID), 0},
    {TABLE_STALL_SHARES, HAS(KERNEL) | HAS(SAMPLES) | HAS(SBID), HAS(SAMPLES)},
    {TABLE_AGGREGATED, HAS(KERNEL) | HAS(KERNEL_TIME) | HAS(GPU_TIME), HAS(KERNEL_TIME)},
    {TABLE_QUERY, HAS(KERNEL) | HAS(GPU_TIME) | HAS(QUERY_FLAG), HAS(GPU_TIME)},
    {TABLE_QUERY, HAS(KERNEL) | HAS(GPU_TIME) | HAS(INSTANCE) | HAS(TILE), HAS(GPU_TIME)},
    {TABLE_QUERY, HAS(KERNEL) | HAS(GPU_TIME) | HAS(DEVICE) | HAS(TILE), HAS(GPU_TIME)},
    {TABLE_STREAM, HAS(KERNEL) | HAS(GPU_TIME), HAS(GPU_TIME)},
    {TABLE_RAW_STREAM, HAS(TILE) | HAS(GPU_TIME), HAS(GPU_TIME)},
    {TABLE_INTERVALS, HAS(KERNEL) | HAS(START) | HAS(END), HAS(START) | HAS(END)},
    {TABLE_TIMING, HAS(KERNEL) | HAS(CALLS) | HAS(TIME) | HAS(MIN) | HAS(MAX),
     HAS(CALLS) | HAS(TIME) | HAS(MIN) | HAS(MAX)},
    {TABLE_SUBMISSION, HAS(KERNEL) | HAS(CALLS) | HAS(EXECUTE), HAS(CALLS) | HAS(EXECUTE)},
    {TABLE_TRAFFIC, HAS(KERNEL) | HAS(CALLS) | HAS(BYTES), HAS(CALLS) | HAS(BYTES)},
    {TABLE_API, HAS(FUNCTION) | HAS(CALLS) | HAS(TIME), HAS(CALLS) | HAS(TIME)},
    {TABLE_PROPERTIES, HAS(KERNEL) | HAS(SPILL), 0},
};

const char *table_kind_name(enum table_kind kind) {
    static const char *const names[TABLE_KIND_COUNT] = {
        [TABLE_JSON_TIMELINE] = "device events",
        [TABLE_JSON_CALLS] = "host calls",
        [TABLE_JSON_MARKS] = "ranges and submissions",
        [TABLE_CALL_LOG] = "call log",
        [TABLE_SUBMISSION] = "kernel submissions",
        [TABLE_TRAFFIC] = "memory traffic",
        [TABLE_TIMING] = "device timing",
        [TABLE_PROPERTIES] = "kernel properties",
        [TABLE_API] = "host timing",
        [TABLE_TIMELINE] = "device timeline",
        [TABLE_INTERVALS] = "kernel intervals",
        [TABLE_QUERY] = "metric queries",
        [TABLE_AGGREGATED] = "aggregated metrics",
        [TABLE_STREAM] = "metric samples",
        [TABLE_RAW_STREAM] = "raw metric samples",
        [TABLE_STALLS] = "stall samples",
        [TABLE_STALL_SHARES] = "stall shares",
    };
    return names[kind];
}

/* Gives `text` the spelling of the word that it equals but for its letter case. The words end with NULL. */
static bool respell(char *text, const char *const *words) {
    for (; *words; words++)
        if (!g_ascii_strcasecmp(text, *words))
            return g_strlcpy(text, *words, strlen(text) + 1);
    return false;
}

/* The report knows a metric by its exact name. Intel writes those with underscores in capitals. */
static void respell_metric(char *name) {
    /* clang-format off */
    static const char *const names[] = {
        "Active", "PSDepStall", "ControlStall", "PipeStall", "SendStall", "DistStall", "SbidStall",
        "SyncStall", "InstrFetchStall", "OtherStall", "CoreFrequencyMHz", "XveSliceFrequencyMHz",
        "ReportReason", "ReportId", "ReportsCount", "ContextId", "ContextIdValid", "SourceId",
        "StreamMarker", "ResultUncertainty", "QuerySplitOccurred", "OverrunOccured", "MidQueryTimer",
        "MidQueryProgramming", "MidQueryMarker", "MidQueryCtxSwitch", "MidQueryC6", "MidQueryFreqChange",
        "MidQueryMmioTrigger", "ReportError", "ReportLost", "ReportInconsistent", "ReportCtxSwitchLost",
        "ReportWithoutWorkload", "ReportContextMismatch", "ReportQueryModeMismatch", NULL};
    /* clang-format on */
    bool is_known = respell(name, names);
    for (enum known_metric metric = 0; metric < KNOWN_METRIC_COUNT && !is_known; metric++)
        is_known = respell(name, known_metric_names(metric));
    bool has_underscore = strchr(name, '_');
    for (char *at = name; !is_known && has_underscore && *at; at++)
        *at = g_ascii_toupper(*at);
}

static struct import_column parse_column(const char *cell) {
    static const char *const whole_units[] = {"ns",       "cycles", "events", "bytes",  "threads",
                                              "messages", "MHz",    "pixels", "texels", NULL};
    size_t name_length = strcspn(cell, "[(");
    const char *unit = cell + name_length + (cell[name_length] != '\0');
    struct import_column column = {
        .name = g_strstrip(g_strndup(cell, name_length)),
        .unit = g_strstrip(g_strndup(unit, strcspn(unit, "])"))),
        .role = ROLE_OTHER,
    };
    for (enum role role = 0; role < ROLE_OTHER; role++)
        if (respell(column.name, (const char *[]){role_names[role], NULL}))
            column.role = role;
    if (column.role < ROLE_GPU_TIME && g_str_equal(column.unit, "%"))
        column.role = ROLE_OTHER;
    if (column.role == ROLE_OTHER)
        respell_metric(column.name);
    respell(column.unit, (const char *[]){"percent", "GBpS", NULL});
    column.is_whole = respell(column.unit, whole_units) || column.role < ROLE_GPU_TIME;
    column.is_whole &= column.role != ROLE_AVERAGE;
    return column;
}

static const char *fault_of(const struct import_column *column, uint32_t earlier_roles) {
    uint32_t times = HAS(TIME) | HAS(MIN) | HAS(MAX) | HAS(EXECUTE) | HAS(START) | HAS(END) |
                     HAS(KERNEL_TIME) | HAS(GPU_TIME);
    if (column->role == ROLE_OTHER)
        return NULL;
    if (earlier_roles >> column->role & 1)
        return "is there twice";
    if (times >> column->role & 1 && *column->unit && !g_str_equal(column->unit, "ns"))
        return "is not in ns, as the profiler wrote it";
    return NULL;
}

/* Until March 2024, unitrace wrote the kernel into the address, as "name!0x000003e8". */
static void describe_stalls(struct import_layout *layout) {
    for (size_t i = 0; i < layout->column_count; i++) {
        struct import_column *column = &layout->columns[i];
        size_t length = strlen(column->name);
        column->is_stall = g_str_equal(column->name, "Active") ||
                           (length >= 5 && !g_ascii_strcasecmp(column->name + length - 5, "Stall"));
        if (column->role == ROLE_ADDRESS && layout->name_column == layout->column_count)
            layout->name_column = i;
    }
}

struct import_layout *layout_recognise(const char *const *cells, size_t count, bool under_query_title) {
    struct import_layout *layout = g_new(struct import_layout, 1);
    *layout = (struct import_layout){
        .columns = g_new(struct import_column, count), .column_count = count, .name_column = count};
    uint32_t roles = 0;
    for (size_t i = 0; i < count; i++) {
        struct import_column column = layout->columns[i] = parse_column(cells[i]);
        if (!layout->fault && (layout->fault = fault_of(&column, roles)))
            layout->faulty_column = i;
        if (column.role == ROLE_KERNEL || column.role == ROLE_FUNCTION)
            layout->name_column = i;
        roles |= 1u << column.role;
    }
    if (under_query_title)
        roles |= HAS(QUERY_FLAG);
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        if (signatures[i].columns & ~roles)
            continue;
        layout->kind = signatures[i].kind;
        layout->required = signatures[i].required;
        if (signatures[i].columns & HAS(SBID))
            describe_stalls(layout);
        return layout;
    }
    layout_free(layout);
    return NULL;
}

void layout_free(struct import_layout *layout) {
    for (size_t i = 0; i < layout->column_count; i++) {
        g_free(layout->columns[i].name);
        g_free(layout->columns[i].unit);
    }
    g_free(layout->columns);
    g_free(layout);
}

unsigned layout_hash(const void *key) {
    const struct import_layout *layout = key;
    return layout->kind + TABLE_KIND_COUNT * (unsigned)layout->column_count;
}

gboolean layout_equal(const void *left, const void *right) {
    const struct import_layout *a = left, *b = right;
    bool is_equal = a->kind == b->kind && a->column_count == b->column_count;
    for (size_t i = 0; is_equal && i < a->column_count; i++)
        is_equal = g_str_equal(a->columns[i].name, b->columns[i].name) &&
                   g_str_equal(a->columns[i].unit, b->columns[i].unit);
    return is_equal;
}
