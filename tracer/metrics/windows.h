/* Decides when one device's counters go to queries. A window costs the streamer its rows, so windows are
 * short, lie at random moments, and together take a small part of the time. Any thread may call
 * windows_choose() and read the atomics; the rest belongs to the device's collector. Nothing here calls the
 * driver. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WINDOWS_NONE (-1)

struct windows {
    _Atomic int group;         /* of the open window, or WINDOWS_NONE */
    _Atomic int last_group;    /* of the latest window */
    _Atomic int64_t credit_ns; /* how much longer the streamer may go without the counters */
    _Atomic bool has_rested;   /* the streamer has had its turn since the last window */
    _Atomic bool turn_due;     /* where every launch is queried: it is time for the next group */
    _Atomic bool draining;     /* that turn is overdue, and no query starts until it has come */
    bool permanent;            /* as of the last tick */
    uint64_t opened_ns, accounted_ns, rested_ns, turn_ns, turn_interval_ns;
    uint64_t patience_ns; /* how long a window waits for the launches that it was opened for */
};

/* A launch that the user has asked to have queried. */
struct window_candidate {
    uint32_t groups;  /* those that its device can query; not empty */
    uint32_t missing; /* those of them that its kernel has not been queried in */
    bool idle;        /* no query is in flight, so the group may change */
};

struct window_conditions {
    bool permanent;      /* no streamer waits for the counters */
    bool several_groups; /* there is another to take a turn */
    bool pinned;         /* a regular list holds queries */
};

void windows_init(struct windows *windows, uint64_t now_ns);

/* The group to query the launch in, or WINDOWS_NONE. Any but the open one takes a hand-over. */
int windows_choose(const struct windows *windows, const struct window_candidate *candidate);

/* After a hand-over for a window, to its group, or to WINDOWS_NONE when it ends. `was_used` is about the
 * window that was open until now. */
void windows_switch(struct windows *windows, int group, bool was_used, uint64_t now_ns);

/* After a hand-over that was asked for and could not be made, so that asking again has its price. */
void windows_refused(struct windows *windows, uint64_t now_ns);

/* Lets time pass. */
void windows_tick(struct windows *windows, const struct window_conditions *conditions, uint64_t now_ns);
