#include "report/views/format.h"
#include "report/views/terminal.h"
#include "report/views/text/table.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/inventory.h"

#include <math.h>

#define INDENT 13

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static double number_of(const json_t *object, const char *key) {
    const json_t *number = json_object_get(object, key);
    return number ? json_number_value(number) : NAN;
}

static double reading_of(const json_t *device, const char *sensor) {
    return number_of(json_object_get(json_object_get(device, "sensors"), sensor), "value");
}

/* Adds to a list with commas, unless the number that the item rests on is unknown. */
G_GNUC_PRINTF(3, 4) static void add_item(GString *items, double basis, const char *format, ...) {
    if (isnan(basis))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_string_append(items, items->len ? ", " : "");
    g_string_append_vprintf(items, format, arguments);
    va_end(arguments);
}

static void print_items(const char *heading, GString *items) {
    if (items->len)
        print_wrapped(stdout, heading, INDENT, items->str);
    g_string_truncate(items, 0);
}

static void print_hardware(const json_t *device, GString *items) {
    const json_t *link = json_object_get(device, "pci_link"), *best = json_object_get(device, "max_pci_link");
    add_item(items, 0, "%s", text_of(device, "pci_address"));
    add_item(items, number_of(device, "tile"), "tile %.0f", number_of(device, "tile"));
    add_item(items, number_of(device, "pci_device_id"), "device id 0x%04x",
             (unsigned)json_integer_value(json_object_get(device, "pci_device_id")));
    add_item(items, number_of(link, "width"), "link Gen%.0f x%.0f", number_of(link, "generation"),
             number_of(link, "width"));
    add_item(items, number_of(best, "width"), "at most Gen%.0f x%.0f", number_of(best, "generation"),
             number_of(best, "width"));
    print_items("  PCI", items);
    add_item(items, 0, "%s, UUID %s", text_of(device, "driver_version"), text_of(device, "uuid"));
    print_items("  Driver", items);
    add_item(items, number_of(device, "xves"), "%.0f Xe-cores, %.0f XVEs, %.0f threads each, SIMD%.0f",
             number_of(device, "xe_cores"), number_of(device, "xves"), number_of(device, "threads_per_xve"),
             number_of(device, "simd_width"));
    add_item(items, number_of(device, "slm_bytes"), "%.0f KiB of SLM per group",
             number_of(device, "slm_bytes") / 1024);
    print_items("  Compute", items);
    add_item(items, number_of(device, "memory_bytes"), "%s",
             format_bytes(number_of(device, "memory_bytes")).text);
    add_item(items, reading_of(device, "memory_used"), "%s in use",
             format_bytes(reading_of(device, "memory_used")).text);
    print_items("  Memory", items);
}

/* One line for each reason. */
static void print_missing_sensors(json_t *missing, GString *items) {
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    const char *first, *what;
    const json_t *why, *other;
    json_object_foreach (missing, first, why) {
        if (!g_hash_table_add(printed, (char *)json_string_value(why)))
            continue;
        json_object_foreach (missing, what, other)
            if (json_equal(why, other))
                add_item(items, 0, "%s", what);
        g_string_append_printf(items, ": %s", json_string_value(why));
        print_items("  Lacks", items);
    }
}

static void print_state(const json_t *device, GString *items) {
    const double lowest = number_of(device, "min_clock_mhz"), highest = number_of(device, "max_clock_mhz");
    const double from = number_of(device, "min_allowed_clock_mhz"),
                 to = number_of(device, "max_allowed_clock_mhz");
    if (isnan(lowest))
        add_item(items, highest, "up to %.0f MHz", highest);
    add_item(items, lowest, "%.0f to %.0f MHz", lowest, highest);
    if (from != lowest || to != highest)
        add_item(items, from + to, "held between %.0f and %.0f", from, to);
    add_item(items, reading_of(device, "frequency"), "now %.0f", reading_of(device, "frequency"));
    print_items("  Clock", items);
    add_item(items, reading_of(device, "power"), "%.0f W", reading_of(device, "power"));
    add_item(items, reading_of(device, "power_limit"), "the card's limit %.0f W",
             reading_of(device, "power_limit"));
    add_item(items, reading_of(device, "temperature"), "%.0f C", reading_of(device, "temperature"));
    print_items("  Power", items);

    const json_t *value, *processes = json_object_get(device, "processes");
    size_t index;
    json_array_foreach (processes, index, value)
        add_item(items, 0, "%.0f %s (%s)", number_of(value, "pid"), text_of(value, "command"),
                 format_bytes(number_of(value, "memory_bytes")).text);
    if (json_array_size(processes) == 0)
        add_item(items, 0, processes ? "none" : "not known");
    print_items("  Processes", items);
    print_missing_sensors(json_object_get(device, "missing_sensors"), items);
    json_array_foreach (json_object_get(device, "obstacles"), index, value)
        print_safe(stdout, "  No %s: %s.\n    %s\n", text_of(value, "missing"), text_of(value, "cause"),
                   text_of(value, "remedy"));
}

static void print_metrics(const json_t *group) {
    struct table *table = table_new((const char *[]){"<METRIC", "<UNIT", "<?DESCRIPTION", NULL});
    const json_t *metric;
    size_t index;
    json_array_foreach (json_object_get(group, "metrics"), index, metric) {
        table_add(table, "%s", text_of(metric, "name"));
        table_add(table, "%s", text_of(metric, "unit"));
        table_add(table, "%s", text_of(metric, "description"));
    }
    print_safe(stdout, "\n  %s\n", text_of(group, "name"));
    table_print(table, stdout, 4);
}

