#include "tracer/kernels/state.h"

struct kernels_state kernels_state;
struct kernels_inherited kernels_inherited;

void kernels_after_fork(void) {
    state_clear(&kernels_state, sizeof kernels_state);
    instances_last_used = (struct handle_cache){0};
}
