/* What every subcommand needs: options, messages and the files installed beside zeprof. Main thread only. */
#pragma once

#include "tools/zeprof/command.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What a subcommand accepts, and its --help. Give texts as G_OPTION_ARG_FILENAME: a G_OPTION_ARG_STRING must
 * be valid in the user's locale. */
struct cli_syntax {
    const struct subcommand *command;
    const char *operands; /* "[TRACE...]" */
    const GOptionEntry *options;
    const GOptionEntry *more_options; /* a table shared with other subcommands, or NULL */
    const char *epilogue;             /* explanations and examples below the options, or NULL */
    bool runs_program;                /* options end at the first operand */
};

/* Leaves the operands in (*argv)[1] to (*argv)[*argc - 1], with NULL after them and without the `--`.
 * Exits with 0 after --help, and with EXIT_USAGE after a message on wrong usage. */
void cli_parse(const struct cli_syntax *syntax, int *argc, char ***argv);

/* Prints each line on stderr after "zeprof: ", in one write, with control characters made harmless. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Like cli_say(), and returns EXIT_FAILURE. */
int cli_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Like cli_say(), then points to the subcommand's --help and exits with EXIT_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* In place of EXIT_USAGE, for a subcommand that passes on the status of a program. */
void cli_set_usage_status(int status);

/* The index of `text` in the NULL-terminated `choices`, 0 if `text` is NULL. Anything else is wrong usage. */
int cli_choice(const char *option, const char *text, const char *const *choices);

/* `text` as a time such as 2ms, `absent_ns` if it is NULL. Anything else is wrong usage. */
uint64_t cli_time_ns(const char *option, const char *text, uint64_t absent_ns);

/* The absolute path of one of zeprof's own files, given where it lies in the build folder and below the
 * prefix: cli_find_file("libzeprof.so", ZEPROF_LIBDIR "/libzeprof.so"). Both are taken relative to the
 * running executable. NULL if there is none. Free it with g_free(). */
char *cli_find_file(const char *in_build, const char *in_prefix);
