/* zeprof sim: runs a program on the simulated GPU. It only sets the environment that the driver reads. */
#include "tools/zeprof/cli.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct sim_options {
    char *device, *scenario, *ledger, *machine, **settings;
    int tiles, drivers, time_scale;
    gboolean instant;
};

static char *find_library(const char *name) {
    g_autofree char *in_build = g_build_filename("tools", "simgpu", name, NULL);
    g_autofree char *in_prefix = g_build_filename(ZEPROF_LIBDIR, "zeprof", name, NULL);
    char *path = cli_find_file(in_build, in_prefix);
    if (!path)
        exit(cli_fail("cannot find %s, which belongs in %s below zeprof's prefix", name, in_prefix));
    return path;
}

static void choose_drivers(int count) {
    g_autofree char *first = find_library("libsimgpu.so");
    g_autofree char *second = count > 1 ? find_library("libsimgpu2.so") : NULL;
    if (strchr(first, ','))
        exit(cli_fail("the Level Zero loader cannot load %s: move zeprof to a path without a comma", first));
    g_autofree char *both = g_strjoin(",", first, second, NULL);
    g_setenv("ZE_ENABLE_ALT_DRIVERS", both, true);
}

/* Absolute, since the program may change its directory. */
static void set_path(const char *variable, const char *path) {
    g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
    if (absolute)
        g_setenv(variable, absolute, true);
}

static void set_overrides(const struct sim_options *options) {
    g_autoptr(GString) lines = g_string_new(g_getenv("SIMGPU_SET"));
    if (options->device)
        g_string_append_printf(lines, "\ndevice.profile=%s", options->device);
    if (options->tiles)
        g_string_append_printf(lines, "\ndevice.tiles=%d", options->tiles);
    if (options->instant)
        g_string_append(lines, "\ndevice.instant=true");
    for (char **setting = options->settings; setting && *setting; setting++)
        g_string_append_printf(lines, "\n%s", *setting);
    g_setenv("SIMGPU_SET", lines->str, true);
}

/* Memory that the program inherits and its descendants find through /proc, so nothing is left behind. */
static void create_machine(void) {
    int fd = memfd_create("simgpu", 0);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
    g_setenv("SIMGPU_MACHINE", path, true);
}

static void speed_up_time(int scale) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    g_autofree char *scale_text = g_strdup_printf("%d", scale);
    g_autofree char *epoch_text = g_strdup_printf("%lld", now.tv_sec * 1000000000LL + now.tv_nsec);
    g_autofree char *library = find_library("libsimclock.so");
    const char *preloaded = g_getenv("LD_PRELOAD");
    g_autofree char *libraries = preloaded ? g_strjoin(":", preloaded, library, NULL) : g_strdup(library);
    g_setenv("SIMGPU_TIME_SCALE", scale_text, true);
    g_setenv("SIMGPU_TIME_EPOCH_NS", epoch_text, true);
    g_setenv("LD_PRELOAD", libraries, true);
}

static void check(const struct sim_options *options, int operand_count) {
    cli_choice("--device", options->device, (const char *const[]){"pvc", "bmg", NULL});
    if (options->tiles < 0 || options->tiles > 2)
        cli_usage_error("--tiles takes 1 or 2");
    if (options->drivers < 1 || options->drivers > 2)
        cli_usage_error("--drivers takes 1 or 2");
    if (options->time_scale < 1 || options->time_scale > 100000)
        cli_usage_error("--time-scale takes 1 to 100000");
    if (operand_count < 1)
        cli_usage_error("name a program to run");
    if (options->scenario && access(options->scenario, R_OK) != 0)
        exit(cli_fail("cannot read the scenario %s: %s", options->scenario, g_strerror(errno)));
}

static int run_sim(int argc, char **argv) {
    static struct sim_options options = {.drivers = 1, .time_scale = 1};
    static const GOptionEntry entries[] = {
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &options.device, "A Max 1550 (the default) or an Arc B580",
         "pvc|bmg"},
        {"tiles", 0, 0, G_OPTION_ARG_INT, &options.tiles, "Tiles per card: 1 or 2", "N"},
        {"scenario", 0, 0, G_OPTION_ARG_FILENAME, &options.scenario,
         "How kernels behave, and what goes wrong", "FILE"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.settings, "Override a line of the scenario",
         "GROUP.KEY=VALUE"},
        {"ledger", 0, 0, G_OPTION_ARG_FILENAME, &options.ledger, "Append what really ran, as JSON lines",
         "FILE"},
        {"machine", 0, 0, G_OPTION_ARG_FILENAME, &options.machine,
         "Share the GPUs with others who name this file", "FILE"},
        {"drivers", 0, 0, G_OPTION_ARG_INT, &options.drivers, "Drivers to install: 1 or 2", "N"},
        {"time-scale", 0, 0, G_OPTION_ARG_INT, &options.time_scale, "Let time pass N times faster", "N"},
        {"instant", 0, 0, G_OPTION_ARG_NONE, &options.instant,
         "Complete every command at once, for benchmarks", NULL},
        {NULL},
    };
    cli_parse(&(struct cli_syntax){.command = &sim_command,
                                   .operands = "-- PROGRAM...",
                                   .options = entries,
                                   .epilogue =
                                       "Every figure from a simulated GPU is made up. To profile on it:\n"
                                       "  zeprof sim -- zeprof -- zeprof-example",
                                   .runs_program = true},
              &argc, &argv);
    check(&options, argc - 1);
    choose_drivers(options.drivers);
    set_overrides(&options);
    set_path("SIMGPU_SCENARIO", options.scenario);
    set_path("SIMGPU_LEDGER", options.ledger);
    set_path("SIMGPU_MACHINE", options.machine);
    if (!options.machine)
        create_machine();
    if (options.time_scale > 1)
        speed_up_time(options.time_scale);
    execvp(argv[1], argv + 1);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    cli_say("cannot run %s: %s", argv[1], g_strerror(errno));
    return status;
}

const struct subcommand sim_command = {"sim", "Run a program on a simulated GPU", run_sim};
