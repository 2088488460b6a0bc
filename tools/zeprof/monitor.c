#include "report/model/launch_stats.h"
#include "report/views/format.h"
#include "report/views/terminal.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/watch.h"
#include "tracer/writer/trace.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <signal.h>

#define MS UINT64_C(1000000)
#define INTERVAL_MIN_NS (10 * MS)
#define SAMPLE_PERIOD_MAX_NS (100 * MS)
#define ROWS_PER_SAMPLE 10
#define CLAIM_PERIOD_NS (1000 * MS)
#define WIDE_COLUMNS 123
#define LINES_PER_HEADING 24

struct monitor {
    GArray *watches;
    uint64_t interval_ns, duration_ns;
    bool sensors_only;
    sigset_t endings;
    uint64_t started_ns, lines;
    uint64_t from_ns, to_ns; /* of the interval, since the start */
};

#define EACH(watch, monitor)                                             \
    for (struct watch *watch = (struct watch *)(monitor)->watches->data; \
         watch < (struct watch *)(monitor)->watches->data + (monitor)->watches->len; watch++)

/* Several flags may have one name. */
static GPtrArray *throttle_names(const struct watch *watch) {
    GPtrArray *names = g_ptr_array_new();
    for (unsigned bit = 0; throttle_reason_name(bit); bit++)
        if ((watch->throttle_reasons >> bit & 1) &&
            !g_ptr_array_find_with_equal_func(names, throttle_reason_name(bit), g_str_equal, NULL))
            g_ptr_array_add(names, (char *)throttle_reason_name(bit));
    return names;
}

static double mean_of(const struct spread *spread) {
    return spread->weighted_sum / spread->weight;
}

/* The table grows as it goes, so a narrow terminal gets only the means rather than a second table. */
static bool is_narrow(void) {
    int columns = terminal_columns(stdout);
    return columns && columns < WIDE_COLUMNS;
}

static void print_spread(const struct spread *spread, int digits) {
    if (is_narrow())
        printf("  %5s", format_fixed(spread->samples ? mean_of(spread) : NAN, 0).text);
    else if (spread->samples)
        printf("  %*.0f %*.0f %*.0f %*.0f", digits, mean_of(spread), digits, spread->min, digits, spread->max,
               digits, spread->last);
    else
        printf("  %*s %*s %*s %*s", digits, "-", digits, "-", digits, "-", digits, "-");
}

static void print_text_heading(const struct monitor *monitor) {
    static const char quartet[] = "  mean  min  max last";
    if (monitor->lines == 0)
        EACH (watch, monitor)
            print_safe(stdout, "GPU %s: %s\n", gpus_label(watch->session.tile).text,
                       watch->session.tile->properties.name);
    if (is_narrow()) {
        printf("\n%8s %4s  %5s  %5s  %5s  %5s  %4s  %7s  %s\n", "TIME s", "GPU", "ACT", "STALL", "MHz", "W",
               "C", "MEMORY", "THROTTLED");
        return;
    }
    printf("\n%13s  %-19s  %-19s  %-19s  %-19s  %4s  %7s\n", "", "XVE ACTIVE %", "XVE STALL %", "CLOCK MHz",
           "POWER W", "TEMP", "MEMORY");
    printf("%8s %4s%s%s%s%s  %4s  %7s  %s\n", "TIME s", "GPU", quartet, quartet, quartet, quartet, "C",
           "used", "THROTTLED");
}

static double last_of(const struct spread *spread) {
    return spread->samples ? spread->last : NAN;
}

static void print_text(struct monitor *monitor) {
    static const int shown[] = {WATCH_XVE_ACTIVE, WATCH_XVE_STALL, SENSOR_FREQUENCY, SENSOR_POWER};
    if (monitor->lines / monitor->watches->len % MAX(LINES_PER_HEADING / monitor->watches->len, 1) == 0)
        print_text_heading(monitor);
    EACH (watch, monitor) {
        printf("%8.2f %4s", (double)monitor->to_ns / 1e9, gpus_label(watch->session.tile).text);
        for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
            print_spread(&watch->spreads[shown[i]], 4);
        printf("  %4s  %7s", format_fixed(last_of(&watch->spreads[SENSOR_TEMPERATURE]), 0).text,
               format_bytes(last_of(&watch->spreads[SENSOR_MEMORY_USED])).text);
        g_autoptr(GPtrArray) reasons = throttle_names(watch);
        for (unsigned i = 0; i < reasons->len; i++)
            printf("%s%s", i ? ", " : "  ", (char *)reasons->pdata[i]);
        puts(watch->overflows ? "  (rows lost)" : "");
        monitor->lines++;
    }
}

