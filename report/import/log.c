/* Reads a log, which may have the program's own lines, the labelled lines of many ranks, and several runs. */
#include "report/common/units.h"
#include "report/import/file_names.h"
#include "report/import/log_lines.h"
#include "report/import/numbers.h"
#include "report/import/reading.h"
#include "report/import/tables.h"
#include "report/import/tally.h"
#include "report/import/text_file.h"

#include <math.h>
#include <string.h>

#define KIND(kind) (1u << (kind))
/* unitrace prints these before a run's summaries, and any samples after them. */
#define EARLY_KINDS (KIND(TABLE_TIMELINE) | KIND(TABLE_CALL_LOG) | KIND(TABLE_QUERY))

/* The lines of one rank, or all those without a label. */
struct log_voice {
    struct process_identity identity;
    struct import_source *source; /* It is the latest run, and NULL before the first row. */
    struct table_state table;
    struct tally_state tally;
    unsigned device;
    enum import_backend backend; /* It is what the latest title says, or 0. */
    bool is_on_cpu;
    uint64_t stated_wall_ns; /* It is that of a summary that has had no row yet, or 0. */
    unsigned summary;        /* It has the bit of the kind whose title came last. */
    unsigned summaries;      /* It has the bits of the summaries that the run has had. */
    unsigned early_kinds;    /* It has the bits of the kinds that the run had before its first summary. */
};

struct log_reader {
    struct file_reading *reading;
    struct import_store *store;
    struct text_file *file;
    struct table_reader *tables;
    struct log_voice unlabelled;
    GHashTable *voices; /* They are by rank. */
    GString *name;
    bool was_heard; /* The latest line was a profiler's. */
    uint64_t ragged_rows, first_ragged_line, unknown_header_line, dependent_line, cpu_rows, later_runs;
    bool has_sums;
};

static uint64_t first_number(const char *text) {
    return g_ascii_strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

static struct import_source *start_run(struct log_reader *reader, struct log_voice *voice, GError **error) {
    struct import_source *source =
        store_add_source(reader->store, reader->reading->path, voice->identity, error);
    if (!source)
        return NULL;
    source->previous_run = voice->source;
    reader->later_runs += voice->source != NULL;
    voice->summaries = voice->early_kinds = 0;
    return voice->source = source;
}

/* A kind of table that came before the summaries, and comes again after them, begins another run. */
static struct import_source *source_for(struct log_reader *reader, struct log_voice *voice,
                                        enum table_kind kind, unsigned device, GError **error) {
    bool comes_again = voice->early_kinds & KIND(kind) &&
                       (kind != TABLE_QUERY || voice->source->parts[kind]->tile_counts[device]);
    reader->was_heard = true;
    return !voice->source || comes_again ? start_run(reader, voice, error) : voice->source;
}

/* A spreadsheet may have put the time into a cell of its own, with thousands separators. */
static bool read_wall_ns(const char *text, uint64_t *wall_ns, GError **error) {
    g_autofree char *cell = g_strdup(text + strcspn(text, "0123456789"));
    size_t length = strlen(cell);
    while (length && !g_ascii_isdigit(cell[length - 1]))
        cell[--length] = '\0';
    double value;
    unsigned clues = 0;
    struct number_style style = {.is_whole = true};
    const char *problem = number_read(cell, style, &value, &clues);
    if (problem)
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the Total Execution Time \"%.60s\" %s", cell,
                    problem);
    *wall_ns = value > 0 ? (uint64_t)fmin(value, (double)IMPORT_TIME_MAX_NS) : 0;
    return !problem;
}

/* All summaries of one process state the same time, so another time or a second summary of a kind is of
 * another run. A summary counts only from its first row on: unitrace follows child processes, and prints an
 * empty one for each shell and helper. */
static bool start_summary(struct log_reader *reader, struct log_voice *voice, GError **error) {
    struct import_source *earlier = voice->source;
    unsigned earlier_kinds = voice->early_kinds;
    bool is_another = earlier && earlier->wall_ns &&
                      (earlier->wall_ns != voice->stated_wall_ns || voice->summaries & voice->summary);
    if ((!earlier || is_another) && !start_run(reader, voice, error))
        return false;
    struct import_source *source = voice->source;
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT && !source->wall_ns; kind++) {
        if (is_another && EARLY_KINDS & ~earlier_kinds & KIND(kind))
            source->parts[kind] = g_steal_pointer(&earlier->parts[kind]);
        voice->early_kinds |= source_part(source, kind) ? EARLY_KINDS & KIND(kind) : 0;
    }
    source->wall_ns = voice->stated_wall_ns;
    voice->stated_wall_ns = 0;
    voice->summaries |= voice->summary;
    return true;
}

