#include "tools/simgpu/base/keys.h"

#include "tools/simgpu/base/scenario.h"

#include <math.h>

#define WORDS(...)                   \
    .words = (const char *const[]) { \
        __VA_ARGS__, NULL            \
    }
#define CARD(field) offsetof(struct card_settings, field)
#define KERNEL(field) offsetof(struct kernel_settings, field)
#define FAULT(field) offsetof(struct fault_settings, field)
#define LEDGER(field) offsetof(struct ledger_settings, field)
#define DAY_NS 864e11

const struct key device_keys[] = {
    {"profile", KEY_CHOICE, CARD(product), WORDS("pvc", "bmg")},
    {"driver", KEY_CHOICE, CARD(driver), WORDS("26.27", "25.35", "25.18", "24.39", "24.26")},
    {"kernel_driver", KEY_CHOICE, CARD(kernel_driver), WORDS("xe", "i915", "wsl")},
    {"count", KEY_COUNT, CARD(count), 0, MAX_CARDS_PER_DRIVER},
    {"tiles", KEY_COUNT, CARD(tiles), 1, MAX_TILES},
    {"clock_bits", KEY_COUNT, CARD(clock_bits), 16, 64},
    {"global_clock_bits", KEY_COUNT, CARD(global_clock_bits), 16, 64},
    {"clock_hz", KEY_COUNT, CARD(clock_hz), 1e3, 1e9},
    {"clock_start_ticks", KEY_NUMBER, CARD(clock_start_ticks), -9e18, 9e18},
    {"drift_ppm", KEY_NUMBER, CARD(drift_ppm), -1e5, 1e5},
    {"wander_ppm", KEY_NUMBER, CARD(wander_ppm), 0, 1e5},
    {"late_clock", KEY_TIME, CARD(late_clock_ns), 0, DAY_NS},
    {"submit_latency", KEY_TIME, CARD(submit_latency_ns), -1e6, DAY_NS},
    {"overlap", KEY_BOOL, CARD(overlap)},
    {"build_time", KEY_TIME, CARD(build_ns), 0, DAY_NS},
    {"alloc_time", KEY_TIME, CARD(alloc_ns), 0, DAY_NS},
    {"launch_time", KEY_TIME, CARD(launch_ns), 0, DAY_NS},
    {"link_gbps", KEY_NUMBER, CARD(link_gbps), 1e-6, 1e6},
    {"pageable_gbps", KEY_NUMBER, CARD(pageable_gbps), 1e-6, 1e6},
    {"memory_gbps", KEY_NUMBER, CARD(memory_gbps), 1e-6, 1e6},
    {"copy_latency", KEY_TIME, CARD(copy_latency_ns), 0, DAY_NS},
    {"seed", KEY_COUNT, CARD(seed), 0, UINT32_MAX},
    {"ddi_handles", KEY_BOOL, CARD(ddi_handles)},
    {"execute", KEY_BOOL, CARD(execute)},
    {"compile", KEY_BOOL, CARD(compile)},
    {"pci_domain", KEY_COUNT, CARD(pci_domain), 0, 0xffff},
    {"instant", KEY_BOOL, CARD(instant)},
    {NULL},
};

const struct key metrics_keys[] = {
    {"enable_function", KEY_CHOICE, CARD(metrics.enable_function), WORDS("standard", "intel", "none")},
    {"library", KEY_BOOL, CARD(metrics.library)},
    {"stalls", KEY_BOOL, CARD(metrics.stalls)},
    {"permission", KEY_BOOL, CARD(metrics.permission)},
    {"held", KEY_BOOL, CARD(metrics.held)},
    {"enumeration_fails", KEY_BOOL, CARD(metrics.enumeration_fails)},
    {"max_notify_reports", KEY_COUNT, CARD(metrics.max_notify_reports), 1, UINT32_MAX},
    {"overflow_every", KEY_COUNT, CARD(metrics.overflow_every), 0, UINT32_MAX},
    {"endless", KEY_BOOL, CARD(metrics.endless)},
    {"context_switch_every", KEY_COUNT, CARD(metrics.context_switch_every), 0, UINT32_MAX},
    {"query_error_every", KEY_COUNT, CARD(metrics.query_error_every), 0, UINT32_MAX},
    {"query_lost_every", KEY_COUNT, CARD(metrics.query_lost_every), 0, UINT32_MAX},
    {"config_time", KEY_TIME, CARD(metrics.config_ns), 0, 1e9},
    {"query_open_time", KEY_TIME, CARD(metrics.query_open_ns), 0, 1e9},
    {"query_slack", KEY_TIME, CARD(metrics.query_slack_ns), 0, 1e9},
    {"query_timer", KEY_TIME, CARD(metrics.query_timer_ns), 1, 1e15},
    {"query_late_every", KEY_COUNT, CARD(metrics.query_late_every), 0, UINT32_MAX},
    {"query_counts_everything", KEY_BOOL, CARD(metrics.query_counts_everything)},
    {NULL},
};

