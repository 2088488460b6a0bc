/* What to record: one table gives the options of `zeprof record` and the variables that libzeprof.so reads.
 * A `struct settings` is filled once, and any thread may read it afterwards. Its texts are
 * not its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct settings {
    const char *output; /* NULL: PROGRAM.N.zeprof */
    bool force, append;
    unsigned collect, require; /* enum trace_feature bits */
    const char *groups;        /* names, separated by commas */
    uint64_t stream_period_ns, telemetry_period_ns;
    uint64_t stall_period_ns; /* 0: the device's slowest */
    bool runtime_enable_only;
    const char *kernel, *exclude, *query_exclude; /* patterns, or NULL */
    uint64_t query_skip;
    uint64_t query_count; /* 0: as the collector sees fit */
    uint64_t time_one_in;
    bool start_paused;
    uint64_t delay_ns;
    uint64_t duration_ns;            /* 0: to the end */
    const char *ranks, *local_ranks; /* lists, or NULL for all */
    uint64_t lock_clock_mhz;         /* 0: leave the clock alone */
    uint64_t max_size_bytes;
};

struct setting_kind;

struct setting {
    const char *option, *variable; /* "start-paused", "ZEPROF_START_PAUSED" */
    const char *placeholder;       /* NULL for a flag */
    const char *help;
    const struct setting_kind *kind;
    size_t offset;
};

/* Ends with a row whose `option` is NULL. */
extern const struct setting setting_table[];

struct settings settings_default(void);

/* Returns NULL, or how "'text' is not ..." ends; the setting then stays as it was. */
const char *settings_set(struct settings *settings, const struct setting *setting, const char *text);
