#include "tracer/run/directory.h"

#include "tracer/run/process.h"
#include "tracer/trace/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The run that has the directory. A new one is written as CLAIM_FILE, which is thus also the lock. */
#define ID_FILE "id"
#define CLAIM_FILE "claim"
/* A folder with a file for each rank that has joined. It tells a rerun from a launcher that names no job. */
#define SEATS_FORMAT "ranks.%u"

#define CLAIM_PATIENCE_NS 60000000000u
/* Long enough for a file server whose clock is off. */
#define CLAIM_ABANDONED_S 3600
#define DEFAULT_NAMES_MAX 1000000

struct run_id {
    uint64_t launch;
    unsigned generation; /* 0: no run has been here */
    unsigned pass;
};

enum outcome {
    JOINED,
    TAKEN,     /* by another run */
    BUSY,      /* someone is claiming it: try again */
    ABANDONED, /* someone began to, and will not finish */
    FAILED,
};

struct attempt {
    const struct claim_request *request;
    struct claim *claim;
    uint64_t launch;
    bool force, append;
    int directory, run_folder;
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

/* Counts the entries of a folder that match `pattern`, up to `enough`, and removes them if told to. */
static size_t sweep(int parent, const char *name, const char *pattern, size_t enough, bool remove) {
    int fd = open_folder(parent, name);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_keeping_errno(fd);
        return 0;
    }
    size_t count = 0;
    for (struct dirent *entry; count < enough && (entry = readdir(folder));) {
        if (fnmatch(pattern, entry->d_name, 0) != 0)
            continue;
        count++;
        if (remove)
            unlinkat(fd, entry->d_name, 0);
    }
    closedir(folder);
    return count;
}

static void remove_matching(int parent, const char *name, const char *pattern) {
    sweep(parent, name, pattern, SIZE_MAX, true);
}

static bool holds_traces(int directory) {
    return sweep(directory, ".", "*" TRACE_FILE_SUFFIX, 1, false);
}

static void read_text(int folder, const char *name, char *text, size_t size_bytes) {
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size_bytes - 1);
    text[length < 0 ? 0 : length] = '\0';
    close_keeping_errno(fd);
}

