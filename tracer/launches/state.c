#include "tracer/launches/state.h"

#include "tracer/launches/lists.h"

struct launches_state launches_state;

void launches_after_fork(void) {
    state_clear(&launches_state, sizeof launches_state);
    lists_last_used = (struct handle_cache){0};
}
