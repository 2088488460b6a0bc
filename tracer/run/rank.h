/* This process's place in a parallel job, from what its launcher left in the environment. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A number that is not known is TRACE_UNKNOWN. */
struct rank {
    uint64_t world, local, world_size;
    uint64_t job; /* the same for all ranks of one launch; most launchers make it differ between launches */
};

struct rank rank_find(void);

/* Whether other ranks share the run. */
bool rank_has_peers(const struct rank *rank);

/* Whether both lists, each valid or NULL, hold it. A process without a rank is always selected. */
bool rank_is_selected(const struct rank *rank, const char *ranks, const char *local_ranks);
