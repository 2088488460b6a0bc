/* zeprof record: runs a program with libzeprof.so preloaded, and saves its trace however it ends. */
#include "tools/zeprof/record.h"

#include "report/assemble/analyse.h"
#include "report/views/text/text.h"
#include "tools/zeprof/child.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/empty_run.h"
#include "tools/zeprof/gpu/clock_lock.h"
#include "tools/zeprof/gpu/probe.h"
#include "tools/zeprof/unitrace.h"
#include "tracer/session/control.h"
#include "tracer/session/environment.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/parse.h"
#include "tracer/writer/log.h"
#include "tracer/writer/recover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY_NAME "libzeprof.so"
#define MPI_LIBRARY_NAME "libzeprof-mpi.so"

struct session {
    char **argv;
    bool prints_report;
    struct settings settings;
    struct rank rank;
    struct run_ticket ticket;
    struct output_dir output_dir;
    struct child child;
    struct clue_box clues;
    const char *library;
    size_t earlier_traces; /* of other passes */
    bool has_moved;        /* the directory was renamed during the run */
    int survivor;          /* a process of the run that outlives the program, or 0 */
};

static const char epilogue[] =
    "`zeprof [OPTION...] -- PROGRAM` does the same, and then prints the report on stderr.\n"
    "\n"
    "A LIST to collect has any of timing (always on), query, stream, stalls, telemetry, api, memory, "
    "stacks,\n"
    "sites and mpi, or all; +api,-stalls edits the default. A time T is like 500us or 1.5s. A PATTERN is a\n"
    "kernel's label, FILE:LINE or @id, or a POSIX extended regular expression.\n"
    "\n"
    "Each option is also a variable, such as ZEPROF_START_PAUSED=1, which LD_PRELOAD=libzeprof.so obeys "
    "too.\n"
    "zeprof ends as the program did, with its exit status or by its signal. The status is 127 if the "
    "program\n"
    "is not found, 126 if it cannot be run, and 125 if zeprof itself fails.\n"
    "\n"
    "Examples:\n"
    "  zeprof record -o before.zeprof -- ./app\n"
    "  zeprof record --collect +api,+memory --delay 30s --duration 5s -- python train.py\n"
    "  mpiexec -n 12 zeprof record --local-ranks 0 -- ./app";

static void reject_variable(const struct setting *setting, const char *text, const char *expected) {
    cli_usage_error("%s: '%s' is not %s", setting->variable, text, expected);
}

/* Options become variables, which is how they reach the program's processes. */
static void export_option(const struct setting *setting, char **values, bool flag) {
    if (values && values[1])
        cli_usage_error("--%s is given twice; join lists with a comma, and patterns with |", setting->option);
    const char *text = values ? values[0] : flag ? "1" : NULL;
    if (!text)
        return;
    struct settings trial = settings_default();
    const char *expected = settings_set(&trial, setting, text);
    if (expected)
        cli_usage_error("--%s: '%s' is not %s", setting->option, text, expected);
    g_setenv(setting->variable, text, true);
}

static void parse_options(int *argc, char ***argv) {
    size_t count = 0;
    while (setting_table[count].option)
        count++;
    g_autofree GOptionEntry *entries = g_new0(GOptionEntry, count + 1);
    g_autofree char ***values = g_new0(char **, count);
    g_autofree gboolean *flags = g_new0(gboolean, count);
    for (size_t i = 0; i < count; i++) {
        const struct setting *setting = &setting_table[i];
        entries[i] = (GOptionEntry){
            .long_name = setting->option,
            .short_name = g_str_equal(setting->option, "output") ? 'o' : 0,
            .arg = setting->placeholder ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
            .arg_data = setting->placeholder ? (void *)&values[i] : &flags[i],
            .description = setting->help,
            .arg_description = setting->placeholder,
        };
    }
    cli_parse(&(struct cli_syntax){.command = &record_command,
                                   .operands = "-- PROGRAM [ARGUMENT...]",
                                   .options = entries,
                                   .epilogue = epilogue,
                                   .runs_program = true},
              argc, argv);
    for (size_t i = 0; i < count; i++) {
        export_option(&setting_table[i], values[i], flags[i]);
        g_strfreev(values[i]);
    }
}

