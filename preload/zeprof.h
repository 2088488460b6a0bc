/* Aim zeprof from inside a program. For C and C++.
 *
 * There is nothing to link, and without the profiler these calls do nothing. Any thread may make them, also
 * before Level Zero has started. */
#ifndef ZEPROF_H
#define ZEPROF_H

#if defined(__linux__) && !defined(__SYCL_DEVICE_ONLY__) && !defined(__SPIR__)

/* Weak, because older C libraries keep dlsym() in a library of its own. */
static void *zeprof_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));

/* Looks the profiler's function up once. `found` points to itself if there is none. */
#define ZEPROF_CALL_(name, parameters, arguments)               \
    static void *found;                                         \
    void *(*look_up)(void *, const char *) = zeprof_dlsym_;     \
    void *function = __atomic_load_n(&found, __ATOMIC_RELAXED); \
    if (!function) {                                            \
        function = look_up ? look_up(0, name) : 0;              \
        function = function ? function : &found;                \
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);   \
    }                                                           \
    if (function != &found)                                     \
    (__extension__(void(*) parameters) function) arguments

#else
#define ZEPROF_CALL_(name, parameters, arguments) (void)0
#endif

/* Stops collecting in this process. Commands that were already submitted are still timed. */
static __inline__ void zeprof_pause(void) {
    ZEPROF_CALL_("zeprof_pause", (void), ());
}

/* Collects again, or for the first time under --start-paused. */
static __inline__ void zeprof_resume(void) {
    ZEPROF_CALL_("zeprof_resume", (void), ());
}

/* Opens a range on this thread, inside its current one. A range owns the launches submitted in it. The name
 * is copied. */
static __inline__ void zeprof_range_push(const char *name __attribute__((unused))) {
    ZEPROF_CALL_("zeprof_range_push", (const char *), (name));
}

/* Closes this thread's innermost range. */
static __inline__ void zeprof_range_pop(void) {
    ZEPROF_CALL_("zeprof_range_pop", (void), ());
}

#undef ZEPROF_CALL_

#endif
