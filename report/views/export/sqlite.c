/* A database of the report's totals and of every event. */
#include "report/assemble/analyse.h"
#include "report/assemble/signals.h"
#include "report/views/export/commands.h"
#include "report/views/export/export.h"
#include "report/views/export/schema.h"
#include "report/views/json/json.h"

#include <math.h>
#include <sqlite3.h>

/* The file is a temporary one until it is whole, so it needs no journal. */
static const char begin_sql[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;";

enum sql_table {
    TABLE_PROCESSES,
    TABLE_QUEUES,
    TABLE_SHAPES,
    TABLE_RANGES,
    TABLE_COMMANDS,
    TABLE_SPANS,
    TABLE_COUNTERS,
    TABLE_SAMPLES,
    TABLE_QUERY_VALUES,
    TABLE_STEPS,
    TABLE_GAPS,
    TABLE_COUNT,
};

static const char *const insert_sql[TABLE_COUNT] = {
    [TABLE_PROCESSES] = "INSERT INTO processes VALUES (NULL, ?, ?, ?, ?, ?)",
    [TABLE_QUEUES] = "INSERT INTO queues VALUES (NULL, ?, ?, ?, ?, ?, ?)",
    [TABLE_SHAPES] = "INSERT INTO shapes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [TABLE_RANGES] = "INSERT INTO ranges VALUES (NULL, ?, ?, ?)",
    [TABLE_COMMANDS] = "INSERT INTO commands VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [TABLE_SPANS] = "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)",
    [TABLE_COUNTERS] = "INSERT INTO counters VALUES (NULL, ?, ?, ?, ?, ?)",
    [TABLE_SAMPLES] = "INSERT INTO samples VALUES (?, ?, ?, ?)",
    [TABLE_QUERY_VALUES] = "INSERT INTO query_values VALUES (?, ?, ?, ?)",
    [TABLE_STEPS] = "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [TABLE_GAPS] = "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

struct sql_value {
    int type; /* SQLITE_INTEGER and so on */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

struct database {
    sqlite3 *connection;
    sqlite3_stmt *inserts[TABLE_COUNT];
    char *failure; /* the first; nothing is written after it */
    const struct analysis *analysis;
    GHashTable *range_ids;

    /* Of the current process. */
    int64_t process;
    GHashTable *ids;       /* of its queues and shapes, by address */
    GHashTable *query_ids; /* of the first counter of a group on a device */
    struct signals *signals;
};

static const struct sql_value null = {SQLITE_NULL};

static struct sql_value integer(int64_t value) {
    return (struct sql_value){SQLITE_INTEGER, .integer = value};
}

static struct sql_value count(uint64_t value) {
    return value == TRACE_UNKNOWN ? null : integer((int64_t)MIN(value, INT64_MAX));
}

static struct sql_value real(double value) {
    return (struct sql_value){SQLITE_FLOAT, .real = value};
}

static struct sql_value text(const char *value) {
    return value ? (struct sql_value){SQLITE_TEXT, .text = value} : null;
}

static bool check(struct database *database, int status) {
    if (status != SQLITE_OK && !database->failure)
        database->failure = g_strdup(sqlite3_errmsg(database->connection));
    return !database->failure;
}

static int bind_cell(sqlite3_stmt *statement, int column, struct sql_value cell) {
    switch (cell.type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, column, cell.integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, column, cell.real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, column, g_utf8_make_valid(cell.text, -1), -1, g_free);
    default:
        return sqlite3_bind_null(statement, column);
    }
}

/* Returns the id of the last row that it inserted. */
static int64_t run_statement(struct database *database, sqlite3_stmt *statement,
                             const struct sql_value *cells) {
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++)
        check(database, bind_cell(statement, i + 1, cells[i]));
    if (database->failure)
        return 0;
    sqlite3_step(statement);
    check(database, sqlite3_reset(statement));
    return sqlite3_last_insert_rowid(database->connection);
}

#define INSERT(database, table, ...) \
    run_statement((database), (database)->inserts[table], (const struct sql_value[]){__VA_ARGS__})

static int64_t find_id(GHashTable *ids, const void *key) {
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(ids, key));
}

static int64_t keep_id(GHashTable *ids, const void *key, int64_t id) {
    g_hash_table_insert(ids, (void *)key, GSIZE_TO_POINTER(id));
    return id;
}

static struct sql_value queue_id(struct database *database, const struct recorded_queue *queue) {
    if (!queue)
        return null;
    uint64_t flags = queue->record.flags;
    int64_t id = find_id(database->ids, queue);
    if (!id)
        id = keep_id(database->ids, queue,
                     INSERT(database, TABLE_QUEUES, integer(database->process), count(queue->record.id),
                            text(queue->device->uuid), integer(!!(flags & TRACE_QUEUE_IMMEDIATE)),
                            integer(!!(flags & TRACE_QUEUE_IN_ORDER)),
                            integer(!!(flags & TRACE_QUEUE_COPY_ONLY))));
    return integer(id);
}

