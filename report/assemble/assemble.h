/* The steps that turn a reduction into an analysis. Each fills its own lists. */
#pragma once

#include "report/reduce/reduction.h"

/* Processes, devices, the summary, telemetry, calls, memory, losses and warnings. */
void assemble_run(struct analysis *analysis);

/* After the run: idle sites, and the longest gaps. */
void assemble_idle_sites(struct analysis *analysis);

/* After the run. */
void assemble_job(struct analysis *analysis);

/* After the run: kernels with their variants and shapes, and transfers. It frees the launch rows, and
 * empties their list, unless the rows of --by or the selection need them. Returns all kernels that ran,
 * selected or not. */
const GPtrArray *assemble_kernels(struct analysis *analysis, GPtrArray *launch_rows);

/* Before the kernels. */
void assemble_ranges(struct analysis *analysis, const GPtrArray *launch_rows);

/* Whether --range takes all or none of each set of ranges that share their launch rows. */
bool pooled_ranges_fit_selection(const struct reduction *reduction);

/* After the job and the kernels: whether the rank with the most time stands out. */
void assemble_slowest_ranks(struct analysis *analysis);

/* After the kernels: the rows of --by. */
void assemble_rows(struct analysis *analysis, const GPtrArray *launch_rows);

/* After the kernels: the steps, and the rows of --by step. */
void assemble_steps(struct analysis *analysis);
void assemble_step_rows(struct analysis *analysis);

/* Before the scan: narrows the traces to the time of --step, if it is given. */
bool select_steps(struct traces *traces, GError **error);

/* Gives ids and labels to all kernels that ran, and to their variants. They must be ordered by hash. */
void name_kernels(GPtrArray *list);

/* Gives places to all kernels that ran. */
void place_kernels(const struct analysis *analysis, const GPtrArray *kernels);

/* Labels and places are known only after a scan. This adds the kernels that they select or exclude to the
 * verdicts of the traces' symbols, and returns whether any verdict changed. If so, the analysis is out of
 * date, and can only be freed. */
bool select_by_label_and_place(const struct analysis *analysis, const GPtrArray *kernels,
                               const GPtrArray *launch_rows);

bool launch_row_is_selected(const struct analysis *analysis, const struct launch_row *launch_row);

/* Makes a new list the analysis's own, to be freed with it. */
GPtrArray *analysis_own_list(struct analysis *analysis, GPtrArray *list);

/* Sorts structures that have a struct launch_stats at this offset, the longest first. Equals keep their
 * order. */
void sort_by_time(GPtrArray *list, size_t stats_offset);
int compare_by_time(const struct launch_stats *a, const struct launch_stats *b);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The start of the run, since 1970. The processes must have been assembled. */
int64_t assemble_origin_ns(const struct analysis *analysis);