static void print_groups(const json_t *groups, GString *items) {
    struct table *table = table_new((const char *[]){"<GROUP", "<FOR", "METRICS", "<?DESCRIPTION", NULL});
    const json_t *group, *item, *basic = NULL;
    size_t index, inner;
    json_array_foreach (groups, index, group) {
        json_array_foreach (json_object_get(group, "sampling"), inner, item)
            add_item(items, 0, "%s", json_string_value(item));
        table_add(table, "%s", text_of(group, "name"));
        table_add(table, "%s", items->str);
        table_add(table, "%zu", json_array_size(json_object_get(group, "metrics")));
        table_add(table, "%s", text_of(group, "description"));
        g_string_truncate(items, 0);
        if (g_str_equal(text_of(group, "name"), GPUS_BASIC_GROUP))
            basic = group;
    }
    putchar('\n');
    table_print(table, stdout, 2);
    json_array_foreach (json_object_get(basic, "metrics"), index, item)
        add_item(items, 0, "%s", text_of(item, "name"));
    if (basic)
        printf("\n  Metrics of " GPUS_BASIC_GROUP
               ", the default group. For any other: zeprof list --group NAME\n");
    print_items("", items);
}

/* The first device with the same groups, which may be this one. */
static const json_t *first_alike(const json_t *devices, const json_t *device) {
    const json_t *other;
    size_t index;
    json_array_foreach (devices, index, other)
        if (json_equal(json_object_get(other, "groups"), json_object_get(device, "groups")))
            return other;
    return device;
}

static void print_device(const json_t *device, const json_t *alike, bool with_metrics) {
    g_autoptr(GString) items = g_string_new(NULL);
    const json_t *group, *groups = json_object_get(device, "groups");
    size_t index;
    print_safe(stdout, "GPU %s: %s\n", text_of(device, "label"), text_of(device, "name"));
    print_hardware(device, items);
    print_state(device, items);
    if (json_array_size(groups) == 0)
        return;
    if (alike != device)
        printf("  %-*sas GPU %s\n", INDENT - 2, "Groups", text_of(alike, "label"));
    else if (!with_metrics)
        print_groups(groups, items);
    else
        json_array_foreach (groups, index, group)
            print_metrics(group);
}

static bool has_group(const json_t *groups, const char *name) {
    const json_t *group;
    size_t index;
    json_array_foreach (groups, index, group)
        if (g_str_equal(text_of(group, "name"), name))
            return true;
    return false;
}

/* Leaves only the named groups. Returns a name that no device has, or NULL. */
static const char *keep_groups(json_t *devices, const char *const *names) {
    json_t *device;
    size_t index;
    json_array_foreach (devices, index, device) {
        json_t *groups = json_object_get(device, "groups");
        for (size_t i = json_array_size(groups); i-- > 0;)
            if (!g_strv_contains(names, text_of(json_array_get(groups, i), "name")))
                json_array_remove(groups, i);
    }
    for (; *names; names++) {
        bool found = false;
        json_array_foreach (devices, index, device)
            found |= has_group(json_object_get(device, "groups"), *names);
        if (!found)
            return *names;
    }
    return NULL;
}

static int run(int argc, char **argv) {
    g_autofree char *format = NULL, *groups = NULL;
    gboolean metrics = false;
    const GOptionEntry options[] = {
        {"group", 0, 0, G_OPTION_ARG_FILENAME, &groups, "Show these groups with their metrics",
         "NAME[,NAME...]"},
        {"metrics", 0, 0, G_OPTION_ARG_NONE, &metrics, "Show the metrics of every group", NULL},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "How to print it (default: text)", "text|json"},
        {NULL},
    };
    cli_parse(
        &(struct cli_syntax){.command = &list_command,
                             .options = options,
                             .epilogue = "Each tile counts as a GPU. JSON has the metrics of every group."},
        &argc, &argv);
    const bool json = cli_choice("format", format, (const char *[]){"text", "json", NULL});
    if (argc > 1)
        cli_usage_error("unexpected '%s'; for a group's metrics: zeprof list --group NAME", argv[1]);
    gpus_ask_for_counters();
    if (!gpus_start())
        return EXIT_FAILURE;

    json_auto_t *inventory = inventory_take();
    json_t *device, *devices = json_object_get(inventory, "devices");
    g_auto(GStrv) names = groups ? g_strsplit(groups, ",", -1) : NULL;
    const char *unknown = names ? keep_groups(devices, (const char *const *)names) : NULL;
    if (unknown)
        return cli_fail("no GPU has a metric group '%s'.\n  to see the groups: zeprof list", unknown);
    if (json) {
        json_dumpf(inventory, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
        return EXIT_SUCCESS;
    }
    terminal_take_stdout();
    size_t index;
    json_array_foreach (devices, index, device) {
        fputs(index ? "\n" : "", stdout);
        print_device(device, first_alike(devices, device), metrics || groups);
    }
    return EXIT_SUCCESS;
}

const struct subcommand list_command = {"list", "Show the GPUs, their metric groups and their metrics", run};
