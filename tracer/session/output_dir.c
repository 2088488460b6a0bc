#include "tracer/session/output_dir.h"

#include "tracer/format/file.h"
#include "tracer/session/contents.h"
#include "tracer/session/process.h"
#include "tracer/session/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARRIVAL_PREFIX "arriving."
#define NAME_SUFFIX ".zeprof"
#define CLAIM_PATIENCE_NS 60000000000u
#define DEFAULT_NAMES_MAX 1000000
#define VANISHINGS_MAX 5

enum join_result {
    JOINED,
    TAKEN,       /* by another run */
    USERS_FILES, /* are in the way */
    BUSY,        /* someone is claiming it: try again */
    ABANDONED,   /* someone began to, and will not finish */
    FAILED,
};

struct attempt {
    const struct output_dir_request *request;
    struct output_dir *output_dir;
    uint64_t launch;
    bool is_output; /* the user has named this directory */
    bool force, append;
    bool was_replaced; /* another launch has removed this one's run */
    int directory, run_folder;
    char users_file[NAME_MAX + 1];
};

static void close_keeping_errno(int fd) {
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
}

/* Passes `fd` on if this user owns it, and nobody else may write to it. */
static int only_if_ours(int fd, mode_t type) {
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 0022) &&
                   (status.st_mode & S_IFMT) == type))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool holds_traces(int directory) {
    return contents_count_traces(directory, 1);
}

/* Whether the launcher says that this process repeats one of the run `id`. */
static bool is_restart(const struct attempt *attempt, const struct run_id *id) {
    const struct rank *rank = attempt->request->rank;
    if (rank->agent && run_folder_look_at_slot(attempt->run_folder, id->generation, SLOT_OF_AGENT,
                                               rank->agent, rank->attempt) == SLOT_OTHERS)
        return true;
    return rank->is_requeued && rank->batch_job == id->batch_job && attempt->is_output && !attempt->force &&
           !attempt->append;
}

/* For a rank whose slot is taken. Its job is under way if no rerun can have the same name, or if other ranks
 * are still running; --force must not remove their files either. */
static bool is_under_way(const struct attempt *attempt, const struct run_id *id) {
    const struct rank *rank = attempt->request->rank;
    return attempt->is_output && !attempt->append &&
           ((rank->job_is_unique && !attempt->force) ||
            run_folder_only_others_live(attempt->run_folder, id->generation, rank->world));
}

static enum join_result join(const struct attempt *attempt, const struct run_id *id) {
    const struct rank *rank = attempt->request->rank;
    struct output_dir *output_dir = attempt->output_dir;
    bool restarts = id->generation && is_restart(attempt, id);
    if (!id->generation || (id->launch != attempt->launch && !restarts))
        return TAKEN;
    enum slot_state slot = rank_has_peers(rank)
                               ? run_folder_take_slot(attempt->run_folder, id->generation, SLOT_OF_RANK,
                                                      rank->world, attempt->request->origin)
                               : SLOT_MINE;
    if (slot == SLOT_IN_CHANGE && !restarts)
        return BUSY;
    bool repeats = slot == SLOT_OTHERS && !restarts;
    if (repeats && !is_under_way(attempt, id))
        return TAKEN;
    /* The slot may have been free only because a peer has just replaced that run. */
    if (run_folder_read_id(attempt->run_folder).generation != id->generation)
        return BUSY;

    if (rank->agent)
        run_folder_take_slot(attempt->run_folder, id->generation, SLOT_OF_AGENT, rank->agent, rank->attempt);
    if (rank_has_peers(rank) && attempt->is_output)
        run_folder_show_life(attempt->run_folder, id->generation, rank->world);
    if (repeats)
        snprintf(output_dir->problem, sizeof output_dir->problem,
                 "rank %" PRIu64 " of this job has started again, and adds to the run in %s", rank->world,
                 output_dir->path);
    output_dir->launch = id->launch;
    output_dir->pass = id->pass;
    return JOINED;
}

