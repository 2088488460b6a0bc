/* Checks and messages of the test programs. */
#include "tests/programs/program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool logs_calls;

__attribute__((constructor)) static void read_environment(void) {
    logs_calls = getenv("PROGRAM_LOG_CALLS") != NULL;
}

ze_result_t program_log(const char *call, ze_result_t result) {
    if (logs_calls) {
        const char *name = strncmp(call, "NEWER(", 6) == 0 ? call + 6 : call;
        printf("call %.*s 0x%x\n", (int)strcspn(name, "()"), name, result);
    }
    return result;
}

/* Without exit handlers: other threads may still be inside the driver. */
static _Noreturn void stop(int status) {
    fflush(stdout);
    _exit(status);
}

void program_check(ze_result_t result, const char *call, const char *file, int line) {
    if (result == ZE_RESULT_SUCCESS)
        return;
    if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
        program_unsupported(call);
    fprintf(stderr, "%s:%d: %s returned 0x%x\n", file, line, call, result);
    stop(1);
}

void program_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    stop(1);
}

void program_unsupported(const char *what) {
    fprintf(stderr, "unsupported: %s\n", what);
    stop(PROGRAM_UNSUPPORTED);
}

void *program_loader_function(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        program_unsupported(name);
    return function;
}

long program_number(int argc, char **argv, int index, long otherwise) {
    return index < argc ? strtol(argv[index], NULL, 0) : otherwise;
}
