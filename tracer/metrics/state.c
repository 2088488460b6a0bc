#include "tracer/metrics/state.h"

#include "tracer/metrics/budget.h"
#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/device_counters.h"

struct metrics_state metrics_state;
struct metrics_inherited metrics_inherited;

void metrics_after_fork(void) {
    descriptors_close_inherited();
    for (uint32_t id = 1; id < ZE_DEVICES_MAX; id++) {
        struct device_counters *counters = metrics_state.devices[id];
        for (uint32_t i = 0; counters && i < counters->tile_count; i++)
            election_leave(&counters->tiles[i].election);
    }
    state_clear(&metrics_state, sizeof metrics_state);
    budget_start();
}
