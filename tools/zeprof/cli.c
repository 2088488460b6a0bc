#include "tools/zeprof/cli.h"

#include "report/common/progress.h"
#include "report/views/format.h"
#include "report/views/terminal.h"
#include "tracer/session/parse.h"

#include <stdio.h>
#include <stdlib.h>

static const struct subcommand *current_command;
static int usage_status = EXIT_USAGE;

static void G_GNUC_PRINTF(1, 0) say(const char *format, va_list arguments) {
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_auto(GStrv) lines = g_strsplit(raw, "\n", 0);
    g_autoptr(GString) message = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = format_safe(*line), *shown = terminal_text(safe);
        g_string_append_printf(message, "zeprof: %s\n", shown);
    }
    progress_print(message->str);
}

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

int cli_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

void cli_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    if (current_command)
        cli_say("  see: zeprof %s --help", current_command->name);
    else
        cli_say("  see: zeprof --help");
    progress_stop();
    exit(usage_status);
}

void cli_set_usage_status(int status) {
    usage_status = status;
}

/* GOption leaves `--` in place when an operand looks like an option. */
static void drop_separator(int *argc, char **argv, int last_index) {
    for (int i = 1; i < *argc && i <= last_index; i++) {
        if (g_str_equal(argv[i], "--")) {
            memmove(&argv[i], &argv[i + 1], (size_t)(*argc - i - 1) * sizeof *argv);
            --*argc;
            return;
        }
    }
}

/* These may take long before they print anything. The others run programs, or print as they go. */
static bool works_on_files(const struct subcommand *command) {
    static const char *const names[] = {"report", "stalls", "code",  "export",
                                        "diff",   "import", "merge", NULL};
    return g_strv_contains(names, command->name);
}

void cli_parse(const struct cli_syntax *syntax, int *argc, char ***argv) {
    current_command = syntax->command;
    g_autofree char *name = g_strconcat("zeprof ", syntax->command->name, NULL);
    g_set_prgname(name);

    g_autoptr(GOptionContext) context = g_option_context_new(syntax->operands);
    g_option_context_set_summary(context, syntax->command->summary);
    g_option_context_set_description(context, syntax->epilogue);
    g_option_context_set_strict_posix(context, syntax->runs_program);
    if (syntax->options)
        g_option_context_add_main_entries(context, syntax->options, NULL);
    if (syntax->more_options)
        g_option_context_add_main_entries(context, syntax->more_options, NULL);

    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, argc, argv, &error))
        cli_usage_error("%s", error->message);
    if (works_on_files(syntax->command))
        progress_start();
    drop_separator(argc, *argv, syntax->runs_program ? 1 : *argc);
    (*argv)[*argc] = NULL;
}

int cli_choice(const char *option, const char *text, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (!text || g_str_equal(text, choices[i]))
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    cli_usage_error("%s: '%s' is not one of %s", option, text, list);
}

uint64_t cli_time_ns(const char *option, const char *text, uint64_t absent_ns) {
    uint64_t time_ns = absent_ns;
    if (text && !parse_time_ns(text, &time_ns))
        cli_usage_error("%s: '%s' is not " PARSE_TIME_EXPECTED, option, text);
    return time_ns;
}

char *cli_find_file(const char *in_build, const char *in_prefix) {
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    if (!executable)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(executable);
    g_autofree char *built = g_canonicalize_filename(in_build, folder);
    if (g_file_test(built, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&built);

    if (g_str_has_suffix(folder, "/" ZEPROF_BINDIR))
        folder[strlen(folder) - strlen(ZEPROF_BINDIR)] = '\0';
    g_autofree char *installed = g_canonicalize_filename(in_prefix, folder);
    return g_file_test(installed, G_FILE_TEST_EXISTS) ? g_steal_pointer(&installed) : NULL;
}
