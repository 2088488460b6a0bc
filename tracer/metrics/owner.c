#include "tracer/metrics/owner.h"

#include "tracer/metrics/plan.h"

/* The group that queries should have, now that none is in use, or OWNER_NO_GROUP. */
static int next_window(struct owner_state state, const struct owner_facts *facts) {
    const int open = state.owner == OWNER_QUERIES ? state.group : OWNER_NO_GROUP;
    if (!(facts->features & TRACE_FEATURE_QUERY))
        return OWNER_NO_GROUP;
    if (facts->asked_group != OWNER_NO_GROUP)
        return facts->asked_group;
    if (plan_queries_every_launch(facts->features))
        return open != OWNER_NO_GROUP ? open : facts->first_group;
    if (open != OWNER_NO_GROUP && facts->next_group != OWNER_NO_GROUP)
        return facts->next_group;
    return facts->expects_queries ? open : OWNER_NO_GROUP;
}

struct owner_state owner_next(struct owner_state state, const struct owner_facts *facts) {
    if (owner_window(state) != OWNER_NO_GROUP && facts->queries_in_use)
        return facts->must_park ? (struct owner_state){OWNER_PARKED, state.group} : state;
    if (facts->program_has_them)
        return (struct owner_state){OWNER_PROGRAM, OWNER_NO_GROUP};
    const int window = next_window(state, facts);
    if (window != OWNER_NO_GROUP)
        return (struct owner_state){OWNER_QUERIES, window};
    if (facts->features & TRACE_FEATURE_STREAM)
        return (struct owner_state){facts->wants_burst ? OWNER_BURST : OWNER_STREAMER, facts->streamed_group};
    return (struct owner_state){OWNER_NOBODY, OWNER_NO_GROUP};
}

const char *owner_name(enum counter_owner owner) {
    static const char *const names[] = {
        [OWNER_NOBODY] = "nobody",   [OWNER_STREAMER] = "the streamer", [OWNER_BURST] = "a burst",
        [OWNER_QUERIES] = "queries", [OWNER_PARKED] = "parked queries", [OWNER_PROGRAM] = "the program"};
    return names[owner];
}