static void check_settings(const struct settings *settings) {
    if (settings->force && settings->append)
        cli_usage_error("--force replaces a run and --append keeps it; choose one");
    if (settings->append && !settings->output)
        cli_usage_error("--append needs the trace to add to: --output DIR");
}

static void join_variable(const char *name, const char *first, const char *second) {
    g_autofree char *value = first && *first && second && *second
                                 ? g_strconcat(first, ":", second, NULL)
                                 : g_strconcat(first ? first : "", second, NULL);
    g_setenv(name, value, true);
}

static void export_run(const struct session *session) {
    const char *library = session->library;
    environment_export(&session->ticket, library);
    /* LD_PRELOAD has no way to quote a space, but the search path needs none. */
    bool by_name = strchr(library, ' ');
    g_autofree char *folder = g_path_get_dirname(library);
    if (by_name)
        join_variable("LD_LIBRARY_PATH", g_getenv("LD_LIBRARY_PATH"), folder);
    join_variable("LD_PRELOAD", g_getenv("LD_PRELOAD"), by_name ? LIBRARY_NAME : library);
    g_autofree char *mpi_library = g_build_filename(folder, MPI_LIBRARY_NAME, NULL);
    if (session->settings.collect & TRACE_FEATURE_MPI && g_file_test(mpi_library, G_FILE_TEST_EXISTS))
        join_variable("LD_PRELOAD", g_getenv("LD_PRELOAD"), by_name ? MPI_LIBRARY_NAME : mpi_library);
    /* A program built with AddressSanitizer would refuse to start behind any preloaded library. */
    join_variable("ASAN_OPTIONS", "verify_asan_link_order=0", g_getenv("ASAN_OPTIONS"));
}

static char *find_library(void) {
    g_autofree char *library = cli_find_file(LIBRARY_NAME, ZEPROF_LIBDIR "/" LIBRARY_NAME);
    if (!library)
        cli_say("cannot find " LIBRARY_NAME " beside zeprof or in " ZEPROF_LIBDIR " below its prefix\n"
                "  to restore it: install zeprof again");
    else if (strchr(library, ':'))
        cli_say("cannot preload %s: the dynamic linker splits paths at a colon\n"
                "  to use zeprof: move it to a path without one",
                library);
    else
        return g_steal_pointer(&library);
    return NULL;
}

static bool claim_directory(struct session *session) {
    struct run_ticket *ticket = &session->ticket;
    environment_new_ticket(ticket, session->argv[0]);
    struct output_dir_request request = {.settings = &session->settings,
                                         .base = ticket->path,
                                         .origin = ticket->origin,
                                         .rank = &session->rank};
    bool is_claimed = output_dir_claim(&request, &session->output_dir);
    TRACE_LOG("%s %s, pass %d. %s", is_claimed ? "claimed" : "could not claim", session->output_dir.path,
              (int)session->output_dir.pass, session->output_dir.problem);
    if (*session->output_dir.problem)
        cli_say("%s%s",
                !is_claimed && session->output_dir.is_under_way ? "the program runs unprofiled: " : "",
                session->output_dir.problem);
    g_strlcpy(ticket->path, session->output_dir.path, sizeof ticket->path);
    ticket->pass = (int)session->output_dir.pass;
    ticket->launch = session->output_dir.launch;
    return is_claimed;
}

/* The program may be a launcher whose workers have ranks of their own. The first of those that is selected
 * takes this rank's place in the directory; until then, nothing is recorded and no file is touched. */
static int run_left_out(struct session *session) {
    environment_new_ticket(&session->ticket, session->argv[0]);
    session->ticket.launch = session->rank.job;
    session->ticket.slot = session->rank.world;
    export_run(session);
    return child_become(session->argv);
}

