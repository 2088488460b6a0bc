/* Reads each file into the store, forms processes from what they say, and writes a trace file for each. */
#include "report/import/import.h"

#include "report/common/progress.h"
#include "report/common/units.h"
#include "report/import/file_names.h"
#include "report/import/foreign.h"
#include "report/import/input.h"
#include "report/import/reading.h"
#include "report/import/writing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With more files than this, the messages sum over them. */
#define FILES_NAMED_MAX 8
#define PARTIAL_SUFFIX ".partial"

static int compare_paths(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Inside a folder, a link to another folder is not followed, since it may lead in a circle. */
static bool add_path(GPtrArray *files, const char *path, bool is_named, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        if (is_named || g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(files, g_strdup(path));
        return true;
    }
    if (!is_named && g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        return true;
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (name[0] != '.')
            g_ptr_array_add(entries, g_build_filename(path, name, NULL));
    g_ptr_array_sort(entries, compare_paths);
    for (unsigned i = 0; i < entries->len; i++)
        if (!add_path(files, entries->pdata[i], false, error))
            return false;
    return folder;
}

static GBufferedInputStream *open_file(const struct file_reading *reading, GError **error) {
    g_ptr_array_set_size(reading->store->sources, (int)reading->first_source);
    GBufferedInputStream *text = input_open(reading->path, error);
    if (!text)
        g_prefix_error(error, "cannot read %s: ", reading->path);
    return text;
}

static bool starts_like_json(GBufferedInputStream *text) {
    size_t size;
    const char *at = g_buffered_input_stream_peek_buffer(text, &size), *end = at + size;
    while (at < end && *at && strchr(" \t\r\n\xef\xbb\xbf", *at))
        at++;
    return at < end && (*at == '{' || *at == '[');
}

static bool read_as_log(struct file_reading *reading, char *decimal_mark, GError **error) {
    g_autoptr(GBufferedInputStream) text = open_file(reading, error);
    return text && log_read(reading, G_INPUT_STREAM(text), decimal_mark, error);
}

static bool read_file(struct file_reading *reading, GError **error) {
    g_autoptr(GBufferedInputStream) text = open_file(reading, error);
    if (!text)
        return false;
    size_t size;
    const char *head = g_buffered_input_stream_peek_buffer(text, &size),
               *format = foreign_format_of(head, size);
    bool is_binary = memchr(head, '\0', size);
    if (starts_like_json(text) && !json_file_read(reading, G_INPUT_STREAM(text), error))
        return false;
    if (store_first_with_rows(reading->store, reading->first_source))
        return true;
    /* A program's own lines may look like a foreign format, so a text is that only if it has no rows. */
    g_autoptr(GError) failure = NULL;
    char decimal_mark = '.';
    if (!(format && is_binary) && read_as_log(reading, &decimal_mark, &failure) &&
        (decimal_mark == '.' || read_as_log(reading, &decimal_mark, &failure)))
        return true;
    if (format && (!failure || g_error_matches(failure, IMPORT_ERROR, IMPORT_NOTHING)))
        g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING, "%s is %s", reading->path, format);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* A file with nothing to import is passed over, as long as another has something. */
static bool read_files(struct import_store *store, const GPtrArray *files, GPtrArray *messages,
                       GError **error) {
    bool has_ranks = false;
    uint64_t total_bytes = 0;
    for (unsigned i = 0; i < files->len; i++) {
        struct stat status;
        has_ranks = has_ranks || file_name_has_rank(files->pdata[i]);
        total_bytes += stat(files->pdata[i], &status) ? 0 : (uint64_t)status.st_size;
    }
    progress_begin("reading the files", total_bytes);
    g_autofree char *first_reason = NULL;
    unsigned passed_over = 0;
    for (unsigned i = 0; i < files->len; i++) {
        const char *path = files->pdata[i];
        struct file_reading reading = {store, path, file_name_identity(path, has_ranks), messages,
                                       store->sources->len};
        g_autoptr(GError) failure = NULL;
        if (read_file(&reading, &failure))
            continue;
        if (!g_error_matches(failure, IMPORT_ERROR, IMPORT_NOTHING)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        g_ptr_array_set_size(store->sources, (int)reading.first_source);
        first_reason = first_reason ? first_reason : g_strdup(failure->message);
        if (passed_over++ < FILES_NAMED_MAX)
            g_ptr_array_add(messages, g_strconcat("passed over: ", failure->message, NULL));
    }
    if (passed_over > FILES_NAMED_MAX)
        g_ptr_array_add(messages, g_strdup_printf("passed over: %u more", passed_over - FILES_NAMED_MAX));
    if (store_first_with_rows(store, 0))
        return store_finish(store, error);
    g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING,
                "%s%s. `zeprof import --help` lists what can be imported.",
                first_reason ? first_reason : "the folder has no files",
                files->len > 1 ? ", and the other files have nothing either" : "");
    return false;
}

/* What the parts of one kind and one fate add up to. */
struct part_sum {
    char *subject, *fate;
    enum table_kind kind;
    uint64_t rows;
};

static void add_to_sums(GArray *sums, const char *subject, enum table_kind kind,
                        const struct import_part *part) {
    g_autofree char *fate =
        part->copy ? g_strdup_printf(", left out: %s has the same", *subject ? part->copy->path : "another")
        : part->better ? g_strdup_printf(", left out for the %s", part->better)
                       : g_strdup("");
    for (unsigned i = 0; i < sums->len; i++) {
        struct part_sum *sum = &g_array_index(sums, struct part_sum, i);
        if (sum->kind == kind && sum->subject == subject && g_str_equal(sum->fate, fate)) {
            sum->rows += part->rows;
            return;
        }
    }
    g_array_append_vals(sums, &(struct part_sum){(char *)subject, g_steal_pointer(&fate), kind, part->rows},
                        1);
}

static void say_what_was_read(const struct import_store *store, unsigned file_count, GPtrArray *messages) {
    static const char all[] = "";
    g_autoptr(GArray) sums = g_array_new(false, false, sizeof(struct part_sum));
    for (unsigned i = 0; i < store->sources->len; i++) {
        const struct import_source *source = store->sources->pdata[i];
        for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++)
            if (source_part(source, kind))
                add_to_sums(sums, file_count > FILES_NAMED_MAX ? all : source->path, kind,
                            source->parts[kind]);
    }
    for (unsigned i = 0; i < sums->len; i++) {
        struct part_sum *sum = &g_array_index(sums, struct part_sum, i);
        g_ptr_array_insert(messages, (int)i,
                           g_strdup_printf("%s: %s, %s %s%s%s", *sum->subject ? sum->subject : "all files",
                                           table_kind_name(sum->kind), format_count(sum->rows).text,
                                           table_is_json(sum->kind) ? "event" : "row",
                                           sum->rows == 1 ? "" : "s", sum->fate));
        g_free(sum->fate);
    }
}

static const char *device_name_in(const struct import_store *store) {
    for (unsigned i = 0; i < store->sources->len; i++) {
        const struct import_part *part = source_used_part(store->sources->pdata[i], TABLE_JSON_TIMELINE);
        GHashTableIter tracks;
        if (part)
            g_hash_table_iter_init(&tracks, part->tracks);
        for (struct import_track *track; part && g_hash_table_iter_next(&tracks, (void **)&track, NULL);)
            if (track->device_name)
                return track->device_name;
    }
    return NULL;
}

static char *partial_path_of(const char *folder, const GPtrArray *processes, unsigned index) {
    uint64_t rank = ((const struct import_process *)processes->pdata[index])->identity.rank;
    g_autofree char *prefix =
        rank == TRACE_UNKNOWN ? g_strdup("") : g_strdup_printf("rank%" G_GUINT64_FORMAT "-", rank);
    g_autofree char *number = processes->len == 1 ? g_strdup("") : g_strdup_printf("-%u", index + 1);
    return g_strconcat(folder, "/", prefix, "import", number, TRACE_FILE_SUFFIX PARTIAL_SUFFIX, NULL);
}

static char *final_path_of(const char *partial_path) {
    return g_strndup(partial_path, strlen(partial_path) - strlen(PARTIAL_SUFFIX));
}

/* The files take their names once all are whole, so that an interrupted import never passes for a trace. */
static bool write_files(const struct import_request *request, struct import_store *store,
                        const GPtrArray *processes, GError **error) {
    g_autofree char *name = g_path_get_basename(request->paths[0]);
    g_autofree char *command = g_strconcat("import of ", name, request->paths[1] ? " and others" : "", NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool is_written = true;
    progress_begin("writing the trace", spool_size_bytes(store->spool));
    for (unsigned i = 0; i < processes->len && is_written; i++) {
        g_ptr_array_add(paths, partial_path_of(request->folder, processes, i));
        struct process_file file = {paths->pdata[i], command, request->device_name, processes->len == 1};
        is_written = process_write(processes->pdata[i], store->spool, &file, error);
    }
    for (unsigned i = 0; i < paths->len && is_written; i++) {
        g_autofree char *path = final_path_of(paths->pdata[i]);
        if (!(is_written = !rename(paths->pdata[i], path)))
            g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    }
    for (unsigned i = 0; i < paths->len && !is_written; i++) {
        g_autofree char *path = final_path_of(paths->pdata[i]);
        unlink(paths->pdata[i]);
        unlink(path);
    }
    return is_written;
}

bool import_run(const struct import_request *request, struct import_outcome *outcome, GError **error) {
    *outcome = (struct import_outcome){g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *path = request->paths; *path; path++)
        if (!add_path(files, *path, true, error))
            return false;
    struct import_store *store = store_new(request->folder);
    bool is_done = spool_is_sound(store->spool, error) && read_files(store, files, outcome->messages, error);
    if (is_done) {
        g_autoptr(GPtrArray) processes = processes_form(store);
        say_what_was_read(store, files->len, outcome->messages);
        if (processes->len > 1)
            g_ptr_array_add(outcome->messages,
                            g_strdup_printf("the trace has %s processes", format_count(processes->len).text));
        outcome->device_name = g_strdup(request->device_name ? request->device_name : device_name_in(store));
        is_done = write_files(request, store, processes, error);
    }
    store_free(store);
    return is_done;
}

void import_outcome_clear(struct import_outcome *outcome) {
    g_ptr_array_unref(outcome->messages);
    g_free(outcome->device_name);
}
