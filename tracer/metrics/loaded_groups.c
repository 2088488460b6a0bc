#include "tracer/metrics/loaded_groups.h"

#include "tracer/metrics/state.h"
#include "tracer/writer/trace.h"

#include <pthread.h>
#include <stdlib.h>

static void warn_of_missing(const struct catalog *catalog, const struct ze_device *device, const char *name) {
    const char *suggestion = catalog_suggest(catalog, name);
    trace_warn("%s has no metric group '%s', so it is skipped.\n  %s%s%sto see its groups: zeprof list",
               device->properties.name, name, suggestion ? "did you mean " : "", suggestion ? suggestion : "",
               suggestion ? "? " : "");
}

static ze_result_t load_group(struct loaded_groups *groups, const struct catalog *catalog, const char *name,
                              unsigned index) {
    ze_result_t result =
        group_load(catalog_find(catalog, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED),
                   &groups->queried[index]);
    if (result == ZE_RESULT_SUCCESS)
        result = group_load(catalog_find(catalog, name, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED),
                            &groups->streamed[index]);
    groups->queried_groups |= (uint32_t)(groups->queried[index] != NULL) << index;
    groups->streamed_groups |= (uint32_t)(groups->streamed[index] != NULL) << index;
    return result;
}

static void discard(struct loaded_groups *groups) {
    for (unsigned i = 0; i < PLAN_GROUPS_MAX; i++) {
        free(groups->queried[i]);
        free(groups->streamed[i]);
    }
    free(groups->stalls);
    *groups = (struct loaded_groups){0};
}

ze_result_t loaded_groups_load(struct loaded_groups *groups, const struct ze_device *device,
                               const struct plan *plan) {
    struct catalog catalog;
    pthread_mutex_lock(&metrics_state.listing);
    errno = 0;
    ze_result_t result = catalog_load(&catalog, device);
    const int kernel_error = errno;
    pthread_mutex_unlock(&metrics_state.listing);
    *groups = (struct loaded_groups){.has_counters = catalog_has_counters(&catalog)};
    if (result == ZE_RESULT_SUCCESS)
        result = group_load(
            catalog_find(&catalog, CATALOG_STALL_GROUP, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED),
            &groups->stalls);
    for (unsigned i = 0; i < plan->group_count && groups->has_counters && result == ZE_RESULT_SUCCESS; i++) {
        result = load_group(groups, &catalog, plan->groups[i], i);
        if (result == ZE_RESULT_SUCCESS && !groups->queried[i] && !groups->streamed[i])
            warn_of_missing(&catalog, device, plan->groups[i]);
    }
    if (plan->has_too_many_groups)
        trace_warn(
            "only the first %d metric groups are collected.\n  to get the rest: record again with --append",
            PLAN_GROUPS_MAX);
    if (result != ZE_RESULT_SUCCESS)
        discard(groups);
    catalog_free(&catalog);
    errno = kernel_error;
    return result;
}
