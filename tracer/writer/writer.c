/* Opens and closes the recording, and runs the thread that moves it from the ring to the file. */
#include "tracer/base/thread.h"
#include "tracer/format/file.h"
#include "tracer/writer/limit.h"
#include "tracer/writer/recover.h"
#include "tracer/writer/state.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITE_PERIOD_NS 40000000u
#define LOSS_PERIOD_NS 5000000000u
#define FLUSH_TIMEOUT_NS 10000000000u
/* Disk space that the detail leaves for the totals which follow it. */
#define TOTALS_RESERVE_BYTES (128u << 10)

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t less_or_zero(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

/* Allocates disk space ahead of the file, enough for a full ring, or else what there is. */
static void secure_disk_space(void) {
    uint64_t wanted_bytes =
        smaller(writer_state.promised_bytes + RING_BYTES, writer_state.file.max_bytes) + TOTALS_RESERVE_BYTES;
    uint64_t step_bytes = less_or_zero(wanted_bytes, writer_state.file.secured_bytes) + RING_BYTES / 4;
    while (!writer_state.file.disk_is_full && writer_state.file.secured_bytes < wanted_bytes) {
        /* A file system that cannot allocate ahead is taken on trust. */
        if (writer_state.file.secured_bytes + step_bytes <= trace_file_size_limit() &&
            (!fallocate(writer_state.file.fd, FALLOC_FL_KEEP_SIZE, (off_t)writer_state.file.secured_bytes,
                        (off_t)step_bytes) ||
             (errno != ENOSPC && errno != EDQUOT && errno != EFBIG)))
            writer_state.file.secured_bytes += step_bytes;
        else
            writer_state.file.disk_is_full = (step_bytes /= 2) < RING_BLOCK_BYTES;
    }
}

static void allow_detail(void) {
    secure_disk_space();
    uint64_t by_disk =
        writer_state.file.secured_bytes - smaller(TOTALS_RESERVE_BYTES, writer_state.file.secured_bytes / 2);
    uint64_t by_option = less_or_zero(writer_state.file.max_bytes, writer_state.file.binary_bytes);
    writer_state.allowed_bytes = smaller(by_disk, by_option);
    if (by_option <= by_disk)
        writer_state.no_room_reason = LIMIT_REACHED;
    else if (writer_state.file.disk_is_full)
        writer_state.no_room_reason = "the disk, quota or file-size limit was reached";
    if (!writer_state.full_since_ns)
        return;
    if (by_option <= by_disk || !writer_state.file.disk_is_full)
        trace_warn("the trace has reached --max-size. Only totals are kept from here on.\n"
                   "  to keep every launch: raise --max-size, or narrow the run with --kernel or --duration");
    else
        trace_warn("no room for more in %s: the disk, quota or file-size limit is reached. Only totals are "
                   "kept from here on.\n  to keep every launch: free some space, raise the limit, or choose "
                   "another disk with -o",
                   writer_state.file.directory);
}

/* The program may have closed our descriptor, and a user may have removed or emptied the file. */
static bool check_file(void) {
    struct ring *ring = writer_state.file.ring;
    struct stat status;
    if (fstat(writer_state.file.fd, &status) || status.st_dev != ring->trace_device ||
        status.st_ino != ring->trace_inode) {
        if ((writer_state.file.fd = ring_open_trace(ring)) >= 0 || errno != ENOENT)
            return writer_state.file.fd >= 0;
    } else if (status.st_nlink && (uint64_t)status.st_size >= ring->file_bytes) {
        return true;
    }
    writer_state.file.file_is_gone = true;
    writer_state.no_room_reason = "the trace file was removed";
    writer_state.allowed_bytes = 0;
    trace_warn("%s was removed or cut short while it was being written. Recording has stopped.\n"
               "  to keep a trace: leave its directory alone until the program ends",
               ring->trace_path);
    return false;
}

/* The user may rename the directory while the program runs. Linux knows where an open file is now, without
 * asking a file server. */
static void follow_renaming(void) {
    char link[48], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", writer_state.file.fd);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length <= 0 || *path != '/')
        return;
    path[length] = '\0';
    if (strcmp(path, writer_state.file.ring->trace_path) == 0)
        return;
    memcpy(writer_state.file.ring->trace_path, path, (size_t)length + 1);
    *strrchr(path, '/') = '\0';
    memcpy(writer_state.file.directory, path, (size_t)length + 1);
}

/* Gives back the disk space that was secured. */
static void drop_ring_file(void) {
    if (ftruncate(writer_state.file.fd, (off_t)writer_state.file.ring->file_bytes) == 0)
        writer_state.file.secured_bytes = writer_state.file.ring->file_bytes;
    if (*writer_state.file.ring_path)
        unlink(writer_state.file.ring_path);
    *writer_state.file.ring_path = '\0';
}

static bool write_ring_and_overflow(void) {
    struct ring *ring = writer_state.file.ring;
    if (!writer_state.file.overflow)
        writer_state.file.overflow = streams_take_overflow(ring, &writer_state.file.horizon);
    int framing_bytes = ring_drain(ring, writer_state.file.fd, writer_state.file.horizon);
    if (framing_bytes < 0)
        return false;
    writer_state.promised_bytes += (unsigned)framing_bytes;
    for (struct overflow *overflow; (overflow = writer_state.file.overflow);
         streams_free_overflow(overflow)) {
        if (!trace_file_write_chunk(writer_state.file.fd, TRACE_CHUNK_DEFINITIONS, 0, overflow->data,
                                    overflow->published, &ring->file_bytes))
            return false;
        writer_state.promised_bytes += overflow->published;
        writer_state.file.overflow = overflow->next;
    }
    return true;
}

/* A full trace gets them ever more rarely, and at last only at its end. The ring keeps them meanwhile. */
static void define_counts(struct ring *ring, bool is_flush) {
    uint64_t full_since_ns = writer_state.full_since_ns, now_ns = ring->last_seen_ns;
    uint64_t period_ns = LOSS_PERIOD_NS + (full_since_ns ? less_or_zero(now_ns, full_since_ns) / 4 : 0);
    if (!is_flush && now_ns - writer_state.file.losses_defined_ns <= period_ns)
        return;
    writer_state.file.losses_defined_ns = now_ns;
    bool is_last = is_flush && (writer_state.file.stopping || writer_state.file.is_leaving);
    if (!full_since_ns || streams_write_sums(is_last) || is_last)
        messages_define_losses(ring);
}

/* Tells whether there were any. Storing them takes long enough for the program to close the descriptor. */
static bool store_binaries(void) {
    if (!writer_state.binaries.waiting_bytes)
        return false;
    uint64_t used_bytes = writer_state.promised_bytes + writer_state.file.binary_bytes;
    writer_state.file.binary_bytes +=
        binaries_store(writer_state.file.directory, less_or_zero(writer_state.file.max_bytes, used_bytes));
    return true;
}

/* The program may close the descriptor even during the write. */
static bool write_or_reopen(void) {
    return write_ring_and_overflow() || (errno == EBADF && check_file() && write_ring_and_overflow());
}

static void write_round(bool is_flush) {
    struct ring *ring = writer_state.file.ring;
    ring->last_seen_ns = trace_now_ns();
    if (writer_state.file.file_is_gone)
        return;
    const bool is_leaving = writer_state.file.is_leaving;
    bool is_open = check_file();
    if (is_open)
        follow_renaming();
    if (store_binaries())
        is_open = is_open && check_file();
    define_counts(ring, is_flush);
    if (is_open && !is_leaving)
        allow_detail();
    writer_state.file.is_behind = !is_open || !write_or_reopen();
    if (is_leaving && is_flush && !writer_state.file.is_behind)
        drop_ring_file();
    if (writer_state.file.is_behind && !writer_state.file.file_is_gone)
        trace_warn("cannot write %s: %s. The trace is incomplete unless this passes.\n"
                   "  to avoid it: choose another disk with -o",
                   ring->trace_path, strerror(errno));
}

/* Gives back the disk space that was secured. A ring that holds unwritten records is left for recovery. */
static void finish_file(void) {
    if (!writer_state.file.is_behind &&
        !ftruncate(writer_state.file.fd, (off_t)writer_state.file.ring->file_bytes))
        close(writer_state.file.fd);
    if (*writer_state.file.ring_path && (!writer_state.file.is_behind || writer_state.file.file_is_gone))
        unlink(writer_state.file.ring_path);
}

static void *run_writer(void *unused) {
    trace_recover_rings(0, 0);
    for (;;) {
        uint32_t wakeups = writer_state.writer_wakeups, asked = writer_state.file.flushes_asked;
        bool is_last = writer_state.file.stopping;
        write_round(is_last || asked != writer_state.file.flushes_done);
        writer_state.file.is_stuck = false;
        if (is_last)
            break;
        if (atomic_exchange(&writer_state.file.flushes_done, asked) != asked)
            trace_thread_wake(&writer_state.file.rounds);
        trace_thread_sleep(&writer_state.writer_wakeups, wakeups, WRITE_PERIOD_NS);
    }
    finish_file();
    return NULL;
}

/* A process that execs keeps its pid, hence the counter. */
static int create_file(const struct trace_process *process, char path[PATH_MAX]) {
    char stem[NAME_MAX + 1];
    trace_file_stem(process, stem);
    for (unsigned attempt = 0; attempt < 10000; attempt++) {
        if (snprintf(path, PATH_MAX, "%s/%s%s%.0u" TRACE_FILE_SUFFIX, writer_state.file.directory, stem,
                     attempt ? "-" : "", attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            break;
        }
        int fd = trace_file_create(path);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

static struct ring *create_ring(void) {
    struct ring *ring = ring_create(writer_state.file.ring_path);
    if (ring)
        return ring;
    *writer_state.file.ring_path = '\0';
    trace_warn("cannot put the 8 MiB ring in %s: %s. A crash would lose the last 100 ms.\n"
               "  to keep them: set ZEPROF_RING_DIR to a local folder with room",
               ring_folder(), strerror(errno));
    return ring_create_private();
}

bool trace_open(const char *directory, uint64_t max_bytes, const struct trace_process *process) {
    char path[PATH_MAX];
    struct stat status;
    writer_state.limit.max_bytes = smaller(max_bytes, INT64_MAX);
    writer_state.file =
        (struct writer_file){.fd = -1, .max_bytes = limit_detail_bytes(writer_state.limit.max_bytes)};
    if (!realpath(directory, writer_state.file.directory) ||
        (writer_state.file.fd = create_file(process, path)) < 0 || fstat(writer_state.file.fd, &status) ||
        !(writer_state.file.ring = create_ring())) {
        trace_warn("cannot write a trace in %s: %s. The program runs unprofiled.\n"
                   "  to profile it: choose a writable directory with -o or ZEPROF_OUTPUT",
                   directory, strerror(errno));
        if (writer_state.file.fd >= 0)
            close(writer_state.file.fd);
        return false;
    }
    struct ring *ring = writer_state.file.ring;
    memcpy(ring->trace_path, path, strlen(path) + 1);
    ring->trace_device = status.st_dev;
    ring->trace_inode = status.st_ino;
    writer_state.promised_bytes = writer_state.file.secured_bytes = ring->file_bytes =
        sizeof(struct trace_file_header);
    ring->magic = RING_MAGIC;
    writer_state.ring = ring;
    trace_define_process(process);
    messages_define_early_warnings();
    write_round(true);

    int error = trace_thread_start(&writer_state.file.thread, "zeprof-writer", run_writer, NULL);
    writer_state.file.has_thread = !error;
    if (error)
        trace_warn("cannot start a thread to write the trace: %s. Past 8 MiB only totals are kept.\n"
                   "  to keep every launch: raise the limit on threads (ulimit -u)",
                   strerror(error));
    return true;
}

static void flush_without_thread(void) {
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&busy))
        return;
    write_round(true);
    atomic_flag_clear(&busy);
}

static void warn_of_stuck_disk(void) {
    writer_state.file.is_stuck = true;
    trace_warn("writing to %s has stalled for 10 s, and the program will not wait longer.\n"
               "  zeprof record, or the next run on this host, saves the rest from the ring",
               writer_state.file.directory);
}

void trace_flush(void) {
    if (!writer_state.ring || writer_state.file.is_stuck)
        return;
    if (!writer_state.file.has_thread) {
        flush_without_thread();
        return;
    }
    uint32_t asked = ++writer_state.file.flushes_asked;
    uint64_t deadline_ns = trace_now_ns() + FLUSH_TIMEOUT_NS;
    trace_thread_wake(&writer_state.writer_wakeups);
    for (uint32_t rounds;
         rounds = writer_state.file.rounds, (int32_t)(writer_state.file.flushes_done - asked) < 0;) {
        if (trace_now_ns() > deadline_ns) {
            warn_of_stuck_disk();
            return;
        }
        trace_thread_sleep(&writer_state.file.rounds, rounds, WRITE_PERIOD_NS);
    }
}

void trace_leave(void) {
    writer_state.file.is_leaving = true;
    trace_flush();
}

void trace_stay(void) {
    writer_state.file.is_leaving = false;
}

void trace_close(void) {
    if (!writer_state.ring || atomic_exchange(&writer_state.file.stopping, true))
        return;
    if (writer_state.file.has_thread) {
        trace_thread_wake(&writer_state.writer_wakeups);
        if (!trace_thread_join(writer_state.file.thread, writer_state.file.is_stuck ? 0 : FLUSH_TIMEOUT_NS))
            warn_of_stuck_disk();
    } else {
        flush_without_thread();
        finish_file();
    }
    writer_state.ring = NULL;
}
