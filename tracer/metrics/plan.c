#include "tracer/metrics/plan.h"

#include "tracer/metrics/catalog.h"
#include "tracer/writer/trace.h"

#include <stdio.h>
#include <string.h>

static void add_group(struct plan *plan, const char *text, size_t length) {
    char name[ZET_MAX_METRIC_GROUP_NAME];
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    for (unsigned i = 0; i < plan->group_count; i++)
        if (strcmp(plan->groups[i], name) == 0)
            return;
    if (strcmp(name, CATALOG_STALL_GROUP) == 0)
        plan->names_stall_group = true;
    else if (plan->group_count == PLAN_GROUPS_MAX)
        plan->has_too_many_groups = true;
    else
        memcpy(plan->groups[plan->group_count++], name, sizeof name);
}

void plan_init(struct plan *plan, const struct metrics_options *options) {
    *plan = (struct plan){.stream_period_ns = options->stream_period_ns,
                          .stall_period_ns = options->stall_period_ns,
                          .query_skip = options->query_skip,
                          .query_count = options->query_count,
                          .collect_launches = options->collect_launches};
    snprintf(plan->run_name, sizeof plan->run_name, "%s", options->run_name ? options->run_name : "");
    const char *const separators = ", ";
    for (const char *at = options->groups; at && *(at += strspn(at, separators));) {
        const size_t length = strcspn(at, separators);
        add_group(plan, at, length);
        at += length;
    }
    char error[256];
    if (options->query_exclude && *options->query_exclude) {
        plan->excludes = pattern_compile(&plan->exclusion, options->query_exclude, error, sizeof error);
        if (!plan->excludes)
            trace_warn("--query-exclude is ignored: it is %s.", error);
    }
    plan_change(plan, options->features, options->paused);
}

void plan_change(struct plan *plan, unsigned features, bool paused) {
    features &= PLAN_FEATURES;
    if (features && plan->names_stall_group)
        features |= TRACE_FEATURE_STALLS;
    if (plan->group_count == 0)
        features &= TRACE_FEATURE_STALLS;
    plan->features = features;
    pause_set(PAUSE_COUNTERS, paused);
}
