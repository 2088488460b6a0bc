#include "tracer/ze/state.h"

struct ze_state ze_state;
struct ze_inherited ze_inherited;

void ze_after_fork(void) {
    state_clear(&ze_state, sizeof ze_state);
}
