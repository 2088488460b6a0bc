/* The self-test's checks: one for each assumption in docs/hardware.md. */
#pragma once

#include "tools/zeprof/selftest/rig.h"

struct check {
    const char *name;
    bool needs_counters, needs_stalls;
    bool without_variable; /* ZET_ENABLE_METRICS is otherwise set if the counters need it */
    /* Comes before the driver starts, if it is not NULL. */
    void (*prepare)(struct rig *rig);
    /* Takes a rig that is built, and concludes. */
    void (*run)(struct rig *rig);
};

/* Ends with a row whose `name` is NULL. */
extern const struct check checks[];

/* Each passes if the GPU has what a check may need, and is otherwise skipped with the reason. */
void checks_find_counters(struct rig *rig);
void checks_find_stalls(struct rig *rig);

/* In timing_checks.c */
void check_row_ends(struct rig *rig);
void check_clock_skew(struct rig *rig);
void check_query_times(struct rig *rig);
void check_query_cost(struct rig *rig);
void check_hand_over_cost(struct rig *rig);

/* In machine_checks.c */
void start_counter_holder(struct rig *rig);
void check_refusals(struct rig *rig);
void check_descriptors(struct rig *rig);
void show_whole_cards(struct rig *rig);
void check_tiles(struct rig *rig);
void check_composite_queries(struct rig *rig);
void check_sensors(struct rig *rig);
void measure_bandwidth(struct rig *rig);
