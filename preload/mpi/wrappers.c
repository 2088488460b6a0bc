/* libzeprof-mpi.so: times the program's blocking MPI calls for libzeprof.so.
 *
 * One binary serves every MPI, and links none. On x86-64 each argument of these functions, whether a handle,
 * an integer or a pointer, takes one register or one word of the stack, so a wrapper passes on twelve words.
 *
 * A wrapper calls the next definition of its own name, which is another profiling tool's or else the MPI's.
 * The PMPI_ names are wrapped too: the Fortran bindings call those, and so does a tool that stands before us.
 * Only the outermost wrapper of a call times it. */
#include "preload/blocking.h"
#include "preload/mpi/functions.h"
#include "preload/mpi/lookup.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* The library does nothing but forward if it is loaded without libzeprof.so. */
#pragma weak zeprof_blocking_call_begin
#pragma weak zeprof_blocking_call_end

/* These have the same values in Open MPI, in the MPICH family and in the standard's own binary interface. */
#define MPI_ERROR_COUNT 2
#define MPI_ERROR_COMMUNICATOR 5

#define WORD_COUNT 12
#define WORDS                                                                                       \
    intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h, \
        intptr_t i, intptr_t j, intptr_t k, intptr_t l

typedef int mpi_function(WORDS);

#define NUMBER_PLAIN(name) NUMBER_##name,
#define NUMBER_COUNTED(name, counts) NUMBER_##name,
enum mpi_number {
    MPI_FUNCTIONS(NUMBER_PLAIN, NUMBER_COUNTED)
};

struct wrapper {
    enum mpi_number number;
    const char *shown_name, *symbol;
    const char *small_symbol; /* of a large form: the function that takes its counts as ints */
    unsigned counts;
    _Atomic(mpi_function *) next, next_small;
};

/* It is the frame of the outermost wrapper that this thread is in, or 0. A flag would stay set for good if an
 * error handler threw an exception. */
static _Thread_local uintptr_t outermost_frame;

static mpi_function *find(_Atomic(mpi_function *) *found, const char *symbol) {
    mpi_function *function = atomic_load_explicit(found, memory_order_relaxed);
    if (!function) {
        function = (mpi_function *)lookup_next(symbol);
        atomic_store_explicit(found, function, memory_order_relaxed);
    }
    return function;
}

static bool counts_fit_ints(unsigned counts, const intptr_t *words) {
    for (int i = 0; i < WORD_COUNT; i++)
        if (counts >> i & 1 && (words[i] < INT_MIN || words[i] > INT_MAX))
            return false;
    return true;
}

static int forward(struct wrapper *wrapper, const intptr_t *words) {
    mpi_function *next = wrapper->next_small ? NULL : find(&wrapper->next, wrapper->symbol);
    /* A program may test whether its MPI has a large form, and will find ours. Where the MPI has none, the
     * small form serves, which it could not for an array of counts. */
    if (!next && wrapper->small_symbol && (next = find(&wrapper->next_small, wrapper->small_symbol)) &&
        !counts_fit_ints(wrapper->counts, words))
        return MPI_ERROR_COUNT;
    if (!next) {
        fprintf(stderr, "zeprof: the program calls %s, which none of its libraries has\n", wrapper->symbol);
        return MPI_ERROR_COMMUNICATOR;
    }
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool is_outermost = frame >= outermost_frame;
    uint64_t start_ns = is_outermost && zeprof_blocking_call_begin ? zeprof_blocking_call_begin() : 0;
    if (is_outermost)
        outermost_frame = frame;
    int result = next(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                      words[8], words[9], words[10], words[11]);
    if (is_outermost)
        outermost_frame = 0;
    if (start_ns)
        zeprof_blocking_call_end(wrapper->number, wrapper->shown_name, start_ns);
    return result;
}

/* A wrapper reads words that its caller did not pass, which a sanitizer would object to. */
#define WRAP(symbol, name, ...)                                                               \
    int symbol(WORDS);                                                                        \
    __attribute__((visibility("default"), no_sanitize("address"))) int symbol(WORDS) {        \
        static struct wrapper wrapper = {NUMBER_##name, "MPI_" #name, #symbol, __VA_ARGS__};  \
        return forward(&wrapper, (intptr_t[WORD_COUNT]){a, b, c, d, e, f, g, h, i, j, k, l}); \
    }
#define WRAP_PLAIN(name) WRAP(MPI_##name, name, NULL) WRAP(PMPI_##name, name, NULL)
#define WRAP_COUNTED(name, counts)                   \
    WRAP_PLAIN(name)                                 \
    WRAP(MPI_##name##_c, name, "MPI_" #name, counts) \
    WRAP(PMPI_##name##_c, name, "PMPI_" #name, counts)
MPI_FUNCTIONS(WRAP_PLAIN, WRAP_COUNTED)

/* libzeprof.so looks for this, to tell whether MPI calls can reach it. */
__attribute__((visibility("default"))) const char zeprof_blocking_calls_are_wrapped = 1;
