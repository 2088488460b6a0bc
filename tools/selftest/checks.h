/* The self-test's checks: one for each assumption in docs/hardware.md. */
#pragma once

#include "tools/selftest/rig.h"

struct check {
    const char *name;
    bool needs_counters, needs_stalls;
    bool without_variable; /* ZET_ENABLE_METRICS is otherwise set as `zeprof record` would */
    /* Takes a rig that is built, and concludes. */
    void (*run)(struct rig *rig);
};

/* Ends with a row whose `name` is NULL. */
extern const struct check checks[];

/* Each passes if the GPU has what a check may need, and is otherwise skipped with the reason. */
void checks_find_counters(struct rig *rig);
void checks_find_stalls(struct rig *rig);
