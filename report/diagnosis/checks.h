/* The tests behind the rules. Each says whether its rule holds and, if so, writes the evidence. It may rely
 * on the inputs that its rule declares. docs/diagnosis.md lists every threshold. */
#pragma once

#include "report/diagnosis/facts.h"

/* Starts with the rule's resource and confidence; a check may change both. */
struct check_result {
    const char *resource;
    bool certain;
    GString *evidence;
    struct place place;
    double gain_ns; /* A check of the run sets it, if it can. It starts as NaN. */
};

typedef bool check(const struct facts *facts, struct check_result *verdict);

check check_idle_gpu, check_compile_time, check_copy_time, check_rank_spread;

check check_group_count, check_idle_xves, check_residency, check_empty_slots;
check check_bandwidth, check_heavy_traffic, check_busy_pipe, check_busy_xves, check_active_samples;
check check_sync_stalls, check_barrier_count, check_bank_conflicts, check_spills;
check check_fetch_stalls, check_instruction_misses;
check check_send_stalls, check_memory_stalls, check_dependency_stalls, check_stalled_xves;
check check_any_stalls;
check check_throttle_sensor, check_unsteady_clock;

/* Adds a sentence on how much the kernel waits. It needs INPUT_WAITING. */
void say_waiting(const struct facts *facts, struct check_result *verdict);

/* Adds a sentence to the evidence. */
void verdict_say(struct check_result *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);
