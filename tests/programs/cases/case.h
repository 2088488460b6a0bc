/* Small programs, each named for a behaviour that the profiler must have. A case states what it runs:
 *
 *     CASE(two_launches_are_both_timed, .alpha = 2) { ... uses `gpu` ... }
 *
 * It must be valid on a real GPU, make the same logged calls on every run, and wait for all its work. */
#pragma once

#include "preload/zeprof.h"
#include "tests/programs/program.h"

struct test_case {
    const char *name;
    void (*run)(const struct gpu *gpu);
    long alpha, beta, gamma, delta, store, greet; /* launches that reach the device */
    long transfers;
    long untimable;   /* at most this many commands may be counted as a loss instead of being timed */
    int loader_minor; /* the oldest loader that has its functions, if newer than 1.8 */
    bool images;      /* PVC has none */
    bool threads;
    bool by_device; /* it runs that much on each device */
    bool alone;     /* it changes how the rest of its process is timed, or the validation layer refuses it */
    struct test_case *next;
};

void case_register(struct test_case *test_case);

#define CASE(case_name, ...)                                                                     \
    static void case_name(const struct gpu *gpu);                                                \
    __attribute__((constructor)) static void register_##case_name(void) {                        \
        static struct test_case test_case = {.name = #case_name, .run = case_name, __VA_ARGS__}; \
        case_register(&test_case);                                                               \
    }                                                                                            \
    static void case_name(const struct gpu *gpu)

/* gate_close for a queue. */
ze_event_handle_t gate_close_queue(const struct gpu *gpu, ze_command_queue_handle_t queue);

/* A closed regular list with one launch. */
ze_command_list_handle_t list_of(const struct gpu *gpu, ze_kernel_handle_t kernel, ze_event_handle_t signal);
/* Executes a closed list on a new queue, and waits. */
void run_list(const struct gpu *gpu, ze_command_list_handle_t list);

/* Prints "own NAME NANOSECONDS" from the program's own timestamp event, for the test to find in the ledger.
 */
void print_own_time(const struct gpu *gpu, const char *name, ze_event_handle_t event);
void print_own_ticks(const struct gpu *gpu, const char *name, ze_kernel_timestamp_data_t times);

/* Long enough, as a rule, for the profiler's background thread to look at what is pending. Nothing relies on
 * it. */
void linger(void);
