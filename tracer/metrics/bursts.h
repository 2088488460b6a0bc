/* Decides when one device's streamer runs at a finer period, so that kernels of a few hundred microseconds
 * have rows inside them. A burst makes the program wait for next to nothing, but its rows cost CPU time and
 * room in the trace, so bursts are brief. They belong to the device's collector, and nothing here calls the
 * driver. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The driver rounds this down, to 41 us on a Max GPU and 53 us on an Arc B580. */
#define BURSTS_PERIOD_NS 56000u

/* All zero before the first use. */
struct bursts {
    bool is_on;
    uint64_t changed_ns; /* when the latest one began or ended */
    uint64_t rested_ns, shared_due_ns, shared_interval_ns, accounted_ns;
    int64_t spent_ns;
};

struct burst_conditions {
    bool streams;   /* the streamer has the counters */
    bool is_needed; /* by this process's kernels */
    bool is_shared; /* other processes of the run depend on these rows, and their needs are not known */
};

/* Lets time pass, and returns whether a burst has just ended. */
bool bursts_tick(struct bursts *bursts, const struct burst_conditions *conditions, uint64_t now_ns);
