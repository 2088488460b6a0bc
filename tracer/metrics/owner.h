/* The state machine that decides who has a device's counters. The streamer and queries cannot have them
 * together. It calls no driver and keeps nothing: the collector gathers the facts, and carries each decision
 * out.
 *
 *     NOBODY <-> STREAMER <-> BURST         whenever the plan or the sampler asks
 *     any of those -> QUERIES               when a launch asks for a window, or every launch is to be queried
 *     QUERIES -> QUERIES in another group   only while no query is in use
 *     QUERIES -> PARKED                     when the budget is spent and a regular list still holds a query
 *     QUERIES or PARKED -> any of the first three, once no query is in use or expected
 *     NOBODY -> PROGRAM                     when the program activates groups itself; there is no way back */
#pragma once

#include <stdbool.h>

#define OWNER_NO_GROUP (-1)

enum counter_owner {
    OWNER_NOBODY,
    OWNER_STREAMER,
    OWNER_BURST, /* the streamer, at a finer period */
    OWNER_QUERIES,
    /* No group is active, because that would slow every submission. The streamer cannot start either, because
     * the queries' pool has to live as long as their list. */
    OWNER_PARKED,
    OWNER_PROGRAM,
};

struct owner_state {
    enum counter_owner owner;
    int group; /* a place in the plan, or OWNER_NO_GROUP */
};

struct owner_facts {
    unsigned features; /* enum trace_feature bits; none while the program is taking the counters */
    bool program_has_them;
    bool queries_in_use;  /* a list holds one, or its result has yet to be read */
    bool must_park;       /* a regular list holds one, and the budget is spent */
    bool expects_queries; /* the open window is likely to get another */
    bool wants_burst;
    int asked_group;    /* a launch has asked for a window in it */
    int next_group;     /* the sampler has gone on to it */
    int first_group;    /* where every launch is queried, the one to begin with */
    int streamed_group; /* whose turn it is in the streamer */
};

struct owner_state owner_next(struct owner_state state, const struct owner_facts *facts);

/* The group of the query window that is open in this state, or OWNER_NO_GROUP. */
static inline int owner_window(struct owner_state state) {
    return state.owner == OWNER_QUERIES || state.owner == OWNER_PARKED ? state.group : OWNER_NO_GROUP;
}

const char *owner_name(enum counter_owner owner);
