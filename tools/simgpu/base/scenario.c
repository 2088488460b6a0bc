#include "tools/simgpu/base/scenario.h"

#include "tools/simgpu/base/keys.h"

#include <fnmatch.h>

enum {
    MAX_LIST_ITEMS = 1024
};

#define NOT_GIVEN UINT32_MAX

static const char kernel_prefix[] = "kernel ";

static const struct card_settings default_card = {
    .count = 1,
    .tiles = 1,
    .seed = 1,
    .pci_domain = UINT32_MAX,
    .kernel_driver = NOT_GIVEN,
    .clock_start_ticks = 1e9,
    .submit_latency_ns = 5000,
    .copy_latency_ns = 2000,
    .ddi_handles = true,
    .execute = true,
    .metrics = {.enable_function = NOT_GIVEN,
                .library = true,
                .stalls = true,
                .permission = true,
                .query_counts_everything = true,
                .config_ns = 500000,
                .query_slack_ns = 1000,
                .query_open_ns = 10000000,
                .query_timer_ns = 3495253333,
                .max_notify_reports = UINT32_MAX},
    .sysman = {.idle_power_w = -1, .energy_start_j = 1000},
};

static const struct kernel_settings default_kernel = {.duration_ns = 20000,
                                                      .simd = 32,
                                                      .registers = 128,
                                                      .code_bytes = 1024,
                                                      .read_gbps = 40,
                                                      .write_gbps = 20};

/* Precedes every scenario. The kernel of `zeprof doctor --selftest` has known work, which it checks. */
static const char preamble[] = "[kernel zeprof_selftest_copy]\n"
                               "duration=2ms\n"
                               "GPU_MEMORY_BYTE_READ=536870912\n"
                               "GPU_MEMORY_BYTE_WRITE=536870912\n";

/* Settings that take the items of a list in turn. */
struct targets {
    void *first;
    size_t size_bytes, count;
};

static char **list_items(GKeyFile *file, const char *group, const char *key) {
    g_autofree char *value = g_key_file_get_value(file, group, key, NULL);
    if (!value || !*value)
        return g_strdupv((char *[]){"", NULL});
    char **items = g_strsplit(value, ";", MAX_LIST_ITEMS + 1);
    for (char **item = items; *item; item++)
        g_strstrip(*item);
    return items;
}

static bool apply_key(const struct scenario *scenario, const char *group, const char *name,
                      const struct key *keys, struct targets targets, GError **error) {
    g_auto(GStrv) items = list_items(scenario->file, group, name);
    size_t length = g_strv_length(items);
    if (length > MAX_LIST_ITEMS)
        return keys_refuse(error, "more than %d items", MAX_LIST_ITEMS);
    /* Backwards, so that surplus items are checked and then overwritten. */
    for (size_t i = MAX(length, targets.count); i-- > 0;) {
        void *settings = (char *)targets.first + i % targets.count * targets.size_bytes;
        if (!keys_store(keys, name, items[i % length], settings, scenario->texts, error))
            return false;
    }
    return true;
}

static bool apply_group(const struct scenario *scenario, const char *group, const struct key *keys,
                        struct targets targets, GError **error) {
    g_auto(GStrv) names = g_key_file_get_keys(scenario->file, group, NULL, NULL);
    for (char **name = names; *name; name++) {
        if (!apply_key(scenario, group, *name, keys, targets, error)) {
            g_prefix_error(error, "[%s] %s: ", group, *name);
            return false;
        }
    }
    return true;
}

static bool read_group(struct scenario *scenario, const char *group, GError **error) {
    static const struct {
        const char *name;
        const struct key *keys;
    } card_groups[] = {
        {"device", device_keys}, {"metrics", metrics_keys}, {"sysman", sysman_keys}, {"break", break_keys}};
    struct targets cards = {scenario->cards, sizeof *scenario->cards, MAX_CARDS};
    for (size_t i = 0; i < G_N_ELEMENTS(card_groups); i++)
        if (g_str_equal(group, card_groups[i].name))
            return apply_group(scenario, group, card_groups[i].keys, cards, error);
    if (g_str_equal(group, "ledger"))
        return apply_group(scenario, group, ledger_keys, (struct targets){&scenario->ledger, 0, 1}, error);
    if (g_str_has_prefix(group, kernel_prefix)) {
        struct kernel_settings checked = default_kernel;
        return apply_group(scenario, group, kernel_keys, (struct targets){&checked, 0, 1}, error);
    }
    if (g_str_equal(group, "fault") || g_str_has_prefix(group, "fault ")) {
        struct fault_settings fault = {.function = "*", .nth = 1, .count = 1};
        fault.name = g_string_chunk_insert(scenario->texts, group + MIN(strlen(group), strlen("fault ")));
        bool valid = apply_group(scenario, group, fault_keys, (struct targets){&fault, 0, 1}, error);
        if (!fault.result)
            fault.result = fault.lose_device ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_UNKNOWN;
        g_array_append_val(scenario->faults, fault);
        return valid;
    }
    return keys_refuse(error, "[%s]: no such group", group);
}

/* Overrides become further lines of the key file, whose parser lets the last value of a key win. */
static bool append_overrides(GString *text, const char *overrides, GError **error) {
    g_auto(GStrv) lines = g_strsplit(overrides, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *equals = strchr(*line, '=');
        const char *dot = equals ? memrchr(*line, '.', equals - *line) : NULL;
        if (dot)
            g_string_append_printf(text, "\n[%.*s]\n%s\n", (int)(dot - *line), *line, dot + 1);
        else if (**line)
            return keys_refuse(error, "'%s' is not GROUP.KEY=VALUE", *line);
    }
    return true;
}

