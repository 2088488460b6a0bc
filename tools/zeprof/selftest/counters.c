#include "tools/zeprof/selftest/counters.h"

#include "tools/zeprof/gpu/gpus.h"

#include <glib.h>

void counters_require(const struct rig *rig, const struct counter_session *session, bool done) {
    if (!done)
        rig_conclude(rig, RESULT_FAILED, "%s", session->failure.cause);
}

struct group *counters_try_group(struct counter_session *session, const char *name,
                                 zet_metric_group_sampling_type_flags_t sampling) {
    return counter_session_win(session) && counter_session_list(session)
               ? counter_session_group(session, name, sampling)
               : NULL;
}

struct group *counters_load_group(const struct rig *rig, struct counter_session *session, const char *name,
                                  zet_metric_group_sampling_type_flags_t sampling) {
    struct group *group = counters_try_group(session, name, sampling);
    counters_require(rig, session, group);
    return group;
}

void counters_open_stream(const struct rig *rig, struct counter_session *session, struct stream *stream,
                          struct group *group, uint64_t period_ns) {
    counters_require(rig, session,
                     counter_session_activate(session, group, NULL) &&
                         counter_session_stream(session, stream, group, period_ns));
}

void counters_drain(const struct rig *rig, struct stream *stream,
                    void (*take)(void *taker, const struct stream_batch *batch), void *taker) {
    g_usleep(2 * STREAM_LATENCY_NS / 1000);
    rig_require(rig, "reading a stream", stream_drain(stream, take, taker));
    stream_close(stream);
}

struct query_pool *counters_open_queries(struct rig *rig, const struct group *stalls, bool immediate) {
    const struct group *group = counters_load_group(rig, &rig->session, GPUS_BASIC_GROUP, QUERIED);
    counters_require(rig, &rig->session, counter_session_activate(&rig->session, group, stalls));
    return rig_pool(rig, group, immediate);
}
