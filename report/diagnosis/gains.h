/* A finding's gain is the most that its fix could save, in the run's own time. Any thread. What cannot be
 * known is NaN. docs/diagnosis.md explains each gain. */
#pragma once

#include "report/diagnosis/facts.h"

/* Returns the factor that turns a time that is summed over processes into the run's time. It is 1/4 for four
 * ranks side by side, and 1 for four processes in a row. */
double gain_scale_of_processes(const struct analysis *analysis);

/* Returns that factor for a sum of kernels' durations, which may also overlap within a process. */
double gain_scale_of_kernels(const struct analysis *analysis);

/* Rounds a gain for struct finding. */
uint64_t gain_rounded_ns(double gain_ns);

/* Each returns the share of a kernel's time, from 0 to 1, that fixing one kind of finding could save. */
typedef double gain_share(const struct facts *facts, const char *resource);
gain_share gain_of_arithmetic, gain_of_filling, gain_of_occupancy, gain_of_barriers, gain_of_conflicts;
gain_share gain_of_spills, gain_of_fetches, gain_of_latency, gain_of_any_stalls, gain_of_clock;

/* Returns the share that all fixes of a kernel together could save before memory or a pipe is full. */
double gain_headroom(const struct facts *facts);

/* Orders the run's findings by gain, and fills the ranked list with them and those of the kernels. */
void gains_rank(struct analysis *analysis);
