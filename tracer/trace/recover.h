/* Saves what the rings of dead processes still hold, and removes them. */
#pragma once

#include "tracer/trace/format.h"

/* Recovers every dead ring of this user on this host, whichever run it belongs to. If `pid` is among them,
 * `wait_status` says how it ended; pass 0 for none. Warns about a ring that cannot be saved. */
void trace_recover_rings(int pid, int wait_status);
