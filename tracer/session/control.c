#include "tracer/session/control.h"

#include "tracer/format/file.h"
#include "tracer/session/output_dir.h"
#include "tracer/session/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file server walks all locks of a file for each new one. */
#define RANKS_PER_ACK_FILE 256
#define PERIOD_NS_PER_RANK 500000u
#define PERIOD_MAX_NS 20000000000u
/* A job whose launcher gives no size is taken to be this large, or four times the rank if that is more. */
#define UNKNOWN_SIZE_MIN 2000
#define OWN_BYTES_START (UINT64_C(1) << 60)
#define LINE_MAX_BYTES (CONTROL_COMMAND_MAX_BYTES + 32)

static bool set_lock(int fd, int command, short type, uint64_t start, uint64_t length) {
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, command, &lock) == 0;
}

/* The program may have closed our descriptor, and be using its number. */
static bool still_has_ack_file(const struct control_listener *listener) {
    struct stat status;
    return listener->ack_fd >= 0 && fstat(listener->ack_fd, &status) == 0 &&
           status.st_ino == listener->ack_inode;
}

static int open_ack_file(const char *directory, const struct trace_process *process, int flags) {
    char name[32];
    snprintf(name, sizeof name, OUTPUT_DIR_ACK_PREFIX "%" PRIu64,
             process->rank == TRACE_UNKNOWN ? 0 : process->rank / RANKS_PER_ACK_FILE);
    return output_dir_open_run_file(directory, name, flags);
}

static uint64_t own_byte_of(const struct trace_process *process) {
    const uint64_t identity[] = {trace_hash(process->host, strlen(process->host)), process->pid,
                                 process->start_ns};
    return OWN_BYTES_START + trace_hash(identity, sizeof identity) % OWN_BYTES_START;
}

void control_listen(struct control_listener *listener, const char *directory,
                    const struct trace_process *process) {
    *listener = (struct control_listener){.directory = directory, .ack_fd = -1};
    int fd = open_ack_file(directory, process, O_RDONLY | O_CREAT);
    if (fd < 0)
        return;
    /* Leave the standard descriptors free, in case the program runs with one closed. */
    listener->ack_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    struct stat status;
    if (fstat(listener->ack_fd, &status) == 0)
        listener->ack_inode = status.st_ino;
    set_lock(listener->ack_fd, F_SETLK, F_RDLCK, own_byte_of(process), 1);
    control_acknowledge(listener);
}

uint64_t control_period_ns(const struct rank *rank) {
    if (!rank_has_peers(rank))
        return 0;
    uint64_t size = rank->world_size;
    if (size == TRACE_UNKNOWN)
        size = 4 * rank->world > UNKNOWN_SIZE_MIN ? 4 * rank->world : UNKNOWN_SIZE_MIN;
    return size * PERIOD_NS_PER_RANK < PERIOD_MAX_NS ? size * PERIOD_NS_PER_RANK : PERIOD_MAX_NS;
}

/* Takes no descriptor from the program, and makes a network file system ask its server. */
static bool has_grown(const struct control_listener *listener) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/" OUTPUT_DIR_RUN_FOLDER "/" OUTPUT_DIR_CONTROL_FILE, listener->directory);
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_SIZE, &status) == 0 &&
           status.stx_size > listener->position;
}

bool control_receive(struct control_listener *listener,
                     void (*obey)(const char *command, uint64_t realtime_ns)) {
    int fd = has_grown(listener)
                 ? output_dir_open_run_file(listener->directory, OUTPUT_DIR_CONTROL_FILE, O_RDONLY)
                 : -1;
    if (fd < 0)
        return false;
    uint64_t first_position = listener->position;
    char line[LINE_MAX_BYTES], *end, *command;
    for (ssize_t length; (length = pread(fd, line, sizeof line, (off_t)listener->position)) > 0 &&
                         (end = memchr(line, '\n', (size_t)length));) {
        listener->position += (uint64_t)(end + 1 - line);
        *end = '\0';
        uint64_t realtime_ns = strtoull(line, &command, 10);
        obey(command + (*command == ' '), realtime_ns);
    }
    close(fd);
    return listener->position != first_position;
}

void control_acknowledge(const struct control_listener *listener) {
    if (still_has_ack_file(listener) && set_lock(listener->ack_fd, F_SETLK, F_RDLCK, listener->position, 1) &&
        listener->position)
        set_lock(listener->ack_fd, F_SETLK, F_UNLCK, 0, listener->position);
}

void control_close(struct control_listener *listener) {
    if (still_has_ack_file(listener))
        close(listener->ack_fd);
    listener->ack_fd = -1;
}

bool control_send(const char *directory, const char *command, uint64_t *position) {
    char line[LINE_MAX_BYTES];
    int length = snprintf(line, sizeof line, "%" PRIu64 " %.*s\n", clock_now_ns(CLOCK_REALTIME),
                          CONTROL_COMMAND_MAX_BYTES, command);
    int fd = output_dir_open_run_file(directory, OUTPUT_DIR_CONTROL_FILE, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return false;
    errno = ENOSPC;
    bool written = write(fd, line, (size_t)length) == length;
    *position = (uint64_t)lseek(fd, 0, SEEK_CUR);
    return close(fd) == 0 && written;
}

static enum control_progress check_file(const char *directory, const char *name, uint64_t position,
                                        int *pid) {
    int fd = output_dir_open_run_file(directory, name, O_RDWR);
    if (fd < 0)
        return errno == ENOENT ? CONTROL_NONE_BEHIND : CONTROL_UNKNOWN;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = (off_t)position};
    bool answered = fcntl(fd, F_GETLK, &lock) == 0;
    close(fd);
    *pid = lock.l_pid;
    return !answered ? CONTROL_UNKNOWN : lock.l_type == F_UNLCK ? CONTROL_NONE_BEHIND : CONTROL_SOME_BEHIND;
}

enum control_progress control_check(const char *directory, uint64_t position, int *pid) {
    int fd = output_dir_open_run_folder(directory);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return CONTROL_UNKNOWN;
    }
    enum control_progress progress = CONTROL_NONE_BEHIND;
    for (struct dirent *entry; progress == CONTROL_NONE_BEHIND && (entry = readdir(folder));)
        if (strncmp(entry->d_name, OUTPUT_DIR_ACK_PREFIX, strlen(OUTPUT_DIR_ACK_PREFIX)) == 0)
            progress = check_file(directory, entry->d_name, position, pid);
    closedir(folder);
    return progress;
}

enum control_presence control_find(const char *directory, const struct trace_process *process) {
    int fd = open_ack_file(directory, process, O_RDWR);
    if (fd < 0)
        return errno == ENOENT ? CONTROL_ABSENT : CONTROL_PRESENCE_UNKNOWN;
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)own_byte_of(process), .l_len = 1};
    bool answered = fcntl(fd, F_GETLK, &lock) == 0;
    close(fd);
    return !answered ? CONTROL_PRESENCE_UNKNOWN : lock.l_type == F_UNLCK ? CONTROL_ABSENT : CONTROL_PRESENT;
}
