/* The selection options of the subcommands that read traces. Main thread only. */
#pragma once

#include "report/read/traces.h"

/* For cli_syntax.more_options. */
extern const GOptionEntry selection_options[];

/* For an epilogue. */
#define SELECTION_HELP                                                                           \
    "A TRACE is a directory or one file in it; left out, it is the newest trace here.\n"         \
    "A PATTERN is a kernel's label, FILE:LINE or @id, or a POSIX extended regular expression.\n" \
    "A time T is like 500us, 2ms or 1.5s, from the start of the run."

/* What those options chose, after cli_parse(). It lasts until exit. A bad value is wrong usage. */
const struct selection *cli_selection(void);

/* traces_open() with cli_selection(), after saving what killed processes left in their rings. */
struct traces *cli_open_traces(char **paths, GError **error);
