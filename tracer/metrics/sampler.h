/* Decides which of a device's launches still need counters, and by what means.
 *
 * Launches are divided into strata by shape and duration, as the report divides them. A stratum is sampled in
 * rounds, each of which begins when the stratum's time has about doubled since the last. A round is
 * complete once enough launches have had streamer rows inside them, or a query. Long launches get rows all
 * the time, shorter ones in bursts at a finer period, and the shortest need queries.
 *
 * sampler_plan() and sampler_end_*() belong to the device's collector. Any thread may call the rest, and a
 * race only takes a sample more or less. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SAMPLER_NO_GROUP (-1)

struct sampler;

/* NULL without memory. A sampler lives as long as the process. */
struct sampler *sampler_create(void);

/* What the sampler keeps for each kernel. All zero before the first use. */
struct kernel_shapes {
    _Atomic uint32_t count;
    _Atomic uint32_t shared; /* the shape that stands for all further ones, once there are many */
};

struct query_grant {
    int count;       /* the queries that a shape may still have */
    uint32_t stride; /* they are to go to one launch in this many; 1 for a kernel that has rows anyway */
    bool is_unknown; /* none of its launches has ended yet, and hardly any has had a query */
};

/* Notes a launch that could be queried, and returns what its shape is granted. */
struct query_grant sampler_offer(struct sampler *sampler, uint32_t shape, struct kernel_shapes *shapes);

/* Notes that a launch has been given a query. */
void sampler_note_query(struct sampler *sampler, uint32_t shape);

/* Notes a launch that has ended. */
void sampler_note_launch(struct sampler *sampler, uint32_t shape, uint64_t duration_ns);

/* What a query measured. A figure that its group lacks is 0. */
struct query_outcome {
    uint32_t shape;
    unsigned group;
    uint64_t launch_ns, query_ns;
    double active_percent, bytes;
};

void sampler_note_outcome(struct sampler *sampler, const struct query_outcome *outcome);

/* The mean duration of recent launches, or a careful guess while none has ended. */
uint64_t sampler_launch_ns(const struct sampler *sampler);

struct sampler_conditions {
    uint32_t queried_groups;
    int streamed_group, open_group; /* either may be SAMPLER_NO_GROUP */
    uint64_t row_ns;                /* the streamer's period at this moment, or 0 if it is closed */
    uint64_t usual_row_ns, burst_row_ns;
    uint32_t first_queries,
        repeat_queries; /* that the budget allows for a stratum's first few, and for the rest */
    bool queries_in_flight;
    bool is_shared; /* other processes depend on the rows */
};

struct sampler_needs {
    int group; /* in which queries are granted, or SAMPLER_NO_GROUP */
    bool burst;
};

/* Completes rounds, and grants queries to the heaviest strata that need them. */
struct sampler_needs sampler_plan(struct sampler *sampler, const struct sampler_conditions *conditions);

/* After a window or a burst, a stratum only asks for another once it has been launched again. */
void sampler_end_window(struct sampler *sampler);
void sampler_end_burst(struct sampler *sampler);
