#include "tools/zeprof/gpu/counter_session.h"

#include "tracer/metrics/query_pool.h"

#include <stdio.h>
#include <string.h>

static bool succeeded(struct claim *claim, enum obstacle_step step, ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS)
        claim->obstacle = obstacle_explain(claim->tile, step, result, errno);
    return result == ZE_RESULT_SUCCESS;
}

bool claim_win(struct claim *claim) {
    if (!claim->election.won && !election_enter(&claim->election, claim->tile, ""))
        claim->obstacle = obstacle_lost_election(&claim->election);
    return claim->election.won;
}

bool claim_list(struct claim *claim) {
    if (claim->catalog.count > 0)
        return true;
    if (!succeeded(claim, OBSTACLE_ENABLING, catalog_enable(claim->tile)))
        return false;
    errno = 0;
    const ze_result_t result = catalog_load(&claim->catalog, claim->tile);
    claim->listing_error = errno;
    return succeeded(claim, OBSTACLE_LISTING, result);
}

static void explain_missing(struct claim *claim, const char *name) {
    const bool stalls = strcmp(name, CATALOG_STALL_GROUP) == 0;
    if (stalls || !catalog_has_counters(&claim->catalog)) {
        claim->obstacle = obstacle_explain(claim->tile, stalls ? OBSTACLE_LISTING_STALLS : OBSTACLE_LISTING,
                                           ZE_RESULT_SUCCESS, claim->listing_error);
        return;
    }
    snprintf(claim->obstacle.cause, sizeof claim->obstacle.cause, "it has no metric group '%.200s'", name);
    snprintf(claim->obstacle.remedy, sizeof claim->obstacle.remedy, "to see its groups: zeprof list");
}

struct group *claim_group(struct claim *claim, const char *name,
                          zet_metric_group_sampling_type_flags_t sampling) {
    struct group *group;
    errno = 0;
    if (succeeded(claim, OBSTACLE_LISTING,
                  group_load(catalog_find(&claim->catalog, name, sampling), &group)) &&
        !group)
        explain_missing(claim, name);
    return group;
}

bool claim_activate(struct claim *claim, const struct group *counters, const struct group *stalls) {
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    errno = 0;
    ze_result_t result = claim->context
                             ? ZE_RESULT_SUCCESS
                             : ze.zeContextCreate(claim->tile->driver, &description, &claim->context);
    if (result == ZE_RESULT_SUCCESS)
        result = group_activate(claim->context, claim->tile, counters, stalls);
    return succeeded(claim, OBSTACLE_OPENING, result);
}

bool claim_stream(struct claim *claim, struct stream *stream, struct group *group, uint64_t period_ns) {
    return succeeded(claim, OBSTACLE_OPENING,
                     stream_open(stream, claim->context, claim->tile, group, period_ns));
}

bool claim_prime(struct claim *claim, const struct group *group) {
    return succeeded(claim, OBSTACLE_OPENING_QUERIES,
                     query_pool_prime(claim->context, claim->tile, group, NULL));
}

void claim_release(struct claim *claim) {
    if (claim->context) {
        group_activate(claim->context, claim->tile, NULL, NULL);
        ze.zeContextDestroy(claim->context);
    }
    election_leave(&claim->election);
    catalog_free(&claim->catalog);
    *claim = (struct claim){.tile = claim->tile, .obstacle = claim->obstacle};
}
