/* zeprof ctl status: each live process of a run, and what it collects. It only reads. */
#include "report/read/chunks.h"
#include "report/views/format.h"
#include "report/views/json/json.h"
#include "report/views/output.h"
#include "report/views/text/table.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/ctl.h"
#include "tracer/session/control.h"
#include "tracer/session/parse.h"

#include <stdlib.h>

#define COMMAND_SHOWN_CHARACTERS 40

struct census {
    const char *directory;
    json_t *processes;
    bool lacks_locks;
};

static json_t *names_of_features(uint64_t features) {
    json_t *names = json_array();
    for (unsigned feature = 1; feature_name(feature); feature <<= 1)
        if (features & feature)
            json_array_append_new(names, json_string(feature_name(feature)));
    return names;
}

static void add_if_live(const struct recorded_file *file, void *context) {
    struct census *census = context;
    const struct trace_process *process = &file->process;
    if (file->exited || file->died || process->origin != TRACE_ORIGIN_RECORDED)
        return;
    enum control_presence presence = control_find(census->directory, process);
    census->lacks_locks |= presence == CONTROL_PRESENCE_UNKNOWN;
    if (presence == CONTROL_ABSENT)
        return;
    const struct trace_collecting *latest = NULL;
    RECORDED_EACH (file, collecting, it)
        latest = it;
    json_t *warnings = json_array();
    RECORDED_EACH (file, warning, it)
        json_array_append_new(warnings, json_of_text(it->text));
    const char *state = !latest ? "starting" : latest->features ? "collecting" : "paused";
    json_array_append_new(census->processes,
                          json_pack("{so so so ss so so so so}", "pid", json_of_count(process->pid), "host",
                                    json_of_text(process->host), "rank", json_of_count(process->rank),
                                    "state", state, "collects",
                                    names_of_features(latest ? latest->chosen_features : 0), "trace_bytes",
                                    json_of_count(file->chunks->size_bytes), "command",
                                    json_of_text(process->command), "warnings", warnings));
}

static const char *text_at(const json_t *process, const char *key) {
    return json_string_value(json_object_get(process, key));
}

static long long number_at(const json_t *process, const char *key) {
    return json_integer_value(json_object_get(process, key));
}

static void add_row(struct table *table, const json_t *process) {
    table_add(table, "%lld", number_at(process, "pid"));
    table_add(table, "%s", text_at(process, "host"));
    if (json_is_null(json_object_get(process, "rank")))
        table_add(table, "-");
    else
        table_add(table, "%lld", number_at(process, "rank"));
    table_add(table, "%s", text_at(process, "state"));
    g_autoptr(GString) features = g_string_new(NULL);
    const json_t *names = json_object_get(process, "collects");
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(features, "%s%s", i ? "," : "", json_string_value(json_array_get(names, i)));
    table_add(table, "%s", features->len ? features->str : "-");
    table_add(table, "%s", format_bytes((double)number_at(process, "trace_bytes")).text);
    const char *command = text_at(process, "command");
    long length = g_utf8_strlen(command, -1);
    g_autofree char *start = g_utf8_substring(command, 0, MIN(length, COMMAND_SHOWN_CHARACTERS));
    table_add(table, "%s%s", start, length > COMMAND_SHOWN_CHARACTERS ? "..." : "");
}

/* The ranks of a job mostly have the same warnings, so each is printed once. */
static void print_warnings(FILE *out, const json_t *processes) {
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *warnings = json_object_get(json_array_get(processes, i), "warnings");
        for (size_t j = 0; j < json_array_size(warnings); j++) {
            const char *text = json_string_value(json_array_get(warnings, j));
            if (!g_hash_table_add(printed, (char *)text))
                continue;
            g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
            for (char **line = lines; *line; line++)
                print_wrapped(out, line == lines ? "Warning" : "", (int)strlen("Warning  "),
                              g_strchug(*line));
        }
    }
}

static void print_text(FILE *out, const json_t *processes) {
    if (!json_array_size(processes)) {
        fputs("No process of this run is using Level Zero now.\n", out);
        return;
    }
    struct table *table = table_new(
        (const char *const[]){"PID", "<HOST", "?RANK", "<STATE", "<COLLECTS", "TRACE", "<COMMAND", NULL});
    for (size_t i = 0; i < json_array_size(processes); i++)
        add_row(table, json_array_get(processes, i));
    table_print(table, out, 0);
    print_warnings(out, processes);
}

int ctl_status(const struct ctl_request *request) {
    bool wants_json = cli_choice("--format", request->format, (const char *const[]){"text", "json", NULL});
    g_autoptr(GError) error = NULL;
    struct output output;
    if (!output_open(&output, request->output, &error))
        return cli_fail("%s", error->message);
    struct census census = {request->directory, json_array()};
    ctl_visit_files(request->directory, add_if_live, &census);
    if (wants_json)
        json_print(output.file, json_pack("{si sO}", "schema", 1, "processes", census.processes));
    else
        print_text(output_for_text(&output), census.processes);
    json_decref(census.processes);
    if (census.lacks_locks)
        cli_say("this file system has no locks, so a process that was killed may still be listed");
    return output_commit(&output, &error) ? EXIT_SUCCESS : cli_fail("%s", error->message);
}
