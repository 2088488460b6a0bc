#include "tracer/telemetry/state.h"

struct telemetry_state telemetry_state;
struct telemetry_inherited telemetry_inherited;

void telemetry_after_fork(void) {
    state_clear(&telemetry_state, sizeof telemetry_state);
}
