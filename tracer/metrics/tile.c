#include "tracer/metrics/tile.h"

#include "tracer/metrics/failure_reason.h"
#include "tracer/metrics/query_pool.h"
#include "tracer/metrics/store.h"
#include "tracer/metrics/stream_guard.h"

#define RETRY_FIRST_NS 100000000u
#define RETRY_MAX_NS UINT64_C(10000000000)
#define FAILED_READS_MAX 3

/* A killed collector's lock may end a moment before its streams do. */
#define TAKEOVER_GRACE_NS 25000000
#define ELECTION_RETRY_NS 10000000u

#define COUNTER_FEATURES (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM)

void tile_init(struct tile *tile, const struct ze_device *device, const struct plan *plan) {
    *tile = (struct tile){.device = device, .plan = plan, .queried_group = -1, .recorded.device = device->id};
}

static void retry_later(struct retry *retry, uint64_t now_ns) {
    const uint64_t delay_ns = retry->delay_ns ? retry->delay_ns * 2 : RETRY_FIRST_NS;
    *retry = (struct retry){.delay_ns = delay_ns < RETRY_MAX_NS ? delay_ns : RETRY_MAX_NS};
    retry->due_ns = now_ns + retry->delay_ns;
}

/* One cause usually stops several features, so only a tile's first complaint is printed. */
static void complain(struct tile *tile, const char *what, struct failure_reason failure, bool routine) {
    const bool quiet = routine || tile->warned;
    (quiet ? trace_note : trace_warn)("no %s on %s: %s. Timing continues.\n  %s", what,
                                      tile->device->properties.name, failure.cause, failure.remedy);
    tile->warned |= !quiet;
}

static bool win_election(struct tile *tile, uint64_t now_ns) {
    if (tile->election.won)
        return true;
    if (now_ns < tile->election_retry.due_ns)
        return false;
    const bool lost_before = tile->election_retry.due_ns > 0;
    if (election_enter(&tile->election, tile->device, tile->plan->run_name)) {
        if (lost_before)
            nanosleep(&(struct timespec){.tv_nsec = TAKEOVER_GRACE_NS}, NULL);
        tile->election_retry.due_ns = 0;
        return true;
    }
    tile->election_retry.due_ns = now_ns + ELECTION_RETRY_NS;
    if (!tile->election.same_run && !tile->warned)
        complain(tile, "counters", failure_reason_lost_election(&tile->election), false);
    /* Within one run it is as intended, and the winner's streams serve all. */
    if (tile->election.same_run && !lost_before && (tile->plan->features & TRACE_FEATURE_QUERY))
        trace_note(
            "processes share a tile of %s, and only the one that holds its counters has launches queried",
            tile->device->properties.name);
    return false;
}

/* Many devices have no stall sampling, and it is on by default. A stream that is taken is worth a warning. */
static void complain_of_stalls(struct tile *tile, ze_result_t result, int kernel_error) {
    const unsigned features = tile->plan->features;
    if (features & TRACE_FEATURE_STALLS)
        complain(tile, "stall samples",
                 failure_reason_explain(tile->device, FAILURE_IN_LISTING_STALLS, result, kernel_error),
                 (features & COUNTER_FEATURES) && !stream_guard_gave_up());
}

static bool enable(struct tile *tile) {
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_result_t result = tile->enabled ? ZE_RESULT_SUCCESS : catalog_enable(tile->device);
    tile->enabled = result == ZE_RESULT_SUCCESS;
    if (tile->enabled && !tile->context)
        result = ze.zeContextCreate(tile->device->driver, &description, &tile->context);
    if (result == ZE_RESULT_SUCCESS)
        return true;
    const int kernel_error = errno;
    if (stream_guard_gave_up())
        complain_of_stalls(tile, result, kernel_error);
    complain(tile, "counters",
             failure_reason_explain(tile->device, FAILURE_IN_ENABLING, result, kernel_error), false);
    return false;
}

static bool load(struct tile *tile) {
    if (tile->loaded)
        return true;
    const ze_result_t result = loaded_groups_load(&tile->groups, tile->device, tile->plan);
    const int kernel_error = errno;
    const unsigned features = tile->plan->features;
    tile->loaded = result == ZE_RESULT_SUCCESS;
    const bool lacks_stalls = tile->loaded && !tile->groups.stalls, are_taken = stream_guard_gave_up();
    if (lacks_stalls && are_taken)
        complain_of_stalls(tile, result, kernel_error);
    if (!tile->loaded || (!tile->groups.has_counters && (features & COUNTER_FEATURES)))
        complain(tile, "counters",
                 failure_reason_explain(tile->device, FAILURE_IN_LISTING, result, kernel_error), false);
    if (lacks_stalls && !are_taken)
        complain_of_stalls(tile, result, kernel_error);
    return tile->loaded;
}

static bool is_ready(const struct tile *tile) {
    return tile->election.won && tile->enabled && tile->loaded && !tile->hopeless;
}

