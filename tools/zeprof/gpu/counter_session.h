/* One tile's counters in the hands of a command that runs no program: list, monitor and doctor.
 * A session belongs to one thread. Nothing here writes to the trace. */
#pragma once

#include "tracer/metrics/failure_reason.h"
#include "tracer/metrics/stream.h"

/* All zero but for `tile` before the first use. */
struct counter_session {
    const struct ze_device *tile;
    struct election election;
    struct catalog catalog;
    ze_context_handle_t context;
    int listing_error;             /* errno after the groups were listed */
    struct failure_reason failure; /* why the last call failed */
};

/* Wins the tile's election. */
bool counter_session_win(struct counter_session *session);

/* Enables metrics and loads the catalog, once. Without the election, the stall group may be missing. */
bool counter_session_list(struct counter_session *session);

/* After counter_session_list(): loads a group. Free it with free(), once it is no longer active. */
struct group *counter_session_group(struct counter_session *session, const char *name,
                                    zet_metric_group_sampling_type_flags_t sampling);

/* Either group may be NULL. */
bool counter_session_activate(struct counter_session *session, const struct group *counters,
                              const struct group *stalls);

/* For an active group. */
bool counter_session_stream(struct counter_session *session, struct stream *stream, struct group *group,
                            uint64_t period_ns);
bool counter_session_prime(struct counter_session *session, const struct group *group);

/* With its streams closed: deactivates, and lets others have the tile. The session may be used again. */
void counter_session_release(struct counter_session *session);
