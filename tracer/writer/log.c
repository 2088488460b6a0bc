/* The file is opened for each line. So zeprof holds no descriptor that the program could close or inherit,
 * and a crash loses no line. Each line is one appending write, so the lines of several processes do not mix.
 */
#include "tracer/writer/log.h"

#include "tracer/writer/state.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINE_MAX_BYTES 1536
#define LINES_ALWAYS_LOGGED 64
#define FILE_MAX_BYTES (64 << 20)

_Atomic bool trace_log_on;

/* Without O_NONBLOCK, a pipe that nobody reads would stop the program. */
static int open_log(void) {
    return open(writer_inherited.log.path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                0666);
}

static bool is_full(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size >= FILE_MAX_BYTES;
}

/* NULL, or why the file cannot be the log. */
static const char *choose_file(const char *name) {
    char folder[PATH_MAX] = "";
    if (*name != '/' && !getcwd(folder, sizeof folder))
        return strerror(errno);
    if (snprintf(writer_inherited.log.path, sizeof writer_inherited.log.path, "%s%s%s", folder,
                 *folder ? "/" : "", name) >= (int)sizeof writer_inherited.log.path)
        return strerror(ENAMETOOLONG);
    const int fd = open_log();
    if (fd < 0)
        return strerror(errno);
    const bool full = is_full(fd);
    close(fd);
    return full ? "it has reached its limit of 64 MiB" : NULL;
}

void trace_log_start(void) {
    static atomic_flag started = ATOMIC_FLAG_INIT;
    const char *name = secure_getenv(TRACE_LOG_VARIABLE);
    if (atomic_flag_test_and_set(&started) || !name || !*name)
        return;
    const int saved_errno = errno;
    const char *problem = choose_file(name);
    if (problem) {
        trace_warn("there will be no log in %s: %s\n  to have one: set " TRACE_LOG_VARIABLE
                   " to a new file in a folder that you may write",
                   name, problem);
        unsetenv(TRACE_LOG_VARIABLE);
    } else {
        if (*name != '/')
            setenv(TRACE_LOG_VARIABLE, writer_inherited.log.path, true);
        gethostname(writer_inherited.log.host, sizeof writer_inherited.log.host - 1);
        atomic_store_explicit(&trace_log_on, true, memory_order_release); /* pairs with trace_log_is_on() */
    }
    errno = saved_errno;
}

static void append(const char *line, size_t size_bytes) {
    static const char last_line[] = "The log ends here, at its limit of 64 MiB.\n";
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    const int fd = open_log();
    if (fd >= 0) {
        if (is_full(fd)) {
            trace_log_on = false;
        } else {
            messages_write(fd, line, size_bytes);
            if (is_full(fd))
                messages_write(fd, last_line, sizeof last_line - 1);
        }
        close(fd);
    }
    pthread_setcancelstate(cancelling, NULL);
}

void trace_log_line(_Atomic uint64_t *uses, const char *format, ...) {
    const uint64_t use = uses ? ++*uses : 1;
    if (!trace_log_is_on() || (use > LINES_ALWAYS_LOGGED && (use & (use - 1))))
        return;
    const int saved_errno = errno;
    char line[LINE_MAX_BYTES];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int length = snprintf(line, sizeof line, "%ld.%06ld %s %d/%ld ", now.tv_sec, now.tv_nsec / 1000,
                          writer_inherited.log.host, getpid(), syscall(SYS_gettid));
    if (use > LINES_ALWAYS_LOGGED)
        length +=
            snprintf(line + length, sizeof line - (size_t)length, "(%" PRIu64 " such lines so far) ", use);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, arguments);
    va_end(arguments);
    char *end = line;
    for (; *end; end++)
        if ((unsigned char)*end < ' ' || *end == 0x7f)
            *end = *end == '\n' ? ' ' : '?';
    *end++ = '\n';
    append(line, (size_t)(end - line));
    errno = saved_errno;
}
