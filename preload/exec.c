/* Saves the recording before the process becomes another program. Inside libc these functions do not call
 * each other through their exported names, so each one is needed. */
#include "preload/interpose.h"
#include "tracer/session/clues.h"
#include "tracer/session/run.h"

#include <alloca.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

DEFINE_NEXT(execve)
DEFINE_NEXT(execvpe)
DEFINE_NEXT(fexecve)

/* The child of vfork() cannot look them up. */
static __attribute__((constructor)) void find_functions(void) {
    next_execve();
    next_execvpe();
    next_fexecve();
}

static int failed(int result) {
    run_after_failed_exec();
    return result;
}

static bool may_run(const char *path) {
    return access(path, X_OK) == 0 || geteuid() != getuid();
}

/* The path of the program, which may be in `path`, or NULL if there is none. Without a PATH, libc has a list
 * of its own, and the result is `file`. */
static const char *find_program(const char *file, char path[PATH_MAX]) {
    const char *folder = getenv("PATH");
    if (strchr(file, '/') || !folder)
        return !strchr(file, '/') || may_run(file) ? file : NULL;
    for (size_t length;; folder += length + 1) {
        length = strcspn(folder, ":");
        if (length + 1 + strlen(file) < PATH_MAX) {
            stpcpy(stpcpy(mempcpy(path, folder, length), length ? "/" : ""), file);
            if (may_run(path))
                return path;
        }
        if (!folder[length])
            return NULL;
    }
}

static int replace(const char *path, char *const argv[], char *const envp[]) {
    /* Shells and Python try each folder of the PATH in turn, and saving takes milliseconds. */
    if (!may_run(path))
        return next_execve()(path, argv, envp);
    clues_note_exec(path, envp);
    run_before_exec();
    return failed(next_execve()(path, argv, envp));
}

static int search_and_replace(const char *file, char *const argv[], char *const envp[]) {
    char room[PATH_MAX];
    const char *path = find_program(file, room);
    if (!path)
        return next_execvpe()(file, argv, envp);
    clues_note_exec(path, envp);
    run_before_exec();
    return failed(next_execvpe()(file, argv, envp));
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[]) {
    return replace(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[]) {
    return replace(path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return search_and_replace(file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[]) {
    return search_and_replace(file, argv, environ);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[]) {
    run_before_exec();
    return failed(next_fexecve()(fd, argv, envp));
}

static int replace_with_list(__typeof__(replace) *how, const char *path, const char *first, va_list rest,
                             bool ends_with_environment) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    /* Not malloc(): this may be the child of vfork(). */
    char **argv = alloca((count + 1) * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return how(path, argv, ends_with_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_FORM(name, path, how, ends_with_environment)                     \
    EXPORTED int name(const char *path, const char *arg, ...) {                      \
        va_list rest;                                                                \
        va_start(rest, arg);                                                         \
        int result = replace_with_list(how, path, arg, rest, ends_with_environment); \
        va_end(rest);                                                                \
        return result;                                                               \
    }

DEFINE_LIST_FORM(execl, path, replace, false)
DEFINE_LIST_FORM(execle, path, replace, true)
DEFINE_LIST_FORM(execlp, file, search_and_replace, false)
