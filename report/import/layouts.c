#include "report/import/layouts.h"

#include <string.h>

#define HAS(role) (1u << ROLE_##role)

static const char *const role_names[ROLE_OTHER] = {
    [ROLE_KERNEL] = "Kernel",
    [ROLE_FUNCTION] = "Function",
    [ROLE_CALLS] = "Calls",
    [ROLE_TIME] = "Time",
    [ROLE_MIN] = "Min",
    [ROLE_MAX] = "Max",
    [ROLE_SIMD] = "SIMD",
    [ROLE_ARGUMENTS] = "Number of Arguments",
    [ROLE_SLM] = "SLM Per Work Group",
    [ROLE_PRIVATE] = "Private Memory Per Thread",
    [ROLE_SPILL] = "Spill Memory Per Thread",
    [ROLE_REGISTERS] = "Register File Size Per Thread",
    [ROLE_INSTANCE] = "GlobalInstanceId",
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

/* The first whose columns are all there. */
static const struct {
    enum table_kind kind;
    uint32_t columns, required;
} signatures[] = {
    {TABLE_STALLS, HAS(KERNEL) | HAS(ADDRESS) | HAS(SBID), 0},
    {TABLE_STALL_SHARES, HAS(KERNEL) | HAS(SAMPLES) | HAS(SBID), HAS(SAMPLES)},
    {TABLE_AGGREGATED, HAS(KERNEL) | HAS(KERNEL_TIME) | HAS(GPU_TIME), HAS(KERNEL_TIME)},
    {TABLE_QUERY, HAS(KERNEL) | HAS(GPU_TIME) | HAS(QUERY_FLAG), HAS(GPU_TIME)},
    {TABLE_QUERY, HAS(KERNEL) | HAS(GPU_TIME) | HAS(INSTANCE) | HAS(TILE), HAS(GPU_TIME)},
    {TABLE_STREAM, HAS(KERNEL) | HAS(GPU_TIME), HAS(GPU_TIME)},
    {TABLE_RAW_STREAM, HAS(TILE) | HAS(GPU_TIME), HAS(GPU_TIME)},
    {TABLE_INTERVALS, HAS(KERNEL) | HAS(START) | HAS(END), HAS(START) | HAS(END)},
    {TABLE_TIMING, HAS(KERNEL) | HAS(CALLS) | HAS(TIME) | HAS(MIN) | HAS(MAX),
     HAS(CALLS) | HAS(TIME) | HAS(MIN) | HAS(MAX)},
    {TABLE_API, HAS(FUNCTION) | HAS(CALLS) | HAS(TIME), HAS(CALLS) | HAS(TIME)},
    {TABLE_PROPERTIES, HAS(KERNEL) | HAS(SPILL), 0},
};

const char *table_kind_name(enum table_kind kind) {
    static const char *const names[TABLE_KIND_COUNT] = {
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

static bool is_whole_unit(const char *unit) {
    static const char *const units[] = {"ns",       "cycles", "events", "bytes", "threads",
                                        "messages", "MHz",    "pixels", "texels"};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (!g_ascii_strcasecmp(unit, units[i]))
            return true;
    return false;
}

static struct import_column parse_column(const char *cell) {
    size_t name_length = strcspn(cell, "[(");
    const char *unit = cell + name_length + (cell[name_length] != '\0');
    struct import_column column = {
        .name = g_strstrip(g_strndup(cell, name_length)),
        .unit = g_strstrip(g_strndup(unit, strcspn(unit, "])"))),
        .role = ROLE_OTHER,
    };
    for (enum role role = 0; role < ROLE_OTHER; role++)
        if (!g_ascii_strcasecmp(column.name, role_names[role]))
            column.role = role;
    if (column.role == ROLE_TIME && g_str_equal(column.unit, "%"))
        column.role = ROLE_OTHER;
    column.is_whole = is_whole_unit(column.unit) || column.role < ROLE_GPU_TIME;
    return column;
}

static void clear_column(void *data) {
    struct import_column *column = data;
    g_free(column->name);
    g_free(column->unit);
}

static const char *fault_of(const struct import_column *column, uint32_t earlier_roles) {
    uint32_t times =
        HAS(TIME) | HAS(MIN) | HAS(MAX) | HAS(START) | HAS(END) | HAS(KERNEL_TIME) | HAS(GPU_TIME);
    if (column->role == ROLE_OTHER)
        return NULL;
    if (earlier_roles >> column->role & 1)
        return "is there twice";
    if (times >> column->role & 1 && *column->unit && g_ascii_strcasecmp(column->unit, "ns"))
        return "is not in ns, as the profiler wrote it";
    if (column->role >= ROLE_GPU_TIME && strcmp(column->name, role_names[column->role]) != 0)
        return "is not spelt as the profiler wrote it, and metrics are known by their exact names";
    return NULL;
}

static void mark_stall_reasons(GArray *columns) {
    for (unsigned i = 0; i < columns->len; i++) {
        struct import_column *column = &g_array_index(columns, struct import_column, i);
        column->is_stall = g_str_equal(column->name, "Active") || g_str_has_suffix(column->name, "Stall");
    }
}

bool layout_recognise(const char *const *cells, size_t count, bool under_query_title,
                      struct import_layout *layout) {
    *layout = (struct import_layout){.columns = g_array_new(false, false, sizeof(struct import_column)),
                                     .name_column = count};
    g_array_set_clear_func(layout->columns, clear_column);
    uint32_t roles = 0;
    for (size_t i = 0; i < count; i++) {
        struct import_column column = parse_column(cells[i]);
        g_array_append_val(layout->columns, column);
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
            mark_stall_reasons(layout->columns);
        return true;
    }
    layout_clear(layout);
    return false;
}

void layout_clear(struct import_layout *layout) {
    g_clear_pointer(&layout->columns, g_array_unref);
}
