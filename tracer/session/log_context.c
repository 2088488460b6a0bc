#include "tracer/session/log_context.h"

#include "tracer/writer/log.h"
#include "tracer/ze/machine.h"

#include <dirent.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

void log_process(const char *event) {
    if (!trace_log_is_on())
        return;
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        strcpy(program, "unknown");
    TRACE_LOG("zeprof " ZEPROF_VERSION " %s: program %s, parent %d, user %u", event, basename(program),
              getppid(), geteuid());
}

static bool starts_with_one_of(const char *text, const char *const *starts) {
    for (; *starts; starts++)
        if (strncmp(text, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

/* A variable may have one of our prefixes and still be the user's own. */
static bool may_be_secret(const char *name) {
    static const char *const words[] = {"TOKEN", "SECRET", "PASS", "_KEY", "CREDENTIAL", "AUTH"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static void log_variables(void) {
    /* clang-format off */
    static const char *const starts[] = {
        "ZEPROF_", "ZE_", "ZEL_", "ZES_", "ZET_", "UR_L0_", "UR_LOADER_", "SYCL_", "ONEAPI_DEVICE_SELECTOR=",
        "NEOReadDebugKeys=", "PTI_ENABLE_COLLECTION=", "LD_PRELOAD=", NULL};
    /* clang-format on */
    for (char **variable = environ; variable && *variable; variable++) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
        if (starts_with_one_of(*variable, starts))
            trace_log_line(NULL, "variable %s", may_be_secret(name) ? name : *variable);
    }
}

static void log_gpus(enum kernel_driver driver) {
    const struct kernel_driver_facts *facts = machine_kernel_driver_facts(driver);
    char path[64];
    snprintf(path, sizeof path, "/sys/bus/pci/drivers/%s", facts->name);
    DIR *bound = opendir(path);
    if (!bound)
        return;
    for (const struct dirent *entry; (entry = readdir(bound));)
        if (strchr(entry->d_name, ':'))
            TRACE_LOG("GPU %s is on %s, and %s is %ld", entry->d_name, facts->name, facts->paranoid_setting,
                      machine_read_paranoid(driver));
    closedir(bound);
}

static long long limit_of(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? (long long)limit.rlim_cur : -1;
}

void log_surroundings(void) {
    if (!trace_log_is_on())
        return;
    struct utsname system = {0};
    uname(&system);
    TRACE_LOG("system: %s, Linux %s, glibc %s, %ld processors", machine_release("PRETTY_NAME").text,
              system.release, gnu_get_libc_version(), sysconf(_SC_NPROCESSORS_ONLN));
    TRACE_LOG("limits (-1 is none): %lld open files, %lld threads, %lld bytes in a file",
              limit_of(RLIMIT_NOFILE), limit_of(RLIMIT_NPROC), limit_of(RLIMIT_FSIZE));
    log_gpus(KERNEL_DRIVER_XE);
    log_gpus(KERNEL_DRIVER_I915);
    log_variables();
}
