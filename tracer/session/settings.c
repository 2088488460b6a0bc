#include "tracer/session/settings.h"

#include "tracer/format/format.h"
#include "tracer/format/pattern.h"
#include "tracer/session/parse.h"

#include <string.h>

struct setting_kind {
    bool (*set)(const char *text, void *field);
    const char *expected;
};

static bool set_flag(const char *text, void *field) {
    return parse_flag(text, field);
}

static bool set_count(const char *text, void *field) {
    return parse_count(text, field);
}

static bool set_positive(const char *text, void *field) {
    uint64_t count;
    return parse_count(text, &count) && count > 0 && count <= UINT32_MAX && parse_count(text, field);
}

static bool set_time(const char *text, void *field) {
    return parse_time_ns(text, field);
}

static bool set_period(const char *text, void *field) {
    uint64_t period_ns;
    return parse_time_ns(text, &period_ns) && period_ns > 0 && parse_time_ns(text, field);
}

static bool set_size(const char *text, void *field) {
    return parse_size_bytes(text, field);
}

static bool set_features(const char *text, void *field) {
    return parse_features(text, field);
}

static bool set_text(const char *text, void *field) {
    if (*text)
        *(const char **)field = text;
    return *text;
}

static bool set_pattern(const char *text, void *field) {
    struct name_pattern pattern;
    char error[128];
    if (!pattern_compile(&pattern, text, error, sizeof error))
        return false;
    pattern_free(&pattern);
    return set_text(text, field);
}

static bool set_ranks(const char *text, void *field) {
    bool listed;
    return parse_ranks(text, 0, &listed) && set_text(text, field);
}

static bool set_enabling(const char *text, void *field) {
    bool runtime = strcmp(text, "runtime") == 0;
    if (!runtime && strcmp(text, "auto") != 0)
        return false;
    *(bool *)field = runtime;
    return true;
}

static const struct setting_kind flag_kind = {set_flag, "1 or 0"};
static const struct setting_kind count_kind = {set_count, "a whole number"};
static const struct setting_kind positive_kind = {set_positive, "a whole number from 1 to 4294967295"};
static const struct setting_kind time_kind = {set_time, PARSE_TIME_EXPECTED};
static const struct setting_kind period_kind = {set_period, PARSE_TIME_EXPECTED ", above zero"};
static const struct setting_kind size_kind = {set_size, PARSE_SIZE_EXPECTED};
static const struct setting_kind features_kind = {set_features, PARSE_FEATURES_EXPECTED};
static const struct setting_kind text_kind = {set_text, "a name"};
static const struct setting_kind pattern_kind = {set_pattern,
                                                 "a POSIX extended regular expression, a label or an @id"};
static const struct setting_kind ranks_kind = {set_ranks, PARSE_RANKS_EXPECTED};
static const struct setting_kind enabling_kind = {set_enabling, "auto or runtime"};

#define SETTING(option, variable, placeholder, kind, field, help) \
    { option, "ZEPROF_" variable, placeholder, help, &kind##_kind, offsetof(struct settings, field) }

const struct setting setting_table[] = {
    SETTING("output", "OUTPUT", "DIR", text, output, "The trace directory (PROGRAM.N.zeprof, first free N)"),
    SETTING("force", "FORCE", NULL, flag, force, "Replace the run that the directory holds"),
    SETTING("append", "APPEND", NULL, flag, append, "Add a further pass to the run that it holds"),
    SETTING("collect", "COLLECT", "LIST", features, collect,
            "What to collect (query,stream,stalls,telemetry,sites)"),
    SETTING("require", "REQUIRE", "LIST", features, require, "Exit with 125 if one of these gave no data"),
    SETTING("group", "GROUP", "NAME,...", text, groups, "Metric groups (ComputeBasic)"),
    SETTING("stream-period", "STREAM_PERIOD", "T", period, stream_period_ns,
            "Time between counter samples (1ms)"),
    SETTING("stall-period", "STALL_PERIOD", "T", period, stall_period_ns,
            "Time between stall samples (the device's slowest)"),
    SETTING("telemetry-period", "TELEMETRY_PERIOD", "T", period, telemetry_period_ns,
            "Time between telemetry readings (100ms)"),
    SETTING("metrics-enable", "METRICS_ENABLE", "auto|runtime", enabling, runtime_enable_only,
            "`runtime` never sets ZET_ENABLE_METRICS (auto)"),
    SETTING("kernel", "KERNEL", "PATTERN", pattern, kernel, "Measure only these kernels"),
    SETTING("exclude", "EXCLUDE", "PATTERN", pattern, exclude, "Do not measure these kernels"),
    SETTING("query-skip", "QUERY_SKIP", "N", count, query_skip,
            "Do not query each kernel's first N launches"),
    SETTING("query-count", "QUERY_COUNT", "N", positive, query_count, "Query N launches of each kernel"),
    SETTING("query-exclude", "QUERY_EXCLUDE", "PATTERN", pattern, query_exclude, "Never query these kernels"),
    SETTING("time-one-in", "TIME_ONE_IN", "N", positive, time_one_in,
            "Time one launch in N; counts stay exact (1)"),
    SETTING("start-paused", "START_PAUSED", NULL, flag, start_paused, "Collect nothing until resumed"),
    SETTING("delay", "DELAY", "T", time, delay_ns, "Begin this long after the program's start"),
    SETTING("duration", "DURATION", "T", period, duration_ns, "Collect for this long, then pause"),
    SETTING("ranks", "RANKS", "LIST", ranks, ranks, "Record only these ranks, such as 0,4-7"),
    SETTING("local-ranks", "LOCAL_RANKS", "LIST", ranks, local_ranks, "Record only these ranks of each node"),
    SETTING("lock-clock", "LOCK_CLOCK", "MHZ", positive, lock_clock_mhz,
            "Hold the GPU's clock for the run; needs root"),
    SETTING("max-size", "MAX_SIZE", "SIZE", size, max_size_bytes,
            "Keep only totals past this size per process (4G)"),
    {NULL},
};

struct settings settings_default(void) {
    return (struct settings){
        .collect = TRACE_FEATURE_TIMING | TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM | TRACE_FEATURE_STALLS |
                   TRACE_FEATURE_TELEMETRY | TRACE_FEATURE_SITES,
        .groups = "ComputeBasic",
        .stream_period_ns = 1000000,
        .telemetry_period_ns = 100000000,
        .time_one_in = 1,
        .max_size_bytes = 4ull << 30,
    };
}

const char *settings_set(struct settings *settings, const struct setting *setting, const char *text) {
    bool valid = setting->kind->set(text, (char *)settings + setting->offset);
    settings->collect |= TRACE_FEATURE_TIMING;
    return valid ? NULL : setting->kind->expected;
}
