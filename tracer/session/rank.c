#include "tracer/session/rank.h"

#include "tracer/format/file.h"
#include "tracer/session/parse.h"
#include "tracer/session/process.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define VARIABLES_MAX 3
#define ANCESTORS_MAX 64

/* In the order of preference, where the process tree does not tell which launcher is the innermost. */
enum launcher_kind {
    LAUNCHER_TORCHRUN,
    LAUNCHER_PALS,
    LAUNCHER_HYDRA,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_PMIX,
    LAUNCHER_PMI,
    LAUNCHER_SLURM,
    LAUNCHER_OTHER,
    LAUNCHER_COUNT,
};

/* Launchers nest, as mpiexec does in a Slurm job, so each takes only the variables that belong with it. */
static const struct launcher {
    const char *rank;
    const char *only_with;
    const char *local[VARIABLES_MAX], *size[VARIABLES_MAX], *job[VARIABLES_MAX];
    const char *unique;                 /* of the job's variables, the one that no two launches share */
    const char *parents[VARIABLES_MAX]; /* the names of the processes that start its ranks */
} launchers[LAUNCHER_COUNT] = {
    [LAUNCHER_TORCHRUN] = {.rank = "RANK",
                           .only_with = "TORCHELASTIC_RUN_ID",
                           .local = {"LOCAL_RANK"},
                           .size = {"WORLD_SIZE"},
                           .job = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}},
    [LAUNCHER_PALS] = {.rank = "PALS_RANKID",
                       .local = {"PALS_LOCAL_RANKID"},
                       .size = {"PMI_SIZE"},
                       .job = {"PALS_APID"},
                       .unique = "PALS_APID",
                       .parents = {"palsd"}},
    [LAUNCHER_HYDRA] = {.rank = "PMI_RANK",
                        .only_with = "MPI_LOCALRANKID",
                        .local = {"MPI_LOCALRANKID"},
                        .size = {"PMI_SIZE"},
                        .job = {"I_MPI_HYDRA_UUID", "PMI_JOBID"},
                        .unique = "I_MPI_HYDRA_UUID",
                        .parents = {"hydra_pmi_proxy"}},
    [LAUNCHER_OPEN_MPI] = {.rank = "OMPI_COMM_WORLD_RANK",
                           .local = {"OMPI_COMM_WORLD_LOCAL_RANK"},
                           .size = {"OMPI_COMM_WORLD_SIZE"},
                           .job = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
                           .unique = "OMPI_MCA_orte_precondition_transports",
                           .parents = {"orted", "prted", "prterun"}},
    [LAUNCHER_PMIX] = {.rank = "PMIX_RANK",
                       .local = {"MPI_LOCALRANKID", "SLURM_LOCALID"},
                       .size = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                       .job = {"PMIX_NAMESPACE"}},
    [LAUNCHER_PMI] = {.rank = "PMI_RANK",
                      .local = {"SLURM_LOCALID"},
                      .size = {"PMI_SIZE"},
                      .job = {"PMI_JOBID"}},
    [LAUNCHER_SLURM] = {.rank = "SLURM_PROCID",
                        .local = {"SLURM_LOCALID"},
                        .size = {"SLURM_STEP_NUM_TASKS"},
                        .job = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
                        .unique = "SLURM_STEP_ID",
                        .parents = {"slurmstepd"}},
    [LAUNCHER_OTHER] = {.rank = "RANK",
                        .local = {"LOCAL_RANK"},
                        .size = {"WORLD_SIZE"},
                        .job = {"MASTER_ADDR", "MASTER_PORT"}},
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

/* MPICH's Hydra puts no job id in the environment. But the proxy at the other end of PMI_FD was told the port
 * of its mpiexec, which is the same on every node. */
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

static bool is_present(enum launcher_kind kind) {
    const struct launcher *launcher = &launchers[kind];
    if (number_in(launcher->rank) == TRACE_UNKNOWN || (launcher->only_with && !getenv(launcher->only_with)))
        return false;
    /* A batch script has SLURM_PROCID=0 too, but no step. */
    return kind != LAUNCHER_SLURM || !getenv("SLURM_JOB_NAME") || getenv("SLURM_STEP_ID");
}

/* Whether an ancestor was started with this process's value of a variable. */
static bool shares(const char *environment, size_t size_bytes, const char *variable) {
    const char *value = variable ? getenv(variable) : NULL;
    size_t length = value ? strlen(variable) : 0;
    for (const char *at = environment; value && at < environment + size_bytes; at += strlen(at) + 1)
        if (strncmp(at, variable, length) == 0 && at[length] == '=')
            return strcmp(at + length + 1, value) == 0;
    return !value;
}

/* The launchers among `kinds`, a bit for each, whose variables the ancestor `pid` did not itself inherit. */
static unsigned launchers_set_below(int pid, unsigned kinds) {
    size_t size_bytes;
    char *environment = process_read_whole(pid, "environ", &size_bytes);
    unsigned set = 0;
    for (int kind = 0; kind < LAUNCHER_COUNT; kind++) {
        const struct launcher *launcher = &launchers[kind];
        bool is_inherited = shares(environment, size_bytes, launcher->rank) &&
                            shares(environment, size_bytes, launcher->only_with);
        for (int i = 0; i < VARIABLES_MAX; i++)
            is_inherited &= shares(environment, size_bytes, launcher->job[i]);
        set |= (unsigned)!is_inherited << kind;
    }
    free(environment);
    return set & kinds;
}