static void prepare_for_counters(const struct settings *settings) {
    const unsigned counters = TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM | TRACE_FEATURE_STALLS;
    if (settings->collect & counters && !settings->runtime_enable_only && !g_getenv("ZET_ENABLE_METRICS") &&
        probe_needs_metrics_variable()) {
        TRACE_LOG("setting ZET_ENABLE_METRICS=1, because a trial showed that this driver needs it");
        g_setenv("ZET_ENABLE_METRICS", "1", true);
    }
}

/* The trace as the user would type it. */
static char *trace_name(const struct session *session) {
    if (session->has_moved || session->output_dir.diverted)
        return g_strdup(session->output_dir.path);
    return session->settings.output ? g_strdup(session->settings.output)
                                    : g_path_get_basename(session->output_dir.path);
}

/* Called in the program's own process. */
static void hand_down_run(void *context) {
    struct session *session = context;
    session->ticket.start_realtime_ns = (uint64_t)g_get_real_time() * 1000;
    session->ticket.program_pid = rank_has_peers(&session->rank) ? 0 : getpid();
    export_run(session);
}

/* Closes `directory`, a descriptor from before the run. */
static void follow_renaming(struct session *session, int directory) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", directory);
    g_autofree char *path = g_file_read_link(link, NULL);
    session->has_moved = path && access(session->output_dir.path, F_OK) != 0 && access(path, F_OK) == 0;
    if (session->has_moved)
        g_strlcpy(session->output_dir.path, path, sizeof session->output_dir.path);
    if (directory >= 0)
        close(directory);
}

static int run_program(struct session *session) {
    struct clock_lock clock;
    char error[1024];
    uint64_t mhz = session->settings.lock_clock_mhz;
    prepare_for_counters(&session->settings);
    if (mhz && !clock_lock_acquire(&clock, mhz, error, sizeof error)) {
        cli_say("%s", error);
        return EXIT_RECORDER_FAILED;
    }
    int directory = open(session->output_dir.path, O_PATH | O_CLOEXEC);
    session->clues = empty_run_watch(session->ticket.origin, session->argv[0]);
    int status = child_run(session->argv, hand_down_run, session, &session->child);
    TRACE_LOG("the program, process %d, ended with wait status 0x%x", session->child.pid,
              session->child.wait_status);
    if (mhz && !clock_lock_release(&clock, error, sizeof error))
        cli_say("%s", error);
    trace_recover_rings(session->child.pid, session->child.wait_status);
    follow_renaming(session, directory);
    return status;
}

static void say_how_it_died(const struct session *session) {
    int status = session->child.wait_status;
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE)
        cli_say("%s was ended by signal %d (%s)", session->argv[0], WTERMSIG(status),
                g_strsignal(WTERMSIG(status)));
}

static void say_nothing_was_recorded(const struct session *session) {
    if (access(session->output_dir.path, W_OK) != 0) {
        cli_say("there is no trace: %s: %s", session->output_dir.path, g_strerror(errno));
        return;
    }
    if (session->survivor) {
        cli_say("nothing has used Level Zero yet, but process %d of the run goes on\n"
                "  whatever it runs on the GPU is recorded in %s",
                session->survivor, session->output_dir.path);
        return;
    }
    empty_run_explain(&session->clues);
}

static void point_to_trace(const struct session *session, const char *name) {
    g_autofree char *quoted =
        strpbrk(name, " \t\n\"'\\$`&|;<>()*?[]{}!#~") ? g_shell_quote(name) : g_strdup(name);
    cli_say("%s in %s; to read it: zeprof report %s%s",
            rank_has_peers(&session->rank) ? "the trace of all ranks is" : "the trace is", name,
            *name == '-' ? "./" : "", quoted);
}