static const char *const sources[] = {"init",        "frequency",   "set_frequency", "power",  "limits",
                                      "performance", "temperature", "engines",       "memory", "bandwidth",
                                      "ras",         "processes",   "pci",           NULL};

const struct key sysman_keys[] = {
    {"denied", KEY_FLAGS, CARD(sysman.denied), .words = sources},
    {"missing", KEY_FLAGS, CARD(sysman.missing), .words = sources},
    {"idle_power_w", KEY_NUMBER, CARD(sysman.idle_power_w), 0, 1e6},
    {"energy_start_j", KEY_NUMBER, CARD(sysman.energy_start_j), 0, 1e12},
    {"ras_errors_per_s", KEY_NUMBER, CARD(sysman.ras_errors_per_s), 0, 1e9},
    {NULL},
};

const struct key break_keys[] = {
    {"timestamps", KEY_BOOL, CARD(broken.timestamps)},
    {"runtime_enable", KEY_BOOL, CARD(broken.runtime_enable)},
    {"immediate_queries", KEY_BOOL, CARD(broken.immediate_queries)},
    {"handover", KEY_BOOL, CARD(broken.handover)},
    {"stalls_beside_queries", KEY_BOOL, CARD(broken.stalls_beside_queries)},
    {"bytes", KEY_BOOL, CARD(broken.bytes)},
    {"stream_timestamps", KEY_BOOL, CARD(broken.stream_timestamps)},
    {"row_ends", KEY_BOOL, CARD(broken.row_ends)},
    {"clock_skew", KEY_BOOL, CARD(broken.clock_skew)},
    {"query_times", KEY_BOOL, CARD(broken.query_times)},
    {"query_cost", KEY_BOOL, CARD(broken.query_cost)},
    {"handover_cost", KEY_BOOL, CARD(broken.handover_cost)},
    {"refusals", KEY_BOOL, CARD(broken.refusals)},
    {"descriptors", KEY_BOOL, CARD(broken.descriptors)},
    {"tiles", KEY_BOOL, CARD(broken.tiles)},
    {"composite_queries", KEY_BOOL, CARD(broken.composite_queries)},
    {"sensors", KEY_BOOL, CARD(broken.sensors)},
    {"stall_addresses", KEY_BOOL, CARD(broken.stall_addresses)},
    {NULL},
};

const struct key kernel_keys[] = {
    {"duration", KEY_TIME, KERNEL(duration_ns), 0, DAY_NS},
    {"duration_per_group", KEY_TIME, KERNEL(duration_per_group_ns), 0, 1e9},
    {"noise_percent", KEY_NUMBER, KERNEL(noise_percent), 0, 100},
    {"warm_up_launches", KEY_COUNT, KERNEL(warm_up_launches), 0, UINT32_MAX},
    {"warm_up_items", KEY_COUNT, KERNEL(warm_up_items), 0, UINT32_MAX},
    {"hang", KEY_BOOL, KERNEL(hang)},
    {"printf", KEY_TEXT, KERNEL(printf_line)},
    {"simd", KEY_COUNT, KERNEL(simd), 1, 32},
    {"registers", KEY_COUNT, KERNEL(registers), 1, 512},
    {"slm_bytes", KEY_COUNT, KERNEL(slm_bytes), 0, UINT32_MAX},
    {"spill_bytes", KEY_COUNT, KERNEL(spill_bytes), 0, UINT32_MAX},
    {"private_bytes", KEY_COUNT, KERNEL(private_bytes), 0, UINT32_MAX},
    {"code_bytes", KEY_COUNT, KERNEL(code_bytes), 16, 1 << 26},
    {"frequency_mhz", KEY_COUNT, KERNEL(frequency_mhz), 1, 1e4},
    {"power_w", KEY_NUMBER, KERNEL(power_w), 1e-3, 1e6},
    {"throttle", KEY_FLAGS, KERNEL(throttle),
     WORDS("power", "burst", "current", "thermal", "psu", "software", "hardware")},
    {"read_gbps", KEY_NUMBER, KERNEL(read_gbps), 0, 1e6},
    {"write_gbps", KEY_NUMBER, KERNEL(write_gbps), 0, 1e6},
    {"read_peak_percent", KEY_NUMBER, KERNEL(read_peak_percent), 0, 100},
    {"write_peak_percent", KEY_NUMBER, KERNEL(write_peak_percent), 0, 100},
    {"stalls", KEY_STALLS, KERNEL(stalls)},
    {NULL},
};