static int create_new(int folder, const char *name) {
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static bool write_and_close(int fd, const char *text) {
    bool written = trace_file_write(fd, text, strlen(text), 0);
    close_keeping_errno(fd);
    return written;
}

static struct run_id read_id(int run_folder) {
    char text[64], *at = text;
    read_text(run_folder, ID_FILE, text, sizeof text);
    struct run_id id = {.launch = strtoull(at, &at, 16)};
    id.generation = (unsigned)strtoul(at, &at, 10);
    id.pass = (unsigned)strtoul(at, &at, 10);
    return id;
}

static enum outcome take_seat(const struct attempt *attempt, unsigned generation) {
    char name[64], origin[32], occupant[32];
    snprintf(name, sizeof name, SEATS_FORMAT "/%" PRIu64, generation, attempt->request->rank->world);
    snprintf(origin, sizeof origin, "%016" PRIx64 "\n", attempt->request->origin);
    int fd = create_new(attempt->run_folder, name);
    if (fd >= 0)
        return write_and_close(fd, origin) ? JOINED : FAILED;
    if (errno != EEXIST)
        return errno == ENOENT ? BUSY : FAILED;
    read_text(attempt->run_folder, name, occupant, sizeof occupant);
    return !*occupant ? BUSY : strcmp(occupant, origin) == 0 ? JOINED : TAKEN;
}

static enum outcome join(const struct attempt *attempt, const struct run_id *id) {
    if (!id->generation || id->launch != attempt->launch)
        return TAKEN;
    attempt->claim->pass = id->pass;
    if (!rank_has_peers(attempt->request->rank))
        return JOINED;
    enum outcome outcome = take_seat(attempt, id->generation);
    /* The seat may have been free only because a peer has just replaced that run. */
    return outcome == JOINED && read_id(attempt->run_folder).generation != id->generation ? BUSY : outcome;
}

static void remove_control_files(int run_folder) {
    unlinkat(run_folder, DIRECTORY_CONTROL_FILE, 0);
    remove_matching(run_folder, ".", DIRECTORY_ACK_PREFIX "*");
}

static void remove_seats(int run_folder, unsigned generation) {
    char seats[32];
    snprintf(seats, sizeof seats, SEATS_FORMAT, generation);
    remove_matching(run_folder, seats, "[0-9]*");
    unlinkat(run_folder, seats, AT_REMOVEDIR);
}

/* With the lock held as `claim_fd`: makes the directory this launch's, which also releases the lock. */
static bool found_run(const struct attempt *attempt, const struct run_id *old, int claim_fd) {
    if (attempt->force) {
        remove_matching(attempt->directory, ".", "*" TRACE_FILE_SUFFIX);
        remove_matching(attempt->directory, TRACE_BINARY_FOLDER, "????????????????.bin");
    }
    remove_control_files(attempt->run_folder);
    unsigned pass = attempt->append && holds_traces(attempt->directory) ? old->pass + 1 : 0;

    char id[64], seats[32];
    snprintf(id, sizeof id, "%016" PRIx64 " %u %u\n", attempt->launch, old->generation + 1, pass);
    snprintf(seats, sizeof seats, SEATS_FORMAT, old->generation + 1);
    if (rank_has_peers(attempt->request->rank))
        mkdirat(attempt->run_folder, seats, 0755);
    if (!write_and_close(claim_fd, id) ||
        renameat(attempt->run_folder, CLAIM_FILE, attempt->run_folder, ID_FILE) != 0)
        return false;
    remove_seats(attempt->run_folder, old->generation);
    return true;
}

static bool claim_is_abandoned(int run_folder) {
    struct stat status;
    return fstatat(run_folder, CLAIM_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (!S_ISREG(status.st_mode) || time(NULL) - status.st_mtime > CLAIM_ABANDONED_S);
}

static enum outcome join_or_found(const struct attempt *attempt) {
    bool had_traces = holds_traces(attempt->directory);
    struct run_id id = read_id(attempt->run_folder);
    enum outcome outcome = join(attempt, &id);
    if (outcome != TAKEN || ((id.generation || had_traces) && !attempt->force && !attempt->append))
        return outcome;

    int claim_fd = create_new(attempt->run_folder, CLAIM_FILE);
    if (claim_fd < 0)
        return errno != EEXIST ? FAILED : claim_is_abandoned(attempt->run_folder) ? ABANDONED : BUSY;
    if (read_id(attempt->run_folder).generation != id.generation) {
        close(claim_fd);
        outcome = BUSY;
    } else if (found_run(attempt, &id, claim_fd)) {
        attempt->claim->first = true;
        id = read_id(attempt->run_folder);
        return join(attempt, &id);
    } else {
        outcome = FAILED;
    }
    int error = errno;
    unlinkat(attempt->run_folder, CLAIM_FILE, 0);
    errno = error;
    return outcome;
}

static enum outcome wait_for_turn(const struct attempt *attempt) {
    uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + CLAIM_PATIENCE_NS;
    enum outcome outcome;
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

static enum outcome enter(struct attempt *attempt) {
    bool may_found = !holds_traces(attempt->directory) || attempt->force || attempt->append;
    if (may_found && (faccessat(attempt->directory, ".", W_OK, AT_EACCESS) != 0 ||
                      (mkdirat(attempt->directory, DIRECTORY_RUN_FOLDER, 0755) != 0 && errno != EEXIST)))
        return FAILED;
    attempt->run_folder = open_folder(attempt->directory, DIRECTORY_RUN_FOLDER);
    if (attempt->run_folder < 0)
        return errno == ENOENT ? TAKEN : FAILED;
    enum outcome outcome = wait_for_turn(attempt);
    close_keeping_errno(attempt->run_folder);
    return outcome;
}

/* `existed` tells a failure of this one name from a failure of its parent. */
static enum outcome try_path(struct attempt *attempt, bool *existed) {
    struct claim *claim = attempt->claim;
    claim->created = mkdir(claim->path, 0755) == 0;
    *existed = !claim->created && errno == EEXIST;
    if (!claim->created && !*existed)
        return FAILED;
    attempt->directory = open_directory(claim->path, claim->created);
    if (attempt->directory < 0)
        return FAILED;
    enum outcome outcome = enter(attempt);
    close_keeping_errno(attempt->directory);
    return outcome;
}

static enum outcome try_output(struct attempt *attempt) {
    const char *output = attempt->request->settings->output, *base = attempt->request->base;
    int folder_length = *output == '/' ? 0 : (int)(strrchr(base, '/') + 1 - base);
    char *path = attempt->claim->path;
    int length = snprintf(path, PATH_MAX, "%.*s%s", folder_length, base, output);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return FAILED;
    }
    /* With a slash at its end, a link would look like a directory. */
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    attempt->force = attempt->request->settings->force;
    attempt->append = attempt->request->settings->append && !attempt->force;
    bool existed;
    return try_path(attempt, &existed);
}

static enum outcome try_default_names(struct attempt *attempt) {
    for (unsigned number = 1; number <= DEFAULT_NAMES_MAX; number++) {
        if (snprintf(attempt->claim->path, PATH_MAX, "%s.%u.zeprof", attempt->request->base, number) >=
            PATH_MAX) {
            errno = ENAMETOOLONG;
            return FAILED;
        }
        bool existed;
        enum outcome outcome = try_path(attempt, &existed);
        if (outcome == JOINED || (outcome == FAILED && !existed))
            return outcome;
    }
    return TAKEN;
}

static uint64_t launch_of(const struct claim_request *request) {
    if (!rank_has_peers(request->rank))
        return request->origin;
    /* Ranks that are left out take no seat, so another selection must be another launch. */
    const char *lists[] = {request->settings->ranks, request->settings->local_ranks};
    uint64_t launch = request->rank->job;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        launch = launch * 31 + (lists[i] ? trace_hash(lists[i], strlen(lists[i])) : 0);
    return launch;
}

bool directory_claim(const struct claim_request *request, struct claim *claim) {
    *claim = (struct claim){0};
    struct attempt attempt = {.request = request, .claim = claim, .launch = launch_of(request)};
    enum outcome outcome = request->settings->output ? try_output(&attempt) : try_default_names(&attempt);
    const char *cause = errno == EPERM ? "it belongs to another user" : strerror(errno);
    const char *remedy = "choose another place with --output DIR (ZEPROF_OUTPUT)";
    if (outcome == TAKEN) {
        cause = "it holds another run";
        remedy = "--force replaces that run, and --append adds to it (ZEPROF_FORCE=1, ZEPROF_APPEND=1)";
    } else if (outcome == BUSY || outcome == ABANDONED) {
        cause = "another process began to claim it and did not finish";
        remedy = "if none is running, remove the folder " DIRECTORY_RUN_FOLDER " in it";
    }
    if (outcome != JOINED)
        snprintf(claim->problem, sizeof claim->problem, "cannot record in %s: %s\n  %s", claim->path, cause,
                 remedy);
    return outcome == JOINED;
}

void directory_release(const struct claim *claim) {
    int run_folder = directory_open_run_folder(claim->path);
    if (run_folder < 0)
        return;
    remove_control_files(run_folder);
    int directory = open_folder(run_folder, "..");
    if (directory >= 0 && !holds_traces(directory)) {
        unlinkat(run_folder, ID_FILE, 0);
        unlinkat(directory, DIRECTORY_RUN_FOLDER, AT_REMOVEDIR);
        if (claim->created)
            rmdir(claim->path);
    }
    close_keeping_errno(directory);
    close(run_folder);
}

size_t directory_count_traces(const char *path) {
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t count = sweep(directory, ".", "*" TRACE_FILE_SUFFIX, SIZE_MAX, false);
    close_keeping_errno(directory);
    return count;
}

int directory_open_run_folder(const char *path) {
    char name[PATH_MAX + sizeof DIRECTORY_RUN_FOLDER];
    snprintf(name, sizeof name, "%s/" DIRECTORY_RUN_FOLDER, path);
    return only_if_ours(open_folder(AT_FDCWD, name), S_IFDIR);
}

int directory_open_run_file(const char *path, const char *name, int flags) {
    int folder = directory_open_run_folder(path);
    if (folder < 0)
        return -1;
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    close_keeping_errno(folder);
    return only_if_ours(fd, S_IFREG);
}
