/* The facts about the machine and the process with which a log begins. Both do nothing without a log. */
#pragma once

/* Which program this is, without its arguments. `event` says why it is mentioned. */
void log_process(const char *event);

/* The system, Intel's GPUs with their kernel drivers, the limits, and the variables that steer zeprof and
 * Level Zero. */
void log_surroundings(void);
