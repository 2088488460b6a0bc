/* Elects one process of the host to collect a tile's counters, since the kernel allows only one stream of
 * each kind, and even listing the groups opens one. An election belongs to one thread. */
#pragma once

#include "tracer/ze/device.h"

#include <sys/types.h>

/* All zero before the first use. */
struct election {
    bool opened, won;
    int file;
    pid_t holder;     /* after a lost round; 0 if it lives in another pid namespace */
    off_t run_length; /* stands for the name of the run */
    bool same_run;    /* the holder gave the same run name */
};

/* Never waits. Where no lock file can be had everybody wins, and the driver refuses all but the first. */
bool election_enter(struct election *election, const struct ze_device *tile, const char *run_name);

/* For the winner: whether a process of its run has lost, and so depends on what the winner records. */
bool election_has_dependents(const struct election *election);

/* Lets another process win. Also right in the child of a fork. */
void election_leave(struct election *election);