/* Returns the features that gave data in this pass, if they are needed. */
static unsigned present(const struct session *session) {
    bool has_peers = rank_has_peers(&session->rank);
    /* Without a size from the launcher, the only sign of a job of one rank is that no other has come. */
    bool seems_alone =
        !has_peers || (session->rank.may_be_alone && !session->settings.ranks &&
                       !session->settings.local_ranks && output_dir_has_one_rank(session->output_dir.path));
    if (seems_alone && output_dir_count_traces(session->output_dir.path) <= session->earlier_traces) {
        say_nothing_was_recorded(session);
        return 0;
    }
    if (!output_dir_count_traces(session->output_dir.path))
        empty_run_show_clues(&session->clues);
    g_autofree char *name = trace_name(session);
    bool prints_report = seems_alone && session->prints_report;
    unsigned features = prints_report ? (unsigned)report_default(stderr, name) : 0;
    if (!prints_report || has_peers)
        point_to_trace(session, name);
    if (!session->settings.require || (prints_report && !session->output_dir.pass))
        return features;
    return (unsigned)analysis_features_of_pass(name, session->output_dir.pass);
}

static bool meets_requirements(unsigned required, unsigned collected) {
    for (unsigned feature = 1; feature_name(feature); feature <<= 1)
        if (required & ~collected & feature)
            cli_say("--require: %s gave no data", feature_name(feature));
    return !(required & ~collected);
}

static int present_and_check(void *context) {
    const struct session *session = context;
    return meets_requirements(session->settings.require, present(session)) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* False if --require was not met, or could not be checked. Reading a trace can take any amount of memory. */
static bool conclude(struct session *session) {
    int result = child_run_task(present_and_check, session);
    if (result >= 0)
        return result == EXIT_SUCCESS;
    cli_say(result == CHILD_TASK_INTERRUPTED ? "reading the trace was interrupted"
                                             : "reading the trace failed, probably for lack of memory");
    g_autofree char *name = trace_name(session);
    point_to_trace(session, name);
    if (session->settings.require)
        cli_say("--require could not be checked");
    return !session->settings.require;
}

static int record_in_directory(struct session *session) {
    bool is_alone = !rank_has_peers(&session->rank);
    if (session->output_dir.first && session->settings.local_ranks && !is_alone &&
        session->rank.local == TRACE_UNKNOWN)
        cli_say(
            "--local-ranks is ignored: this launcher gives no local rank\n  to choose ranks: --ranks LIST");
    session->earlier_traces = is_alone ? output_dir_count_traces(session->output_dir.path) : 0;
    int status = run_program(session), pid;
    if (is_alone)
        say_how_it_died(session);
    if (is_alone && output_dir_count_traces(session->output_dir.path) <= session->earlier_traces)
        session->survivor = environment_find_member(&session->ticket);
    /* One rank speaks for all. */
    bool is_met = !session->child.pid || !(is_alone || session->output_dir.first) || conclude(session);
    if (is_alone && !session->survivor &&
        control_check(session->output_dir.path, 0, &pid) != CONTROL_SOME_BEHIND)
        output_dir_release(&session->output_dir);
    if (!is_met)
        return EXIT_RECORDER_FAILED;
    child_share_fate(&session->child);
    return status;
}

static int record(int argc, char **argv, bool prints_report) {
    cli_set_usage_status(EXIT_RECORDER_FAILED);
    if (unitrace_explain_flags(argc, argv))
        return EXIT_RECORDER_FAILED;
    parse_options(&argc, &argv);
    if (argc < 2)
        cli_usage_error("which program? Name it after --");
    struct session session = {.argv = argv + 1, .prints_report = prints_report, .rank = rank_find()};
    session.settings = environment_read_settings(reject_variable);
    check_settings(&session.settings);

    /* Before --force removes anything. */
    int status = child_check(session.argv[0]);
    if (status)
        return status;
    g_autofree char *library = find_library();
    if (!library)
        return EXIT_RECORDER_FAILED;
    session.library = library;
    if (rank_has_peers(&session.rank) &&
        !rank_is_selected(&session.rank, session.settings.ranks, session.settings.local_ranks))
        return run_left_out(&session);
    if (!claim_directory(&session))
        return session.output_dir.is_under_way ? child_become(session.argv) : EXIT_RECORDER_FAILED;
    return record_in_directory(&session);
}

int record_and_report(int argc, char **argv) {
    return record(argc, argv, true);
}

static int record_only(int argc, char **argv) {
    return record(argc, argv, false);
}

const struct subcommand record_command = {"record", "Run a program and record its trace", record_only};