/* With the lock held as `claim_fd`, which it closes: makes the directory this launch's. */
static enum join_result found_run(struct attempt *attempt, const struct run_id *old, int claim_fd) {
    const struct rank *rank = attempt->request->rank;
    bool has_changed = run_folder_read_id(attempt->run_folder).generation != old->generation;
    if (has_changed ||
        (attempt->force && contents_find_users_trace(attempt->directory, attempt->users_file))) {
        close(claim_fd);
        return has_changed ? BUSY : USERS_FILES;
    }
    if (attempt->force)
        contents_remove_run(attempt->directory);
    struct run_id id = {.launch = attempt->launch,
                        .generation = old->generation + 1,
                        .pass = attempt->append && holds_traces(attempt->directory) ? old->pass + 1 : 0,
                        .replaced_launch = attempt->force ? old->launch : 0,
                        .batch_job = rank->batch_job};
    return run_folder_commit(attempt->run_folder, claim_fd, &id, rank_has_peers(rank) || rank->agent)
               ? JOINED
               : FAILED;
}

static enum join_result join_or_found(struct attempt *attempt) {
    bool had_traces = holds_traces(attempt->directory);
    struct run_id id = run_folder_read_id(attempt->run_folder);
    enum join_result outcome = join(attempt, &id);
    if (outcome != TAKEN)
        return outcome;
    attempt->was_replaced = attempt->request->rank->job_is_unique && id.launch != attempt->launch &&
                            id.replaced_launch == attempt->launch;
    if (attempt->was_replaced || ((id.generation || had_traces) && !attempt->force && !attempt->append))
        return TAKEN;
    if (run_folder_is_users(attempt->run_folder)) {
        strcpy(attempt->users_file, OUTPUT_DIR_RUN_FOLDER);
        return USERS_FILES;
    }

    int claim_fd = run_folder_lock(attempt->run_folder);
    if (claim_fd < 0)
        return errno != EEXIST                                     ? FAILED
               : run_folder_lock_is_abandoned(attempt->run_folder) ? ABANDONED
                                                                   : BUSY;
    outcome = found_run(attempt, &id, claim_fd);
    if (outcome != JOINED) {
        run_folder_unlock(attempt->run_folder);
        return outcome;
    }
    attempt->output_dir->first = true;
    id = run_folder_read_id(attempt->run_folder);
    return join(attempt, &id);
}

static enum join_result wait_for_turn(struct attempt *attempt) {
    uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + CLAIM_PATIENCE_NS;
    enum join_result outcome;
    for (useconds_t pause_us = 1000;
         (outcome = join_or_found(attempt)) == BUSY && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns;) {
        usleep(pause_us);
        pause_us += pause_us < 200000 ? pause_us : 0;
    }
    return outcome;
}

/* A link is followed only if the user or root made it, and the directory must be the user's. */
static int open_directory(const char *path, bool created) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return -1;
    bool link = S_ISLNK(status.st_mode);
    if (link && status.st_uid != geteuid() && status.st_uid != 0) {
        errno = EPERM;
        return -1;
    }
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (link ? 0 : O_NOFOLLOW));
    if (fd < 0 || created || (fstat(fd, &status) == 0 && status.st_uid == geteuid()))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static enum join_result enter(struct attempt *attempt) {
    bool may_found = !holds_traces(attempt->directory) || attempt->force || attempt->append;
    if (may_found && (faccessat(attempt->directory, ".", W_OK, AT_EACCESS) != 0 ||
                      (mkdirat(attempt->directory, OUTPUT_DIR_RUN_FOLDER, 0755) != 0 && errno != EEXIST)))
        return FAILED;
    attempt->run_folder = open_folder(attempt->directory, OUTPUT_DIR_RUN_FOLDER);
    if (attempt->run_folder < 0)
        return errno == ENOENT && !may_found ? TAKEN : FAILED;
    enum join_result outcome = wait_for_turn(attempt);
    close_keeping_errno(attempt->run_folder);
    return outcome;
}

/* `existed` tells a failure of this one name from a failure of its parent. A directory may vanish at any
 * step, when the run that left it empty ends. */
static enum join_result try_path(struct attempt *attempt, bool *existed) {
    struct output_dir *output_dir = attempt->output_dir;
    for (int vanishings = 0;; vanishings++) {
        output_dir->created = mkdir(output_dir->path, 0755) == 0;
        *existed = !output_dir->created && errno == EEXIST;
        if (!output_dir->created && !*existed)
            return FAILED;
        attempt->directory = open_directory(output_dir->path, output_dir->created);
        enum join_result outcome = attempt->directory < 0 ? FAILED : enter(attempt);
        close_keeping_errno(attempt->directory);
        if (outcome != FAILED || errno != ENOENT || vanishings == VANISHINGS_MAX)
            return outcome;
    }
}

