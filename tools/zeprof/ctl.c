/* zeprof ctl: shows, pauses, resumes or changes what a running job collects. */
#include "tools/zeprof/ctl.h"

#include "report/read/catalog.h"
#include "tools/zeprof/cli.h"
#include "tracer/session/control.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/parse.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS 30000000000u
#define POLL_US 10000
/* A small job obeys within this time. */
#define UNCONFIRMED_WAIT_US 300000

static const char epilogue[] =
    "Commands:\n"
    "  status          List each live process, and what it collects\n"
    "  capture T       Resume, wait for a time such as 5s, pause, and report on just that time\n"
    "  pause           Stop collecting; what is already submitted is still timed\n"
    "  resume          Collect again\n"
    "  collect LIST    Collect these from now on, as with --collect; +query,-api edits the list\n"
    "\n"
    "It returns once every live process has obeyed. Processes that start later obey too.\n"
    "Only the owner of the trace can control it.\n"
    "zeprof cannot attach to a process that was started without it.\n"
    "\n"
    "Example:\n"
    "  zeprof record -o server.zeprof --start-paused -- ./server &\n"
    "  zeprof ctl server.zeprof capture 5s";

enum ctl_action {
    ACTION_STATUS,
    ACTION_CAPTURE,
    ACTION_PAUSE,
    ACTION_RESUME,
    ACTION_COLLECT,
};

static enum ctl_action parse_action(int argc, char **argv) {
    if (argc < 3)
        cli_usage_error("name a trace, then status, capture T, pause, resume or collect LIST");
    enum ctl_action action = (enum ctl_action)cli_choice(
        "the command", argv[2],
        (const char *const[]){"status", "capture", "pause", "resume", "collect", NULL});
    const char *operand = action == ACTION_COLLECT   ? "one list, such as +query,-api"
                          : action == ACTION_CAPTURE ? "one time, such as 5s"
                                                     : NULL;
    if (argc != 3 + (operand != NULL))
        cli_usage_error("%s takes %s", argv[2], operand ? operand : "nothing more");
    unsigned features = 0;
    if (action == ACTION_COLLECT &&
        (!parse_features(argv[3], &features) || strlen(argv[3]) > CONTROL_COMMAND_MAX_BYTES / 2))
        cli_usage_error("collect: '%s' is not " PARSE_FEATURES_EXPECTED, argv[3]);
    if (action == ACTION_CAPTURE && !cli_time_ns("capture", argv[3], 0))
        cli_usage_error("capture: the time must be above 0");
    return action;
}

static int cannot_send(const char *directory, int error) {
    if (error == EPERM || error == EACCES)
        return cli_fail("cannot control %s: only its owner can, and only while nobody else may write to "
                        "its " OUTPUT_DIR_RUN_FOLDER " folder",
                        directory);
    if (error == ENOENT && g_file_test(directory, G_FILE_TEST_IS_DIR))
        return cli_fail("cannot control %s: nothing is being recorded there", directory);
    if (error == ENOENT && !directory[strspn(directory, "0123456789")])
        return cli_fail(
            "cannot control %s: name a trace. zeprof cannot attach to a process that was started "
            "without it.\n  to profile a service: zeprof record -o NAME --start-paused -- PROGRAM",
            directory);
    return cli_fail("cannot control %s: %s", directory, g_strerror(error));
}

bool ctl_send(const char *directory, const char *command, uint64_t timeout_ns) {
    uint64_t position;
    if (!control_send(directory, command, &position)) {
        cannot_send(directory, errno);
        return false;
    }
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)(timeout_ns / 1000);
    enum control_progress progress;
    int pid = 0;
    while ((progress = control_check(directory, position, &pid)) == CONTROL_SOME_BEHIND) {
        if (g_get_monotonic_time() >= deadline_us) {
            g_autofree char *who =
                pid > 0 ? g_strdup_printf("process %d", pid) : g_strdup("a process on another node");
            cli_say("%s has not obeyed yet; it may be stopped or stuck\n"
                    "  the command stands, and it will obey when it runs again",
                    who);
            return false;
        }
        g_usleep(POLL_US);
    }
    if (progress == CONTROL_UNKNOWN) {
        cli_say("the command is sent, but this file system has no locks to tell when it is obeyed");
        g_usleep(UNCONFIRMED_WAIT_US);
    }
    return true;
}

void ctl_visit_files(const char *directory, void (*visit)(const struct recorded_file *file, void *context),
                     void *context) {
    const struct selection only_definitions = {.tail_bytes = 1};
    g_autoptr(traces_handle) traces = traces_open((const char *[]){directory, NULL}, &only_definitions, NULL);
    const GPtrArray *entries = traces ? traces_catalog(traces)->entries : NULL;
    for (unsigned i = 0; entries && i < entries->len; i++) {
        const struct trace_entry *entry = entries->pdata[i];
        struct recorded_file *file = entry->problem ? NULL : recorded_file_load(traces, entry, NULL);
        if (file) {
            visit(file, context);
            recorded_file_free(file);
        }
    }
}

static int steer(const struct ctl_request *request, char **words) {
    g_autofree char *command = g_strjoinv(" ", words);
    if (!ctl_send(request->directory, command, request->timeout_ns))
        return EXIT_FAILURE;
    if (control_check(request->directory, 0, &(int){0}) == CONTROL_NONE_BEHIND)
        cli_say("no process of this run is using Level Zero now; any that starts will obey");
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv) {
    g_autofree char *timeout = NULL, *format = NULL, *output = NULL;
    const GOptionEntry options[] = {
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout, "Fail if a process has not obeyed by then (30s)",
         "T"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "For status, text or json; for capture, any format of zeprof report (text)", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the status or the report to this file",
         "FILE"},
        {NULL},
    };
    /* A list may begin with a minus sign, and must not be taken for options. */
    bool ends_with_list =
        argc > 2 && g_str_equal(argv[argc - 2], "collect") && !g_str_has_prefix(argv[argc - 1], "--");
    char *list = ends_with_list ? argv[--argc] : NULL;
    cli_parse(&(struct cli_syntax){.command = &ctl_command,
                                   .operands = "TRACE status | capture T | pause | resume | collect LIST",
                                   .options = options,
                                   .epilogue = epilogue},
              &argc, &argv);
    argv[argc] = list;
    argv[argc += ends_with_list] = NULL;
    enum ctl_action action = parse_action(argc, argv);
    if (action != ACTION_STATUS && action != ACTION_CAPTURE && (format || output))
        cli_usage_error("%s prints nothing, so it takes neither --format nor --output", argv[2]);

    bool is_file = g_file_test(argv[1], G_FILE_TEST_IS_REGULAR);
    g_autofree char *directory = is_file ? g_path_get_dirname(argv[1]) : g_strdup(argv[1]);
    const struct ctl_request request = {directory, cli_time_ns("--timeout", timeout, DEFAULT_TIMEOUT_NS),
                                        format, output};
    int folder = output_dir_open_run_folder(directory);
    if (folder < 0)
        return cannot_send(directory, errno);
    close(folder);
    if (action == ACTION_STATUS)
        return ctl_status(&request);
    if (action == ACTION_CAPTURE)
        return ctl_capture(&request, cli_time_ns("capture", argv[3], 0));
    return steer(&request, argv + 2);
}

const struct subcommand ctl_command = {"ctl", "Capture, pause, resume or change what a running job collects",
                                       run};
