#include "tools/zeprof/report.h"

#include "report/assemble/analyse.h"
#include "report/views/export/report_csv.h"
#include "report/views/json/json.h"
#include "report/views/losses.h"
#include "report/views/output.h"
#include "report/views/page/page.h"
#include "report/views/text/brief.h"
#include "report/views/text/text.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"

#include <stdlib.h>

enum report_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_HTML,
    FORMAT_MARKDOWN,
};

const char *const report_format_names[] = {"text", "json", "csv", "html", "markdown", NULL};

struct request {
    enum report_format format;
    enum grouping by;
    int top;
    char *path, *source_dir;
    gboolean no_source;
};

static struct request parse(int *argc, char ***argv) {
    struct request request = {.top = G_MININT};
    g_autofree char *by = NULL, *format = NULL;
    const GOptionEntry options[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "What has a row (default: kernel)",
         "kernel|variant|shape|range|stack|device|process|rank|step|site"},
        {"top", 0, 0, G_OPTION_ARG_INT, &request.top,
         "Show N rows, or all with 0; by default text shows 8, and the rest all", "N"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "How to print it (default: text)",
         "text|json|csv|html|markdown"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request.path, "Write to this file, not to standard output",
         "FILE"},
        {"source-dir", 0, 0, G_OPTION_ARG_FILENAME, &request.source_dir,
         "Where html and markdown find source files", "DIR"},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &request.no_source,
         "Quote no source file in html or markdown"},
        G_OPTION_ENTRY_NULL};
    cli_parse(
        &(struct cli_syntax){.command = &report_command,
                             .operands = "[TRACE...]",
                             .options = options,
                             .more_options = selection_options,
                             .epilogue = SELECTION_HELP
                             "\n\nExamples:\n"
                             "  zeprof report                              the newest trace here\n"
                             "  zeprof report --kernel @9c1e               all about one kernel\n"
                             "  zeprof report --by range --from 2s         your ranges, after the warm-up\n"
                             "  zeprof report --step steady                without start-up and warm-up\n"
                             "  zeprof report --format markdown            a brief for a ticket\n"
                             "  zeprof report --format html -o run.html    one page to share"},
        argc, argv);
    const char *groupings[GROUPING_COUNT + 1] = {0};
    memcpy(groupings, grouping_names, sizeof grouping_names);
    request.by = (enum grouping)cli_choice("--by", by, groupings);
    request.format = (enum report_format)cli_choice("--format", format, report_format_names);
    if (request.top < 0 && request.top != G_MININT)
        cli_usage_error("--top: %d is not a number of rows", request.top);
    request.top = request.top == G_MININT ? 0 : request.top ? request.top : G_MAXINT;
    return request;
}

static bool write_page(FILE *out, const struct analysis *analysis, const struct request *request,
                       GError **error) {
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(g_free);
    if (!page_write(out, analysis, &(struct page_options){request->source_dir, request->no_source}, quoted,
                    error))
        return false;
    EACH (const char, path, quoted)
        cli_say("the page quotes lines of %s", path);
    return true;
}

static void write_brief(FILE *out, const struct analysis *analysis, const struct request *request) {
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(g_free);
    struct sources *sources = request->no_source ? NULL : sources_new(request->source_dir);
    if (sources)
        sources_set_history(sources, source_history_of(analysis));
    report_brief(out, analysis, sources, (unsigned)request->top, quoted);
    sources_free(sources);
    fflush(out);
    EACH (const char, path, quoted)
        cli_say("the brief quotes lines of %s", path);
}

static bool write_view(FILE *out, const struct analysis *analysis, const struct request *request,
                       GError **error) {
    unsigned top = (unsigned)request->top;
    if (request->format == FORMAT_HTML)
        return write_page(out, analysis, request, error);
    if (request->format == FORMAT_JSON) {
        report_json_print(out, analysis, top);
    } else if (request->format == FORMAT_MARKDOWN) {
        write_brief(out, analysis, request);
    } else if (request->format == FORMAT_CSV) {
        report_csv(out, analysis, top);
        /* A table has no place for them. */
        EACH (const struct loss, loss, analysis->losses) {
            g_autofree char *text = loss_text(loss);
            cli_say("lost %s", text);
        }
        EACH (const char, warning, analysis->warnings)
            cli_say("%s", warning);
    } else {
        report_text(out, analysis, top);
    }
    return true;
}

static bool report(char **paths, const struct request *request, GError **error) {
    g_autoptr(traces_handle) traces = cli_open_traces(paths, error);
    struct output output;
    if (!traces || !output_open(&output, request->path, error))
        return false;
    g_autoptr(analysis_handle) analysis = analysis_run(traces, request->by, error);
    if (analysis && write_view(request->format == FORMAT_TEXT ? output_for_text(&output) : output.file,
                               analysis, request, error))
        return output_commit(&output, error);
    output_abandon(&output);
    return false;
}

static int run(int argc, char **argv) {
    struct request request = parse(&argc, &argv);
    g_autoptr(GError) error = NULL;
    bool done = report(argv + 1, &request, &error);
    g_free(request.path);
    g_free(request.source_dir);
    return done ? EXIT_SUCCESS : cli_fail("%s", error->message);
}

const struct subcommand report_command = {"report", "Show where a trace's time went, and why", run};
