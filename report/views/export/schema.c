#include "report/views/export/schema.h"

#include "report/views/columns.h"

#include <string.h>

/* The width of the statements that `.schema` shows. */
#define LINE_COLUMNS 104

static char *kernels_table_sql(void) {
    GString *sql =
        g_string_new("CREATE TABLE kernels (id TEXT PRIMARY KEY, label TEXT, name TEXT, symbol TEXT");
    size_t line_start = 0;
    g_autoptr(GPtrArray) columns = columns_of(VIEW_SQLITE, SUBJECT_KERNELS);
    EACH (const struct report_column, column, columns) {
        g_autofree char *definition =
            g_strconcat(column->key, column_is_integer(column) ? " INTEGER" : " REAL", NULL);
        bool fits = sql->len - line_start + strlen(", ,") + strlen(definition) <= LINE_COLUMNS;
        if (!fits)
            line_start = sql->len + strlen(",\n");
        g_string_append_printf(sql, fits ? ", %s" : ",\n  %s", definition);
    }
    return g_string_free(g_string_append(sql, ",\n  file TEXT, line INTEGER, function TEXT);\n"), false);
}

/* clang-format off */

static const char before_kernels_sql[] =
    "PRAGMA user_version = 1;\n"

    "CREATE TABLE summary (name TEXT PRIMARY KEY, value);\n"
    "CREATE TABLE devices (uuid TEXT PRIMARY KEY, name TEXT);\n";

static const char after_kernels_sql[] =
    "CREATE TABLE variants (id TEXT, kernel TEXT REFERENCES kernels, simd INTEGER, registers INTEGER,\n"
    "  slm_bytes INTEGER, spill_bytes INTEGER);\n"
    "CREATE TABLE metrics (kernel TEXT REFERENCES kernels, name TEXT, value REAL, unit TEXT, source TEXT,\n"
    "  samples INTEGER, coverage REAL);\n"
    "CREATE TABLE stalls (kernel TEXT REFERENCES kernels, reason TEXT, samples INTEGER);\n"
    "CREATE TABLE transfers (kind TEXT, pageable INTEGER, count INTEGER, bytes INTEGER, total_ns INTEGER);\n"
    "CREATE TABLE findings (kernel TEXT REFERENCES kernels, rule TEXT, resource TEXT, confidence TEXT,\n"
    "  evidence TEXT, advice TEXT, gain_ns INTEGER, count INTEGER, file TEXT, line INTEGER, function TEXT);\n"
    "CREATE TABLE step_summary (name TEXT PRIMARY KEY, value);\n"
    "CREATE TABLE idle_sites (cause TEXT, call TEXT, file TEXT, line INTEGER, function TEXT, until_file TEXT,\n"
    "  until_line INTEGER, until_function TEXT, count INTEGER, idle_ns INTEGER, asleep_ns INTEGER);\n"
    "CREATE TABLE losses (what TEXT, count INTEGER, why TEXT);\n"
    "CREATE TABLE warnings (text TEXT);\n"

    "CREATE TABLE processes (id INTEGER PRIMARY KEY, host TEXT, pid INTEGER, rank INTEGER, command TEXT,\n"
    "  origin_raw_ns INTEGER);\n"
    "CREATE TABLE queues (id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, number INTEGER,\n"
    "  device TEXT REFERENCES devices, immediate INTEGER, in_order INTEGER, copy_only INTEGER);\n"
    "CREATE TABLE shapes (id INTEGER PRIMARY KEY, kind TEXT, kernel TEXT REFERENCES kernels, pageable INTEGER,\n"
    "  groups_x INTEGER, groups_y INTEGER, groups_z INTEGER, local_x INTEGER, local_y INTEGER, local_z INTEGER);\n"
    "CREATE TABLE ranges (id INTEGER PRIMARY KEY, name TEXT, path TEXT, depth INTEGER);\n"
    "CREATE TABLE commands (queue INTEGER REFERENCES queues, sequence INTEGER, thread INTEGER,\n"
    "  shape INTEGER REFERENCES shapes, range INTEGER REFERENCES ranges, bytes INTEGER, submit_ns INTEGER,\n"
    "  start_ns INTEGER, duration_ns INTEGER, state TEXT, queried INTEGER);\n"
    "CREATE TABLE spans (process INTEGER REFERENCES processes, thread INTEGER, kind TEXT, name TEXT,\n"
    "  start_ns INTEGER, duration_ns INTEGER, result INTEGER);\n"
    "CREATE TABLE counters (id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes,\n"
    "  device TEXT REFERENCES devices, source TEXT, name TEXT, unit TEXT);\n"
    "CREATE TABLE samples (counter INTEGER REFERENCES counters, start_ns INTEGER, duration_ns INTEGER, value REAL);\n"
    "CREATE TABLE query_values (counter INTEGER REFERENCES counters, queue INTEGER REFERENCES queues,\n"
    "  sequence INTEGER, value REAL);\n"
    "CREATE TABLE steps (process INTEGER REFERENCES processes, number INTEGER, range INTEGER REFERENCES ranges,\n"
    "  start_ns INTEGER, duration_ns INTEGER, launches INTEGER, kernel_ns INTEGER, busy_ns INTEGER,\n"
    "  warm_up INTEGER, partial INTEGER);\n"
    "CREATE TABLE gaps (process INTEGER REFERENCES processes, start_ns INTEGER, duration_ns INTEGER, cause TEXT,\n"
    "  call TEXT, file TEXT, line INTEGER, function TEXT, until_file TEXT, until_line INTEGER,\n"
    "  until_function TEXT, asleep INTEGER);\n"

    "CREATE VIEW launches AS\n"
    "  SELECT p.host, p.pid, p.rank, c.thread, q.device, c.queue, c.sequence, s.kind, s.kernel, k.label, k.name,\n"
    "    s.groups_x, s.groups_y, s.groups_z, s.local_x, s.local_y, s.local_z, c.bytes, c.submit_ns, c.start_ns,\n"
    "    c.start_ns + c.duration_ns AS end_ns, c.duration_ns, c.state, c.queried, r.path AS range\n"
    "  FROM commands c JOIN queues q ON q.id = c.queue JOIN processes p ON p.id = q.process\n"
    "    JOIN shapes s ON s.id = c.shape LEFT JOIN kernels k ON k.id = s.kernel\n"
    "    LEFT JOIN ranges r ON r.id = c.range;\n";

