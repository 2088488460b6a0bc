#include "tracer/session/run_folder.h"

#include "tracer/format/file.h"
#include "tracer/session/contents.h"
#include "tracer/session/output_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SLOTS_FORMAT "ranks.%u"
#define AGENT_PREFIX "agent."
#define LIFE_PREFIX "alive."
#define ACK_PATTERN OUTPUT_DIR_ACK_PREFIX "+([0-9])"
/* A file server walks all locks of a file for each new one. */
#define RANKS_PER_LIFE_FILE 256
/* Long enough for a file server whose clock is off. */
#define CLAIM_ABANDONED_S 3600
#define NAME_BYTES 64

/* False if there is no such file. */
static bool read_text(int folder, const char *name, char *text, size_t size_bytes) {
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size_bytes - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static int create_new(int folder, const char *name) {
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static bool write_and_close(int fd, const char *text) {
    bool written = trace_file_write(fd, text, strlen(text), 0);
    int error = errno;
    close(fd);
    errno = error;
    return written;
}

static bool is_id(const char *text) {
    return strspn(text, "0123456789abcdef") == 16 && text[16] == ' ' &&
           strcmp(text + strspn(text, "0123456789abcdef "), "\n") == 0;
}

struct run_id run_folder_read_id(int folder) {
    char text[128], *at = text;
    read_text(folder, RUN_FOLDER_ID_FILE, text, sizeof text);
    if (!is_id(text))
        return (struct run_id){0};
    struct run_id id = {.launch = strtoull(at, &at, 16)};
    id.generation = (unsigned)strtoul(at, &at, 10);
    id.pass = (unsigned)strtoul(at, &at, 10);
    id.replaced_launch = strtoull(at, &at, 16);
    id.batch_job = strtoull(at, &at, 16);
    return id;
}

static bool is_ack_file(int folder, const char *name, void *unused) {
    struct stat status;
    return fnmatch(ACK_PATTERN, name, FNM_EXTMATCH) == 0 &&
           fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_size == 0;
}

/* The id is written before any command, so it is read after looking for them. */
bool run_folder_is_users(int folder) {
    char text[128];
    read_text(folder, OUTPUT_DIR_CONTROL_FILE, text, sizeof text);
    bool has_commands = *text;
    return read_text(folder, RUN_FOLDER_ID_FILE, text, sizeof text) ? *text && !is_id(text) : has_commands;
}

int run_folder_lock(int folder) {
    return create_new(folder, RUN_FOLDER_CLAIM_FILE);
}

bool run_folder_lock_is_abandoned(int folder) {
    struct stat status;
    return fstatat(folder, RUN_FOLDER_CLAIM_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (!S_ISREG(status.st_mode) || time(NULL) - status.st_mtime > CLAIM_ABANDONED_S);
}

void run_folder_unlock(int folder) {
    int error = errno;
    unlinkat(folder, RUN_FOLDER_CLAIM_FILE, 0);
    errno = error;
}

bool run_folder_commit(int folder, int claim_fd, const struct run_id *id, bool has_slots) {
    run_folder_remove_control_files(folder);
    char text[128], slots[NAME_BYTES];
    snprintf(text, sizeof text, "%016" PRIx64 " %u %u %" PRIx64 " %" PRIx64 "\n", id->launch, id->generation,
             id->pass, id->replaced_launch, id->batch_job);
    snprintf(slots, sizeof slots, SLOTS_FORMAT, id->generation);
    if (has_slots)
        mkdirat(folder, slots, 0755);
    if (!write_and_close(claim_fd, text) ||
        renameat(folder, RUN_FOLDER_CLAIM_FILE, folder, RUN_FOLDER_ID_FILE) != 0)
        return false;
    if (id->generation > 1)
        run_folder_remove_slots(folder, id->generation - 1);
    return true;
}

static bool remove_entry(int folder, const char *name, void *unused) {
    return unlinkat(folder, name, 0) == 0;
}

static bool remove_ack_file(int folder, const char *name, void *unused) {
    return is_ack_file(folder, name, NULL) && remove_entry(folder, name, NULL);
}

void run_folder_remove_control_files(int folder) {
    unlinkat(folder, OUTPUT_DIR_CONTROL_FILE, 0);
    contents_visit(folder, ".", OUTPUT_DIR_ACK_PREFIX "*", SIZE_MAX, remove_ack_file, NULL);
}

static void name_slot(char name[NAME_BYTES], unsigned generation, const char *prefix, uint64_t number) {
    snprintf(name, NAME_BYTES, SLOTS_FORMAT "/%s%" PRIu64, generation, prefix, number);
}

enum slot_state run_folder_look_at_slot(int folder, unsigned generation, enum slot_kind kind, uint64_t slot,
                                        uint64_t occupant) {
    char name[NAME_BYTES], text[32];
    name_slot(name, generation, kind == SLOT_OF_AGENT ? AGENT_PREFIX : "", slot);
    if (!read_text(folder, name, text, sizeof text))
        return SLOT_FREE;
    return !*text ? SLOT_IN_CHANGE : strtoull(text, NULL, 16) == occupant ? SLOT_MINE : SLOT_OTHERS;
}

enum slot_state run_folder_take_slot(int folder, unsigned generation, enum slot_kind kind, uint64_t slot,
                                     uint64_t occupant) {
    char name[NAME_BYTES], text[32];
    name_slot(name, generation, kind == SLOT_OF_AGENT ? AGENT_PREFIX : "", slot);
    snprintf(text, sizeof text, "%016" PRIx64 "\n", occupant);
    int fd = create_new(folder, name);
    if (fd < 0)
        return errno == EEXIST ? run_folder_look_at_slot(folder, generation, kind, slot, occupant)
                               : SLOT_FREE;
    if (write_and_close(fd, text))
        return SLOT_MINE;
    unlinkat(folder, name, 0);
    return SLOT_FREE;
}

size_t run_folder_count_ranks(int folder, unsigned generation, size_t enough) {
    char slots[NAME_BYTES];
    snprintf(slots, sizeof slots, SLOTS_FORMAT, generation);
    return contents_visit(folder, slots, "[0-9]*", enough, NULL, NULL);
}

static bool remove_slot(int folder, const char *name, void *unused) {
    return fnmatch("?(" AGENT_PREFIX "|" LIFE_PREFIX ")+([0-9])", name, FNM_EXTMATCH) == 0 &&
           remove_entry(folder, name, NULL);
}

void run_folder_remove_slots(int folder, unsigned generation) {
    char slots[NAME_BYTES];
    snprintf(slots, sizeof slots, SLOTS_FORMAT, generation);
    contents_visit(folder, slots, "*", SIZE_MAX, remove_slot, NULL);
    unlinkat(folder, slots, AT_REMOVEDIR);
}

static int open_life_file(int folder, unsigned generation, uint64_t index, int flags) {
    char name[NAME_BYTES];
    name_slot(name, generation, LIFE_PREFIX, index);
    return openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

void run_folder_show_life(int folder, unsigned generation, uint64_t rank) {
    int fd = open_life_file(folder, generation, rank / RANKS_PER_LIFE_FILE, O_RDONLY | O_CREAT);
    if (fd < 0)
        return;
    /* Leave the standard descriptors free, in case the program runs with one closed. */
    int kept = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = (off_t)rank, .l_len = 1};
    if (kept >= 0 && fcntl(kept, F_SETLK, &lock) != 0)
        close(kept);
}

/* Closes `fd`. A length of 0 is the whole file. */
static bool is_locked(int fd, uint64_t start, uint64_t length) {
    if (fd < 0)
        return false;
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)length};
    bool locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return locked;
}

static bool shows_life(int folder, const char *name, void *unused) {
    return is_locked(openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), 0, 0);
}

bool run_folder_only_others_live(int folder, unsigned generation, uint64_t rank) {
    char slots[NAME_BYTES];
    snprintf(slots, sizeof slots, SLOTS_FORMAT, generation);
    return !is_locked(open_life_file(folder, generation, rank / RANKS_PER_LIFE_FILE, O_RDWR), rank, 1) &&
           contents_visit(folder, slots, LIFE_PREFIX "*", 1, shows_life, NULL);
}
