/* The three questions that counters must pass before any view or rule sees them. Is a sample possible? Is it
 * one kernel's alone? Do the samples stand for the whole selection? All thresholds are in validity.c, and
 * docs/results.md explains them. Any thread may call these functions. */
#pragma once

#include "report/reduce/counters.h"

/* What the sweep knows about the tile during a sample. */
enum overlap {
    OVERLAP_NONE,
    OVERLAP_SEEN,   /* Another command ran. */
    OVERLAP_UNSEEN, /* A command without recorded times may have run. */
};

/* Judges a row or a query by its own values. Returns SAMPLE_VALID or the reason to drop it. */
enum sample_fault validity_of_values(const struct counter_plan *plan, const double *values);

/* Judges a query by its values and by the duration of its launch. */
enum sample_fault validity_of_query(const struct counter_plan *plan, const double *values, uint64_t launch_ns,
                                    const struct trace_device *device);

enum sample_fault validity_of_overlap(enum overlap overlap);

/* Follows how active a tile is while no recorded command runs: returns the mean after one more such row. */
double validity_foreign_percent(double mean_percent, double row_percent, uint64_t row_ns);

/* Whether that mean shows a program that is not recorded. */
bool validity_shows_foreign_work(double mean_percent);

/* How far inside a launch a row must lie, since two clocks placed them. */
uint64_t validity_row_margin_ns(uint64_t row_ns);

/* The share of a kernel's time that comes too long after its last sample for the samples to stand for it.
 * That sample was taken when `sampled_at_ns` of `total_ns` had run. */
double validity_share_out_of_reach(uint64_t sampled_at_ns, uint64_t total_ns);

/* The share of a stratum's time that may go to launches of another role, for all that its samples can show.
 */
double validity_share_in_doubt(double sampled_launches, double launches);

/* Whether sampled launches keep step with the program's loop, and so may all have one role in it. A stride is
 * the greatest number that divides the distances between launches. */
bool validity_in_step(uint64_t sampled_launches, uint64_t sampled_stride, uint64_t stride);

/* Loops of 2, 3 and 4 launches repeat within this many. */
#define COMPANY_TURNS 12

/* The time of the rows inside some launches, with and without other work, by the launch's turn. */
struct row_company {
    double lone_ns[COMPANY_TURNS], shared_ns[COMPANY_TURNS];
};

struct company_counts {
    uint64_t launches;
    /* Of all the kernel's launches at this size, so many were alone throughout, and so many have a sample. */
    uint64_t lone_launches, sampled_launches;
};

/* The share of these launches' time that their lone rows cannot stand for. */
double validity_share_in_company(const struct row_company *company, const struct company_counts *counts);

/* Whether a metric's samples stand for all the launches that it describes. */
bool validity_of_metric(const struct metric *metric);

/* The same for memory traffic, read and written together. */
bool validity_of_traffic(double gbps, double error_gbps, double coverage);

/* The same for a sensor, which covered and missed so much of the launches' time. */
bool validity_of_sensor(uint64_t covered_ns, uint64_t missed_ns);

/* The least that a figure very probably is. */
double validity_lower_bound(struct figure figure);

/* Whether inputs that cover this share of a kernel's time can make a finding certain. */
bool validity_covers_most(double coverage);

/* Says why a kernel lacks figures and what would measure them, or returns NULL if it lacks none. `features`
 * are those that gave data in the run. Free the text with g_free(). */
char *validity_explain(const struct launch_stats *stats, uint64_t features);
