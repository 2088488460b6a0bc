#include "report/code/iga.h"
#include "report/views/format.h"
#include "report/views/terminal.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/counter_session.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/selftest/selftest.h"
#include "tracer/telemetry/sensors.h"
#include "tracer/writer/ring.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <level_zero/loader/ze_loader.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRIAL_PERIOD_NS 1000000u

enum verdict {
    GOOD,
    LACKING, /* something that many machines do without */
    BAD,
};

static unsigned faults;
static bool lacks_sensors; /* not even the clock can be read, which needs no root */

static void say(enum verdict verdict, const char *check, const char *finding, const char *remedy) {
    static const char *const marks[] = {"ok", "--", "FAIL"};
    print_safe(stdout, "%-4s  %-18s %s\n", marks[verdict], check, finding);
    if (remedy)
        print_safe(stdout, "%-25s%s\n", "", remedy);
    faults += verdict == BAD;
    fflush(stdout);
}

/* Says `finding` if it is fine, else why it failed. */
static bool judge(bool fine, const char *check, const char *finding, const struct failure_reason *failure) {
    say(fine ? GOOD : BAD, check, fine ? finding : failure->cause, fine ? NULL : failure->remedy);
    return fine;
}

static char *loader_version(void) {
    __typeof__(zelLoaderGetVersions) *get_versions = ze_api_symbol("zelLoaderGetVersions");
    zel_component_version_t components[16];
    size_t count = 0;
    if (!get_versions || get_versions(&count, NULL) != ZE_RESULT_SUCCESS ||
        count > G_N_ELEMENTS(components) || get_versions(&count, components) != ZE_RESULT_SUCCESS)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        const zel_version_t *version = &components[i].component_lib_version;
        if (g_str_equal(components[i].component_name, "loader"))
            return g_strdup_printf("version %d.%d.%d", version->major, version->minor, version->patch);
    }
    return g_strdup("libze_loader.so.1");
}

static void check_render_nodes(bool driver_works) {
    struct failure_reason failure;
    unsigned count;
    if (gpus_are_out_of_reach(&count, &failure))
        say(driver_works ? LACKING : BAD, "render nodes", failure.cause, failure.remedy);
    else if (count == 0)
        say(LACKING, "render nodes", "none of Intel's in /sys/class/drm", NULL);
    else
        say(GOOD, "render nodes", "this user may open them", NULL);
}

static bool check_level_zero(void) {
    struct failure_reason failure;
    gpus_ask_for_counters();
    gpus_ask_for_tracing();
    if (!gpus_load(&failure))
        return judge(false, "loader", NULL, &failure);
    const bool found = gpus_discover(&failure);
    g_autofree char *version = loader_version();
    say(GOOD, "loader", version, NULL);
    check_render_nodes(found);
    g_autofree char *driver =
        found ? g_strconcat("version ", ze_device_by_id(1)->driver_version, NULL) : NULL;
    if (judge(found, "driver", driver, &failure))
        judge(gpus_can_trace(&failure), "tracing layer", "takes a tracer", &failure);
    return found;
}

static bool streams(struct counter_session *session, struct group *counters, struct group *stalls) {
    struct stream stream;
    if (!counter_session_activate(session, counters, stalls) ||
        !counter_session_stream(session, &stream, counters ? counters : stalls,
                                counters ? TRIAL_PERIOD_NS : 0))
        return false;
    stream_close(&stream);
    return true;
}