static void publish_queried_groups(struct tile *tile, uint64_t now_ns) {
    const bool usable = is_ready(tile) && !tile->stuck_counters && now_ns >= tile->query_retry.due_ns;
    tile->queried_groups = usable ? tile->groups.queried_groups : 0;
}

bool tile_acquire(struct tile *tile, uint64_t now_ns) {
    if (!is_ready(tile) && !tile->hopeless && win_election(tile, now_ns)) {
        /* The driver probes its sources once, so these failures are for good. */
        tile->hopeless = !enable(tile) || !load(tile);
        if (tile->hopeless)
            election_leave(&tile->election);
    }
    publish_queried_groups(tile, now_ns);
    return is_ready(tile);
}

static void note_read(struct retry *retry, ze_result_t result, uint64_t now_ns) {
    retry->failed_reads = result == ZE_RESULT_SUCCESS ? 0 : retry->failed_reads + 1;
    if (retry->failed_reads >= FAILED_READS_MAX)
        retry_later(retry, now_ns);
}

void tile_drain(struct tile *tile, uint64_t now_ns) {
    if (tile->stalls.stream.handle)
        note_read(&tile->stall_retry, stalls_drain(&tile->stalls), now_ns);
    if (tile->rows.stream.handle)
        note_read(&tile->stream_retry, rows_drain(&tile->rows), now_ns);
}

static uint64_t rest_ns(const struct stream *stream) {
    return !stream->handle ? STREAM_REST_MAX_NS : stream->behind ? 0 : stream->rest_ns;
}

uint64_t tile_rest_ns(const struct tile *tile) {
    const uint64_t rows_ns = rest_ns(&tile->rows.stream), stalls_ns = rest_ns(&tile->stalls.stream);
    return rows_ns < stalls_ns ? rows_ns : stalls_ns;
}

static struct group *wanted_counters(const struct tile *tile, const struct tile_goal *goal, uint64_t now_ns) {
    if (!is_ready(tile) || tile->stuck_counters)
        return NULL;
    if (goal->holder == TRACE_HOLDER_QUERY && now_ns >= tile->query_retry.due_ns)
        return tile->groups.queried[goal->group];
    const int streamed = plan_next_group(tile->groups.streamed_groups, goal->group);
    if (goal->holder == TRACE_HOLDER_STREAM && now_ns >= tile->stream_retry.due_ns && streamed >= 0)
        return tile->groups.streamed[streamed];
    return NULL;
}

static struct group *wanted_stalls(const struct tile *tile, const struct tile_goal *goal, uint64_t now_ns) {
    return is_ready(tile) && goal->stalls && now_ns >= tile->stall_retry.due_ns ? tile->groups.stalls : NULL;
}

static void close_rows(struct tile *tile) {
    if (rows_close(&tile->rows))
        return;
    tile->stuck_counters = tile->active_counters;
    const struct failure_reason failure = {
        .cause = "the driver failed to close the counter streamer",
        .remedy = "to avoid the hand-over: --collect query, or --collect stream"};
    complain(tile, "more counters", failure, false);
}

void tile_close_unwanted(struct tile *tile, const struct tile_goal *goal, uint64_t now_ns) {
    const bool ends_rows = tile->rows.stream.handle && !wanted_counters(tile, goal, now_ns);
    const bool ends_stalls = tile->stalls.stream.handle && !wanted_stalls(tile, goal, now_ns);
    /* The last kernel's samples are still on their way. A launch that waits for its window must not wait for
     * them too if the streamer has only just opened. */
    const bool has_little_to_lose =
        goal->holder == TRACE_HOLDER_QUERY && now_ns < tile->rows.opened_ns + STREAM_LATENCY_NS;
    if ((ends_rows && !has_little_to_lose) || ends_stalls)
        nanosleep(&(struct timespec){.tv_nsec = STREAM_LATENCY_NS}, NULL);
    if (ends_rows)
        close_rows(tile);
    if (ends_stalls)
        stalls_close(&tile->stalls);
}

static bool counters_run(const struct tile *tile) {
    return tile->rows.stream.handle || tile->queried_group >= 0;
}

static bool has_wrong_period(const struct tile *tile, const struct tile_goal *goal) {
    return tile->rows.stream.handle && tile->rows_period_ns != goal->period_ns;
}

bool tile_is_at(const struct tile *tile, const struct tile_goal *goal, uint64_t now_ns) {
    const struct group *counters = wanted_counters(tile, goal, now_ns),
                       *stalls = wanted_stalls(tile, goal, now_ns);
    return tile->active_counters == counters && tile->active_stalls == stalls &&
           !has_wrong_period(tile, goal) && (!counters || counters_run(tile)) &&
           (!stalls || tile->stalls.stream.handle);
}

