/* zeprof ctl: pauses, resumes or changes what a running job collects. */
#include "tools/zeprof/cli.h"
#include "tracer/session/control.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/parse.h"

#include <errno.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT_NS 30000000000u
#define POLL_US 10000

static const char epilogue[] =
    "Commands:\n"
    "  pause           Stop collecting; what is already submitted is still timed\n"
    "  resume          Collect again\n"
    "  collect LIST    Collect these from now on, as with --collect; +query,-api edits the list\n"
    "\n"
    "It returns once every live process has obeyed. Processes that start later obey too.\n"
    "Only the owner of the trace can control it.\n"
    "\n"
    "Example:\n"
    "  zeprof record -o server.zeprof --collect timing -- ./server &\n"
    "  zeprof ctl server.zeprof collect +query,+stream";

static char *parse_command(int argc, char **argv) {
    if (argc < 3)
        cli_usage_error("name a trace, then pause, resume or collect LIST");
    bool takes_list =
        cli_choice("the command", argv[2], (const char *const[]){"collect", "pause", "resume", NULL}) == 0;
    if (argc != 3 + takes_list)
        cli_usage_error(takes_list ? "%s takes one list, such as +query,-api" : "%s takes nothing more",
                        argv[2]);
    unsigned features = 0;
    if (takes_list &&
        (!parse_features(argv[3], &features) || strlen(argv[3]) > CONTROL_COMMAND_MAX_BYTES / 2))
        cli_usage_error("collect: '%s' is not " PARSE_FEATURES_EXPECTED, argv[3]);
    return g_strjoinv(" ", argv + 2);
}

static int cannot_send(const char *directory, int error) {
    if (error == EPERM || error == EACCES)
        return cli_fail("cannot control %s: only its owner can, and only while nobody else may write to "
                        "its " OUTPUT_DIR_RUN_FOLDER " folder",
                        directory);
    if (error == ENOENT && g_file_test(directory, G_FILE_TEST_IS_DIR))
        return cli_fail("cannot control %s: nothing is being recorded there", directory);
    return cli_fail("cannot control %s: %s", directory, g_strerror(error));
}

static int wait_until_obeyed(const char *directory, uint64_t position, uint64_t timeout_ns) {
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)(timeout_ns / 1000);
    enum control_progress progress;
    int pid = 0;
    while ((progress = control_check(directory, position, &pid)) == CONTROL_SOME_BEHIND) {
        if (g_get_monotonic_time() >= deadline_us) {
            g_autofree char *who =
                pid > 0 ? g_strdup_printf("process %d", pid) : g_strdup("a process on another node");
            return cli_fail("%s has not obeyed yet; it may be stopped or stuck\n"
                            "  the command stands, and it will obey when it runs again",
                            who);
        }
        g_usleep(POLL_US);
    }
    if (progress == CONTROL_UNKNOWN)
        cli_say("the command is sent, but this file system has no locks to tell when it is obeyed");
    else if (control_check(directory, 0, &pid) == CONTROL_NONE_BEHIND)
        cli_say("no process of this run is using Level Zero now; any that starts will obey");
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv) {
    g_autofree char *timeout = NULL;
    const GOptionEntry options[] = {
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout, "Fail if a process has not obeyed by then (30s)",
         "T"},
        {NULL},
    };
    /* A list may begin with a minus sign, and must not be taken for options. */
    bool ends_with_list =
        argc > 2 && g_str_equal(argv[argc - 2], "collect") && !g_str_has_prefix(argv[argc - 1], "--");
    char *list = ends_with_list ? argv[--argc] : NULL;
    cli_parse(&(struct cli_syntax){.command = &ctl_command,
                                   .operands = "TRACE pause | resume | collect LIST",
                                   .options = options,
                                   .epilogue = epilogue},
              &argc, &argv);
    argv[argc] = list;
    argv[argc += ends_with_list] = NULL;
    g_autofree char *command = parse_command(argc, argv);
    uint64_t timeout_ns = cli_time_ns("--timeout", timeout, DEFAULT_TIMEOUT_NS), position;

    bool is_file = g_file_test(argv[1], G_FILE_TEST_IS_REGULAR);
    g_autofree char *directory = is_file ? g_path_get_dirname(argv[1]) : g_strdup(argv[1]);
    if (!control_send(directory, command, &position))
        return cannot_send(directory, errno);
    return wait_until_obeyed(directory, position, timeout_ns);
}

const struct subcommand ctl_command = {"ctl", "Pause, resume or change what a running job collects", run};
