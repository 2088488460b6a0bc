/* Spreads independent jobs over all cores. */
#pragma once

/* Calls job(context, index) for each index below `count`, on several threads, and returns after the last. */
void run_in_parallel(unsigned count, void (*job)(void *context, unsigned index), void *context);