static void note_opening(struct tile *tile, const char *what, struct retry *retry, ze_result_t result,
                         uint64_t now_ns) {
    const int kernel_error = errno;
    if (retry != &tile->stall_retry)
        tile->held_by_stranger = result != ZE_RESULT_SUCCESS && kernel_error == EBUSY;
    if (result == ZE_RESULT_SUCCESS) {
        *retry = (struct retry){0};
        return;
    }
    const enum failure_step step =
        retry == &tile->query_retry ? FAILURE_IN_OPENING_QUERIES : FAILURE_IN_OPENING;
    const bool is_final = failure_reason_rules_out_queries(step, kernel_error);
    if (retry->delay_ns == 0)
        complain(tile, is_final ? "queries" : what,
                 failure_reason_explain(tile->device, step, result, kernel_error), false);
    retry_later(retry, now_ns);
    if (is_final)
        tile->groups.queried_groups = 0;
}

static ze_result_t start_queries(struct tile *tile, unsigned group) {
    uint64_t configuring_ns = tile->configuring_ns;
    ze_result_t result = query_pool_prime(tile->context, tile->device, tile->active_counters,
                                          configuring_ns ? NULL : &configuring_ns);
    if (result != ZE_RESULT_SUCCESS) {
        /* While the group is active, each submission of the program would try to start the metrics library
         * again, and without a lock (MetricsLibrary::isInitialized). */
        const int kernel_error = errno;
        if (group_activate(tile->context, tile->device, NULL, tile->active_stalls) == ZE_RESULT_SUCCESS)
            tile->active_counters = NULL;
        errno = kernel_error;
        return result;
    }
    store_define_group(tile->active_counters, tile->device, TRACE_SAMPLING_QUERY, 0);
    tile->configuring_ns = configuring_ns;
    tile->queried_group = (int)group;
    return result;
}

static void start_counters(struct tile *tile, const struct tile_goal *goal, ze_result_t result,
                           uint64_t now_ns) {
    const bool queries = goal->holder == TRACE_HOLDER_QUERY;
    tile->rows_period_ns = goal->period_ns;
    if (result == ZE_RESULT_SUCCESS)
        result = queries ? start_queries(tile, goal->group)
                         : rows_open(&tile->rows, tile->context, tile->device, tile->active_counters,
                                     goal->period_ns);
    note_opening(tile, "counters", queries ? &tile->query_retry : &tile->stream_retry, result, now_ns);
}

static void start_stalls(struct tile *tile, ze_result_t result, uint64_t now_ns) {
    if (result == ZE_RESULT_SUCCESS)
        result = stalls_open(&tile->stalls, tile->context, tile->device, tile->active_stalls,
                             tile->plan->stall_period_ns);
    note_opening(tile, "stall samples", &tile->stall_retry, result, now_ns);
}

void tile_switch(struct tile *tile, const struct tile_goal *goal, uint64_t now_ns) {
    if (tile_is_at(tile, goal, now_ns))
        return;
    if (wanted_counters(tile, goal, now_ns) != tile->active_counters || has_wrong_period(tile, goal)) {
        close_rows(tile);
        tile->queried_group = -1;
    }
    struct group *counters = wanted_counters(tile, goal, now_ns);
    tile->active_counters = counters;
    tile->active_stalls = wanted_stalls(tile, goal, now_ns);
    /* An activation replaces the whole set, so it names the stall group again, whose stream stays open. */
    errno = 0;
    const ze_result_t result = group_activate(
        tile->context, tile->device, counters ? counters : tile->stuck_counters, tile->active_stalls);
    if (counters && !counters_run(tile))
        start_counters(tile, goal, result, now_ns);
    if (tile->active_stalls && !tile->stalls.stream.handle)
        start_stalls(tile, result, now_ns);
    publish_queried_groups(tile, now_ns);
}

void tile_release(struct tile *tile, bool disable) {
    tile->queried_groups = 0;
    election_leave(&tile->election);
    tile->election_retry = tile->query_retry = tile->stream_retry = tile->stall_retry = (struct retry){0};
    tile->held_by_stranger = false;
    if (disable && tile->enabled)
        tile->enabled = catalog_disable(tile->device) != ZE_RESULT_SUCCESS;
}

static enum trace_holder_kind holder_of(const struct tile *tile, bool yielded, bool pinned) {
    if (tile->rows.stream.handle)
        return TRACE_HOLDER_STREAM;
    if (yielded)
        return TRACE_HOLDER_PROGRAM;
    if (tile->queried_group >= 0)
        return pinned ? TRACE_HOLDER_PINNED_QUERY : TRACE_HOLDER_QUERY;
    return tile->election_retry.due_ns || tile->held_by_stranger ? TRACE_HOLDER_OTHER_PROCESS
                                                                 : TRACE_HOLDER_NONE;
}

void tile_record_holder(struct tile *tile, bool yielded, bool pinned) {
    const enum trace_holder_kind holder = holder_of(tile, yielded, pinned);
    const uint32_t group = counters_run(tile) && !yielded ? tile->active_counters->trace_id : 0;
    if (holder == tile->recorded.holder && group == tile->recorded.group)
        return;
    tile->recorded = (struct trace_holder){
        .device = tile->device->id, .time_ns = trace_now_ns(), .holder = holder, .group = group};
    trace_define_holder(&tile->recorded);
}
