#include "tracer/metrics/selection.h"

#include "tracer/trace/trace.h"

#include <pthread.h>
#include <stdlib.h>

/* All devices share one metrics-discovery. Its own lock is made and freed without a lock, does not cover a
 * card's second tile, and gives up after a second, which loses a device's groups for good. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

static void warn_of_missing(const struct catalog *catalog, const struct ze_device *device, const char *name) {
    const char *suggestion = catalog_suggest(catalog, name);
    trace_warn("%s has no metric group '%s', so it is skipped.\n  %s%s%sto see its groups: zeprof list",
               device->properties.name, name, suggestion ? "did you mean " : "", suggestion ? suggestion : "",
               suggestion ? "? " : "");
}

static ze_result_t load_group(struct selection *selection, const struct catalog *catalog, const char *name,
                              unsigned index) {
    ze_result_t result =
        group_load(catalog_find(catalog, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED),
                   &selection->queried[index]);
    if (result == ZE_RESULT_SUCCESS)
        result = group_load(catalog_find(catalog, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED),
                            &selection->streamed[index]);
    selection->queried_groups |= (uint32_t)(selection->queried[index] != NULL) << index;
    selection->streamed_groups |= (uint32_t)(selection->streamed[index] != NULL) << index;
    return result;
}

static void discard(struct selection *selection) {
    for (unsigned i = 0; i < PLAN_GROUPS_MAX; i++) {
        free(selection->queried[i]);
        free(selection->streamed[i]);
    }
    free(selection->stalls);
    *selection = (struct selection){0};
}

ze_result_t selection_load(struct selection *selection, const struct ze_device *device,
                           const struct plan *plan) {
    struct catalog catalog;
    pthread_mutex_lock(&listing);
    errno = 0;
    ze_result_t result = catalog_load(&catalog, device);
    const int kernel_error = errno;
    pthread_mutex_unlock(&listing);
    *selection = (struct selection){.has_counters = catalog_has_counters(&catalog)};
    if (result == ZE_RESULT_SUCCESS)
        result = group_load(
            catalog_find(&catalog, CATALOG_STALL_GROUP, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED),
            &selection->stalls);
    for (unsigned i = 0; i < plan->group_count && selection->has_counters && result == ZE_RESULT_SUCCESS;
         i++) {
        result = load_group(selection, &catalog, plan->groups[i], i);
        if (result == ZE_RESULT_SUCCESS && !selection->queried[i] && !selection->streamed[i])
            warn_of_missing(&catalog, device, plan->groups[i]);
    }
    if (plan->has_too_many_groups)
        trace_warn(
            "only the first %d metric groups are collected.\n  to get the rest: record again with --append",
            PLAN_GROUPS_MAX);
    if (result != ZE_RESULT_SUCCESS)
        discard(selection);
    catalog_free(&catalog);
    errno = kernel_error;
    return result;
}

void selection_forget(void) {
    pthread_mutex_init(&listing, NULL);
}