static void check_counters(struct counter_session *session) {
    const char *const name = GPUS_BASIC_GROUP;
    g_autofree struct group *streamed =
        counter_session_group(session, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
    g_autofree struct group *queried =
        counter_session_group(session, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED);
    if (!judge(streamed && queried, "counter groups", "the metrics libraries work", &session->failure))
        return;
    if (judge(streams(session, streamed, NULL), "streamer", "opens", &session->failure))
        judge(counter_session_activate(session, queried, NULL) && counter_session_prime(session, queried),
              "queries", "a pool opens", &session->failure);
}

static void check_stalls(struct counter_session *session) {
    g_autofree struct group *stalls =
        counter_session_group(session, CATALOG_STALL_GROUP, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
    if (stalls)
        judge(streams(session, NULL, stalls), "stall sampling", "opens", &session->failure);
    else
        say(LACKING, "stall sampling", session->failure.cause, session->failure.remedy);
}

/* For each reason, the sensors of the tile being checked that are missing for it. */
static GHashTable *missing_sensors;

static void note_missing_sensor(const struct sensors *sensors, const char *what, const char *why,
                                bool lasting) {
    const char *earlier = g_hash_table_lookup(missing_sensors, why);
    if (lasting)
        g_hash_table_insert(missing_sensors, g_strdup(why),
                            earlier ? g_strconcat(earlier, ", ", what, NULL) : g_strdup(what));
}

static void say_missing_sensors(void *why, void *what, void *unused) {
    g_autofree char *finding = g_strdup_printf("no %s: %s", (char *)what, (char *)why);
    say(LACKING, "sensors", finding, NULL);
}

static void check_sensors(const struct ze_device *tile) {
    struct sensors sensors = {.complain = note_missing_sensor, .device = tile};
    missing_sensors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sensors_discover(&sensors);
    sensors_read(&sensors, trace_now_ns(), true);
    if (g_hash_table_size(missing_sensors) == 0)
        say(GOOD, "sensors", "all can be read", NULL);
    g_hash_table_foreach(missing_sensors, say_missing_sensors, NULL);
    g_hash_table_unref(missing_sensors);
    lacks_sensors |= isnan(sensors.values[SENSOR_FREQUENCY]);
}

static void check_tile(const struct ze_device *tile) {
    struct counter_session session = {.tile = tile};
    print_safe(stdout, "\nGPU %s: %s\n", gpus_label(tile).text, tile->properties.name);
    const bool allowed = judge(!failure_reason_paranoid(tile, &session.failure), "paranoid setting",
                               "none keeps this user from the counters", &session.failure);
    const bool won =
        judge(counter_session_win(&session), "holder", "no other zeprof has the counters", &session.failure);
    if (allowed && won &&
        judge(counter_session_list(&session), "enabling", "metrics are enabled", &session.failure)) {
        check_counters(&session);
        check_stalls(&session);
    }
    counter_session_release(&session);
    check_sensors(tile);
}

static void check_disassembler(void) {
    const char *failure = iga_failure();
    say(failure ? LACKING : GOOD, "disassembler",
        failure ? failure : "IGA loads, for zeprof code and the causes of stalls", NULL);
}

static void check_ring(void) {
    char path[PATH_MAX];
    struct failure_reason failure = {.remedy =
                                         "to put it elsewhere on this host: export ZEPROF_RING_DIR=/tmp"};
    struct ring *ring = ring_create(path);
    FAILURE_SAY(failure.cause, "%s cannot take %s for each process (%s), so a crash loses the last launches",
                ring_folder(), format_bytes(sizeof *ring).text, g_strerror(errno));
    g_autofree char *finding =
        g_strdup_printf("%s has room for %s", ring_folder(), format_bytes(sizeof *ring).text);
    if (judge(ring, "ring", finding, &failure)) {
        unlink(path);
        munmap(ring, sizeof *ring);
    }
}

static int run(int argc, char **argv) {
    gboolean selftest = false;
    const GOptionEntry options[] = {
        {"selftest", 0, 0, G_OPTION_ARG_NONE, &selftest,
         "Run built-in kernels on the first GPU, and check what zeprof assumes of it; names after it choose "
         "checks",
         NULL},
        {NULL},
    };
    cli_parse(&(struct cli_syntax){.command = &doctor_command,
                                   .operands = "[CHECK...]",
                                   .options = options,
                                   .epilogue =
                                       "Exits with 1 if a check fails. A line marked -- is something that "
                                       "zeprof can do without."},
              &argc, &argv);
    if (argc > 1 && !selftest)
        cli_usage_error("unexpected '%s'", argv[1]);
    terminal_take_stdout();
    if (selftest)
        return selftest_run(argv + 1) ? EXIT_SUCCESS : EXIT_FAILURE;
    const bool has_gpus = check_level_zero();
    check_ring();
    check_disassembler();
    for (const struct ze_device *tile = NULL; has_gpus && (tile = gpus_next_tile(tile));)
        check_tile(tile);
    if (faults)
        printf("\n%u %s failed.\n", faults, faults == 1 ? "check" : "checks");
    else
        printf("\n%s To test the GPU itself: zeprof doctor --selftest\n",
               lacks_sensors ? "Profiling works, but without sensors." : "All is in place.");
    return faults ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct subcommand doctor_command = {
    "doctor", "Check that this machine can be profiled, and say what to fix", run};
