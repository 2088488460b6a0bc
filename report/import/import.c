/* Reads all files twice: first to settle which tables to believe, since several may describe the same
 * launches, and then to write. */
#include "report/import/import.h"

#include "report/common/units.h"
#include "report/import/records.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The rows of one kind in one file. */
struct part {
    uint64_t rows;
    uint64_t fingerprint;
    bool is_used;
};

struct source_file {
    const char *path;
    struct tables_summary summary;
    struct part parts[TABLE_KIND_COUNT];
};

struct import {
    struct source_file *files, *current;
    size_t file_count;
    bool has[TABLE_KIND_COUNT];
    struct import_plan plan;
    struct records *records;
    GPtrArray *messages;
};

static bool survey_row(const struct row_of_table *row, void *data, GError **error) {
    struct import *import = data;
    struct part *part = &import->current->parts[row->kind];
    part->rows++;
    part->fingerprint = XXH3_64bits_withSeed(row->name, strlen(row->name), part->fingerprint + row->device);
    part->fingerprint = XXH3_64bits_withSeed(row->of, sizeof row->of, part->fingerprint);
    import->has[row->kind] = true;
    /* The first time of a device, not its least: that may follow a wrap. */
    double *origin_ns =
        row->kind == TABLE_TIMELINE ? &import->plan.host_origin_ns : &import->plan.device_origin_ns;
    double start_ns = fmin(row_start_ns(row), row->of[ROLE_SUBMIT]);
    if (isnan(*origin_ns) || (start_ns < *origin_ns && (part->rows == 1 || row->kind == TABLE_TIMELINE ||
                                                        *origin_ns - start_ns < IMPORT_WRAP_NS)))
        *origin_ns = start_ns;
    return import_devices_observe(&import->plan.devices, row, error);
}

static bool survey(struct import *import, struct source_file *file, GError **error) {
    import->current = file;
    if (!tables_read(file->path, &(struct tables_visitor){survey_row, import}, &file->summary, error))
        return false;
    for (size_t kind = 0; kind < TABLE_KIND_COUNT; kind++)
        if (file->parts[kind].rows)
            return true;
    if (file->summary.ragged_rows)
        g_set_error(error, IMPORT_ERROR, 0,
                    "%s, line %" G_GUINT64_FORMAT ": the rows have fewer cells than their header", file->path,
                    file->summary.first_ragged_line);
    else if (file->summary.unknown_header_line)
        g_set_error(error, IMPORT_ERROR, 0,
                    "%s, line %" G_GUINT64_FORMAT
                    ": zeprof does not know this table. It needs the profiler's own "
                    "names for its columns: Calls, Time, Min and Max; or GpuTime; or IP and SbidStall.",
                    file->path, file->summary.unknown_header_line);
    else
        g_set_error(
            error, IMPORT_ERROR, 0,
            "%s has no rows that zeprof can import. It reads the tables of unitrace -d, -h, -t, -q, -k and "
            "--stall-sampling and those of oneprof, each below its one-line header.",
            file->path);
    return false;
}

/* Single launches are worth more than their totals, and timestamps more than a query's GpuTime. */
static enum table_kind choose_launch_source(const struct import *import) {
    static const enum table_kind best_first[] = {TABLE_TIMELINE, TABLE_INTERVALS, TABLE_TIMING, TABLE_QUERY};
    for (size_t i = 0; i < G_N_ELEMENTS(best_first); i++)
        if (import->has[best_first[i]])
            return best_first[i];
    return TABLE_AGGREGATED;
}

/* The kind of table that holds the same data in more detail, or `kind` itself. */
static enum table_kind better_kind(const struct import *import, enum table_kind kind) {
    enum table_kind better = kind == TABLE_TIMING || kind == TABLE_INTERVALS ? import->plan.launch_source
                             : kind == TABLE_AGGREGATED                      ? TABLE_QUERY
                             : kind == TABLE_RAW_STREAM                      ? TABLE_STREAM
                             : kind == TABLE_STALL_SHARES                    ? TABLE_STALLS
                                                                             : kind;
    return import->has[better] ? better : kind;
}

static const struct source_file *earlier_copy(const struct import *import, const struct source_file *file,
                                              enum table_kind kind) {
    for (const struct source_file *earlier = import->files; earlier < file; earlier++)
        if (earlier->parts[kind].rows && earlier->parts[kind].fingerprint == file->parts[kind].fingerprint)
            return earlier;
    return NULL;
}

static void choose_parts(struct import *import, struct source_file *file) {
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
        struct part *part = &file->parts[kind];
        if (!part->rows)
            continue;
        const struct source_file *copy = earlier_copy(import, file, kind);
        enum table_kind better = better_kind(import, kind);
        part->is_used = !copy && better == kind;
        g_autofree char *left_out = part->is_used ? g_strdup("")
                                    : copy
                                        ? g_strdup_printf(", left out: %s has the same", copy->path)
                                        : g_strdup_printf(", left out for the %s", table_kind_name(better));
        g_ptr_array_add(import->messages,
                        g_strdup_printf("%s: %s, %s row%s%s", file->path, table_kind_name(kind),
                                        format_count(part->rows).text, part->rows == 1 ? "" : "s", left_out));
    }
}

