/* After the last destructor a process is as good as gone, but saving the trace keeps it for milliseconds. A
 * thread of the program that still runs would then crash in what the destructors have freed. */
#pragma once

/* Runs `task` on the thread that exits. Any other thread that faults or aborts meanwhile is held, for long
 * enough that the process ends first. */
void late_faults_hold_during(void (*task)(void));
