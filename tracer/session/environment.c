#include "tracer/session/environment.h"

#include "tracer/session/process.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define EXEC_US 30000
#define TICKET_VARIABLE "ZEPROF_RUN"
#define PROGRAM_NAME_MAX 200

void environment_new_ticket(struct run_ticket *ticket, const char *program) {
    *ticket = (struct run_ticket){.pass = ENVIRONMENT_UNCLAIMED, .slot = TRACE_UNKNOWN};
    ticket->start_realtime_ns = clock_now_ns(CLOCK_REALTIME);
    if (getrandom(&ticket->origin, sizeof ticket->origin, GRND_NONBLOCK) != sizeof ticket->origin)
        ticket->origin = ticket->start_realtime_ns ^ (uint64_t)getpid() << 40;

    /* The program may change its working directory before it uses Level Zero. */
    if (!getcwd(ticket->path, sizeof ticket->path - PROGRAM_NAME_MAX - 1))
        strcpy(ticket->path, ".");
    const char *name = basename(program);
    name += strspn(name, "-.");
    size_t length = strcmp(ticket->path, "/") == 0 ? 0 : strlen(ticket->path);
    snprintf(ticket->path + length, sizeof ticket->path - length, "/%.*s", PROGRAM_NAME_MAX,
             *name ? name : "program");
}

bool environment_read_ticket(struct run_ticket *ticket) {
    char *at = getenv(TICKET_VARIABLE);
    if (!at)
        return false;
    ticket->origin = strtoull(at, &at, 16);
    ticket->start_realtime_ns = strtoull(at + (*at == ':'), &at, 10);
    ticket->pass = (int)strtol(at + (*at == ':'), &at, 10);
    ticket->launch = strtoull(at + (*at == ':'), &at, 16);
    ticket->slot = strtoull(at + (*at == ':'), &at, 16);
    ticket->program_pid = (int)strtol(at + (*at == ':'), &at, 10);
    if (*at++ != ':' || !strchr(at, '/') || strlen(at) >= sizeof ticket->path)
        return false;
    memcpy(ticket->path, at, strlen(at) + 1);
    return true;
}

static int look_for_member(const struct run_ticket *ticket) {
    char entry[64];
    int length = snprintf(entry, sizeof entry, TICKET_VARIABLE "=%016" PRIx64 ":", ticket->origin), found = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *process; processes && !found && (process = readdir(processes));) {
        int pid = (int)strtol(process->d_name, NULL, 10);
        size_t size_bytes;
        char *variables = pid ? process_read_whole(pid, "environ", &size_bytes) : NULL;
        found = variables && memmem(variables, size_bytes, entry, (size_t)length) ? pid : 0;
        free(variables);
    }
    if (processes)
        closedir(processes);
    return found;
}

/* A process shows no variables in the middle of an exec, which is where a launcher's last worker often is. */
int environment_find_member(const struct run_ticket *ticket) {
    int found = look_for_member(ticket);
    if (found)
        return found;
    usleep(EXEC_US);
    return look_for_member(ticket);
}

void environment_export(const struct run_ticket *ticket, const char *library) {
    if (ticket) {
        char text[PATH_MAX + 128];
        snprintf(text, sizeof text, "%016" PRIx64 ":%" PRIu64 ":%d:%" PRIx64 ":%" PRIx64 ":%d:%s",
                 ticket->origin, ticket->start_realtime_ns, ticket->pass, ticket->launch, ticket->slot,
                 ticket->program_pid, ticket->path);
        setenv(TICKET_VARIABLE, text, true);
    }
    const char *tracing = getenv("ZE_ENABLE_TRACING_LAYER");
    if (!tracing || strcmp(tracing, "1") != 0)
        setenv("ZE_ENABLE_TRACING_LAYER", "1", true);
    /* Another ITT collector that the user has chosen stays. ITT calls only the groups of functions named. */
    if (library && !getenv("INTEL_LIBITTNOTIFY64")) {
        setenv("INTEL_LIBITTNOTIFY64", library, true);
        setenv("INTEL_ITTNOTIFY_GROUPS", "control,structure", false);
    }
}

/* A program may overwrite its first environment, to change its title in ps. */
static const char *lasting_copy(const char *text) {
    static struct copy {
        struct copy *next;
        char text[];
    } * copies;
    struct copy *copy = text ? malloc(sizeof *copy + strlen(text) + 1) : NULL;
    if (!copy)
        return text;
    copy->next = copies;
    copies = copy;
    return memcpy(copy->text, text, strlen(text) + 1);
}

struct settings environment_read_settings(void (*complain)(const struct setting *setting, const char *text,
                                                           const char *expected)) {
    struct settings settings = settings_default();
    for (const struct setting *setting = setting_table; setting->option; setting++) {
        const char *text = lasting_copy(getenv(setting->variable));
        const char *expected = text && *text ? settings_set(&settings, setting, text) : NULL;
        if (expected)
            complain(setting, text, expected);
    }
    return settings;
}