static struct sql_value shape_id(struct database *database, const struct recorded_shape *shape) {
    int64_t id = find_id(database->ids, shape);
    if (id)
        return integer(id);
    const struct analysed_kernel *kernel = command_kernel(database->analysis, shape);
    const struct trace_shape *sizes = &shape->record;
    id = INSERT(database, TABLE_SHAPES, text(command_kind(shape)), text(kernel ? kernel->id : NULL),
                shape->kernel ? null : integer(shape->pageable), count(command_size(sizes->groups_x)),
                count(command_size(sizes->groups_y)), count(command_size(sizes->groups_z)),
                count(command_size(sizes->local_x)), count(command_size(sizes->local_y)),
                count(command_size(sizes->local_z)));
    return integer(keep_id(database->ids, shape, id));
}

static struct sql_value range_id(struct database *database, const struct range_path *range) {
    if (!range)
        return null;
    int64_t id = find_id(database->range_ids, range);
    if (!id)
        id = keep_id(
            database->range_ids, range,
            INSERT(database, TABLE_RANGES, text(range->name), text(range->path), count(range->depth)));
    return integer(id);
}

static void on_launch(void *context, const struct launch_event *event) {
    struct database *database = context;
    bool timed = event->state == LAUNCH_TIMED;
    INSERT(database, TABLE_COMMANDS, queue_id(database, event->queue), count(event->sequence),
           count(event->thread), shape_id(database, event->shape), range_id(database, event->range),
           count(command_bytes(event)), integer(event->submit_ns), timed ? integer(event->start_ns) : null,
           timed ? count(event->duration_ns) : null, text(command_state(event)), integer(event->queried));
}

static void add_span(struct database *database, const struct span_event *event, const char *kind,
                     const char *name, struct sql_value result) {
    INSERT(database, TABLE_SPANS, integer(database->process), count(event->thread), text(kind), text(name),
           integer(event->start_ns), count(event->duration_ns), result);
}

static void on_host_span(void *context, const struct span_event *event) {
    add_span(context, event, "activity", event->name, null);
}

static void on_call(void *context, const struct span_event *event) {
    add_span(context, event, "call", event->name, count(event->result));
}

static void on_range(void *context, const struct span_event *event) {
    add_span(context, event, "range", event->range->path, null);
}

static int64_t add_counter(struct database *database, const struct recorded_device *device,
                           const char *source, const char *name, const char *unit) {
    return INSERT(database, TABLE_COUNTERS, integer(database->process), text(device ? device->uuid : NULL),
                  text(source), text(name), text(unit));
}

static void on_signal(void *context, struct signal *signal, int64_t start_ns, uint64_t duration_ns,
                      double value) {
    struct database *database = context;
    if (!signal->user)
        signal->user = GSIZE_TO_POINTER(add_counter(
            database, signal->device, signal->group ? "stream" : "sensor", signal->name, signal->unit));
    INSERT(database, TABLE_SAMPLES, count(GPOINTER_TO_SIZE(signal->user)), integer(start_ns),
           count(duration_ns), real(value));
}

static void on_row(void *context, const struct counters_event *row) {
    signals_add_row(((struct database *)context)->signals, row);
}

static void on_reading(void *context, const struct reading_event *reading) {
    signals_add_reading(((struct database *)context)->signals, reading);
}

/* A group's counters are added together, so their ids follow each other. */
static int64_t first_query_counter(struct database *database, const struct counters_event *query) {
    const struct recorded_group *group = query->group;
    const void *key = GSIZE_TO_POINTER(group->record.id * TRACE_ID_MAX + query->device->record.id);
    int64_t id = find_id(database->query_ids, key);
    if (id)
        return id;
    for (size_t i = 0; i < group->record.metric_count; i++)
        id = add_counter(database, query->device, "query", group->metrics[i].name, group->metrics[i].unit);
    return keep_id(database->query_ids, key, id + 1 - (int64_t)group->record.metric_count);
}

static void on_query(void *context, const struct counters_event *query) {
    struct database *database = context;
    int64_t first = first_query_counter(database, query);
    struct sql_value queue = queue_id(database, query->queue);
    for (size_t i = 0; i < query->group->record.metric_count; i++)
        if (isfinite(query->values[i]))
            INSERT(database, TABLE_QUERY_VALUES, integer(first + (int64_t)i), queue, count(query->sequence),
                   real(query->values[i]));
}

static void on_begin(void *context, const struct recorded_file *file) {
    struct database *database = context;
    const struct trace_process *process = &file->process;
    database->signals = signals_new(file, on_signal, database);
    database->process =
        INSERT(database, TABLE_PROCESSES, text(process->host), count(process->pid), count(process->rank),
               text(process->command), integer(command_origin_ns(file)));
}

