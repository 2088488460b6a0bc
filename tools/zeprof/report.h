/* What other subcommands need of zeprof report. */
#pragma once

/* The values of --format. NULL ends them. */
extern const char *const report_format_names[];
