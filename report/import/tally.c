#include "report/import/tally.h"

#include <math.h>
#include <string.h>

/* After the name, these columns are always there, and one for failed calls may follow. */
enum tally_column {
    TALLY_TOTAL,
    TALLY_SHARE,
    TALLY_CALLS,
    TALLY_AVERAGE,
    TALLY_MIN,
    TALLY_MAX,
    TALLY_COLUMN_COUNT,
};

struct tally_row {
    const char *name;
    double calls, total, min, max;
};

void tally_clear(struct tally_state *state) {
    g_clear_pointer(&state->sources, g_hash_table_unref);
}

static bool find_source(struct file_reading *reading, struct tally_state *state,
                        struct process_identity identity, GError **error) {
    if (!state->sources)
        state->sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *key =
        g_strdup_printf("%" G_GUINT64_FORMAT " %s", identity.pid, identity.host ? identity.host : "");
    state->source = g_hash_table_lookup(state->sources, key);
    if (!state->source && (state->source = store_add_source(reading->store, reading->path, identity, error)))
        g_hash_table_insert(state->sources, g_steal_pointer(&key), state->source);
    return state->source;
}

static bool is_of_other_vendor(const char *name) {
    static const char *const prefixes[] = {"cuLaunchKernel",        "cudaLaunchKernel", "hipLaunchKernel",
                                           "hipModuleLaunchKernel", "cuMemcpy",         "hipMemcpy"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static const struct import_layout *layout_of(struct import_store *store, enum table_kind kind,
                                             GError **error) {
    const char *cells[] = {kind == TABLE_API ? "Function" : "Kernel", "Calls",
                           kind == TABLE_TRAFFIC ? "Bytes Moved" : "Time", "Min", "Max"};
    return store_layout(store, layout_recognise(cells, G_N_ELEMENTS(cells), false), error);
}

static bool add_row(struct file_reading *reading, const struct tally_state *state, struct tally_row found,
                    GError **error) {
    struct import_store *store = reading->store;
    if (g_str_equal(found.name, "Total") || !*found.name)
        return true;
    /* HIP may run on Level Zero, in which case the GPU's commands are those of Level Zero. */
    if (is_of_other_vendor(found.name) && (state->kind == TABLE_TIMING || found.name[0] == 'c')) {
        g_set_error(
            error, IMPORT_ERROR, IMPORT_FAILED,
            "this is iprof's tally of a CUDA or HIP program. zeprof reads only profiles of Intel GPUs");
        return false;
    }
    if (strstr(found.name, "[...]") && state->kind == TABLE_TIMING)
        source_add_note(state->source, "iprof cut long names at \"[...]\", so kernels that differ only there "
                                       "count as one. Its option --max-name-size -1 keeps them whole.");
    double values[] = {NAN, found.calls, found.total, found.min, found.max};
    struct row_of_table row = {.values = values};
    if (!(row.layout = layout_of(store, state->kind, error)) ||
        !(row.label = store_label(store, found.name, error)))
        return false;
    if (state->device_handle && state->kind == TABLE_TIMING &&
        !(row.track = store_track(store, state->source, TABLE_TIMING, state->device_handle, 0, error)))
        return false;
    row_find_roles(&row);
    return store_add_row(store, state->source, &row, error);
}

/* Reads "1.23ms" as nanoseconds, "4.00kB" as bytes, and a count. Returns NaN for anything else. */
static double read_quantity(const char *cell) {
    static const struct {
        const char *unit;
        double factor;
    } units[] = {{"", 1},  {"ns", 1},   {"us", 1e3}, {"ms", 1e6}, {"s", 1e9},   {"min", 6e10}, {"h", 3.6e12},
                 {"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}};
    char *unit;
    double value = g_ascii_strtod(cell, &unit);
    for (size_t i = 0; g_ascii_isdigit(*cell) && i < G_N_ELEMENTS(units); i++)
        if (g_str_equal(unit, units[i].unit) && value * units[i].factor < 0x1p63)
            return round(value * units[i].factor);
    return NAN;
}

/* Returns what follows "Process: " and the like in an extended title, or NULL. */
static const char *field_of(char **cells, const char *key) {
    for (; *cells; cells++)
        if (g_str_has_prefix(*cells, key))
            return *cells + strlen(key);
    return NULL;
}

static uint64_t handle_of(const char *text) {
    return text ? g_ascii_strtoull(text, NULL, 0) : 0;
}

static bool read_title(struct file_reading *reading, struct tally_state *state,
                       struct process_identity identity, char **cells, GError **error) {
    const char *host = field_of(cells, "Hostname: "), *pid = field_of(cells, "Process: ");
    identity.host = host ? store_text(reading->store, host) : identity.host;
    identity.pid = pid ? handle_of(pid) : identity.pid;
    state->kind = g_str_equal(cells[0], "Device profiling")               ? TABLE_TIMING
                  : g_str_has_prefix(cells[0], "Explicit memory traffic") ? TABLE_TRAFFIC
                                                                          : TABLE_API;
    state->device_handle = handle_of(field_of(cells, "Subdevice pointer: "));
    if (!state->device_handle)
        state->device_handle = handle_of(field_of(cells, "Device pointer: "));
    state->column_count = 0;
    state->has_title = true;
    if (!find_source(reading, state, identity, error))
        return false;
    source_add_note(state->source,
                    "iprof rounds its times and sizes to two decimals. Its option --json keeps them whole.");
    if (!host && cells[2] && g_str_has_suffix(cells[2], " Processes") && handle_of(cells[2]) > 1)
        source_add_note(
            state->source,
            "The tally is a sum over several processes. iprof's option --extended keeps them apart.");
    return true;
}

/* A name may have bars of its own, as operator| does, so the cells are counted from the right. */
static enum line_verdict read_row(struct file_reading *reading, struct tally_state *state, const char *line,
                                  GError **error) {
    g_autofree char *name = g_strchomp(g_strdup(line));
    double values[TALLY_COLUMN_COUNT + 1];
    bool is_whole = g_str_has_suffix(name, "|");
    name[strlen(name) - is_whole] = '\0';
    for (size_t i = state->column_count; is_whole && i-- > 0;) {
        char *bar = strrchr(name, '|');
        if ((is_whole = bar)) {
            values[i] = read_quantity(g_strstrip(bar + 1));
            *bar = '\0';
        }
    }
    g_strstrip(name);
    if (g_str_has_prefix(name, "Total") && (!name[strlen("Total")] || name[strlen("Total")] == ' ')) {
        state->column_count = 0;
        return LINE_HEADER;
    }
    if (!is_whole || isnan(values[TALLY_CALLS]))
        return LINE_RAGGED;
    /* A function that always failed has no times. */
    struct tally_row row = {name, values[TALLY_CALLS], values[TALLY_TOTAL], values[TALLY_MIN],
                            values[TALLY_MAX]};
    if (state->kind != TABLE_API && isnan(row.total + row.min + row.max))
        return LINE_RAGGED;
    return add_row(reading, state, row, error) ? LINE_ROW : LINE_FAILED;
}

static bool is_header(char **cells) {
    static const char *const names[] = {"Calls", "Average", "Min", "Max"};
    bool fits = g_strv_length(cells) > TALLY_COLUMN_COUNT && !g_ascii_strcasecmp(cells[0], "Name");
    for (size_t i = 0; fits && i < G_N_ELEMENTS(names); i++)
        fits = !g_ascii_strcasecmp(cells[1 + TALLY_CALLS + i], names[i]);
    return fits;
}

/* iprof prints its JSON as one line, after whatever the program printed. */
static enum line_verdict read_json_line(struct file_reading *reading, const char *line, GError **error) {
    json_t *root = json_loads(line, JSON_DECODE_INT_AS_REAL, NULL);
    enum line_verdict verdict = !json_object_get(json_object_get(root, "units"), "time") ? LINE_FOREIGN
                                : tally_read_json(reading, root, error)                  ? LINE_ROW
                                                                                         : LINE_FAILED;
    json_decref(root);
    return verdict;
}

enum line_verdict tally_read_line(struct file_reading *reading, struct tally_state *state,
                                  struct process_identity identity, const char *line, GError **error) {
    if (*line == '{' && strstr(line, "\"units\""))
        return read_json_line(reading, line, error);
    if (!strstr(line, " |"))
        return LINE_FOREIGN;
    g_auto(GStrv) cells = g_strsplit(line, "|", 2 * TALLY_COLUMN_COUNT);
    for (char **cell = cells; *cell; cell++)
        g_strstrip(*cell);
    if (g_str_has_suffix(cells[1], " Hostnames") || g_str_has_prefix(cells[1], "Hostname: "))
        return read_title(reading, state, identity, cells, error) ? LINE_HEADER : LINE_FAILED;
    if (state->has_title && is_header(cells)) {
        const char *last = cells[1 + TALLY_COLUMN_COUNT];
        state->column_count = TALLY_COLUMN_COUNT + (last && *last);
        state->has_title = false;
        return LINE_HEADER;
    }
    return state->column_count ? read_row(reading, state, line, error) : LINE_FOREIGN;
}

static double json_quantity(const json_t *object, const char *key) {
    double value = json_number_value(json_object_get(object, key));
    return value >= 0 && value < 0x1p63 ? value : 0;
}

/* A compact tally has one table, and an extended one a list of them, each of which names its process. */
static bool read_json_table(struct file_reading *reading, struct tally_state *state, json_t *table,
                            GError **error) {
    struct process_identity identity = reading->identity;
    const char *host = json_string_value(json_object_get(table, "Hostname")), *name;
    if (host) {
        identity.host = store_text(reading->store, host);
        identity.pid = (uint64_t)json_quantity(table, "Process");
    }
    state->device_handle = (uint64_t)json_quantity(table, "Subdevice pointer");
    if (!state->device_handle)
        state->device_handle = (uint64_t)json_quantity(table, "Device pointer");
    json_t *row;
    json_object_foreach (json_object_get(table, "data"), name, row) {
        struct tally_row found = {name, json_quantity(row, "call"), json_quantity(row, "time"),
                                  json_quantity(row, "min"), json_quantity(row, "max")};
        if (!json_is_number(json_object_get(row, "time")) || !json_is_number(json_object_get(row, "call"))) {
            g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "%.60s lacks a number for its time or its calls",
                        name);
            return false;
        }
        if (found.calls &&
            (!find_source(reading, state, identity, error) || !add_row(reading, state, found, error)))
            return false;
    }
    return true;
}

static bool read_json_tables(struct file_reading *reading, struct tally_state *state, enum table_kind kind,
                             json_t *tables, GError **error) {
    state->kind = kind;
    for (size_t i = 0; i < json_array_size(tables); i++)
        if (!read_json_table(reading, state, json_array_get(tables, i), error))
            return false;
    return read_json_table(reading, state, tables, error);
}

/* The host's calls and the traffic have a member for each level of interfaces, such as OpenMP's. */
static bool read_json_levels(struct file_reading *reading, struct tally_state *state, enum table_kind kind,
                             json_t *levels, GError **error) {
    const char *level;
    json_t *tables;
    json_object_foreach (levels, level, tables)
        if (!read_json_tables(reading, state, kind, tables, error))
            return false;
    return true;
}

bool tally_read_json(struct file_reading *reading, const json_t *root, GError **error) {
    struct tally_state state = {0};
    bool is_read = read_json_levels(reading, &state, TABLE_API, json_object_get(root, "host"), error) &&
                   read_json_tables(reading, &state, TABLE_TIMING, json_object_get(root, "device"), error) &&
                   read_json_levels(reading, &state, TABLE_TRAFFIC, json_object_get(root, "traffic"), error);
    tally_clear(&state);
    return is_read;
}
