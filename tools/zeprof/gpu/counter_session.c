#include "tools/zeprof/gpu/counter_session.h"

#include "tracer/metrics/query_pool.h"

#include <stdio.h>
#include <string.h>

static bool succeeded(struct counter_session *session, enum failure_step step, ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS)
        session->failure = failure_reason_explain(session->tile, step, result, errno);
    return result == ZE_RESULT_SUCCESS;
}

bool counter_session_win(struct counter_session *session) {
    if (!session->election.won && !election_enter(&session->election, session->tile, ""))
        session->failure = failure_reason_lost_election(&session->election);
    return session->election.won;
}

bool counter_session_list(struct counter_session *session) {
    if (session->catalog.count > 0)
        return true;
    if (!succeeded(session, FAILURE_IN_ENABLING, catalog_enable(session->tile)))
        return false;
    errno = 0;
    const ze_result_t result = catalog_load(&session->catalog, session->tile);
    session->listing_error = errno;
    return succeeded(session, FAILURE_IN_LISTING, result);
}

static void explain_missing(struct counter_session *session, const char *name) {
    const bool stalls = strcmp(name, CATALOG_STALL_GROUP) == 0;
    if (stalls || !catalog_has_counters(&session->catalog)) {
        session->failure =
            failure_reason_explain(session->tile, stalls ? FAILURE_IN_LISTING_STALLS : FAILURE_IN_LISTING,
                                   ZE_RESULT_SUCCESS, session->listing_error);
        return;
    }
    snprintf(session->failure.cause, sizeof session->failure.cause, "it has no metric group '%.200s'", name);
    snprintf(session->failure.remedy, sizeof session->failure.remedy, "to see its groups: zeprof list");
}

struct group *counter_session_group(struct counter_session *session, const char *name,
                                    zet_metric_group_sampling_type_flags_t sampling) {
    struct group *group;
    errno = 0;
    if (succeeded(session, FAILURE_IN_LISTING,
                  group_load(catalog_find(&session->catalog, name, sampling), &group)) &&
        !group)
        explain_missing(session, name);
    return group;
}

bool counter_session_activate(struct counter_session *session, const struct group *counters,
                              const struct group *stalls) {
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    errno = 0;
    ze_result_t result = session->context
                             ? ZE_RESULT_SUCCESS
                             : ze.zeContextCreate(session->tile->driver, &description, &session->context);
    if (result == ZE_RESULT_SUCCESS)
        result = group_activate(session->context, session->tile, counters, stalls);
    return succeeded(session, FAILURE_IN_OPENING, result);
}

bool counter_session_stream(struct counter_session *session, struct stream *stream, struct group *group,
                            uint64_t period_ns) {
    return succeeded(session, FAILURE_IN_OPENING,
                     stream_open(stream, session->context, session->tile, group, period_ns));
}

bool counter_session_prime(struct counter_session *session, const struct group *group) {
    return succeeded(session, FAILURE_IN_OPENING_QUERIES,
                     query_pool_prime(session->context, session->tile, group, NULL));
}

void counter_session_release(struct counter_session *session) {
    if (session->context) {
        group_activate(session->context, session->tile, NULL, NULL);
        ze.zeContextDestroy(session->context);
    }
    election_leave(&session->election);
    catalog_free(&session->catalog);
    *session = (struct counter_session){.tile = session->tile, .failure = session->failure};
}
