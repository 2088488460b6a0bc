/* The zeprof command: finds the subcommand and runs it. */
#include "report/common/progress.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/record.h"
#include "tools/zeprof/unitrace.h"
#include "tracer/session/log_context.h"
#include "tracer/writer/log.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define COMMAND_ADDRESS(name) &name##_command,
static const struct subcommand *const commands[] = {COMMANDS(COMMAND_ADDRESS)};

static int print_help(FILE *out) {
    fputs("zeprof profiles unmodified SYCL and Level Zero programs on Intel GPUs.\n"
          "\n"
          "Usage:\n"
          "  zeprof [RECORD OPTION...] -- PROGRAM [ARGUMENT...]    record, then print the report\n"
          "  zeprof COMMAND [OPTION...]\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n"
          "`zeprof COMMAND --help` lists a command's options; `zeprof --version` prints the version.\n"
          "\n"
          "Examples:\n"
          "  zeprof -- ./app                  where the GPU's time went, and why\n"
          "  zeprof stalls                    the last run's stalls, by cause and source line\n"
          "  mpiexec -n 12 zeprof -- ./app    one trace for all ranks\n"
          "  zeprof sim -- zeprof -- ./app    try it without a GPU\n",
          out);
    return out == stdout ? EXIT_SUCCESS : EXIT_USAGE;
}

static const struct subcommand *find_command(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

static bool asks_for_help(const char *word) {
    return g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2)
        return print_help(stderr);
    if (argc == 2 && asks_for_help(argv[1]))
        return print_help(stdout);
    if (g_str_equal(argv[1], "--version"))
        return puts("zeprof " ZEPROF_VERSION) < 0;

    const struct subcommand *command = find_command(argv[1]);
    if (command)
        return command->run(argc - 1, argv + 1);
    command = argc == 3 && g_str_equal(argv[1], "help") ? find_command(argv[2]) : NULL;
    if (command)
        return command->run(2, (char *[]){argv[2], "--help", NULL});
    if (*argv[1] == '-' && g_strv_contains((const char *const *)argv, "--"))
        return record_and_report(argc, argv);
    if (unitrace_explain_flags(argc, argv))
        return EXIT_USAGE;
    if (*argv[1] == '-')
        cli_usage_error("%s needs a command before it, or -- and a program after it", argv[1]);
    cli_usage_error("'%s' is not a command\n  to profile a program: zeprof -- %s", argv[1], argv[1]);
}

int main(int argc, char **argv) {
    /* Only the character set: numbers are the same everywhere. */
    setlocale(LC_CTYPE, "");
    trace_log_start();
    const struct subcommand *command = argc > 1 ? find_command(argv[1]) : NULL;
    log_process(command ? command->name : "starts");
    log_surroundings();
    int status = dispatch(argc, argv);
    progress_stop();
    TRACE_LOG("zeprof exits with %d", status);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return cli_fail("cannot write to standard output: %s", g_strerror(errno));
    return status;
}
