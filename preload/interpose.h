/* For the functions that libzeprof.so exports, most of them in place of libc's. Any thread. */
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* For code that a sanitizer's runtime calls before it is ready. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *lookup_function(void *handle, const char *name);

lookup_function *interpose_real_dlsym(void);

/* The definition of `name` that ours hides. It is looked up once, and kept in `*found`. */
void *interpose_next(void **found, const char *name);

/* DEFINE_NEXT(setenv) defines next_setenv(), which returns libc's function. */
#define DEFINE_NEXT(function)                                              \
    static BEFORE_SANITIZERS __typeof__(function) *next_##function(void) { \
        static void *found;                                                \
        return (__typeof__(function) *)interpose_next(&found, #function);  \
    }

/* In place of strcmp(), which a sanitizer interposes. */
bool interpose_is_named(const char *name, const char *wanted);
