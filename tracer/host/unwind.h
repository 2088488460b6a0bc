/* Walks the calling thread's stack. backtrace() cannot serve a default run: it trusts the program's unwind
 * tables, and so crashes on hand-written assembly and on the stacks of fibers, and it takes microseconds for
 * each frame. This walk reads only memory that it knows to be there, and remembers each rule. Any thread, but
 * not during a fork, since it may take the lock of dl_iterate_phdr(). */
#pragma once

#include <stdint.h>

/* Writes return addresses, innermost first, and returns their number. `unloads` is the number of objects that
 * have been unloaded so far, as mappings_update() gives it. */
int unwind_stack(uintptr_t *addresses, int capacity, uint64_t unloads);
