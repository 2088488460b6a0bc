/* Small programs that test the simulated driver itself, with no profiler. `simulator-cases NAME` runs one. A
 * case checks result codes, and prints whatever test_simulator.py compares with the scenario or the ledger.
 */
#pragma once

#include "tests/programs/program.h"

#include <inttypes.h>
#include <stdio.h>

struct simulator_case {
    const char *name;
    void (*run)(const struct gpu *gpu);
};

#define NAMED(function) \
    { #function, function }
#define GIVES(result, call) REQUIRE((call) == ZE_RESULT_##result)

/* Each ends with an empty item. */
extern const struct simulator_case command_cases[], metric_cases[], sysman_cases[];

void launch_and_wait(const struct gpu *gpu, ze_kernel_handle_t kernel, int count);
