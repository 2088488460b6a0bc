/* The waits of a program's thread for the device that zeprof itself causes. Each is recorded as zeprof's own
 * time. Any thread may call these functions. */
#pragma once

#include <stdbool.h>

/* Polls `is_over` for as long as the process's allowance lasts, and returns its last answer. The device may
 * be waiting for something that the program has yet to do, so a wait in vain is charged to the allowance.
 * That starts at 200 ms, and grows back by 1% of the time that passes and by the waits that succeed. */
bool bounded_wait(bool (*is_over)(void *argument), void *argument);

/* The same for up to 200 ms, whatever the allowance: for work that is known to be about to end. */
bool bounded_wait_regardless(bool (*is_over)(void *argument), void *argument);