static enum launcher_kind first_of(unsigned kinds) {
    return kinds ? (enum launcher_kind)__builtin_ctz(kinds) : LAUNCHER_COUNT;
}

/* A daemon passes on a whole environment from elsewhere, with the variables of every launcher above it. */
static enum launcher_kind named_like(int pid, unsigned kinds) {
    char name[32];
    process_read(pid, "comm", name, sizeof name);
    name[strcspn(name, "\n")] = '\0';
    for (int kind = 0; kind < LAUNCHER_COUNT; kind++)
        for (int i = 0; kinds >> kind & 1 && i < VARIABLES_MAX && launchers[kind].parents[i]; i++)
            if (strcmp(name, launchers[kind].parents[i]) == 0)
                return kind;
    return first_of(kinds);
}

/* Going up the process tree, the innermost launcher's variables are the first to disappear. */
static enum launcher_kind innermost_of(unsigned kinds) {
    int pid = kinds & (kinds - 1) ? getppid() : 0;
    for (int depth = 0; pid > 0 && depth < ANCESTORS_MAX; depth++, pid = process_parent(pid)) {
        unsigned set = launchers_set_below(pid, kinds);
        if (set)
            return named_like(pid, set);
    }
    return first_of(kinds);
}

/* Scripts often copy their launcher's rank into RANK. That is a launch of its own only if its size differs.
 */
static enum launcher_kind find_launcher(enum launcher_kind *enclosing) {
    unsigned kinds = 0;
    for (int kind = 0; kind < LAUNCHER_OTHER; kind++)
        kinds |= (unsigned)is_present(kind) << kind;
    *enclosing = innermost_of(kinds);
    if (!is_present(LAUNCHER_OTHER) || *enclosing == LAUNCHER_TORCHRUN)
        return *enclosing;
    if (*enclosing == LAUNCHER_COUNT)
        return LAUNCHER_OTHER;
    uint64_t outer_size = first_number_in(launchers[*enclosing].size);
    uint64_t size = first_number_in(launchers[LAUNCHER_OTHER].size);
    bool is_copy = size == TRACE_UNKNOWN ? outer_size != 1 : size == outer_size;
    return is_copy ? *enclosing : innermost_of(1u << *enclosing | 1u << LAUNCHER_OTHER);
}

static bool is_above_zero(const char *variable) {
    uint64_t number = number_in(variable);
    return number && number != TRACE_UNKNOWN;
}

/* A restart may change the port, the size and the ranks. What stays is the agent's own temporary folder,
 * above the attempt_N folder of its workers' error files. */
static void describe_torchrun(struct rank *rank) {
    const char *file = getenv("TORCHELASTIC_ERROR_FILE");
    const char *end = file ? strstr(file, "/attempt_") : NULL;
    rank->agent = mix(end ? trace_hash(file, (size_t)(end - file)) : 1, getenv("TORCHELASTIC_RUN_ID"));
    rank->attempt = mix(end ? rank->job : 0, getenv("TORCHELASTIC_RESTART_COUNT"));
    rank->may_restart =
        is_above_zero("TORCHELASTIC_MAX_RESTARTS") || is_above_zero("TORCHELASTIC_RESTART_COUNT");
}

static void name_job(struct rank *rank, enum launcher_kind kind) {
    const struct launcher *launcher = &launchers[kind];
    rank->job_is_unique = launcher->unique && getenv(launcher->unique);
    rank->job = rank->world_size;
    for (int i = 0; i < VARIABLES_MAX && launcher->job[i]; i++)
        rank->job = mix(rank->job, getenv(launcher->job[i]));
    if (kind == LAUNCHER_HYDRA || kind == LAUNCHER_PMI)
        rank->job = mix_hydra_port(rank->job);
    /* The tasks of a job array run the same command, with the same ports, in the same folder. */
    if (!rank->job_is_unique)
        rank->job = rank->job * 31 + rank->batch_job;
}

struct rank rank_none(void) {
    return (struct rank){TRACE_UNKNOWN, TRACE_UNKNOWN, TRACE_UNKNOWN};
}

struct rank rank_find(void) {
    struct rank rank = rank_none();
    for (const char *const *variable =
             (const char *const[]){"SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID", "PBS_JOBID", NULL};
         *variable; variable++)
        rank.batch_job = mix(rank.batch_job, getenv(*variable));
    rank.is_requeued = is_above_zero("SLURM_RESTART_COUNT");
    enum launcher_kind enclosing, kind = find_launcher(&enclosing);
    if (kind == LAUNCHER_COUNT)
        return rank;
    rank.world = number_in(launchers[kind].rank);
    rank.local = first_number_in(launchers[kind].local);
    rank.world_size = first_number_in(launchers[kind].size);
    if (kind == LAUNCHER_PALS && is_present(LAUNCHER_HYDRA)) /* whose PMI_SIZE that is */
        rank.world_size = TRACE_UNKNOWN;
    if (rank.local == TRACE_UNKNOWN && enclosing != LAUNCHER_COUNT &&
        number_in(launchers[enclosing].rank) == rank.world)
        rank.local = first_number_in(launchers[enclosing].local);
    uint64_t ranks_on_node = number_in("PALS_LOCAL_SIZE");
    rank.may_be_alone = rank.world == 0 && rank.world_size == TRACE_UNKNOWN &&
                        (ranks_on_node == 1 || ranks_on_node == TRACE_UNKNOWN);
    name_job(&rank, kind);
    if (kind == LAUNCHER_TORCHRUN)
        describe_torchrun(&rank);
    return rank;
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
