/* The checks of what lies around the counters: Linux's streams, a card's tiles, and the sensors. */
#include "report/common/models.h"
#include "report/views/format.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/selftest/checks.h"
#include "tools/zeprof/selftest/counters.h"
#include "tracer/metrics/descriptors.h"
#include "tracer/telemetry/sensors.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/tile_lock.h"

#include <errno.h>
#include <glib.h>
#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOAD_NS 200000000u
#define BANDWIDTH_LAUNCHES 5
/* Further than this from the assumed bandwidth, the thresholds of the diagnosis no longer fit. */
#define BANDWIDTH_TOLERANCE_SHARE 0.15
#define POWER_MIN_W 0.5
#define POWER_MAX_W 2000
#define CLOCK_MIN_MHZ 50
#define CLOCK_MAX_MHZ 5000

static void open_default_stream(const struct rig *rig, struct counter_session *session,
                                struct stream *stream) {
    counters_open_stream(rig, session, stream, counters_load_group(rig, session, GPUS_BASIC_GROUP, STREAMED),
                         ROW_PERIOD_NS);
}

/* The holder says that it has the counters, and keeps them until the check's process has ended. */
static _Noreturn void hold_counters(struct rig *rig, int partner) {
    struct stream stream;
    char byte = 0;
    rig_find(rig);
    open_default_stream(rig, &rig->session, &stream);
    _exit(write(partner, &byte, 1) != 1 || TEMP_FAILURE_RETRY(read(partner, &byte, 1)) < 0);
}

static int holder_socket;

void start_counter_holder(struct rig *rig) {
    int ends[2];
    char byte;
    const pid_t holder = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (holder < 0)
        rig_conclude(rig, RESULT_SKIPPED, "a second process would not start (%s)", g_strerror(errno));
    close(ends[holder != 0]);
    if (holder == 0)
        hold_counters(rig, ends[1]);
    holder_socket = ends[0];
    /* A holder that ends first has left its own outcome. */
    if (TEMP_FAILURE_RETRY(read(holder_socket, &byte, 1)) != 1)
        _exit(EXIT_SUCCESS);
}

/* The next check needs the counters, which are free once the holder's end of the socket has closed. */
static void end_counter_holder(void) {
    char byte;
    shutdown(holder_socket, SHUT_WR);
    while (TEMP_FAILURE_RETRY(read(holder_socket, &byte, 1)) > 0)
        continue;
    g_usleep(2 * STREAM_LATENCY_NS / 1000);
}

void check_refusals(struct rig *rig) {
    struct counter_session *session = &rig->session;
    struct stream stream;
    struct group *group =
        counter_session_list(session) ? counter_session_group(session, GPUS_BASIC_GROUP, STREAMED) : NULL;
    counters_require(rig, session, group && counter_session_activate(session, group, NULL));
    const ze_result_t result = stream_open(&stream, session->context, rig->tile, group, ROW_PERIOD_NS);
    const int error = errno;
    end_counter_holder();
    if (result == ZE_RESULT_SUCCESS)
        rig_conclude(rig, RESULT_SKIPPED,
                     "two processes can have the counters at once, so nothing is refused");
    rig_conclude(rig, error == EBUSY ? RESULT_PASSED : RESULT_FAILED,
                 "a second process is refused the counters with %s and '%s'", ze_result_name(result),
                 g_strerror(error));
}

/* The kernel's own names for this process's descriptors, which tell nothing of the machine. */
static char *anonymous_descriptors(void) {
    GString *names = g_string_new(NULL);
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename("/proc/self/fd", entry, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        if (target && g_str_has_prefix(target, "anon_inode:"))
            g_string_append_printf(names, " %s", target);
    }
    return g_string_free(names, false);
}

void check_descriptors(struct rig *rig) {
    struct stream stream;
    descriptors_watch();
    open_default_stream(rig, &rig->session, &stream);
    descriptors_adopt();
    if (descriptors_adopted() > 0)
        rig_conclude(rig, RESULT_PASSED, "the streamer's descriptor is known by its name");
    const char *names = anonymous_descriptors();
    rig_conclude(rig, RESULT_FAILED, "no descriptor has the name of a stream%s%s",
                 *names ? "; there are" : "", names);
}

void show_whole_cards(struct rig *rig) {
    g_setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE", true);
}

static const struct ze_device *card_of_tiles(const struct rig *rig) {
    if (!rig->tile->parent || rig->tile->parent->tile_count != 2)
        rig_conclude(rig, RESULT_SKIPPED, "this GPU does not show two tiles");
    return rig->tile->parent;
}

struct activity_peak {
    int metric;
    uint32_t metric_count;
    double percent;
};

static void take_peak(void *taker, const struct stream_batch *batch) {
    struct activity_peak *peak = taker;
    for (size_t row = 0; row < batch->rows; row++)
        peak->percent =
            fmax(peak->percent, group_real(batch->values[row * peak->metric_count + peak->metric]));
}

