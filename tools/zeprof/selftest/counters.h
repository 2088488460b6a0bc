/* The steps that the self-test's checks of counters share. Whatever fails concludes the check. */
#pragma once

#include "tools/zeprof/selftest/rig.h"

#define STREAMED ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED
#define QUERIED ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED
#define ROW_PERIOD_NS 1000000u

/* Fails the check with the session's reason, unless `done`. */
void counters_require(const struct rig *rig, const struct counter_session *session, bool done);

/* Wins the session's tile and loads a group. The first returns NULL where the second fails the check. */
struct group *counters_try_group(struct counter_session *session, const char *name,
                                 zet_metric_group_sampling_type_flags_t sampling);
struct group *counters_load_group(const struct rig *rig, struct counter_session *session, const char *name,
                                  zet_metric_group_sampling_type_flags_t sampling);

/* Activates a group on the session's tile and opens its streamer. */
void counters_open_stream(const struct rig *rig, struct counter_session *session, struct stream *stream,
                          struct group *group, uint64_t period_ns);

/* Waits until the kernel has all the data, hands it over and closes the stream. */
void counters_drain(const struct rig *rig, struct stream *stream,
                    void (*take)(void *taker, const struct stream_batch *batch), void *taker);

/* Activates the default group for queries, beside `stalls` unless that is NULL, and makes a pool. */
struct query_pool *counters_open_queries(struct rig *rig, const struct group *stalls, bool immediate);
