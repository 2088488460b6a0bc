#include "tracer/session/state.h"

/* session_after_fork() is not here: the command uses these too, and would link the whole tracer with it. */
struct session_state session_state;
struct session_inherited session_inherited;