void check_tiles(struct rig *rig) {
    const struct ze_device *card = card_of_tiles(rig);
    struct counter_session sessions[2] = {{.tile = card->tiles[0]}, {.tile = card->tiles[1]}};
    struct stream streams[2];
    struct activity_peak peaks[2];
    if (tile_place(card->tiles[0]) != 1 || tile_place(card->tiles[1]) != 2)
        rig_conclude(rig, RESULT_FAILED, "the tiles' UUIDs end in %u and %u, not in 1 and 2",
                     tile_place(card->tiles[0]), tile_place(card->tiles[1]));
    for (int i = 0; i < 2; i++)
        open_default_stream(rig, &sessions[i], &streams[i]);
    rig_launch(rig, true, NULL);
    for (int i = 0; i < 2; i++) {
        const struct group *group = streams[i].group;
        peaks[i] = (struct activity_peak){group_find_known(group, KNOWN_STALL), group->metric_count};
        if (peaks[i].metric < 0)
            rig_conclude(rig, RESULT_SKIPPED, "%s has no metric %s", group->name,
                         known_metric_names(KNOWN_STALL)[0]);
        counters_drain(rig, &streams[i], take_peak, &peaks[i]);
    }
    rig_conclude(rig, peaks[1].percent < peaks[0].percent / 10 ? RESULT_PASSED : RESULT_FAILED,
                 "both stream at once; a kernel on the first stalls its XVEs %.0f%%, and the second's %.0f%%",
                 peaks[0].percent, peaks[1].percent);
}

/* As in a recording, the groups are activated on the tiles and never on the card. */
void check_composite_queries(struct rig *rig) {
    const struct ze_device *card = card_of_tiles(rig);
    struct counter_session whole = {.tile = card}, second = {.tile = card->tiles[1]};
    struct query_pool *of_tile = counters_open_queries(rig, NULL, false);
    const struct group *part = counters_load_group(rig, &second, GPUS_BASIC_GROUP, QUERIED);
    counters_require(rig, &second,
                     counter_session_activate(&second, part, NULL) && counter_session_prime(&second, part));
    const struct group *group =
        counter_session_list(&whole) ? counter_session_group(&whole, GPUS_BASIC_GROUP, QUERIED) : NULL;
    counters_require(rig, &whole, group);
    struct rig scaled = {.outcome = rig->outcome, .tile = card};
    rig_build(&scaled);
    rig_query(&scaled, rig_pool_unprimed(&scaled, group, false));
    rig_query(rig, of_tile);
    rig_conclude(rig, RESULT_PASSED,
                 "a query on the whole card has both tiles' rows, and one on a tile follows");
}

static void ignore_missing_sensor(const struct sensors *sensors, const char *what, const char *why,
                                  bool lasting) {
}

void check_sensors(struct rig *rig) {
    struct sensors sensors = {.complain = ignore_missing_sensor, .device = rig->tile};
    sensors_discover(&sensors);
    const uint64_t start_ns = trace_now_ns();
    sensors_read(&sensors, start_ns, true);
    while (trace_now_ns() - start_ns < LOAD_NS)
        rig_launch(rig, true, NULL);
    sensors_read(&sensors, trace_now_ns(), true);
    const double *values = sensors.values, mhz = values[SENSOR_REQUESTED_FREQUENCY];
    const double watts = isnan(values[SENSOR_POWER]) ? values[SENSOR_CARD_POWER] : values[SENSOR_POWER];
    if (isnan(watts) && isnan(mhz))
        rig_conclude(rig, RESULT_SKIPPED, "neither the power nor the clock can be read");
    const bool is_wrong =
        watts < POWER_MIN_W || watts > POWER_MAX_W || mhz < CLOCK_MIN_MHZ || mhz > CLOCK_MAX_MHZ;
    rig_conclude(rig, is_wrong ? RESULT_FAILED : RESULT_PASSED,
                 "under load it draws %s W and asks for %s MHz", format_fixed(watts, 1).text,
                 format_fixed(mhz, 0).text);
}

/* The fastest launch counts, since the first ones fault pages in and wait for the clock to rise. */
void measure_bandwidth(struct rig *rig) {
    double gbps = 0;
    for (int i = 0; i < BANDWIDTH_LAUNCHES; i++) {
        rig_launch(rig, false, NULL);
        gbps = fmax(gbps, rig_kernel_ns(rig) > 0 ? 2.0 * RIG_COPY_BYTES / rig_kernel_ns(rig) : 0);
    }
    if (gbps == 0)
        rig_conclude(rig, RESULT_SKIPPED, "the copy's timestamps give it no duration");
    const struct gpu_model *model = gpu_model_find(rig->tile->properties.deviceId, NULL);
    if (!model)
        rig_conclude(rig, RESULT_MEASURED,
                     "a copy reaches %.0f GB/s; zeprof assumes no figure for this model", gbps);
    const double best_gbps = fmax(model->attainable_at_best_gbps, model->attainable_gbps);
    const char *range = model->attainable_at_best_gbps ? g_strdup_printf(" to %.0f", best_gbps) : "";
    const char *consequence = gbps < (1 - BANDWIDTH_TOLERANCE_SHARE) * model->attainable_gbps
                                  ? ", so it may miss a kernel that is bandwidth-bound"
                              : gbps > (1 + BANDWIDTH_TOLERANCE_SHARE) * best_gbps
                                  ? ", so it may call a kernel bandwidth-bound that is not"
                                  : "";
    rig_conclude(rig, RESULT_MEASURED, "a copy reaches %.0f GB/s; zeprof assumes %.0f%s, of a peak of %.0f%s",
                 gbps, model->attainable_gbps, range, model->memory_gbps, consequence);
}