static enum join_result try_output(struct attempt *attempt) {
    const char *output = attempt->request->settings->output, *base = attempt->request->base;
    int folder_length = *output == '/' ? 0 : (int)(strrchr(base, '/') + 1 - base);
    char *path = attempt->output_dir->path;
    int length = snprintf(path, PATH_MAX, "%.*s%s", folder_length, base, output);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return FAILED;
    }
    /* With a slash at its end, a link would look like a directory. */
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    attempt->is_output = true;
    attempt->force = attempt->request->settings->force;
    attempt->append = attempt->request->settings->append && !attempt->force;
    bool existed;
    return try_path(attempt, &existed);
}

static enum join_result try_numbered_names(struct attempt *attempt, const char *stem) {
    attempt->is_output = attempt->force = attempt->append = false;
    for (unsigned number = 1; number <= DEFAULT_NAMES_MAX; number++) {
        if (snprintf(attempt->output_dir->path, PATH_MAX, "%s.%u" NAME_SUFFIX, stem, number) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return FAILED;
        }
        bool existed;
        enum join_result outcome = try_path(attempt, &existed);
        if (outcome == JOINED || (outcome == FAILED && !existed))
            return outcome;
    }
    return TAKEN;
}

static uint64_t launch_of(const struct output_dir_request *request) {
    if (!rank_has_peers(request->rank))
        return request->origin;
    /* Ranks that are left out take no slot, so another selection must be another launch. */
    const char *lists[] = {request->settings->ranks, request->settings->local_ranks};
    uint64_t launch = request->rank->job;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        launch = launch * 31 + (lists[i] ? trace_hash(lists[i], strlen(lists[i])) : 0);
    return launch;
}

static void explain(const struct attempt *attempt, enum join_result outcome) {
    const char *file = "", *cause = errno == EPERM ? "it belongs to another user" : strerror(errno);
    const char *remedy = "choose another place with --output DIR (ZEPROF_OUTPUT)";
    if (outcome == TAKEN) {
        cause = "it holds another run";
        remedy = "--force replaces that run, and --append adds to it (ZEPROF_FORCE=1, ZEPROF_APPEND=1)";
    } else if (outcome == USERS_FILES) {
        file = attempt->users_file;
        cause = " is in the way, and zeprof did not put it there";
        remedy = "move that, or choose another place with --output DIR (ZEPROF_OUTPUT)";
    } else if (outcome == BUSY || outcome == ABANDONED) {
        cause = "another process began to claim it and did not finish";
        remedy = "if none is running, remove the folder " OUTPUT_DIR_RUN_FOLDER " in it";
    }
    struct output_dir *output_dir = attempt->output_dir;
    snprintf(output_dir->problem, sizeof output_dir->problem, "cannot record in %s: %s%s\n  %s",
             output_dir->path, file, cause, remedy);
}

/* Records beside the directory that the user named, or else under the default name. */
static bool divert(struct attempt *attempt) {
    struct output_dir *output_dir = attempt->output_dir;
    char stem[PATH_MAX];
    size_t length = (size_t)snprintf(stem, sizeof stem, "%s", output_dir->path),
           suffix_length = strlen(NAME_SUFFIX);
    if (length > suffix_length && strcmp(stem + length - suffix_length, NAME_SUFFIX) == 0)
        stem[length - suffix_length] = '\0';
    output_dir->first = false;
    if (try_numbered_names(attempt, stem) != JOINED &&
        try_numbered_names(attempt, attempt->request->base) != JOINED)
        return false;
    output_dir->diverted = true;
    char *remedy = output_dir->first ? strrchr(output_dir->problem, '\n') : output_dir->problem;
    remedy = remedy ? remedy : output_dir->problem;
    *remedy = '\0';
    if (output_dir->first)
        snprintf(remedy, (size_t)(output_dir->problem + sizeof output_dir->problem - remedy),
                 "\n  the job may be under way, so it goes on, and is recorded in %s", output_dir->path);
    return true;
}

