/* Decides when one device's counters go to queries, and which launches those take. A window costs the
 * streamer its rows and the program a hand-over, so windows are short and live on a budget.
 * Any thread may call windows_choose(); the rest belongs to the device's collector. Calls no driver. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WINDOWS_NONE (-1)
#define WINDOWS_QUOTAS 256

struct windows {
    _Atomic int group;       /* of the open window, or WINDOWS_NONE */
    _Atomic int last_group;  /* of the latest window */
    _Atomic uint32_t serial; /* counts windows */
    _Atomic bool young;      /* it still takes kernels that have counters already */
    _Atomic bool affordable; /* the budget allows a window for a kernel that has none */
    _Atomic bool turn_due;   /* it is time to look at all kernels again, in the next group */
    _Atomic bool draining;   /* the turn is overdue, and no query starts until it has come */
    _Atomic uint64_t quotas[WINDOWS_QUOTAS];
    bool permanent; /* as of the last tick */
    int64_t credit_ns;
    uint64_t opened_ns, accounted_ns, turn_ns, turn_interval_ns;
};

struct window_candidate {
    uint32_t groups;  /* those that its device can query; not empty */
    uint32_t missing; /* those of them that its kernel has not been queried in */
    uint32_t shape;
    bool insists; /* the user asked for this very launch */
    bool idle;    /* no query is in flight, so the group may change */
};

struct window_conditions {
    bool permanent;      /* no streamer waits for the counters */
    bool several_groups; /* there is another to take a turn */
    bool pinned;         /* a regular list holds queries */
};

void windows_init(struct windows *windows, uint64_t now_ns);

/* The group to query a launch in, or WINDOWS_NONE. Any but the open one takes a hand-over. */
int windows_choose(struct windows *windows, const struct window_candidate *candidate);

/* After a hand-over for a window, to its group, or to WINDOWS_NONE when it ends. */
void windows_switch(struct windows *windows, int group, uint64_t now_ns);

/* After one that was asked for and could not be made, so that asking again has its price. */
void windows_refused(struct windows *windows, uint64_t now_ns);

/* Lets time pass. */
void windows_tick(struct windows *windows, const struct window_conditions *conditions, uint64_t now_ns);