static void read_title(struct log_reader *reader, struct log_voice *voice, const char *title) {
    static const char *const words[] = {"Summary", "Backend", "Metric", "Properties", "Kernel", "Query"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        reader->was_heard |= strcasestr(title, words[i]) != NULL;
    voice->table.is_adjacent = false;
    if (!reader->was_heard)
        return;
    voice->table.layout = NULL;
    voice->table.under_query_title = strcasestr(title, "Query");
    voice->is_on_cpu = strcasestr(title, "CL CPU Backend");
    voice->backend = strcasestr(title, "L0 Backend")                            ? BACKEND_LEVEL_ZERO
                     : strcasestr(title, "Backend") && strcasestr(title, "CL ") ? BACKEND_OPENCL
                                                                                : 0;
    if (strcasestr(title, "Summary"))
        voice->summary = KIND(strcasestr(title, "API")          ? TABLE_API
                              : strcasestr(title, "Submission") ? TABLE_SUBMISSION
                                                                : TABLE_TIMING);
    const char *device = strcasestr(title, "Device #");
    if (device)
        voice->device = (unsigned)MIN(first_number(device), IMPORT_MAX_DEVICES);
}

static void count_ragged(struct log_reader *reader) {
    reader->was_heard = true;
    if (!reader->ragged_rows++)
        reader->first_ragged_line = text_file_line_number(reader->file);
}

static bool add_command(struct log_reader *reader, struct log_voice *voice, struct logged_command *command,
                        GError **error) {
    struct timed_event *event = &command->event;
    struct import_source *source = source_for(reader, voice, TABLE_TIMELINE, 0, error);
    event->tile = (uint8_t)name_take_tile(reader->name);
    if (!source || !(event->label = store_label(reader->store, reader->name->str, error)) ||
        !(event->track = store_track(reader->store, source, TABLE_TIMELINE, command->device_handle,
                                     command->queue_handle, error)))
        return false;
    event->track->backends |= g_str_has_prefix(reader->name->str, "zeCommandListAppend") ? BACKEND_LEVEL_ZERO
                              : g_str_has_prefix(reader->name->str, "clEnqueue")         ? BACKEND_OPENCL
                                                                                         : command->backend;
    /* Under --separate-tiles each tile has a line, with the same times of appending and submitting. */
    uint64_t submit_ns = (uint64_t)event->time_ns - event->delay_ns;
    uint64_t launch = command->append_ns ? command->append_ns ^ (event->delay_ns ? submit_ns << 32 : 0) : 0;
    return store_add_command(reader->store, source, TABLE_TIMELINE, *event, launch, error);
}

static bool add_call(struct log_reader *reader, struct log_voice *voice, struct timed_event *call,
                     GError **error) {
    struct import_source *source = source_for(reader, voice, TABLE_CALL_LOG, 0, error);
    return source && (call->label = store_label(reader->store, reader->name->str, error)) &&
           store_add_event(reader->store, source, TABLE_CALL_LOG, *call, error);
}

static bool add_row(struct log_reader *reader, struct log_voice *voice, struct row_of_table *row,
                    GError **error) {
    enum table_kind kind = row->layout->kind;
    double device = !table_names_device(kind)     ? 0
                    : isnan(row->of[ROLE_DEVICE]) ? voice->device
                                                  : row->of[ROLE_DEVICE];
    const char *cell;
    if (table_reader_clues(reader->tables, &cell) & CLUE_DEPENDS && !reader->dependent_line)
        reader->dependent_line = text_file_line_number(reader->file);
    if (device >= IMPORT_MAX_DEVICES) {
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the device's number is past the limit of %d",
                    IMPORT_MAX_DEVICES - 1);
        return false;
    }
    if (voice->is_on_cpu && kind != TABLE_API) {
        reader->cpu_rows++;
        return true;
    }
    if (voice->stated_wall_ns && !table_names_device(kind) && !start_summary(reader, voice, error))
        return false;
    row->device = (uint32_t)device;
    if (kind != TABLE_API)
        row->label->backends |= voice->backend;
    struct import_source *source = source_for(reader, voice, kind, row->device, error);
    return source && store_add_row(reader->store, source, row, error);
}

