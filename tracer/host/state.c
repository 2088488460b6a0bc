#include "tracer/host/state.h"

#include "tracer/host/ranges.h"

struct host_state host_state;
struct host_inherited host_inherited;

void host_after_fork(void) {
    state_clear(&host_state, sizeof host_state);
    ranges_resume_child();
}