char *schema_sql(void) {
    g_autofree char *kernels = kernels_table_sql();
    return g_strconcat(before_kernels_sql, kernels, after_kernels_sql, NULL);
}

/* A member of the JSON object `it`, and the id and the items at a path of the one kernel in the JSON. */
#define IT(key) "json_extract(it.value, '$." #key "')"
#define KERNEL_ID "json_extract(?1, '$.kernels[0].id')"
#define FROM(path) " FROM json_each(?1, '$." #path "') it"
#define FROM_KERNELS(path) " FROM json_each(?1, '$.kernels[0]." #path "') it"
#define PLACE(key) IT(key.file) "," IT(key.line) "," IT(key.function)
#define FINDING IT(rule) "," IT(resource) "," IT(confidence) "," IT(evidence) "," IT(advice) "," IT(gain_ns) "," \
    IT(count) "," PLACE(place)

static char *fill_kernels_sql(void) {
    GString *sql = g_string_new("INSERT INTO kernels SELECT " IT(id) "," IT(label) "," IT(name) "," IT(symbol));
    g_autoptr(GPtrArray) columns = columns_of(VIEW_SQLITE, SUBJECT_KERNELS);
    EACH (const struct report_column, column, columns)
        g_string_append_printf(sql, ", json_extract(it.value, '$.%s')", column->key);
    return g_string_free(g_string_append(sql, "," PLACE(place) FROM(kernels)), false);
}

char **schema_totals_sql(void) {
    g_autofree char *kernels = fill_kernels_sql();
    const char *statements[] = {
        "INSERT INTO summary SELECT it.key, it.value" FROM(summary),
        "INSERT OR IGNORE INTO devices SELECT " IT(uuid) "," IT(name) FROM(devices),
        kernels,
        "INSERT INTO variants SELECT " IT(id) "," KERNEL_ID "," IT(simd) "," IT(registers) "," IT(slm_bytes) ","
            IT(spill_bytes) FROM_KERNELS(variants),
        "INSERT INTO metrics SELECT " KERNEL_ID ", it.key," IT(value) "," IT(unit) "," IT(source) "," IT(samples)
            "," IT(coverage) FROM_KERNELS(metrics) " WHERE it.key IS NOT NULL",
        "INSERT INTO stalls SELECT " KERNEL_ID ", it.key, it.value" FROM_KERNELS(stalls) " WHERE it.key IS NOT NULL",
        "INSERT INTO transfers SELECT " IT(kind) "," IT(pageable) "," IT(count) "," IT(bytes) "," IT(total_ns)
            FROM(transfers),
        "INSERT INTO findings SELECT NULL," FINDING FROM(findings),
        "INSERT INTO findings SELECT " KERNEL_ID "," FINDING FROM_KERNELS(findings),
        "INSERT INTO step_summary SELECT it.key, it.value" FROM(steps) " WHERE it.key IS NOT NULL",
        "INSERT INTO idle_sites SELECT " IT(cause) "," IT(call) "," PLACE(place) "," PLACE(until) "," IT(count) ","
            IT(idle_ns) "," IT(asleep_ns) FROM(idle_sites),
        "INSERT INTO losses SELECT " IT(what) "," IT(count) "," IT(why) FROM(losses),
        "INSERT INTO warnings SELECT it.value" FROM(warnings),
        NULL,
    };
    return g_strdupv((char **)statements);
}
