/* The program's call stacks, each written once, with the object files that its addresses lie in. Names are
 * found when the trace is read. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void stacks_collect(bool wanted);

/* It must be called before the first stack is taken, and may be called again. */
void stacks_prepare(void);

/* Returns the id of the stack that called into zeprof, or 0 if it cannot be had. */
uint32_t stacks_take(void);

/* Inside a callback: the id of the stack that called Level Zero. 0 if stacks are not wanted, or it is lost.
 */
uint32_t stacks_current(void);