static bool make_plan(struct import *import, GError **error) {
    import->plan.host_origin_ns = import->plan.device_origin_ns = NAN;
    for (size_t i = 0; i < import->file_count; i++)
        if (!survey(import, &import->files[i], error))
            return false;
    import->plan.launch_source = choose_launch_source(import);
    unsigned host_tables = 0;
    for (size_t i = 0; i < import->file_count; i++) {
        choose_parts(import, &import->files[i]);
        host_tables += import->files[i].parts[TABLE_API].is_used;
    }
    import->plan.has_host_totals = host_tables == 1;
    return true;
}

static bool write_row(const struct row_of_table *row, void *data, GError **error) {
    struct import *import = data;
    return !import->current->parts[row->kind].is_used || records_add(import->records, row, error);
}

static void write_losses(struct import *import, const struct source_file *file,
                         struct trace_stream *definitions) {
    if (file->summary.sum_rows)
        g_ptr_array_add(import->messages, g_strdup_printf("%s: rows named Total are left out", file->path));
    if (!file->summary.ragged_rows)
        return;
    g_autofree char *why =
        g_strdup_printf("fewer cells than the header, as in a file that was cut off; first at "
                        "line %" G_GUINT64_FORMAT " of %s",
                        file->summary.first_ragged_line, file->path);
    trace_write_loss(definitions, &(struct trace_loss){"imported rows", why, file->summary.ragged_rows});
    g_ptr_array_add(import->messages,
                    g_strdup_printf("%s %s left out for having %s",
                                    format_count(file->summary.ragged_rows).text,
                                    file->summary.ragged_rows == 1 ? "row is" : "rows are", why));
}

static uint64_t features_of(const struct import *import) {
    const bool *has = import->has;
    return TRACE_FEATURE_TIMING | (has[TABLE_QUERY] || has[TABLE_AGGREGATED] ? TRACE_FEATURE_QUERY : 0) |
           (has[TABLE_STREAM] || has[TABLE_RAW_STREAM] ? TRACE_FEATURE_STREAM : 0) |
           (has[TABLE_STALLS] || has[TABLE_STALL_SHARES] ? TRACE_FEATURE_STALLS : 0) |
           (has[TABLE_API] ? TRACE_FEATURE_API : 0);
}

static void write_process(const struct import *import, const struct import_request *request,
                          struct trace_stream *definitions) {
    g_autofree char *name = g_path_get_basename(request->paths[0]);
    g_autofree char *command = g_strconcat("import of ", name, request->paths[1] ? " and others" : "", NULL);
    trace_write_process(definitions, &(struct trace_process){
                                         .command = command,
                                         .rank = TRACE_UNKNOWN,
                                         .local_rank = TRACE_UNKNOWN,
                                         .world_size = TRACE_UNKNOWN,
                                         .tool_version = ZEPROF_VERSION,
                                         .origin = TRACE_ORIGIN_IMPORTED,
                                     });
    trace_write_collecting(definitions,
                           &(struct trace_collecting){.features = features_of(import), .time_one_in = 1});
    import_devices_write(&import->plan.devices, request->device_name, definitions);
}

static bool write_trace(struct import *import, const struct import_request *request,
                        struct trace_builder *builder, GError **error) {
    struct trace_stream *definitions = trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS);
    write_process(import, request, definitions);
    import->records = records_new(builder, &import->plan);
    bool is_written = true;
    uint64_t wall_ns = 0;
    for (struct source_file *file = import->files; is_written && file < import->files + import->file_count;
         file++) {
        import->current = file;
        records_start_file(import->records);
        is_written =
            tables_read(file->path, &(struct tables_visitor){write_row, import}, &file->summary, error);
        write_losses(import, file, definitions);
        wall_ns = MAX(wall_ns, file->summary.wall_ns);
    }
    records_finish(import->records);
    if (wall_ns)
        trace_write_exit(definitions, &(struct trace_exit){.time_ns = wall_ns});
    return is_written;
}

static bool fail_to_write(const char *path, GError **error) {
    g_set_error(error, IMPORT_ERROR, 0, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

bool import_run(const struct import_request *request, GPtrArray *messages, GError **error) {
    struct import import = {.file_count = g_strv_length((char **)request->paths), .messages = messages};
    g_autofree struct source_file *files = import.files = g_new0(struct source_file, import.file_count);
    for (size_t i = 0; i < import.file_count; i++)
        files[i].path = request->paths[i];
    if (!make_plan(&import, error))
        return false;

    struct trace_builder *builder = trace_builder_create(request->trace_file);
    if (!builder)
        return fail_to_write(request->trace_file, error);
    bool is_written = write_trace(&import, request, builder, error);
    if (!trace_builder_finish(builder) && is_written)
        is_written = fail_to_write(request->trace_file, error);
    if (!is_written)
        unlink(request->trace_file);
    return is_written;
}
