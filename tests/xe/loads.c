/* XE_LOADS says how long each kernel takes and what the counters show meanwhile. It is a list of items such
 * as "gemm*@64:duration_ns=3e6,active_percent=90", of which each that fits a launch applies, in order. */
#include "tests/xe/xe.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    KEY_DURATION = RATE_COUNT,
    KEY_DURATION_PER_GROUP,
    KEY_COUNT
};
static const char *const keys[KEY_COUNT] = {
    "active_percent", "stall_percent", "occupancy_percent", "alu0_percent",
    "read_gbps",      "write_gbps",    "duration_ns",       "duration_per_group_ns"};

struct load_setting {
    const char *pattern;
    uint64_t groups; /* 0 for any number */
    unsigned key;
    double value;
    struct load_setting *next;
};

static struct load_setting *settings;
static double defaults[KEY_COUNT] = {60, 30, 80, 40, 200, 100};

static void add_setting(const char *pattern, uint64_t groups, char *assignment) {
    struct load_setting *setting = xe_allocate(sizeof *setting);
    *setting = (struct load_setting){pattern, groups};
    const char *key = strsep(&assignment, "=");
    while (setting->key < KEY_COUNT && strcmp(keys[setting->key], key) != 0)
        setting->key++;
    char *end = assignment;
    if (assignment)
        setting->value = strtod(assignment, &end);
    if (setting->key == KEY_COUNT || end == assignment || *end || !(setting->value >= 0))
        xe_fail("XE_LOADS must be like 'gemm*:duration_ns=3e6,active_percent=90 copy@64:read_gbps=400'");
    LL_APPEND(settings, setting);
}

static void read_settings(void) {
    defaults[KEY_DURATION] = (double)xe_setting("XE_KERNEL_NS", 0);
    const char *variable = getenv("XE_LOADS");
    char *text = variable ? strdup(variable) : NULL;
    for (char *item; (item = strsep(&text, " \n"));) {
        char *groups = strsep(&item, ":");
        const char *pattern = strsep(&groups, "@");
        if (!item && *pattern)
            xe_fail("each item of XE_LOADS needs a colon");
        while (item)
            add_setting(pattern, groups ? strtoull(groups, NULL, 10) : 0, strsep(&item, ","));
    }
}

struct load load_of(const char *kernel, uint64_t groups) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    double values[KEY_COUNT];
    memcpy(values, defaults, sizeof values);
    for (const struct load_setting *setting = settings; setting; setting = setting->next)
        if ((!setting->groups || setting->groups == groups) && fnmatch(setting->pattern, kernel, 0) == 0)
            values[setting->key] = setting->value;
    struct load load = {(uint64_t)(values[KEY_DURATION] + values[KEY_DURATION_PER_GROUP] * (double)groups)};
    memcpy(load.rates, values, sizeof load.rates);
    return load;
}
