/* The cells are taken from the JSON, so the two cannot differ. */
#include "report/views/export/report_csv.h"

#include "report/model/figures.h"
#include "report/views/columns.h"
#include "report/views/format.h"
#include "report/views/json/parts.h"

static const char *const identity_keys[] = {"id", "label", "name"};
static const char *const place_keys[] = {"file", "line", "function"};
static const char *const build_keys[] = {"simd", "registers", "slm_bytes", "spill_bytes"};
static const char *const step_keys[] = {"index",    "pid",         "rank",     "range",
                                        "start_ns", "duration_ns", "launches", "total_ns",
                                        "busy_ns",  "warm_up",     "partial"};

/* A path of up to three keys into a row. */
struct csv_column {
    const char *heading;
    const char *path[3];
};

static const struct csv_column site_columns[] = {{"cause", {"cause"}},
                                                 {"call", {"call"}},
                                                 {"count", {"count"}},
                                                 {"idle_ns", {"idle_ns"}},
                                                 {"asleep_ns", {"asleep_ns"}},
                                                 {"file", {"place", "file"}},
                                                 {"line", {"place", "line"}},
                                                 {"function", {"place", "function"}},
                                                 {"until_file", {"until", "file"}},
                                                 {"until_line", {"until", "line"}},
                                                 {"until_function", {"until", "function"}}};

static void add_column(GArray *columns, const char *heading, const char *first, const char *second,
                       const char *third) {
    g_array_append_vals(columns, &(struct csv_column){heading, {first, second, third}}, 1);
}

/* Returns an object for each part whose keys differ from row to row, with the keys of all rows. */
static json_t *gather_keys(const struct analysis *analysis, struct json_list rows, unsigned count) {
    json_t *keys = json_pack("{s{} s{} s{}}", "metrics", "stalls", "idle_ns"), *part;
    for (unsigned i = 0; i < count; i++) {
        json_t *row = rows.item(analysis, i);
        const char *name;
        json_object_foreach (keys, name, part)
            json_object_update_missing(part, json_object_get(row, name));
        json_decref(row);
    }
    return keys;
}

static void add_columns_of(GArray *columns, const json_t *keys, const char *part, const char *inner) {
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(keys, part), key, value)
        add_column(columns, key, part, key, inner);
}

static GArray *columns_for(const struct analysis *analysis, const json_t *keys) {
    GArray *columns = g_array_new(false, false, sizeof(struct csv_column));
    if (analysis->by == BY_SITE) {
        g_array_append_vals(columns, site_columns, G_N_ELEMENTS(site_columns));
        return columns;
    }
    if (analysis->by == BY_STEP) {
        for (size_t i = 0; i < G_N_ELEMENTS(step_keys); i++)
            add_column(columns, step_keys[i], step_keys[i], NULL, NULL);
        add_columns_of(columns, keys, "idle_ns", NULL);
        return columns;
    }
    if (analysis->by != BY_KERNEL)
        add_column(columns, "key", "key", NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(identity_keys); i++)
        add_column(columns, identity_keys[i], identity_keys[i], NULL, NULL);
    g_autoptr(GPtrArray) listed = columns_of(VIEW_CSV, subject_kind_of(analysis));
    EACH (const struct report_column, column, listed)
        add_column(columns, column->key, column->key, NULL, NULL);
    for (int kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        add_column(columns, figure_names[kind], "figures", figure_names[kind], "value");
    add_columns_of(columns, keys, "metrics", "value");
    add_columns_of(columns, keys, "stalls", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(place_keys); i++)
        add_column(columns, place_keys[i], "place", place_keys[i], NULL);
    for (size_t i = 0;
         (analysis->by == BY_VARIANT || analysis->by == BY_SHAPE) && i < G_N_ELEMENTS(build_keys); i++)
        add_column(columns, build_keys[i], build_keys[i], NULL, NULL);
    return columns;
}

static void print_cell(FILE *out, const json_t *value, const struct csv_column *column) {
    for (size_t i = 0; i < G_N_ELEMENTS(column->path) && column->path[i]; i++)
        value = json_object_get(value, column->path[i]);
    if (json_is_string(value))
        print_csv_text(out, json_string_value(value));
    else if (json_is_number(value) || json_is_boolean(value))
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void report_csv(FILE *out, const struct analysis *analysis, unsigned top) {
    struct json_list rows = (analysis->by == BY_KERNEL ? json_list_of_kernels : json_list_of_rows)(analysis);
    json_t *keys = gather_keys(analysis, rows, json_list_length(rows, top));
    g_autoptr(GArray) columns = columns_for(analysis, keys);
    for (unsigned line = 0; line <= json_list_length(rows, top); line++) {
        json_t *row = line ? rows.item(analysis, line - 1) : NULL;
        for (unsigned i = 0; i < columns->len; i++) {
            const struct csv_column *column = &g_array_index(columns, struct csv_column, i);
            if (line == 0)
                print_csv_text(out, column->heading);
            else
                print_cell(out, row, column);
            fputc(i + 1 < columns->len ? ',' : '\n', out);
        }
        json_decref(row);
    }
    json_decref(keys);
}