static bool read_table_line(struct log_reader *reader, struct log_voice *voice, const char *line,
                            GError **error) {
    struct row_of_table row;
    enum line_verdict verdict = table_read_line(reader->tables, &voice->table, line, &row, error);
    reader->was_heard |= verdict == LINE_HEADER;
    reader->has_sums |= verdict == LINE_SUM;
    if (verdict == LINE_RAGGED)
        count_ragged(reader);
    if (verdict == LINE_UNKNOWN_HEADER && !reader->unknown_header_line)
        reader->unknown_header_line = text_file_line_number(reader->file);
    return verdict == LINE_ROW ? add_row(reader, voice, &row, error) : verdict != LINE_FAILED;
}

static bool read_voice(struct log_reader *reader, struct log_voice *voice, const char *line, GError **error) {
    const char *start = line + strspn(line, " \t\"',;");
    reader->was_heard = false;
    if (!*start) {
        voice->table.is_adjacent = false;
        return true;
    }
    if (g_str_has_prefix(start, "==")) {
        read_title(reader, voice, start);
        return true;
    }
    if (!g_ascii_strncasecmp(start, "Total Execution Time (ns)", strlen("Total Execution Time (ns)")))
        return (reader->was_heard = read_wall_ns(start, &voice->stated_wall_ns, error));
    if (g_str_has_prefix(start, ">>>> ["))
        return true;

    struct logged_command command;
    enum logged_verdict logged = logged_command_read(line, reader->name, &command);
    if (logged == LOGGED_WHOLE)
        return add_command(reader, voice, &command, error);
    if (logged == LOGGED_NOTHING &&
        (logged = logged_call_read(line, reader->name, &command.event)) == LOGGED_WHOLE)
        return add_call(reader, voice, &command.event, error);
    enum line_verdict verdict = logged == LOGGED_CUT_OFF ? LINE_RAGGED
                                                         : tally_read_line(reader->reading, &voice->tally,
                                                                           voice->identity, line, error);
    if (verdict == LINE_FOREIGN)
        return read_table_line(reader, voice, line, error);
    if (verdict == LINE_RAGGED)
        count_ragged(reader);
    reader->was_heard = true;
    return verdict != LINE_FAILED;
}

static void free_voice(void *voice) {
    tally_clear(&((struct log_voice *)voice)->tally);
    g_free(voice);
}

/* A program's own line may look labelled, as "step 10: done" does. So a label counts only from the first line
 * on that has a profiler's text after it. */
static bool read_line(struct log_reader *reader, char *line, GError **error) {
    uint64_t rank;
    size_t host_length, label_length = rank_label_read(line, &rank, &host_length);
    if (!label_length)
        return read_voice(reader, &reader->unlabelled, line, error);
    struct log_voice *voice = g_hash_table_lookup(reader->voices, GSIZE_TO_POINTER(rank));
    rank_label_drop_repeats(line, label_length);
    if (voice)
        return read_voice(reader, voice, line + label_length, error);

    struct log_voice trial = {.identity = {rank, TRACE_UNKNOWN}};
    bool is_read = read_voice(reader, &trial, line + label_length, error);
    if (!is_read || !reader->was_heard || g_hash_table_size(reader->voices) >= IMPORT_MAX_SOURCES) {
        tally_clear(&trial.tally);
        return is_read && (reader->was_heard || read_voice(reader, &reader->unlabelled, line, error));
    }
    g_autofree char *host = g_strndup(line, host_length);
    trial.identity.host = host_length ? store_text(reader->store, host) : NULL;
    if (trial.source)
        trial.source->identity = trial.identity;
    g_hash_table_insert(reader->voices, GSIZE_TO_POINTER(rank), g_memdup2(&trial, sizeof trial));
    return true;
}

static bool fail_at(const struct log_reader *reader, uint64_t line, int code, const char *text,
                    GError **error) {
    g_set_error(error, IMPORT_ERROR, code, "%s, line %" G_GUINT64_FORMAT ": %s", reader->reading->path,
                MAX(line, 1), text);
    return false;
}

