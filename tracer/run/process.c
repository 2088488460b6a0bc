#include "tracer/run/process.h"

#include "tracer/trace/trace.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t start_ns;

size_t process_read(int pid, const char *name, char *text, size_t size_bytes) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size_bytes - 1);
    if (fd >= 0)
        close(fd);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return (size_t)length;
}

void process_mark_start(void) {
    start_ns = trace_now_ns();
}

static const char *command_line(void) {
    static char words[4096];
    size_t length = process_read(getpid(), "cmdline", words, sizeof words);
    while (length > 0 && !words[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!words[i])
            words[i] = ' ';
    return words;
}

struct trace_process process_describe(void) {
    static char host[HOST_NAME_MAX + 1];
    gethostname(host, sizeof host - 1);
    struct trace_process process = {
        .pid = (uint64_t)getpid(),
        .parent_pid = (uint64_t)getppid(),
        .host = host,
        .command = command_line(),
        .tool_version = ZEPROF_VERSION,
        .origin = TRACE_ORIGIN_RECORDED,
    };
    process.realtime_ns = clock_now_ns(CLOCK_REALTIME);
    process.raw_ns = trace_now_ns();
    process.monotonic_ns = clock_now_ns(CLOCK_MONOTONIC);
    /* Another library's constructor may start Level Zero before ours has run. */
    process.start_ns = start_ns ? start_ns : process.raw_ns;
    return process;
}

bool process_has_program_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return true;
    bool found = false;
    for (struct dirent *task; !found && (task = readdir(tasks));) {
        int thread = atoi(task->d_name);
        char name[32];
        if (thread > 0 && thread != getpid() && process_read(thread, "comm", name, sizeof name))
            found = strncmp(name, "zeprof", strlen("zeprof")) != 0;
    }
    closedir(tasks);
    return found;
}
