#include "tracer/metrics/queries.h"

#include "tracer/writer/trace.h"

#include <utlist.h>

/* Past the first size, a launch takes results in itself rather than let a pool grow; past the second, it goes
 * unqueried. A query costs the driver about 2 KiB. */
#define POOL_COMFORTABLE 2048
#define POOL_MAX 131072

/* An End follows its kernel within microseconds, and its data follows its event. */
#define END_PATIENCE_NS 20000000u
#define DATA_PATIENCE_NS 20000000u
#define SETTLE_ROUNDS 50
#define SETTLE_NAP_NS 2000000

/* The driver loses a query now and then, whenever a command buffer ends inside it. */
#define UNDELIVERED_BEFORE_ADVICE 8

void queries_init(struct queries *queries, struct sampler *sampler) {
    *queries = (struct queries){.reading_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    query_results_init(&queries->results, sampler);
}

static void lose(struct query *query, const char *why) {
    if (query->wanted)
        trace_count_loss("queries", why, 1);
    query->wanted = false;
}

static void lose_undelivered(struct query *query) {
    struct queries *queries = query->pool->owner;
    /* Without the variable, a Max GPU's in-order list that shares its engine can change command streams
     * between a Begin and its kernel, and the driver then skips the Begin. */
    if (query->wanted && query->pool->immediate && ++queries->undelivered >= UNDELIVERED_BEFORE_ADVICE &&
        queries->undelivered > queries->delivered && !catalog_enabled_by_variable())
        trace_warn("most queries on immediate lists of %s give no result.\n"
                   "  to get them: set ZET_ENABLE_METRICS=1",
                   query->pool->device->properties.name);
    lose(query, "the driver never delivered their result");
}

static bool patience_is_over(struct query *query) {
    const uint64_t now_ns = trace_now_ns();
    if (query->give_up_ns == 0)
        query->give_up_ns = now_ns + DATA_PATIENCE_NS;
    return now_ns > query->give_up_ns;
}

/* Fetches the result if it is wanted. True once the device is done with the query. Needs the reading lock. */
static bool read_query(struct query *query, uint64_t patience_ns) {
    struct query_pool *pool = query->pool;
    const ze_result_t state =
        query->lacks_end ? ZE_RESULT_SUCCESS : ze.zeEventHostSynchronize(query->ended, patience_ns);
    if (state == ZE_RESULT_NOT_READY)
        return false;
    if (state == ZE_RESULT_SUCCESS &&
        (!query->wanted || query_results_fetch(&pool->owner->results, &pool->layout, query->handle,
                                               &query->submit, query->launch_ns))) {
        pool->owner->delivered += query->wanted && pool->immediate;
        query->wanted = false;
        return true;
    }
    if (!patience_is_over(query))
        return false;
    if (state == ZE_RESULT_SUCCESS)
        lose_undelivered(query);
    else
        lose(query, "the device failed");
    return true;
}

/* Needs the lock. */
static void recycle(struct query *query) {
    LL_PREPEND(query->pool->free, query);
}

static void read_due(struct queries *queries) {
    struct query *waiting, *done = NULL, *query, *next;
    pthread_mutex_lock(&queries->reading_lock);
    pthread_mutex_lock(&queries->lock);
    waiting = queries->due;
    queries->due = NULL;
    pthread_mutex_unlock(&queries->lock);
    DL_FOREACH_SAFE (waiting, query, next) {
        if (!read_query(query, 0))
            continue;
        DL_DELETE(waiting, query);
        query->due = false;
        /* An event that stays signalled would pass for the next End, so its query is retired. */
        if (query->released &&
            (!query->pool->immediate || ze.zeEventHostReset(query->ended) == ZE_RESULT_SUCCESS))
            LL_PREPEND(done, query);
    }
    pthread_mutex_lock(&queries->lock);
    DL_CONCAT(waiting, queries->due);
    queries->due = waiting;
    LL_FOREACH_SAFE (done, query, next)
        recycle(query);
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
}

bool queries_collect(struct queries *queries) {
    read_due(queries);
    query_results_write(&queries->results);
    pthread_mutex_lock(&queries->reading_lock);
    pthread_mutex_lock(&queries->lock);
    const bool idle = queries->in_lists == 0 && !queries->due;
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
    return idle;
}

/* Needs the lock. */
static struct query_pool *pool_for(struct queries *queries, const struct launch_site *site,
                                   const struct result_layout *layout) {
    struct query_pool *pool;
    LL_FOREACH (queries->pools, pool)
        if (query_pool_suits(pool, site))
            return pool;
    pool = query_pool_create(queries, site, layout);
    if (pool)
        LL_PREPEND(queries->pools, pool);
    return pool;
}

static struct query *take(struct queries *queries, const struct launch_site *site,
                          const struct result_layout *layout) {
    pthread_mutex_lock(&queries->lock);
    struct query_pool *pool = pool_for(queries, site, layout);
    if (pool && !pool->free && pool->count >= POOL_COMFORTABLE && queries->due) {
        pthread_mutex_unlock(&queries->lock);
        read_due(queries);
        pthread_mutex_lock(&queries->lock);
    }
    const bool full = pool && pool->count >= POOL_MAX;
    if (pool && !pool->free && !full)
        query_pool_grow(pool);
    struct query *query = pool ? pool->free : NULL;
    if (query) {
        pool->free = query->next;
        *query = (struct query){.pool = pool, .handle = query->handle, .ended = query->ended};
        queries->begun++;
        queries->in_lists++;
        if (!pool->immediate)
            queries->in_regular_lists++;
    }
    pthread_mutex_unlock(&queries->lock);
    if (!query)
        trace_count_loss("queries", full ? "too many were in flight" : "they could not be created", 1);
    return query;
}

/* Needs the lock. */
static void leave_list(struct queries *queries, struct query *query) {
    query->released = true;
    queries->in_lists--;
    if (!query->pool->immediate)
        queries->in_regular_lists--;
}

static ze_result_t append_begin(const struct query *query, const struct launch_site *site, bool *resets) {
    ze_result_t result = ZE_RESULT_SUCCESS;
    /* Otherwise the query would also count whatever the kernel waits for. */
    if (site->wait_count > 0)
        result = ze.zeCommandListAppendWaitOnEvents(site->list, site->wait_count, site->waits);
    /* In a regular list, the reset makes the event speak of this execution and not of an earlier one. In an
     * in-order list it waits for the previous command, as a Begin does not (writeMetricQuery): that may be a
     * copy that still runs on another engine. A barrier would be dropped there. */
    if (result == ZE_RESULT_SUCCESS && (!site->immediate || site->in_order)) {
        result = ze.zeCommandListAppendEventReset(site->list, query->ended);
        *resets = result == ZE_RESULT_SUCCESS;
    }
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zetCommandListAppendMetricQueryBegin(site->list, query->handle);
    return result;
}

struct query *queries_begin(struct queries *queries, const struct launch_site *site,
                            const struct result_layout *layout) {
    const uint64_t start_ns = trace_now_ns();
    struct query *query = take(queries, site, layout);
    bool resets = false;
    const bool began = query && append_begin(query, site, &resets) == ZE_RESULT_SUCCESS;
    const uint64_t cost_ns = trace_now_ns() - start_ns;
    budget_spend(start_ns, cost_ns);
    if (began)
        query->cost_ns = cost_ns;
    if (began || !query)
        return query;
    trace_count_loss("queries", "the driver refused to begin them", 1);
    /* A regular list may name its event by now, which must then live as long as the list. */
    query->lacks_end = true;
    if (!site->immediate)
        return query;
    /* A reset that is still on its way must not meet the event's next use, so it is awaited like an End. */
    if (resets)
        query->lacks_end = ze.zeCommandListAppendSignalEvent(site->list, query->ended) != ZE_RESULT_SUCCESS;
    queries_released(query);
    return NULL;
}

void queries_end(void *token, const struct launch_site *site, bool appended) {
    struct query *query = token;
    if (query->lacks_end)
        return;
    const uint64_t start_ns = trace_now_ns();
    /* Without an event, an immediate list would not submit the End. */
    query->lacks_end = ze.zetCommandListAppendMetricQueryEnd(site->list, query->handle, query->ended, 0,
                                                             NULL) != ZE_RESULT_SUCCESS;
    const uint64_t cost_ns = trace_now_ns() - start_ns;
    /* A synchronous list has waited for the kernel by now, so this is never the kernel's time. */
    budget_spend(start_ns, cost_ns);
    if (site->immediate)
        cost_estimate_update(&query->pool->owner->price, query->cost_ns + cost_ns);
    if (query->lacks_end && appended)
        trace_count_loss("queries", "the driver refused to end them", 1);
}

/* Needs the lock. */
static void make_due(struct queries *queries, struct query *query) {
    query->due = true;
    DL_APPEND(queries->due, query);
}

/* Before a regular list overwrites its query. Needs the reading lock. */
static void read_now(struct queries *queries, struct query *query, uint64_t patience_ns) {
    if (!query->due)
        return;
    if (!read_query(query, patience_ns))
        lose(query, "their list was executed again before they were read");
    pthread_mutex_lock(&queries->lock);
    DL_DELETE(queries->due, query);
    query->due = false;
    pthread_mutex_unlock(&queries->lock);
}

static void read_before_reuse(struct query *query) {
    struct queries *queries = query->pool->owner;
    pthread_mutex_lock(&queries->reading_lock);
    read_now(queries, query, END_PATIENCE_NS);
    pthread_mutex_unlock(&queries->reading_lock);
}

void queries_executing(void *token, bool overlapping) {
    struct query *query = token;
    struct queries *queries = query->pool->owner;
    const uint64_t start_ns = trace_now_ns();
    pthread_mutex_lock(&queries->reading_lock);
    read_now(queries, query, END_PATIENCE_NS);
    query->is_stale = queries->are_inactive || (query->was_executed && !query->lacks_end &&
                                                query_pool_rearm(query) != ZE_RESULT_SUCCESS);
    query->was_executed = true;
    pthread_mutex_unlock(&queries->reading_lock);
    budget_spend(start_ns, trace_now_ns() - start_ns);
}

void queries_timed(void *token, uint64_t launch_ns) {
    struct query *query = token;
    query->timed_ns = launch_ns;
}

static void note_launch(struct query *query, const struct trace_submit *submit, bool intact) {
    query->submit = *submit;
    query->launch_ns = atomic_exchange(&query->timed_ns, 0);
    query->give_up_ns = 0;
    query->wanted = !query->lacks_end;
    if (query->is_stale)
        lose(query, "they could not be prepared for another execution of their list");
    if (!intact)
        lose(query, query->pool->immediate ? "their kernel was not seen to end"
                                           : "their list was executed again before they were read");
}

void queries_finished(void *token, const struct trace_submit *submit, bool intact) {
    struct query *query = token;
    struct queries *queries = query->pool->owner;
    if (query->pool->immediate) {
        /* Nobody else knows of it until it is released, which follows at once. */
        note_launch(query, submit, intact);
        return;
    }
    pthread_mutex_lock(&queries->reading_lock);
    read_now(queries, query, 0);
    note_launch(query, submit, intact);
    pthread_mutex_lock(&queries->lock);
    if (query->wanted)
        make_due(queries, query);
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
}

void queries_released(void *token) {
    struct query *query = token;
    struct queries *queries = query->pool->owner;
    const bool immediate = query->pool->immediate;
    if (!immediate)
        read_before_reuse(query);
    pthread_mutex_lock(&queries->lock);
    leave_list(queries, query);
    if (immediate)
        make_due(queries, query);
    else
        recycle(query);
    pthread_mutex_unlock(&queries->lock);
}

/* Gives up on the due queries of a context, or of all. Unless they are forgotten, their End is still awaited.
 */
static void abandon(struct queries *queries, ze_context_handle_t context, bool forget) {
    struct query *query, *next;
    DL_FOREACH_SAFE (queries->due, query, next) {
        if (context && query->pool->context != context)
            continue;
        lose(query, "the driver never delivered their result");
        if (forget)
            DL_DELETE(queries->due, query);
    }
}

static bool awaits_results(struct queries *queries) {
    struct query *query;
    pthread_mutex_lock(&queries->reading_lock);
    pthread_mutex_lock(&queries->lock);
    DL_FOREACH (queries->due, query)
        if (query->wanted)
            break;
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
    return query;
}

static void await_results(struct queries *queries) {
    read_due(queries);
    for (unsigned round = 0; round < SETTLE_ROUNDS && awaits_results(queries); round++) {
        nanosleep(&(struct timespec){.tv_nsec = SETTLE_NAP_NS}, NULL);
        read_due(queries);
    }
}

void queries_settle(struct queries *queries) {
    await_results(queries);
    pthread_mutex_lock(&queries->reading_lock);
    pthread_mutex_lock(&queries->lock);
    abandon(queries, NULL, false);
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
    query_results_write(&queries->results);
}

void queries_destroy_pools(struct queries *queries, ze_context_handle_t context) {
    struct query_pool *pool, *next;
    await_results(queries);
    pthread_mutex_lock(&queries->reading_lock);
    query_results_write(&queries->results);
    pthread_mutex_lock(&queries->lock);
    abandon(queries, context, true);
    LL_FOREACH_SAFE (queries->pools, pool, next) {
        if (context && pool->context != context)
            continue;
        LL_DELETE(queries->pools, pool);
        query_pool_destroy(pool);
    }
    pthread_mutex_unlock(&queries->lock);
    pthread_mutex_unlock(&queries->reading_lock);
}
