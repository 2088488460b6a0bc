#include "tracer/session/process.h"

#include "tracer/base/thread.h"
#include "tracer/session/secrets.h"
#include "tracer/session/state.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMAND_MAX_BYTES 4096

static int open_entry(int pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

size_t process_read(int pid, const char *name, char *text, size_t size_bytes) {
    int fd = open_entry(pid, name);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size_bytes - 1);
    if (fd >= 0)
        close(fd);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return (size_t)length;
}

char *process_read_whole(int pid, const char *name, size_t *size_bytes) {
    char *text = NULL;
    *size_bytes = 0;
    int fd = open_entry(pid, name);
    if (fd < 0)
        return NULL;
    for (size_t step_bytes = 16384;; step_bytes = *size_bytes) {
        char *larger = realloc(text, *size_bytes + step_bytes + 1);
        if (!larger)
            break;
        text = larger;
        ssize_t length = read(fd, text + *size_bytes, step_bytes);
        *size_bytes += length > 0 ? (size_t)length : 0;
        text[*size_bytes] = '\0';
        if (length <= 0)
            break;
    }
    close(fd);
    return text;
}

/* In /proc/PID/stat, the state and the parent follow the name, which may hold any character. */
static const char *after_name(int pid, char *text, size_t size_bytes) {
    process_read(pid, "stat", text, size_bytes);
    const char *end = strrchr(text, ')');
    return end && strlen(end) > 4 ? end + 2 : "? 0";
}

char process_state(int pid) {
    char text[128];
    return *after_name(pid, text, sizeof text);
}

int process_parent(int pid) {
    char text[128];
    return (int)strtol(after_name(pid, text, sizeof text) + 1, NULL, 10);
}

void process_mark_start(void) {
    session_state.start_ns = trace_now_ns();
}

const char *process_command_line(void) {
    /* A password in a URL is known only by what follows it, so more is read than is kept. */
    static char words[2 * COMMAND_MAX_BYTES], line[COMMAND_MAX_BYTES];
    size_t length = process_read(getpid(), "cmdline", words, sizeof words);
    while (length > 0 && !words[length - 1])
        length--;
    secrets_mask(words, length, line, sizeof line);
    return line;
}

struct trace_process process_describe(void) {
    static char host[HOST_NAME_MAX + 1];
    gethostname(host, sizeof host - 1);
    struct trace_process process = {
        .pid = (uint64_t)getpid(),
        .parent_pid = (uint64_t)getppid(),
        .host = host,
        .command = process_command_line(),
        .tool_version = ZEPROF_VERSION,
        .origin = TRACE_ORIGIN_RECORDED,
    };
    process.realtime_ns = clock_now_ns(CLOCK_REALTIME);
    process.raw_ns = trace_now_ns();
    process.monotonic_ns = clock_now_ns(CLOCK_MONOTONIC);
    /* Another library's constructor may start Level Zero before ours has run. */
    process.start_ns = session_state.start_ns ? session_state.start_ns : process.raw_ns;
    return process;
}

/* Threads are counted, since a name proves nothing, and without a descriptor, since none may be free. */
bool process_has_program_threads(void) {
    /* Linux lists the main thread until the process ends, but takes its working directory when it exits. */
    char byte;
    if (readlink("/proc/self/cwd", &byte, 1) >= 0 || errno != ENOENT)
        return true;
    struct trace_thread_counts before = trace_thread_counts();
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) != 0)
        return true;
    /* The folder has a link for each thread, and two more. One of ours may have ended meanwhile. */
    return tasks.st_nlink != 2 + 1 + before.started - before.ended ||
           trace_thread_counts().ended != before.ended;
}