const struct key fault_keys[] = {
    {"function", KEY_TEXT, FAULT(function)},
    {"caller", KEY_TEXT, FAULT(caller)},
    {"nth", KEY_COUNT, FAULT(nth), 1, UINT32_MAX},
    {"count", KEY_COUNT, FAULT(count), 0, UINT32_MAX},
    {"result", KEY_RESULT, FAULT(result), 1, INT32_MAX},
    {"lose_device", KEY_BOOL, FAULT(lose_device)},
    {NULL},
};

const struct key ledger_keys[] = {
    {"detail", KEY_CHOICE, LEDGER(detail), WORDS("totals", "commands", "submissions")},
    {"calls", KEY_BOOL, LEDGER(calls)},
    {"watch", KEY_TEXT, LEDGER(watch)},
    {NULL},
};

bool keys_refuse(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_INVALID_VALUE, format, arguments));
    va_end(arguments);
    return false;
}

static bool parse_word(const char *const *words, const char *text, uint32_t *index, GError **error) {
    for (*index = 0; words[*index]; ++*index)
        if (g_str_equal(words[*index], text))
            return true;
    g_autofree char *known = g_strjoinv(", ", (char **)words);
    return keys_refuse(error, "'%s' is not one of %s", text, known);
}

static bool parse_number(const struct key *key, const char *text, double *number, GError **error) {
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    char *end;
    *number = g_ascii_strtod(text, &end);
    if (end == text || (*end && key->kind != KEY_TIME))
        return keys_refuse(error, "'%s' is not a number", text);
    if (key->kind == KEY_TIME && (*end || *number != 0)) {
        uint32_t unit;
        if (!parse_word(units, end, &unit, NULL))
            return keys_refuse(error, "'%s' is not a time such as 20us", text);
        *number = round(*number * pow(1000, unit));
    }
    if (!(*number >= key->min && *number <= key->max))
        return keys_refuse(error, "%s is not between %g and %g", text, key->min, key->max);
    if (key->kind == KEY_COUNT && *number != floor(*number))
        return keys_refuse(error, "%s is not a whole number", text);
    return true;
}

static bool parse_flags(const char *const *words, const char *text, uint32_t *flags, GError **error) {
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    *flags = 0;
    for (char **item = items; *item; item++) {
        uint32_t bit;
        if (!parse_word(words, g_strstrip(*item), &bit, error))
            return false;
        *flags |= 1U << bit;
    }
    return true;
}

#define ERROR_NAMED(name) \
    { #name, ZE_RESULT_ERROR_##name }

static const struct {
    const char *name;
    ze_result_t code;
} results[] = {
    ERROR_NAMED(UNKNOWN),
    ERROR_NAMED(DEVICE_LOST),
    ERROR_NAMED(OUT_OF_HOST_MEMORY),
    ERROR_NAMED(OUT_OF_DEVICE_MEMORY),
    ERROR_NAMED(MODULE_BUILD_FAILURE),
    ERROR_NAMED(INSUFFICIENT_PERMISSIONS),
    ERROR_NAMED(NOT_AVAILABLE),
    ERROR_NAMED(DEPENDENCY_UNAVAILABLE),
    ERROR_NAMED(UNINITIALIZED),
    ERROR_NAMED(UNSUPPORTED_FEATURE),
    ERROR_NAMED(INVALID_ARGUMENT),
    ERROR_NAMED(HANDLE_OBJECT_IN_USE),
    ERROR_NAMED(INVALID_SIZE),
    {"NOT_READY", ZE_RESULT_NOT_READY},
};

static bool parse_result(const struct key *key, const char *text, uint32_t *result, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        if (g_str_equal(results[i].name, text)) {
            *result = results[i].code;
            return true;
        }
    }
    double number;
    if (!parse_number(key, text, &number, NULL))
        return keys_refuse(error, "'%s' is neither a number nor a result such as OUT_OF_HOST_MEMORY", text);
    *result = (uint32_t)number;
    return true;
}

