/* Saves what the rings of dead processes still hold, and removes them. */
#pragma once

#include "tracer/format/format.h"

/* Recovers every dead ring of this user on this host, whichever run it belongs to. If `pid` is among them,
 * `wait_status` says how it ended; pass 0 for none. Warns about a ring that cannot be saved. */
void trace_recover_rings(int pid, int wait_status);

/* If a dead process's file is no longer where it was, what its ring held is kept on this host as the file's
 * "end". These two give each file that is about to be read its end, whatever it is called by now. The second
 * returns whether the file has grown. */
bool trace_recover_has_ends(void);
bool trace_recover_end(const char *path);
