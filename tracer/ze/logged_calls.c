#include "tracer/ze/logged_calls.h"

#include "tracer/writer/log.h"
#include "tracer/ze/api.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

#define WRAPPERS 256
#define FAILURE_KINDS 1021

/* On x86-64 the caller owns the arguments, so a wrapper may pass on more of them than it was given. */
#define PARAMETERS                                                                                          \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h, \
        uintptr_t i, uintptr_t j
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j
typedef ze_result_t any_function(PARAMETERS);

static struct wrapped_function {
    const char *_Atomic name; /* whoever sets it owns the entry, and then sets the function */
    any_function *_Atomic function;
} wrapped[WRAPPERS];

/* The linker puts this at the start of the library or program. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden"))); /* NOLINT: the linker's name */

/* Each pair of a call site and a result is counted apart, so a frequent failure cannot hide a rare one. */
static void log_failure(const char *name, ze_result_t result, int kernel_error, const void *caller) {
    static _Atomic uint64_t uses[FAILURE_KINDS];
    const uintptr_t offset = (uintptr_t)caller - (uintptr_t)&__ehdr_start;
    trace_log_line(&uses[(offset * 31 + (uint32_t)result) % FAILURE_KINDS],
                   "call failed: %s gave %s, errno %d, at +0x%" PRIxPTR, name, ze_result_name(result),
                   kernel_error, offset);
}

__attribute__((noinline)) static ze_result_t call(PARAMETERS, unsigned index, const void *caller) {
    const int errno_before = errno;
    errno = 0;
    const ze_result_t result = wrapped[index].function(ARGUMENTS);
    if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY)
        log_failure(wrapped[index].name, result, errno, caller);
    if (!errno)
        errno = errno_before;
    return result;
}

/* clang-format off */
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EACH_WRAPPER(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) \
    SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
    SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)

#define DEFINE_WRAPPER(index) \
    static ze_result_t wrapper_##index(PARAMETERS) { return call(ARGUMENTS, index, __builtin_return_address(0)); }
EACH_WRAPPER(DEFINE_WRAPPER)

#define LIST_WRAPPER(index) wrapper_##index,
static any_function *const wrappers[WRAPPERS] = {EACH_WRAPPER(LIST_WRAPPER)};
/* clang-format on */

void *ze_with_logging(const char *name, void *function) {
    if (!trace_log_is_on() || !function)
        return function;
    for (unsigned index = 0; index < WRAPPERS; index++) {
        struct wrapped_function *entry = &wrapped[index];
        const char *owner = NULL;
        if (!entry->name && atomic_compare_exchange_strong(&entry->name, &owner, name))
            entry->function = function;
        if (entry->function == function && strcmp(entry->name, name) == 0)
            return wrappers[index];
    }
    TRACE_LOG("failures of %s are not logged: there are too many functions", name);
    return function;
}