static void print_csv(struct monitor *monitor) {
    if (monitor->lines++ == 0)
        puts("unix_ns,start_ns,end_ns,device,name,series,unit,samples,mean,min,max,last");
    const int64_t unix_ns = g_get_real_time() * 1000;
    EACH (watch, monitor) {
        for (int series = 0; series < WATCH_SERIES_COUNT; series++) {
            const struct spread *spread = &watch->spreads[series];
            if (spread->samples == 0)
                continue;
            printf("%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%s,", unix_ns, monitor->from_ns, monitor->to_ns,
                   gpus_label(watch->session.tile).text);
            print_csv_text(stdout, watch->session.tile->properties.name);
            printf(",%s,%s,%" PRIu64 ",%.12g,%.12g,%.12g,%.12g\n", watch_series_name(series),
                   watch_series_unit(series), spread->samples, mean_of(spread), spread->min, spread->max,
                   spread->last);
        }
    }
}

static json_t *json_of(const struct watch *watch) {
    json_t *all = json_object(), *reasons = json_array();
    for (int series = 0; series < WATCH_SERIES_COUNT; series++) {
        const struct spread *spread = &watch->spreads[series];
        if (spread->samples > 0)
            json_object_set_new(all, watch_series_name(series),
                                json_pack("{ss,sI,sf,sf,sf,sf}", "unit", watch_series_unit(series), "samples",
                                          (json_int_t)spread->samples, "mean", mean_of(spread), "min",
                                          spread->min, "max", spread->max, "last", spread->last));
    }
    g_autoptr(GPtrArray) names = throttle_names(watch);
    for (unsigned i = 0; i < names->len; i++)
        json_array_append_new(reasons, json_string(names->pdata[i]));
    g_autofree char *name = g_utf8_make_valid(watch->session.tile->properties.name, -1);
    return json_pack("{ss,ss,so,so,sI}", "label", gpus_label(watch->session.tile).text, "name", name,
                     "series", all, "throttle_reasons", reasons, "lost_batches",
                     (json_int_t)watch->overflows);
}

static void print_json(struct monitor *monitor) {
    json_t *devices = json_array();
    EACH (watch, monitor)
        json_array_append_new(devices, json_of(watch));
    json_auto_t *line = json_pack(
        "{si,sI,sI,sI,so}", "schema", 1, "unix_ns", (json_int_t)g_get_real_time() * 1000, "start_ns",
        (json_int_t)monitor->from_ns, "end_ns", (json_int_t)monitor->to_ns, "devices", devices);
    json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
    putchar('\n');
}

static uint64_t elapsed_ns(const struct monitor *monitor) {
    return trace_now_ns() - monitor->started_ns;
}

/* False if a signal asks for the end. */
static bool sleep_until(const struct monitor *monitor, uint64_t time_ns) {
    const uint64_t now_ns = elapsed_ns(monitor), left_ns = time_ns > now_ns ? time_ns - now_ns : 0;
    const struct timespec left = {(time_t)(left_ns / (1000 * MS)), (long)(left_ns % (1000 * MS))};
    return sigtimedwait(&monitor->endings, NULL, &left) < 0;
}

/* The same, and meanwhile follows the counters that would wrap unseen. */
static bool follow_until(const struct monitor *monitor, uint64_t time_ns) {
    for (uint64_t next_ns; (next_ns = elapsed_ns(monitor) + SENSORS_FOLLOW_PERIOD_NS) < time_ns;) {
        if (!sleep_until(monitor, next_ns))
            return false;
        EACH (watch, monitor)
            sensors_follow(&watch->sensors, trace_now_ns());
    }
    return sleep_until(monitor, time_ns);
}

static uint64_t sample_period_ns(const struct monitor *monitor) {
    return MIN(monitor->interval_ns, SAMPLE_PERIOD_MAX_NS);
}

