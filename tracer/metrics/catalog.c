#include "tracer/metrics/catalog.h"

#include "tracer/metrics/stream_guard.h"
#include "tracer/ze/machine.h"
#include "tracer/ze/tile_lock.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef ze_result_t (*switch_function)(zet_device_handle_t device);

/* Drivers 25.13 to 25.27 offer Intel's names; later ones only the standard names. Both are looked up in the
 * driver first, because a loader before 1.22 knows neither. */
static ze_result_t call_switch(const struct ze_device *device, const char *intel_name,
                               const char *standard_name, switch_function through_loader) {
    switch_function direct = (switch_function)ze_extension(device->driver, intel_name);
    if (!direct)
        direct = (switch_function)ze_extension(device->driver, standard_name);
    if (direct)
        return direct(ze_translate(ZE_HANDLE_DEVICE, device->handle));
    ze_result_t result = through_loader(device->handle);
    /* That is how some loaders report a hole in the driver's table. */
    return result == ZE_RESULT_ERROR_UNINITIALIZED ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : result;
}

bool catalog_enabled_by_variable(void) {
    const char *value = getenv("ZET_ENABLE_METRICS");
    return value && strcmp(value, "1") == 0;
}

bool catalog_can_enable(const struct ze_device *device) {
    return ze_extension(device->driver, "zetIntelDeviceEnableMetricsExp") ||
           ze_extension(device->driver, "zetDeviceEnableMetricsExp");
}

ze_result_t catalog_enable(const struct ze_device *device) {
    stream_guard_begin();
    ze_result_t result = call_switch(device, "zetIntelDeviceEnableMetricsExp", "zetDeviceEnableMetricsExp",
                                     ze.zetDeviceEnableMetricsExp);
    stream_guard_end();
    if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE && catalog_enabled_by_variable())
        return ZE_RESULT_SUCCESS;
    return result;
}

ze_result_t catalog_disable(const struct ze_device *device) {
    return call_switch(device, "zetIntelDeviceDisableMetricsExp", "zetDeviceDisableMetricsExp",
                       ze.zetDeviceDisableMetricsExp);
}

static ze_result_t describe(struct catalog *catalog, const zet_metric_group_handle_t *handles,
                            uint32_t count) {
    catalog->entries = calloc(count, sizeof *catalog->entries);
    if (!catalog->entries)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    for (; catalog->count < count; catalog->count++) {
        struct catalog_entry *entry = &catalog->entries[catalog->count];
        entry->handle = handles[catalog->count];
        entry->properties.stype = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES;
        ze_result_t result = ze.zetMetricGroupGetProperties(entry->handle, &entry->properties);
        if (result != ZE_RESULT_SUCCESS)
            return result;
        entry->properties.name[ZET_MAX_METRIC_GROUP_NAME - 1] = '\0';
        entry->properties.description[ZET_MAX_METRIC_GROUP_DESCRIPTION - 1] = '\0';
    }
    return ZE_RESULT_SUCCESS;
}

bool catalog_stalls_are_misdirected(const struct ze_device *device) {
    return tile_place(device) > 1 && device->pci_address[0] &&
           machine_kernel_driver(device->pci_address) == KERNEL_DRIVER_XE;
}

static void drop_stall_group(struct catalog *catalog) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < catalog->count; i++)
        if (strcmp(catalog->entries[i].properties.name, CATALOG_STALL_GROUP) != 0)
            catalog->entries[kept++] = catalog->entries[i];
    catalog->count = kept;
}

ze_result_t catalog_load(struct catalog *catalog, const struct ze_device *device) {
    *catalog = (struct catalog){0};
    uint32_t count = 0;
    stream_guard_begin();
    ze_result_t result = ze.zetMetricGroupGet(device->handle, &count, NULL);
    stream_guard_end();
    if (result != ZE_RESULT_SUCCESS || count == 0)
        return result;
    zet_metric_group_handle_t *handles = calloc(count, sizeof(zet_metric_group_handle_t));
    if (!handles)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    result = ze.zetMetricGroupGet(device->handle, &count, handles);
    if (result == ZE_RESULT_SUCCESS && count > 0)
        result = describe(catalog, handles, count);
    if (result != ZE_RESULT_SUCCESS)
        catalog_free(catalog);
    else if (catalog_stalls_are_misdirected(device))
        drop_stall_group(catalog);
    free(handles);
    return result;
}

void catalog_free(struct catalog *catalog) {
    free(catalog->entries);
    *catalog = (struct catalog){0};
}

const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name,
                                         zet_metric_group_sampling_type_flags_t sampling) {
    for (uint32_t i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->entries[i];
        if ((entry->properties.samplingType & sampling) && strcmp(entry->properties.name, name) == 0)
            return entry;
    }
    return NULL;
}

bool catalog_has_counters(const struct catalog *catalog) {
    for (uint32_t i = 0; i < catalog->count; i++)
        if (strcmp(catalog->entries[i].properties.name, CATALOG_STALL_GROUP) != 0)
            return true;
    return false;
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The letters of the longer name that lie between what both share at the start and at the end. */
static size_t difference(const char *a, const char *b) {
    while (*a && same_letter(*a, *b))
        a++, b++;
    size_t a_left = strlen(a), b_left = strlen(b);
    while (a_left && b_left && same_letter(a[a_left - 1], b[b_left - 1]))
        a_left--, b_left--;
    return a_left > b_left ? a_left : b_left;
}

const char *catalog_suggest(const struct catalog *catalog, const char *name) {
    const char *best = NULL;
    size_t least = 3;
    for (uint32_t i = 0; i < catalog->count; i++) {
        size_t letters = difference(name, catalog->entries[i].properties.name);
        if (letters < least) {
            least = letters;
            best = catalog->entries[i].properties.name;
        }
    }
    return best;
}
