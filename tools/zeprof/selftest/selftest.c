#include "tools/zeprof/selftest/selftest.h"

#include "report/views/format.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/probe.h"
#include "tools/zeprof/selftest/checks.h"

#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_S 120

struct selftest {
    struct outcome *shared;
    bool needs_variable;
    char **wanted; /* the names of the checks to run; none means all */
};

static _Noreturn void be_child(const struct selftest *selftest, const struct check *check, bool builds) {
    struct rig rig = {.outcome = selftest->shared};
    alarm(PATIENCE_S);
    g_unsetenv("ZET_ENABLE_METRICS");
    if (selftest->needs_variable && !check->without_variable)
        g_setenv("ZET_ENABLE_METRICS", "1", true);
    if (check->prepare)
        check->prepare(&rig);
    rig_find(&rig);
    if (builds)
        rig_build(&rig);
    check->run(&rig);
    _exit(EXIT_FAILURE);
}

/* A driver that crashes or hangs fails one check, and leaves the next a clean start. */
static struct outcome run_apart(const struct selftest *selftest, const struct check *check, bool builds) {
    *selftest->shared =
        (struct outcome){RESULT_FAILED, "its process did not start, or ended without a result"};
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0)
        be_child(selftest, check, builds);
    int status = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    struct outcome outcome = *selftest->shared;
    if (WIFSIGNALED(status))
        g_snprintf(outcome.text, sizeof outcome.text, "%s",
                   WTERMSIG(status) == SIGALRM ? "it hung" : g_strsignal(WTERMSIG(status)));
    return outcome;
}

/* The model and the versions, but nothing that tells one machine from another. */
static void identify(struct rig *rig) {
    struct utsname system;
    unsigned major = 0, minor = 0;
    if (uname(&system) == 0) {
        char *rest;
        major = (unsigned)strtoul(system.release, &rest, 10);
        minor = *rest ? (unsigned)strtoul(rest + 1, NULL, 10) : 0;
    }
    rig_conclude(rig, RESULT_PASSED, "%s (0x%04x), driver %s, Linux %u.%u", rig->tile->properties.name,
                 rig->tile->properties.deviceId, rig->tile->driver_version, major, minor);
}

/* A driver whose runtime enabling fails has counters only under the variable, and the other checks need them.
 */
static struct outcome find_counters(struct selftest *selftest) {
    const struct check find = {.run = checks_find_counters};
    const struct outcome outcome = run_apart(selftest, &find, false);
    if (outcome.result == RESULT_PASSED || selftest->needs_variable || !probe_metrics_variable())
        return outcome;
    selftest->needs_variable = true;
    return run_apart(selftest, &find, false);
}

static bool run_checks(const struct selftest *selftest, struct outcome counters) {
    static const char *const marks[] = {[RESULT_FAILED] = "FAIL",
                                        [RESULT_PASSED] = "ok",
                                        [RESULT_SKIPPED] = "skip",
                                        [RESULT_MEASURED] = "info"};
    const struct outcome stalls = run_apart(selftest, &(struct check){.run = checks_find_stalls}, false);
    unsigned counts[G_N_ELEMENTS(marks)] = {0};
    for (const struct check *check = checks; check->name; check++) {
        if (*selftest->wanted && !g_strv_contains((const char *const *)selftest->wanted, check->name))
            continue;
        const struct outcome outcome = check->needs_counters && counters.result != RESULT_PASSED ? counters
                                       : check->needs_stalls && stalls.result != RESULT_PASSED
                                           ? stalls
                                           : run_apart(selftest, check, true);
        print_safe(stdout, "%-4s  %-22s %s\n", marks[outcome.result], check->name, outcome.text);
        counts[outcome.result]++;
    }
    printf("\n%u passed, %u failed, %u skipped.%s\n", counts[RESULT_PASSED], counts[RESULT_FAILED],
           counts[RESULT_SKIPPED],
           counts[RESULT_FAILED]    ? " Please put all of this in a bug report."
           : counts[RESULT_SKIPPED] ? " To see what the skipped ones need: zeprof doctor"
                                    : "");
    return counts[RESULT_FAILED] == 0;
}

static void refuse_unknown_names(char **wanted) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct check *check = checks; check->name; check++)
        g_ptr_array_add(names, (char *)check->name);
    g_ptr_array_add(names, NULL);
    for (; *wanted; wanted++)
        if (!g_strv_contains((const char *const *)names->pdata, *wanted))
            cli_usage_error("there is no check '%s'. The checks are: %s", *wanted,
                            g_strjoinv(", ", (char **)names->pdata));
}

bool selftest_run(char **wanted) {
    refuse_unknown_names(wanted);
    struct selftest selftest = {.shared = mmap(NULL, sizeof(struct outcome), PROT_READ | PROT_WRITE,
                                               MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                                .needs_variable = probe_needs_metrics_variable(),
                                .wanted = wanted};
    if (selftest.shared == MAP_FAILED) {
        cli_say("cannot run the self-test: %s.", g_strerror(errno));
        return false;
    }
    const struct outcome gpu = run_apart(&selftest, &(struct check){.run = identify}, false);
    if (gpu.result != RESULT_PASSED) {
        cli_say("cannot run the self-test: %s.\n  to see what is missing: zeprof doctor", gpu.text);
        return false;
    }
    const struct outcome counters = find_counters(&selftest);
    print_safe(stdout, "zeprof " ZEPROF_VERSION " self-test: %s, ZET_ENABLE_METRICS %s\n\n", gpu.text,
               selftest.needs_variable ? "set" : "not set");
    return run_checks(&selftest, counters);
}
