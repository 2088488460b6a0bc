/* The metric queries for one kind of list of one context and device, each with the event that its End
 * signals. They are created as they are needed. The caller locks. */
#pragma once

#include "tracer/launches/hooks.h"
#include "tracer/metrics/answers.h"

struct queries;

struct query {
    struct query_pool *pool;
    zet_metric_query_handle_t handle;
    ze_event_handle_t ended;
    struct query *prev, *next; /* among the pool's free ones, or among those that are due */
    struct trace_submit submit;
    uint64_t give_up_ns; /* 0 until a reading has failed */
    bool lacks_end;      /* the driver refused the End */
    bool wanted;         /* the launch in `submit` awaits its result */
    bool due;            /* its kernel has ended, and nobody has seen its End yet */
    bool released;       /* its list is done with it */
};

struct query_block;

struct query_pool {
    struct queries *owner;
    ze_context_handle_t context;
    const struct ze_device *device;
    /* An in-order immediate list turns a pool event into a counter-based one, which other lists refuse. */
    bool immediate, in_order;
    struct answer_layout layout;
    struct query_block *blocks;
    struct query *free;
    uint32_t count;
    struct query_pool *next;
};

/* NULL without memory. Calls no driver. It completes the layout with the size and the error metric. */
struct query_pool *query_pool_create(struct queries *owner, const struct launch_site *site,
                                     const struct answer_layout *layout);
bool query_pool_suits(const struct query_pool *pool, const struct launch_site *site);

/* Adds one free query. */
ze_result_t query_pool_grow(struct query_pool *pool);

void query_pool_destroy(struct query_pool *pool);

/* The first queue group whose lists can take queries. */
uint32_t query_pool_compute_ordinal(const struct ze_device *device);

/* Makes the driver configure an active group, which it would otherwise do without a lock in whichever of the
 * program's threads came first, and shows whether queries are allowed. Nothing reaches the device. After a
 * failure, errno is what the kernel told the driver, if anything. */
ze_result_t query_pool_prime(ze_context_handle_t context, const struct ze_device *tile,
                             const struct group *group);