static void on_step(void *context, const struct step *step) {
    struct database *database = context;
    INSERT(database, TABLE_STEPS, integer(database->process), count(step->index),
           range_id(database, step->range), integer(step->start_ns), count(step->duration_ns),
           count(step->launches), count(step->kernel_ns),
           step->knows_idle ? count(steps_busy_ns(step->duration_ns, step->idle_ns)) : null,
           integer(step->is_warm_up), integer(step->is_partial));
}

static void on_gap(void *context, const struct long_gap *gap) {
    struct database *database = context;
    const struct place *place = &gap->site.place, *until = &gap->site.until;
    g_autofree char *function = place_function(place), *until_function = place_function(until);
    INSERT(database, TABLE_GAPS, integer(database->process), integer(gap->start_ns), count(gap->duration_ns),
           text(gap->has_cause ? idle_cause_names[gap->site.cause] : NULL), text(gap->site.call),
           text(place->file), place->line ? count(place->line) : null, text(function), text(until->file),
           until->line ? count(until->line) : null, text(until_function),
           integer(gap->site.sums[SITE_ASLEEP_NS] > 0));
}

static void on_end(void *context, const struct recorded_file *file) {
    struct database *database = context;
    analysis_visit_steps(database->analysis, file->index, on_step, database);
    analysis_visit_gaps(database->analysis, file->index, on_gap, database);
    signals_free(database->signals);
    g_hash_table_remove_all(database->ids);
    g_hash_table_remove_all(database->query_ids);
}

static bool execute(struct database *database, const char *sql) {
    return check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static bool prepare(struct database *database, const char *sql, sqlite3_stmt **statement) {
    return check(database, sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL));
}

static void statement_free(void *statement) {
    sqlite3_finalize(statement);
}

/* Runs the statements on the JSON, and takes its reference. */
static void insert_json(struct database *database, const GPtrArray *statements, json_t *value) {
    char *json = json_dumps(value, JSON_COMPACT);
    EACH (sqlite3_stmt, statement, statements)
        run_statement(database, statement, (const struct sql_value[]){text(json)});
    free(json);
    json_decref(value);
}

/* The totals are taken from the report's JSON, so that the two cannot differ. SQLite parses a text again for
 * most members that it extracts, so it gets one kernel at a time, without the shapes that no statement reads.
 */
static bool add_totals(struct database *database) {
    const struct analysis *analysis = database->analysis;
    g_autoptr(GPtrArray) for_run = g_ptr_array_new_with_free_func(statement_free);
    g_autoptr(GPtrArray) for_kernel = g_ptr_array_new_with_free_func(statement_free);
    g_auto(GStrv) statements = schema_totals_sql();
    for (char **sql = statements; *sql; sql++) {
        sqlite3_stmt *statement = NULL;
        if (prepare(database, *sql, &statement))
            g_ptr_array_add(strstr(*sql, "'$.kernels") ? for_kernel : for_run, statement);
    }
    json_t *outline = report_json_outline(analysis, 0);
    json_object_del(outline, "ranges");
    insert_json(database, for_run, outline);
    for (unsigned i = 0; i < analysis->kernels->len && !database->failure; i++) {
        json_t *kernel = json_of_report_kernel(analysis, i), *variant;
        size_t index;
        json_array_foreach (json_object_get(kernel, "variants"), index, variant)
            json_object_del(variant, "shapes");
        insert_json(database, for_kernel, json_pack("{s[o]}", "kernels", kernel));
    }
    return !database->failure;
}

static bool fill(struct database *database, GError **error) {
    static const struct visitor visitor = {
        .begin = on_begin,
        .launch = on_launch,
        .host_span = on_host_span,
        .call = on_call,
        .range = on_range,
        .row = on_row,
        .query = on_query,
        .reading = on_reading,
        .end = on_end,
    };
    g_autofree char *schema = schema_sql();
    if (!execute(database, begin_sql) || !execute(database, schema) || !add_totals(database))
        return false;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (!prepare(database, insert_sql[table], &database->inserts[table]))
            return false;
    struct traces *traces = database->analysis->traces;
    return (traces_have_summary(traces) || traces_visit(traces, &visitor, database, error)) &&
           execute(database, "COMMIT");
}

bool export_sqlite(struct output *output, const struct analysis *analysis, GError **error) {
    if (!output->temporary_path) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "a database needs a regular file: give one with -o");
        return false;
    }
    g_autoptr(GHashTable) range_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) query_ids = g_hash_table_new(NULL, NULL);
    struct database database = {
        .analysis = analysis, .range_ids = range_ids, .ids = ids, .query_ids = query_ids};

    /* SQLite would take a relative path that starts with "file:" for a URI. */
    g_autofree char *path = g_canonicalize_filename(output->temporary_path, NULL);
    int status =
        sqlite3_open_v2(path, &database.connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    bool written = check(&database, status) && fill(&database, error);
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(database.inserts[table]);
    sqlite3_close(database.connection);
    if (database.failure && error && !*error)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", output->path,
                    database.failure);
    g_free(database.failure);
    return written;
}