/* REASON[@OFFSET]:WEIGHT, taken apart in place. */
static bool parse_site(char *text, struct stall_site *site, GError **error) {
    static const struct key weight_key = {.kind = KEY_NUMBER, .max = 1e9};
    static const struct key offset_key = {.kind = KEY_COUNT, .max = 1 << 28};
    char *weight_text = strchr(text, ':');
    if (!weight_text)
        return keys_refuse(error, "'%s' is not REASON:WEIGHT", text);
    *weight_text++ = '\0';
    char *offset_text = strchr(text, '@');
    if (offset_text)
        *offset_text++ = '\0';
    double weight, offset = ANY_OFFSET;
    if (!parse_word(stall_names, text, &site->reason, error) ||
        !parse_number(&weight_key, weight_text, &weight, error) ||
        (offset_text && !parse_number(&offset_key, offset_text, &offset, error)))
        return false;
    site->weight = (float)weight;
    site->offset = (uint32_t)offset;
    return true;
}

static bool parse_stalls(const char *text, struct stall_sites *sites, GError **error) {
    g_auto(GStrv) items = g_strsplit(text, ",", MAX_STALL_SITES + 1);
    if (g_strv_length(items) > MAX_STALL_SITES)
        return keys_refuse(error, "more than %d stall sites", MAX_STALL_SITES);
    for (sites->count = 0; items[sites->count]; sites->count++)
        if (!parse_site(g_strstrip(items[sites->count]), &sites->items[sites->count], error))
            return false;
    return true;
}

static bool store_metric(struct kernel_settings *kernel, const char *name, const char *text, GError **error) {
    static const struct key value_key = {.kind = KEY_NUMBER, .max = 1e15};
    uint32_t index = 0;
    while (index < kernel->metric_count && !g_str_equal(kernel->metrics[index].name, name))
        index++;
    if (index == MAX_GIVEN_METRICS)
        return keys_refuse(error, "more than %d metrics for one kernel", MAX_GIVEN_METRICS);
    kernel->metric_count = MAX(kernel->metric_count, index + 1);
    kernel->metrics[index].name = name;
    return parse_number(&value_key, text, &kernel->metrics[index].value, error);
}

static bool store_value(const struct key *key, const char *text, void *field, GError **error) {
    static const char *const truths[] = {"false", "true", NULL};
    double number = 0;
    uint32_t index = 0;
    switch (key->kind) {
    case KEY_CHOICE:
        return parse_word(key->words, text, field, error);
    case KEY_FLAGS:
        return parse_flags(key->words, text, field, error);
    case KEY_RESULT:
        return parse_result(key, text, field, error);
    case KEY_STALLS:
        return parse_stalls(text, field, error);
    case KEY_NUMBER:
        return parse_number(key, text, field, error);
    case KEY_BOOL:
        if (!parse_word(truths, text, &index, error))
            return false;
        *(bool *)field = index;
        return true;
    default:
        if (!parse_number(key, text, &number, error))
            return false;
        if (key->kind == KEY_TIME)
            *(int64_t *)field = (int64_t)number;
        else
            *(uint32_t *)field = (uint32_t)number;
        return true;
    }
}

bool keys_store(const struct key *keys, const char *name, const char *value, void *settings,
                GStringChunk *texts, GError **error) {
    for (const struct key *key = keys; key->name; key++) {
        if (!g_str_equal(key->name, name))
            continue;
        void *field = (char *)settings + key->offset;
        if (key->kind != KEY_TEXT)
            return store_value(key, value, field, error);
        *(const char **)field = g_string_chunk_insert_const(texts, value);
        return true;
    }
    if (keys == kernel_keys && catalogue_has_metric(name))
        return store_metric(settings, g_string_chunk_insert_const(texts, name), value, error);
    return keys_refuse(error, "no such key");
}