/* False if it is the last. */
static bool watch_interval(struct monitor *monitor) {
    monitor->from_ns = monitor->to_ns;
    /* Intervals keep to their grid, and those that a suspended monitor missed are not made up for. */
    const uint64_t end_ns =
        MIN((monitor->from_ns / monitor->interval_ns + 1) * monitor->interval_ns, monitor->duration_ns);
    bool goes_on = true;
    while (goes_on && monitor->to_ns < end_ns) {
        const uint64_t period_ns = sample_period_ns(monitor);
        goes_on = follow_until(monitor, MIN((monitor->to_ns / period_ns + 1) * period_ns, end_ns));
        monitor->to_ns = elapsed_ns(monitor);
        EACH (watch, monitor)
            watch_sample(watch, !goes_on || monitor->to_ns >= end_ns);
    }
    return goes_on && monitor->to_ns < monitor->duration_ns;
}

static void take_counters(struct monitor *monitor) {
    if (!monitor->sensors_only)
        EACH (watch, monitor)
            watch_take_counters(watch, sample_period_ns(monitor) / ROWS_PER_SAMPLE);
}

static void watch_all(struct monitor *monitor, void (*print)(struct monitor *)) {
    for (const struct ze_device *tile = NULL; (tile = gpus_next_tile(tile));) {
        g_array_set_size(monitor->watches, monitor->watches->len + 1);
        watch_start(&g_array_index(monitor->watches, struct watch, monitor->watches->len - 1), tile);
    }
    take_counters(monitor);
    monitor->started_ns = trace_now_ns();
    for (bool goes_on = true; goes_on;) {
        goes_on = watch_interval(monitor);
        print(monitor);
        goes_on &= fflush(stdout) == 0;
        EACH (watch, monitor)
            watch_next_interval(watch);
        if (goes_on && monitor->to_ns / CLAIM_PERIOD_NS != monitor->from_ns / CLAIM_PERIOD_NS)
            take_counters(monitor);
    }
    EACH (watch, monitor)
        watch_stop(watch);
}

static int run(int argc, char **argv) {
    g_autofree char *interval = NULL, *duration = NULL, *format = NULL;
    gboolean sensors_only = false;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "The time that each line sums up (default: 1s)",
         "T"},
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this time (default: at Ctrl-C)",
         "T"},
        {"sensors-only", 0, 0, G_OPTION_ARG_NONE, &sensors_only, "Leave the counters to other profilers",
         NULL},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "How to print it (default: text); json has a line per interval", "text|csv|json"},
        {NULL},
    };
    cli_parse(&(struct cli_syntax){.command = &monitor_command,
                                   .options = options,
                                   .epilogue =
                                       "T is like 500ms or 60s. CSV and JSON have every sensor. While the "
                                       "monitor holds a GPU's counters, a recording there gets none."},
              &argc, &argv);
    static void (*const printers[])(struct monitor *) = {print_text, print_csv, print_json};
    const int choice = cli_choice("format", format, (const char *[]){"text", "csv", "json", NULL});
    g_autoptr(GArray) watches = g_array_new(false, true, sizeof(struct watch));
    struct monitor monitor = {.watches = watches,
                              .interval_ns = cli_time_ns("interval", interval, 1000 * MS),
                              .duration_ns = cli_time_ns("duration", duration, UINT64_MAX),
                              .sensors_only = sensors_only};
    if (argc > 1)
        cli_usage_error("unexpected '%s': monitor runs no program", argv[1]);
    if (monitor.interval_ns < INTERVAL_MIN_NS || monitor.duration_ns < INTERVAL_MIN_NS)
        cli_usage_error("--interval and --duration must be at least 10ms");
    if (!sensors_only)
        gpus_ask_for_counters();
    /* Before the driver starts threads, which would otherwise take the signal. */
    sigemptyset(&monitor.endings);
    sigaddset(&monitor.endings, SIGINT);
    sigaddset(&monitor.endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &monitor.endings, NULL);
    if (!gpus_start())
        return EXIT_FAILURE;
    if (printers[choice] == print_text)
        terminal_take_stdout();
    watch_all(&monitor, printers[choice]);
    return EXIT_SUCCESS;
}

const struct subcommand monitor_command = {"monitor",
                                           "Watch the GPUs' activity, clock and power, with no program", run};
