#include "preload/interpose.h"

#include <dlfcn.h>

BEFORE_SANITIZERS lookup_function *interpose_real_dlsym(void) {
    static lookup_function *found;
    lookup_function *function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!function) {
        function = (lookup_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    }
    return function;
}

BEFORE_SANITIZERS void *interpose_next(void **found, const char *name) {
    void *function = __atomic_load_n(found, __ATOMIC_RELAXED);
    if (!function) {
        function = interpose_real_dlsym()(RTLD_NEXT, name);
        __atomic_store_n(found, function, __ATOMIC_RELAXED);
    }
    return function;
}

BEFORE_SANITIZERS bool interpose_is_named(const char *name, const char *wanted) {
    for (; *name == *wanted; name++, wanted++)
        if (!*name)
            return true;
    return false;
}
