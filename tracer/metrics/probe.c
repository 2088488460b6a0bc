#include "tracer/metrics/probe.h"

#include "tracer/ze/device.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A node's ranks all start their drivers at once, which can take seconds. */
#define PATIENCE_MS 20000

static _Noreturn void try_driver(int answer) {
    const int nowhere = open("/dev/null", O_RDWR);
    answer = fcntl(answer, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int standard = STDIN_FILENO; nowhere >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(nowhere, standard);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const bool works = setenv("ZET_ENABLE_METRICS", "1", 1) == 0 && ze_api_load() &&
                       ze_devices_discover() == ZE_RESULT_SUCCESS && ze_device_count() > 0;
    _exit(works && write(answer, "", 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool probe_metrics_variable(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    const pid_t child = fork();
    if (child == 0)
        try_driver(ends[1]);
    close(ends[1]);
    struct pollfd answer = {.fd = ends[0], .events = POLLIN};
    const bool works =
        child > 0 && TEMP_FAILURE_RETRY(poll(&answer, 1, PATIENCE_MS)) > 0 && (answer.revents & POLLIN);
    close(ends[0]);
    if (child > 0 && answer.revents) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    } else if (child > 0) {
        /* It hangs in the driver, where even a kill may not reach it: so no waiting. */
        kill(child, SIGKILL);
    }
    return works;
}