static bool explain_emptiness(const struct log_reader *reader, GError **error) {
    if (reader->ragged_rows)
        return fail_at(reader, reader->first_ragged_line, IMPORT_FAILED,
                       "the rows have fewer cells than their header", error);
    if (reader->unknown_header_line)
        return fail_at(reader, reader->unknown_header_line, IMPORT_NOTHING,
                       "zeprof does not know this table. It needs the profiler's own names for its columns: "
                       "Calls, Time, Min and Max; or GpuTime; or IP and SbidStall",
                       error);
    g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING, "%s has %s", reader->reading->path,
                reader->cpu_rows ? "only kernels that ran on the CPU" : "no rows that zeprof can import");
    return false;
}

static void say_what_is_left_out(const struct log_reader *reader, struct import_source *source) {
    GPtrArray *messages = reader->reading->messages;
    const char *path = reader->reading->path;
    if (reader->has_sums)
        g_ptr_array_add(messages, g_strdup_printf("%s: rows named Total are left out", path));
    if (reader->cpu_rows)
        g_ptr_array_add(messages, g_strdup_printf("%s: kernels that ran on the CPU are left out", path));
    if (reader->later_runs) {
        g_ptr_array_add(messages,
                        g_strdup_printf("%s: several runs follow each other, and their times add up. If they "
                                        "are ranks, label the lines, as `mpiexec -l` does",
                                        path));
        source_add_note(source,
                        "The log has several runs, or ranks without labels. Each counts as a process, "
                        "and their wall times add up.");
    }
    if (!reader->ragged_rows)
        return;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *why = g_strdup_printf(
        "fewer cells than the header, as in a file that was cut off; first at line %" G_GUINT64_FORMAT
        " of %s",
        reader->first_ragged_line, name);
    source->lost_rows = reader->ragged_rows;
    source->loss_reason = store_text(reader->store, why);
    g_ptr_array_add(messages,
                    g_strdup_printf("%s %s left out for having %s", format_count(reader->ragged_rows).text,
                                    reader->ragged_rows == 1 ? "row is" : "rows are", why));
}

static bool read_lines(struct log_reader *reader, char *decimal_mark, GError **error) {
    g_autoptr(GError) failure = NULL;
    for (char *line; (line = text_file_line(reader->file, &failure));)
        if (!read_line(reader, line, &failure))
            break;
    struct import_source *source = store_first_with_rows(reader->store, reader->reading->first_source);
    if (failure)
        return fail_at(reader, text_file_line_number(reader->file),
                       !source && g_error_matches(failure, IMPORT_ERROR, IMPORT_NOTHING) ? IMPORT_NOTHING
                                                                                         : IMPORT_FAILED,
                       failure->message, error);
    if (!source)
        return explain_emptiness(reader, error);
    const char *cell;
    char assumed_mark = *decimal_mark;
    *decimal_mark = number_decimal_mark(table_reader_clues(reader->tables, &cell));
    if (!*decimal_mark) {
        g_autofree char *text =
            g_strconcat(cell,
                        " may have decimals or thousands, and the file's other numbers do "
                        "not settle which; save them without thousands separators",
                        NULL);
        return fail_at(reader, reader->dependent_line, IMPORT_FAILED, text, error);
    }
    if (*decimal_mark == assumed_mark)
        say_what_is_left_out(reader, source);
    return true;
}

bool log_read(struct file_reading *reading, GInputStream *text, char *decimal_mark, GError **error) {
    struct log_reader reader = {
        .reading = reading,
        .store = reading->store,
        .file = text_file_open(text),
        .tables = table_reader_new(reading->store, *decimal_mark),
        .unlabelled = {.identity = reading->identity, .device = file_name_device(reading->path)},
        .voices = g_hash_table_new_full(NULL, NULL, NULL, free_voice),
        .name = g_string_new(NULL),
    };
    bool is_read = read_lines(&reader, decimal_mark, error);
    tally_clear(&reader.unlabelled.tally);
    g_string_free(reader.name, true);
    g_hash_table_unref(reader.voices);
    table_reader_free(reader.tables);
    text_file_close(reader.file);
    return is_read;
}
