#include "report/code/iga.h"
#include "report/views/format.h"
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

/* Says `finding` if it is fine, else the obstacle. */
static bool judge(bool fine, const char *check, const char *finding, const struct obstacle *obstacle) {
    say(fine ? GOOD : BAD, check, fine ? finding : obstacle->cause, fine ? NULL : obstacle->remedy);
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
    struct obstacle obstacle;
    unsigned count;
    if (gpus_are_out_of_reach(&count, &obstacle))
        say(driver_works ? LACKING : BAD, "render nodes", obstacle.cause, obstacle.remedy);
    else if (count == 0)
        say(LACKING, "render nodes", "none of Intel's in /sys/class/drm", NULL);
    else
        say(GOOD, "render nodes", "this user may open them", NULL);
}

static bool check_level_zero(void) {
    struct obstacle obstacle;
    gpus_ask_for_counters();
    gpus_ask_for_tracing();
    if (!gpus_load(&obstacle))
        return judge(false, "loader", NULL, &obstacle);
    const bool found = gpus_discover(&obstacle);
    g_autofree char *version = loader_version();
    say(GOOD, "loader", version, NULL);
    check_render_nodes(found);
    g_autofree char *driver =
        found ? g_strconcat("version ", ze_device_by_id(1)->driver_version, NULL) : NULL;
    if (judge(found, "driver", driver, &obstacle))
        judge(gpus_can_trace(&obstacle), "tracing layer", "takes a tracer", &obstacle);
    return found;
}

static bool streams(struct claim *claim, struct group *counters, struct group *stalls) {
    struct stream stream;
    if (!claim_activate(claim, counters, stalls) ||
        !claim_stream(claim, &stream, counters ? counters : stalls, counters ? TRIAL_PERIOD_NS : 0))
        return false;
    stream_close(&stream);
    return true;
}

static void check_counters(struct claim *claim) {
    const char *const name = GPUS_BASIC_GROUP;
    g_autofree struct group *streamed =
        claim_group(claim, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
    g_autofree struct group *queried =
        claim_group(claim, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED);
    if (!judge(streamed && queried, "counter groups", "the metrics libraries work", &claim->obstacle))
        return;
    if (judge(streams(claim, streamed, NULL), "streamer", "opens", &claim->obstacle))
        judge(claim_activate(claim, queried, NULL) && claim_prime(claim, queried), "queries", "a pool opens",
              &claim->obstacle);
}

static void check_stalls(struct claim *claim) {
    g_autofree struct group *stalls =
        claim_group(claim, CATALOG_STALL_GROUP, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
    if (stalls)
        judge(streams(claim, NULL, stalls), "stall sampling", "opens", &claim->obstacle);
    else
        say(LACKING, "stall sampling", claim->obstacle.cause, claim->obstacle.remedy);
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
    struct claim claim = {.tile = tile};
    print_safe(stdout, "\nGPU %s: %s\n", gpus_label(tile).text, tile->properties.name);
    const bool allowed = judge(!obstacle_paranoid(tile, &claim.obstacle), "paranoid setting",
                               "none keeps this user from the counters", &claim.obstacle);
    const bool won = judge(claim_win(&claim), "holder", "no other zeprof has the counters", &claim.obstacle);
    if (allowed && won && judge(claim_list(&claim), "enabling", "metrics are enabled", &claim.obstacle)) {
        check_counters(&claim);
        check_stalls(&claim);
    }
    claim_release(&claim);
    check_sensors(tile);
}

static void check_disassembler(void) {
    const char *failure = iga_failure();
    say(failure ? LACKING : GOOD, "disassembler", failure ? failure : "IGA loads, for zeprof stalls --asm",
        NULL);
}

static void check_ring(void) {
    char path[PATH_MAX];
    struct obstacle obstacle = {.remedy = "to put it elsewhere on this host: export ZEPROF_RING_DIR=/tmp"};
    struct ring *ring = ring_create(path);
    OBSTACLE_SAY(obstacle.cause,
                 "%s cannot take %s for each process (%s), so a crash loses the last launches", ring_folder(),
                 format_bytes(sizeof *ring).text, g_strerror(errno));
    g_autofree char *finding =
        g_strdup_printf("%s has room for %s", ring_folder(), format_bytes(sizeof *ring).text);
    if (judge(ring, "ring", finding, &obstacle)) {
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

const struct command doctor_command = {"doctor",
                                       "Check that this machine can be profiled, and say what to fix", run};
