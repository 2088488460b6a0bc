/* This process's place in a parallel job, from what its launcher left in the environment. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A number that is not known is TRACE_UNKNOWN. */
struct rank {
    uint64_t world, local, world_size;
    uint64_t job;       /* the same for all ranks of one launch */
    bool job_is_unique; /* no other launch has had that `job` */
    bool may_be_alone;  /* the launcher gives no size, and nothing shows that there is another rank */

    /* The torchrun that starts this worker again after a failure, and which of its attempts this is; or 0. */
    uint64_t agent, attempt;
    bool may_restart; /* the launcher starts failed workers again, or has done so */

    uint64_t batch_job; /* of Slurm or PBS; 0 outside one */
    bool is_requeued;   /* the batch job has run before */
};

/* Where launchers are nested, the innermost one decides. */
struct rank rank_find(void);

/* A process that no launcher has started. */
struct rank rank_none(void);

/* Whether other ranks share the run, or may. */
bool rank_has_peers(const struct rank *rank);

/* Whether both lists, each valid or NULL, hold it. A process without a rank is always selected. */
bool rank_is_selected(const struct rank *rank, const char *ranks, const char *local_ranks);