bool output_dir_claim(const struct output_dir_request *request, struct output_dir *output_dir) {
    *output_dir = (struct output_dir){0};
    struct attempt attempt = {.request = request, .output_dir = output_dir, .launch = launch_of(request)};
    const char *output = request->settings->output;
    enum join_result outcome = output ? try_output(&attempt) : try_numbered_names(&attempt, request->base);
    if (outcome == JOINED)
        return true;
    explain(&attempt, outcome);
    /* All ranks find the same files in the way, so none has started. Any other trouble may be one rank's. */
    const struct rank *rank = request->rank;
    output_dir->is_under_way = request->is_under_way || rank->may_restart || rank->is_requeued ||
                               attempt.was_replaced ||
                               (rank_has_peers(rank) && outcome != TAKEN && outcome != USERS_FILES);
    return output_dir->is_under_way && output && divert(&attempt);
}

bool output_dir_reserve(const char *path, uint64_t launch, unsigned pass, struct reservation *reservation) {
    snprintf(reservation->name, sizeof reservation->name, ARRIVAL_PREFIX "%016" PRIx64, trace_file_unique());
    close_keeping_errno(output_dir_open_run_file(path, reservation->name, O_RDONLY | O_CREAT));
    char name[PATH_MAX + sizeof OUTPUT_DIR_RUN_FOLDER];
    snprintf(name, sizeof name, "%s/" OUTPUT_DIR_RUN_FOLDER, path);
    int run_folder = open_folder(AT_FDCWD, name);
    struct run_id id = run_folder_read_id(run_folder);
    /* --append leaves the earlier passes in place. */
    bool is_there = id.generation && (id.launch == launch || id.pass > pass);
    close_keeping_errno(run_folder);
    return is_there;
}

void output_dir_end_reservation(const char *path, const struct reservation *reservation) {
    int run_folder = *reservation->name ? output_dir_open_run_folder(path) : -1;
    if (run_folder >= 0)
        unlinkat(run_folder, reservation->name, 0);
    close_keeping_errno(run_folder);
}

/* The id goes first. A process that arrives now either has left its mark by then, or misses the id and claims
 * the directory anew. */
static void remove_if_unused(const struct output_dir *output_dir, int directory, int run_folder,
                             unsigned generation) {
    if (holds_traces(directory) ||
        renameat(run_folder, RUN_FOLDER_ID_FILE, run_folder, RUN_FOLDER_CLAIM_FILE) != 0)
        return;
    if (contents_visit(run_folder, ".", ARRIVAL_PREFIX "*", 1, NULL, NULL) || holds_traces(directory)) {
        renameat(run_folder, RUN_FOLDER_CLAIM_FILE, run_folder, RUN_FOLDER_ID_FILE);
        return;
    }
    run_folder_remove_slots(run_folder, generation);
    run_folder_unlock(run_folder);
    unlinkat(directory, OUTPUT_DIR_RUN_FOLDER, AT_REMOVEDIR);
    if (output_dir->created)
        rmdir(output_dir->path);
}

void output_dir_release(const struct output_dir *output_dir) {
    int run_folder = output_dir_open_run_folder(output_dir->path);
    if (run_folder < 0)
        return;
    int directory = open_folder(run_folder, "..");
    struct run_id id = run_folder_read_id(run_folder);
    if (directory >= 0 && id.launch == output_dir->launch) {
        run_folder_remove_control_files(run_folder);
        remove_if_unused(output_dir, directory, run_folder, id.generation);
    }
    close_keeping_errno(directory);
    close(run_folder);
}

size_t output_dir_count_traces(const char *path) {
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t count = contents_count_traces(directory, SIZE_MAX);
    close_keeping_errno(directory);
    return count;
}

bool output_dir_has_one_rank(const char *path) {
    int run_folder = output_dir_open_run_folder(path);
    bool has_one = run_folder >= 0 &&
                   run_folder_count_ranks(run_folder, run_folder_read_id(run_folder).generation, 2) == 1;
    close_keeping_errno(run_folder);
    return has_one;
}

int output_dir_open_run_folder(const char *path) {
    char name[PATH_MAX + sizeof OUTPUT_DIR_RUN_FOLDER];
    snprintf(name, sizeof name, "%s/" OUTPUT_DIR_RUN_FOLDER, path);
    return only_if_ours(open_folder(AT_FDCWD, name), S_IFDIR);
}

int output_dir_open_run_file(const char *path, const char *name, int flags) {
    int folder = output_dir_open_run_folder(path);
    if (folder < 0)
        return -1;
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    close_keeping_errno(folder);
    return only_if_ours(fd, S_IFREG);
}
