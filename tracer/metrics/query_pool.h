/* The metric queries for one kind of list of one context and device, each with the event that its End
 * signals. They are created as they are needed. The caller locks. */
#pragma once

#include "tracer/launches/hooks.h"
#include "tracer/metrics/query_results.h"

struct queries;

struct query {
    struct query_pool *pool;
    zet_metric_query_handle_t handle;
    ze_event_handle_t ended;
    struct query *prev, *next; /* among the pool's free ones, or among those that are due */
    struct trace_submit submit;
    uint64_t launch_ns;        /* how long the launch in `submit` took, or 0 if that is not known */
    _Atomic uint64_t timed_ns; /* the same, until the launch is said to have finished */
    uint64_t cost_ns;          /* what its Begin made the program wait */
    uint64_t give_up_ns;       /* 0 until a reading has failed */
    bool lacks_end;            /* the driver refused the End */
    bool wanted;               /* the launch in `submit` awaits its result */
    bool due;                  /* its kernel has ended, and nobody has seen its End yet */
    bool was_executed;         /* since its Begin was last appended */
    bool is_stale;             /* the result of its latest execution cannot be trusted */
    bool released;             /* its list is done with it */
};

struct query_block;

struct query_pool {
    struct queries *owner;
    ze_context_handle_t context;
    const struct ze_device *device;
    /* An in-order immediate list turns a pool event into a counter-based one, which other lists refuse. */
    bool immediate, in_order;
    struct result_layout layout;
    struct query_block *blocks;
    struct query *free;
    uint32_t count;
    ze_command_list_handle_t unused_list; /* for query_pool_rearm(); it is never executed */
    uint32_t rearmings;
    struct query_pool *next;
};

/* NULL without memory. Calls no driver. It completes the layout with the size and the metrics. */
struct query_pool *query_pool_create(struct queries *owner, const struct launch_site *site,
                                     const struct result_layout *layout);
bool query_pool_suits(const struct query_pool *pool, const struct launch_site *site);

/* Adds one free query. */
ze_result_t query_pool_grow(struct query_pool *pool);

/* Prepares a query of a regular list for another execution. The metrics library remembers where in the
 * hardware's ring it found the query's two reports, until a Begin is next appended. Once any other report has
 * fallen between the two, as the stream's timer makes one do every 3.5 s, every later result is wrong, with
 * no flag to say so. */
ze_result_t query_pool_rearm(struct query *query);

void query_pool_destroy(struct query_pool *pool);

/* The first queue group whose lists can take queries. */
uint32_t query_pool_compute_ordinal(const struct ze_device *device);

/* Makes the driver configure an active group, which it would otherwise do without a lock in whichever of the
 * program's threads came first, and shows whether queries are allowed. Nothing reaches the device. After a
 * failure, errno is what the kernel told the driver, if anything. If `configuring_ns` is not NULL, it
 * receives how long the driver takes to configure the group again, as it does at every submission while the
 * group is active. */
ze_result_t query_pool_prime(ze_context_handle_t context, const struct ze_device *tile,
                             const struct group *group, uint64_t *configuring_ns);