static void fill_from_product(struct card_settings *card) {
    const struct product *product = &products[card->product];
    card->clock_hz = card->clock_hz ?: product->clock_hz;
    card->clock_bits = card->clock_bits ?: product->clock_bits;
    card->global_clock_bits = card->global_clock_bits ?: MAX(card->clock_bits, product->global_clock_bits);
    card->link_gbps = card->link_gbps ?: product->link_gbps;
    card->pageable_gbps = card->pageable_gbps ?: product->pageable_gbps;
    card->memory_gbps = card->memory_gbps ?: product->memory_gbps;
    if (card->sysman.idle_power_w < 0)
        card->sysman.idle_power_w = product->idle_power_w;
}

static void fill_from_release(struct card_settings *card, const struct release *release) {
    if (card->kernel_driver == NOT_GIVEN)
        card->kernel_driver = products[card->product].xe2 ? KERNEL_DRIVER_XE : KERNEL_DRIVER_I915;
    if (card->metrics.enable_function == NOT_GIVEN)
        card->metrics.enable_function = release->enable_function;
    if (card->kernel_driver == KERNEL_DRIVER_WSL ||
        (card->kernel_driver == KERNEL_DRIVER_XE && release->lacks_stalls_on_xe))
        card->metrics.stalls = false;
    card->ddi_handles &= !release->lacks_ddi_handles;
}

/* Three switches of [break] only take a key of [metrics] past what the self-test accepts. */
static void fill_from_breaks(struct card_settings *card) {
    if (card->broken.query_times)
        card->metrics.query_slack_ns = 500000;
    if (card->broken.query_cost)
        card->metrics.config_ns = 40000000;
    if (card->broken.handover_cost)
        card->metrics.query_open_ns = 600000000;
}

static bool load(struct scenario *scenario, GString *text, const char *overrides, GError **error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (memchr(text->str, '\0', text->len))
        return keys_refuse(error, "it holds NUL bytes; save it as UTF-8 text");
    if (g_str_has_prefix(text->str, byte_order_mark))
        g_string_erase(text, 0, strlen(byte_order_mark));
    if (!g_key_file_load_from_data(scenario->file, text->str, text->len, G_KEY_FILE_NONE, error))
        return false; /* by itself first, or keys before any group would join the preamble's */
    g_string_prepend(text, preamble);
    if (!append_overrides(text, overrides ?: "", error) ||
        !g_key_file_load_from_data(scenario->file, text->str, text->len, G_KEY_FILE_KEEP_TRANSLATIONS, error))
        return false;
    g_auto(GStrv) groups = g_key_file_get_groups(scenario->file, NULL);
    for (char **group = groups; *group; group++)
        if (!read_group(scenario, *group, error))
            return false;
    return true;
}

struct scenario *scenario_parse(const char *text, size_t size_bytes, const char *overrides, GError **error) {
    struct scenario *scenario = g_new0(struct scenario, 1);
    scenario->ledger = (struct ledger_settings){.detail = DETAIL_COMMANDS, .watch = "libzeprof.so"};
    scenario->faults = g_array_new(false, false, sizeof(struct fault_settings));
    scenario->file = g_key_file_new();
    scenario->texts = g_string_chunk_new(256);
    for (size_t i = 0; i < MAX_CARDS; i++)
        scenario->cards[i] = default_card;
    g_autoptr(GString) copy = g_string_new_len(text, (gssize)size_bytes);
    if (!load(scenario, copy, overrides, error)) {
        scenario_free(scenario);
        return NULL;
    }
    for (size_t i = 0; i < MAX_CARDS; i++) {
        fill_from_product(&scenario->cards[i]);
        fill_from_breaks(&scenario->cards[i]);
        fill_from_release(&scenario->cards[i], scenario_release(scenario));
    }
    return scenario;
}

void scenario_free(struct scenario *scenario) {
    g_array_unref(scenario->faults);
    g_key_file_unref(scenario->file);
    g_string_chunk_free(scenario->texts);
    g_free(scenario);
}

/* The least number of launches after which `turns` and every list of the group start over together. */
static size_t common_turns(GKeyFile *file, const char *group, size_t turns) {
    g_auto(GStrv) names = g_key_file_get_keys(file, group, NULL, NULL);
    for (char **name = names; *name; name++) {
        g_auto(GStrv) items = list_items(file, group, *name);
        size_t step = turns, length = g_strv_length(items);
        while (turns % length && turns + step <= MAX_LIST_ITEMS)
            turns += step;
    }
    return turns;
}

static bool matches_any(const char *alternatives, const char *name) {
    g_auto(GStrv) patterns = g_strsplit(alternatives, "|", -1);
    for (char **pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

GArray *scenario_kernel(const struct scenario *scenario, const char *name) {
    g_auto(GStrv) groups = g_key_file_get_groups(scenario->file, NULL);
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    size_t turns = 1;
    for (char **group = groups; *group; group++) {
        if (g_str_has_prefix(*group, kernel_prefix) && matches_any(*group + strlen(kernel_prefix), name)) {
            g_ptr_array_add(matches, *group);
            turns = common_turns(scenario->file, *group, turns);
        }
    }
    GArray *variants = g_array_sized_new(false, false, sizeof default_kernel, turns);
    for (size_t i = 0; i < turns; i++)
        g_array_append_val(variants, default_kernel);
    struct targets targets = {variants->data, sizeof default_kernel, turns};
    for (size_t i = 0; i < matches->len; i++)
        apply_group(scenario, matches->pdata[i], kernel_keys, targets, NULL);
    return variants;
}

bool scenario_has_printf(const struct scenario *scenario) {
    g_auto(GStrv) groups = g_key_file_get_groups(scenario->file, NULL);
    for (char **group = groups; *group; group++)
        if (g_key_file_has_key(scenario->file, *group, "printf", NULL))
            return true;
    return false;
}
