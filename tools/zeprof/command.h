/* A subcommand of zeprof. Each is defined in the file of its name. */
#pragma once

enum exit_status {
    EXIT_USAGE = 2,
    EXIT_REGRESSION = 3,
    EXIT_RECORDER_FAILED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

struct subcommand {
    const char *name;
    const char *summary;
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

/* In the order of `zeprof --help`. */
/* clang-format off */
#define COMMANDS(X) \
    X(record) X(report) X(stalls) X(code) X(export) X(diff) X(import) X(merge) X(top) X(monitor) X(ctl) X(list) \
    X(doctor) X(sim)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct subcommand name##_command;
COMMANDS(DECLARE_COMMAND)
