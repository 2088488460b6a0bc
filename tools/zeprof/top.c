/* zeprof top: the report of a running job's last seconds, again and again. */
#include "report/assemble/analyse.h"
#include "report/views/format.h"
#include "report/views/terminal.h"
#include "report/views/text/running.h"
#include "report/views/text/text.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"
#include "tracer/session/control.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MS 1000000u
/* Of each file. It bounds the cost of a refresh, and holds some seconds of the fastest launch loop. */
#define TAIL_BYTES (32u << 20)
#define LINES_AROUND_THE_TABLE 12
#define TABLE_COLUMNS 120 /* On a narrower terminal, the table comes in pieces. */
#define CLEAR_SCREEN "\033[H\033[J"

struct top {
    char *trace, *directory;
    int64_t origin_ns;
    uint64_t window_ns;
    unsigned rows;
};

static bool find_trace(struct top *top, const char *const *paths, GError **error) {
    g_autoptr(traces_handle) traces = cli_open_traces((char **)paths, error);
    if (!traces)
        return false;
    top->trace = g_strdup(traces_name(traces));
    top->directory =
        g_file_test(top->trace, G_FILE_TEST_IS_DIR) ? g_strdup(top->trace) : g_path_get_dirname(top->trace);
    top->origin_ns = traces_origin_ns(traces);
    return true;
}

static unsigned rows_that_fit(void) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
        return 0;
    int pieces = (TABLE_COLUMNS + size.ws_col - 1) / MAX(size.ws_col, 1);
    return (unsigned)MAX((size.ws_row - LINES_AROUND_THE_TABLE) / pieces - 2 * (pieces > 1), 3);
}

static bool show(const struct top *top, bool is_live, GError **error) {
    int64_t now_ns = g_get_real_time() * 1000 - top->origin_ns;
    struct selection selection = {0};
    if (is_live)
        selection = (struct selection){
            .has_from = true, .from_ns = MAX(now_ns - (int64_t)top->window_ns, 0), .tail_bytes = TAIL_BYTES};
    g_autoptr(traces_handle) traces = traces_open((const char *[]){top->trace, NULL}, &selection, error);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, error) : NULL;
    if (!analysis)
        return false;
    fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
    if (is_live)
        print_safe(stdout, "zeprof top: %s    running for %s; these are its last %s\n", top->trace,
                   format_ns((double)now_ns).text, format_ns((double)(now_ns - selection.from_ns)).text);
    else
        print_safe(stdout, "zeprof top: %s    it has ended; this is the whole run\n", top->trace);
    const struct selection any_time = {.tail_bytes = TAIL_BYTES};
    g_autoptr(traces_handle) tails =
        is_live ? traces_open((const char *[]){top->trace, NULL}, &any_time, NULL) : NULL;
    bool is_empty = !analysis->all.timed && !analysis->summary.busy_ns;
    bool is_running = tails && print_running(stdout, tails, selection.from_ns, now_ns, is_empty);
    if (is_running && is_empty)
        report_power(stdout, analysis);
    else
        report_glance(stdout, analysis, top->rows ? top->rows : rows_that_fit());
    return true;
}

static int run(int argc, char **argv) {
    g_autofree char *interval = NULL, *window = NULL;
    int rows = 0, count = 0;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "The time between refreshes (default: 1s)", "T"},
        {"window", 0, 0, G_OPTION_ARG_FILENAME, &window, "How far back each one looks (default: 5s)", "T"},
        {"top", 0, 0, G_OPTION_ARG_INT, &rows, "Show this many kernels (default: what fits)", "N"},
        {"count", 0, 0, G_OPTION_ARG_INT, &count, "Stop after N refreshes (default: when the job ends)", "N"},
        G_OPTION_ENTRY_NULL,
    };
    cli_parse(
        &(struct cli_syntax){
            .command = &top_command,
            .operands = "[TRACE]",
            .options = options,
            .epilogue = "Left out, TRACE is the newest trace here. Ctrl-C ends zeprof top, and not the job."},
        &argc, &argv);
    uint64_t interval_ns = cli_time_ns("--interval", interval, 1000 * MS);
    struct top top = {.window_ns = MIN(cli_time_ns("--window", window, 5000ull * MS), INT64_MAX),
                      .rows = (unsigned)rows};
    if (argc > 2)
        cli_usage_error("top watches one trace");
    if (rows < 0 || count < 0 || interval_ns < 10 * MS || top.window_ns < 10 * MS)
        cli_usage_error("counts cannot be negative, and times must be at least 10ms");

    g_autoptr(GError) error = NULL;
    terminal_take_stdout();
    bool goes_on = find_trace(&top, (const char *const *)argv + 1, &error);
    for (int shown = 1; goes_on; shown++) {
        /* Where the file system has no locks, nothing says that the job has ended. */
        bool is_live = control_check(top.directory, 0, &(int){0}) != CONTROL_NONE_BEHIND;
        goes_on = show(&top, is_live, &error) && !fflush(stdout) && is_live && shown != count;
        if (goes_on)
            g_usleep(interval_ns / 1000);
    }
    g_free(top.trace);
    g_free(top.directory);
    return error ? cli_fail("%s", error->message) : EXIT_SUCCESS;
}

const struct subcommand top_command = {"top", "Watch a running job's kernels, counters and power", run};
