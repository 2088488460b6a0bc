/* The parts of `zeprof ctl`. `directory` is a trace that is being recorded. Main thread only. */
#pragma once

#include "report/read/recorded_file.h"

/* Sends a command, and waits until every live process has obeyed it. False after a message. */
bool ctl_send(const char *directory, const char *command, uint64_t timeout_ns);

/* Shows the definitions of each file that can be read to `visit`, one file at a time. */
void ctl_visit_files(const char *directory, void (*visit)(const struct recorded_file *file, void *context),
                     void *context);

struct ctl_request {
    const char *directory;
    uint64_t timeout_ns;
    const char *format, *output; /* as given, or NULL */
};

/* Both return the exit status. */
int ctl_status(const struct ctl_request *request);
int ctl_capture(const struct ctl_request *request, uint64_t duration_ns);
