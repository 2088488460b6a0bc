#include "report/import/import.h"

#include "report/common/models.h"
#include "tools/zeprof/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_free(const char *directory) {
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    return entries ? !g_dir_read_name(entries) : !g_file_test(directory, G_FILE_TEST_EXISTS);
}

static void say_known_models(const char *name) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct gpu_model *model = gpu_models; model->name; model++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", model->name);
    if (name)
        cli_say("the peaks of \"%s\" are not known, so the report will compare with none. Known are: %s.",
                name, known->str);
    else
        cli_say("the files do not name their GPU. To compare with its peaks, add --device with one of: %s.",
                known->str);
}

static int import_into(const char *directory, const char *const *paths, const char *device) {
    struct import_outcome outcome;
    g_autoptr(GError) error = NULL;
    bool is_done = import_run(&(struct import_request){paths, device, directory}, &outcome, &error);
    for (unsigned i = 0; is_done && i < outcome.messages->len; i++)
        cli_say("%s", (const char *)outcome.messages->pdata[i]);
    if (is_done && !gpu_model_find(0, outcome.device_name))
        say_known_models(outcome.device_name);
    import_outcome_clear(&outcome);
    if (!is_done)
        return cli_fail("%s", error->message);
    g_autofree char *quoted = g_shell_quote(directory);
    cli_say("next: zeprof report %s", quoted);
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv) {
    g_autofree char *directory = NULL, *device = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &directory, "The trace to write: a new directory", "TRACE"},
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &device, "The GPU that was measured, such as 'Max 1550'",
         "NAME"},
        {0},
    };
    cli_parse(
        &(struct cli_syntax){
            .command = &import_command,
            .operands = "FILE... -o TRACE",
            .options = options,
            .epilogue =
                "The files are those of one run, plain or compressed with gzip, or folders of them:\n"
                "  unitrace   what -d, -s, -h, -c, -t, -q, -k and --stall-sampling print, and its Chrome "
                "JSON\n"
                "  PyTorch    the Chrome JSON of its XPU profiler\n"
                "  iprof      its tallies, as text or JSON\n"
                "  oneprof and onetrace   their tables\n"
                "Launches that several files describe are counted once, and ranks are kept apart.\n\n"
                "Example:\n"
                "  zeprof import device_timing.txt metrics_0.csv --device 'Max 1550' -o run.zeprof\n"},
        &argc, &argv);
    if (argc < 2 || !directory)
        cli_usage_error(argc < 2 ? "name the files to import" : "name the trace to write, with -o");
    if (!is_free(directory))
        return cli_fail("%s exists already; choose another name, or remove it", directory);
    bool is_new = !mkdir(directory, 0777);
    if (!is_new && errno != EEXIST)
        return cli_fail("cannot create %s: %s", directory, g_strerror(errno));
    int status = import_into(directory, (const char *const *)argv + 1, device);
    if (status && is_new)
        rmdir(directory);
    return status;
}

const struct subcommand import_command = {"import",
                                          "Turn the output of unitrace, PyTorch or iprof into a trace", run};
