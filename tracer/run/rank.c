#include "tracer/run/rank.h"

#include "tracer/run/parse.h"
#include "tracer/run/process.h"
#include "tracer/trace/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define VARIABLES_MAX 4

/* Launchers nest, as mpiexec does in a Slurm job, so each takes only the variables that belong with it. */
static const struct launcher {
    const char *rank;
    const char *only_with;
    const char *local[VARIABLES_MAX], *size[VARIABLES_MAX], *job[VARIABLES_MAX];
} launchers[] = {
    /* torchrun's workers inherit the one rank that srun or mpiexec gave to their parent. */
    {"RANK", "TORCHELASTIC_RUN_ID", {"LOCAL_RANK"}, {"WORLD_SIZE"}, {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {"PALS_RANKID", NULL, {"PALS_LOCAL_RANKID"}, {"PMI_SIZE"}, {"PALS_APID"}},
    {"PMIX_RANK",
     NULL,
     {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"},
     {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK", NULL, {"MPI_LOCALRANKID", "SLURM_LOCALID"}, {"PMI_SIZE"}, {"PMI_JOBID"}},
    {"OMPI_COMM_WORLD_RANK", NULL, {"OMPI_COMM_WORLD_LOCAL_RANK"}, {"OMPI_COMM_WORLD_SIZE"}, {NULL}},
    {"SLURM_PROCID", NULL, {"SLURM_LOCALID"}, {"SLURM_STEP_NUM_TASKS"}, {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"RANK", NULL, {"LOCAL_RANK"}, {"WORLD_SIZE"}, {"MASTER_ADDR", "MASTER_PORT"}},
};

static uint64_t number_in(const char *variable) {
    const char *text = getenv(variable);
    uint64_t number;
    return text && parse_count(text, &number) && number <= INT_MAX ? number : TRACE_UNKNOWN;
}

static uint64_t first_number_in(const char *const variables[VARIABLES_MAX]) {
    uint64_t number = TRACE_UNKNOWN;
    for (int i = 0; i < VARIABLES_MAX && variables[i] && number == TRACE_UNKNOWN; i++)
        number = number_in(variables[i]);
    return number;
}

static uint64_t mix(uint64_t hash, const char *text) {
    return hash * 31 + (text ? trace_hash(text, strlen(text)) : 0);
}

/* Hydra, the launcher of MPICH and Intel MPI, puts no job id in the environment. But the proxy at the other
 * end of PMI_FD was told the port of its mpiexec, which is the same on every node. */
static uint64_t mix_hydra_port(uint64_t hash) {
    uint64_t fd = number_in("PMI_FD");
    struct ucred proxy;
    socklen_t size_bytes = sizeof proxy;
    if (fd == TRACE_UNKNOWN || getsockopt((int)fd, SOL_SOCKET, SO_PEERCRED, &proxy, &size_bytes) != 0)
        return hash;
    char words[1024];
    size_t length = process_read(proxy.pid, "cmdline", words, sizeof words);
    static const char option[] = "--control-port";
    const char *found = memmem(words, length, option, sizeof option);
    return found ? mix(hash, strrchr(found + sizeof option, ':')) : hash;
}

static bool launched_by(const struct launcher *launcher) {
    if (number_in(launcher->rank) == TRACE_UNKNOWN || (launcher->only_with && !getenv(launcher->only_with)))
        return false;
    /* A batch script has SLURM_PROCID=0 too, but no step. */
    return strcmp(launcher->rank, "SLURM_PROCID") != 0 || !getenv("SLURM_JOB_NAME") ||
           getenv("SLURM_STEP_ID");
}

struct rank rank_find(void) {
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        const struct launcher *launcher = &launchers[i];
        if (!launched_by(launcher))
            continue;
        struct rank rank = {.world = number_in(launcher->rank),
                            .local = first_number_in(launcher->local),
                            .world_size = first_number_in(launcher->size)};
        rank.job = mix_hydra_port(rank.world_size);
        for (int j = 0; j < VARIABLES_MAX && launcher->job[j]; j++)
            rank.job = mix(rank.job, getenv(launcher->job[j]));
        return rank;
    }
    return (struct rank){TRACE_UNKNOWN, TRACE_UNKNOWN, TRACE_UNKNOWN, 0};
}

bool rank_has_peers(const struct rank *rank) {
    return rank->world != TRACE_UNKNOWN && rank->world_size != 1;
}

static bool holds(const char *list, uint64_t number) {
    bool listed = true;
    if (list && number != TRACE_UNKNOWN)
        parse_ranks(list, number, &listed);
    return listed;
}

bool rank_is_selected(const struct rank *rank, const char *ranks, const char *local_ranks) {
    return holds(ranks, rank->world) && holds(local_ranks, rank->local);
}
