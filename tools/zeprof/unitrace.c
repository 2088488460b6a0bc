#include "tools/zeprof/unitrace.h"

#include "tools/zeprof/cli.h"

#define PERFETTO "zeprof export --format perfetto -o FILE"

/* docs/unitrace.md has a row for each. */
static const struct {
    const char *flags; /* separated by spaces */
    const char *advice;
} replacements[] = {
    {"-d --device-timing", "kernels are always timed: zeprof -- PROGRAM"},
    {"-v --verbose", "after the run: zeprof report --by shape"},
    {"-h --host-timing", "use --collect +api (and --help for help)"},
    {"-s --kernel-submission", "the report gives the delay from submission to start: zeprof -- PROGRAM"},
    {"-t --device-timeline", "after the run: zeprof export --format csv -o FILE; during it: zeprof top"},
    {"-c --call-logging --tid --pid", "use --collect +api, then " PERFETTO "; arguments are not recorded"},
    {"-q --metric-query", "use --collect query"},
    {"-k --metric-sampling", "use --collect stream"},
    {"--stall-sampling", "stalls are sampled by default; after the run: zeprof stalls"},
    {"--chrome-kernel-logging --chrome-device-logging --chrome-itt-logging --chrome-dnn-logging",
     "after the run: " PERFETTO},
    {"--chrome-call-logging", "use --collect +api, then " PERFETTO},
    {"-g", "use --group NAME"},
    {"-i --sampling-interval", "use --stream-period or --stall-period, with a unit: 50us"},
    {"--metric-list --device-list", "use zeprof list"},
    {"--devices-to-sample", "every device in use is sampled; to narrow that, set ZE_AFFINITY_MASK"},
    {"--ranks-to-sample", "use --ranks LIST"},
    {"--include-kernels --include-kernels-file", "use --kernel PATTERN, with | between names"},
    {"--exclude-kernels --exclude-kernels-file", "use --exclude PATTERN, with | between names"},
    {"--conditional-collection", "use --start-paused"},
    {"--session", "the trace directory names the session: --output DIR"},
    {"--pause --stop", "use zeprof ctl TRACE pause"},
    {"--resume", "use zeprof ctl TRACE resume"},
    {"--follow-child-process", "children are always followed; after the run: zeprof report --by process"},
    {"--teardown-on-signal", "it is not needed: a trace survives any signal"},
    {"--output-dir-path --result-dir", "use --output DIR"},
    {"--separate-tiles", "after the run: zeprof report --by device"},
    {"--demangle", "it is not needed: names are always demangled"},
    {"--chrome-event-buffer-size", "it is not needed, since memory is bounded; --max-size bounds the trace"},
    {"--chrome-mpi-logging", "for blocking calls, use --collect +mpi, then " PERFETTO},
    {"-r --ccl-summary-report --chrome-ccl-logging --chrome-sycl-logging "
     "--chrome-kmd-logging --chrome-no-thread-on-device --chrome-no-engine-on-device --opencl",
     "zeprof has no counterpart"},
};

static const char *advice_for(const char *flag) {
    for (size_t i = 0; i < G_N_ELEMENTS(replacements); i++) {
        g_auto(GStrv) flags = g_strsplit(replacements[i].flags, " ", 0);
        if (g_strv_contains((const char *const *)flags, flag))
            return replacements[i].advice;
    }
    return NULL;
}

bool unitrace_explain_flags(int argc, char **argv) {
    bool found = false;
    for (int i = 1; i < argc && !g_str_equal(argv[i], "--"); i++) {
        g_autofree char *flag = g_strndup(argv[i], strcspn(argv[i], "="));
        const char *advice = advice_for(flag);
        /* Alone, -h asks for help. */
        if (advice && !(argc == 2 && g_str_equal(flag, "-h"))) {
            cli_say("%s is a flag of unitrace: %s", flag, advice);
            found = true;
        }
        /* An option has at most one value, so this is the program, and the rest is its own. */
        if (*argv[i] != '-' &&
            (i == 1 || *argv[i - 1] != '-' || g_file_test(argv[i], G_FILE_TEST_IS_EXECUTABLE)))
            break;
    }
    return found;
}
