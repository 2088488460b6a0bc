#include "tracer/metrics/query_choice.h"

#include "tracer/base/chance.h"
#include "tracer/writer/trace.h"

/* First launches say least, so their queries leave this much of the budget to the sampler. Where the user has
 * named several groups, they leave less, since each group takes a hand-over. */
#define RESERVE_NS 25000000
#define SEVERAL_GROUPS_RESERVE_NS 5000000

/* A kernel that may have rows anyway must not cost many others theirs: it is queried only behind this much
 * work, plus this part of the time so far. */
#define BACKLOG_NS 10000000u
#define BACKLOG_DIVISOR 20

#define REGULAR_STRIDE_DIVISOR 6

/* The tiles that a launch runs on. */
static struct tile *first_tile(struct device_counters *counters, const struct ze_device *device,
                               uint32_t *count) {
    *count = device->tile_count ? counters->tile_count : 1;
    return &counters->tiles[device->parent ? device->tile_index : 0];
}

static uint32_t queried_groups(struct device_counters *counters, const struct ze_device *device) {
    uint32_t count, groups = device->tile_count ? counters->root_groups : UINT32_MAX;
    const struct tile *tiles = first_tile(counters, device, &count);
    for (uint32_t i = 0; i < count; i++)
        groups &= tiles[i].queried_groups;
    return groups;
}

/* Inside the activation lock. False unless the group is active on all the tiles. */
static bool lay_out(struct device_counters *counters, const struct ze_device *device, int group,
                    struct result_layout *layout) {
    const struct tile *tiles = first_tile(counters, device, &layout->tile_count);
    for (uint32_t i = 0; i < layout->tile_count; i++) {
        if (tiles[i].queried_group != group)
            return false;
        layout->tiles[i].device = tiles[i].device->id;
        layout->tiles[i].group = tiles[i].groups.queried[group]->trace_id;
    }
    layout->group = (device->tile_count ? &counters->root_loaded_groups : &tiles->groups)->queried[group];
    layout->plan_group = (unsigned)group;
    return true;
}

/* False if the group's window is not open. */
static bool try_query(struct device_counters *counters, const struct launch_site *site, int group,
                      struct query **query) {
    struct result_layout layout = {0};
    const bool open =
        activation_lock_enter(&counters->activation_lock) && lay_out(counters, site->device, group, &layout);
    if (open)
        *query = queries_begin(&counters->queries, site, &layout);
    activation_lock_leave(&counters->activation_lock);
    return open;
}

/* Returns the group of the window that was open in the end, or WINDOWS_NONE. */
static int query_after_hand_over(struct device_counters *counters, const struct launch_site *site, int group,
                                 uint32_t groups, struct query **query) {
    counters->waiting_launches++;
    device_counters_await_window(counters, group);
    group = counters->windows.group;
    const bool open =
        group != WINDOWS_NONE && (groups >> group & 1) && try_query(counters, site, group, query);
    counters->waiting_launches--;
    return open ? group : WINDOWS_NONE;
}

/* Where the user has asked for this very launch. Returns the group of its query. */
static int query_as_asked(struct device_counters *counters, const struct launch_site *site, uint32_t groups,
                          uint32_t missing, struct query **query) {
    const struct window_candidate candidate = {groups, missing, .idle = counters->queries.in_lists == 0};
    int group = windows_choose(&counters->windows, &candidate);
    if (group != WINDOWS_NONE && !try_query(counters, site, group, query))
        group = query_after_hand_over(counters, site, group, groups, query);
    if (group == WINDOWS_NONE)
        trace_count_loss("queries", "the counters were changing hands", 1);
    return group;
}

/* A window stays open until its last query has run, which is after all that is pending before it. */
static bool timeline_can_wait(const struct device_counters *counters, const struct launch_site *site,
                              bool needs_queries) {
    const uint64_t backlog_ns = site->backlog * sampler_launch_ns(counters->sampler);
    return (int64_t)backlog_ns < counters->windows.credit_ns &&
           (needs_queries ||
            backlog_ns <= BACKLOG_NS + (trace_now_ns() - counters->created_ns) / BACKLOG_DIVISOR);
}

/* A kernel that has had no query may never be launched again, so its launch waits for a window if the budget
 * allows. Any other launch only asks for one, to the good of those that follow. */
static int query_as_sampled(struct device_counters *counters, const struct launch_site *site, uint32_t groups,
                            uint32_t missing, struct query_grant grant, struct query **query) {
    const int open = counters->windows.group,
              granted_group = grant.count > 0 ? counters->granted_group : WINDOWS_NONE;
    if (open == WINDOWS_NONE && !missing &&
        (!counters->windows.has_rested || counters->wanted_group != WINDOWS_NONE))
        return WINDOWS_NONE;
    if (counters->owner == OWNER_PARKED ||
        !timeline_can_wait(counters, site, grant.count > 0 && grant.stride > 1))
        return WINDOWS_NONE;
    const int64_t left_ns = budget_left_ns() - (int64_t)counters->queries.price.ns,
                  spare_ns = left_ns - (groups & (groups - 1) ? SEVERAL_GROUPS_RESERVE_NS : RESERVE_NS);
    /* A regular list pays for each execution while the window is open, and nothing for a query. */
    if (!site->immediate && grant.stride > 1)
        grant.stride = grant.stride / REGULAR_STRIDE_DIVISOR + 1;
    /* A window keeps the streamer from whatever is queued inside it, and that may be most of a short run. */
    const bool is_first = open != WINDOWS_NONE && ((missing >> open & 1) || grant.is_unknown) && spare_ns > 0;
    /* Choosing at random keeps the sample out of step with the program's loop. */
    if (open != WINDOWS_NONE && (groups >> open & 1) &&
        (is_first || (granted_group == open && left_ns > 0 && chance_below(grant.stride) == 0)))
        return try_query(counters, site, open, query) ? open : WINDOWS_NONE;
    if (open != WINDOWS_NONE && counters->queries.in_lists > 0)
        return WINDOWS_NONE;
    if (missing && spare_ns > (int64_t)counters->hand_over_price.ns)
        return query_after_hand_over(counters, site, plan_next_group(missing, 0), groups, query);
    if (open == WINDOWS_NONE && granted_group != WINDOWS_NONE && counters->windows.has_rested)
        device_counters_request_window(counters, granted_group);
    return WINDOWS_NONE;
}

struct query *query_choice_begin(struct device_counters *counters, const struct launch_site *site,
                                 unsigned features) {
    struct query_target *target = device_counters_target(counters, site->device);
    if (!target->announced)
        device_counters_use(counters, site->device);
    const bool is_asked_for = plan_queries_every_launch(features) || counters->plan->query_count;
    const uint32_t groups = queried_groups(counters, site->device);
    struct query_quota *quota =
        groups ? query_quotas_admit(&target->quotas, counters->plan, site->kernel) : NULL;
    if (!quota || counters->yield != YIELD_NONE || counters->stopping)
        return NULL;
    const uint32_t missing = groups & ~quota->groups;
    struct query *query = NULL;
    int group = WINDOWS_NONE;
    if (is_asked_for) {
        group = query_as_asked(counters, site, groups, missing, &query);
    } else if (site->runs_once && site->runs_alone) {
        const struct query_grant grant = sampler_offer(counters->sampler, site->shape, &quota->shapes);
        /* A launch of unknown length could keep other processes without rows for long. */
        const uint32_t first_groups = counters->is_shared ? 0 : missing;
        if (first_groups || grant.count > 0 ||
            (grant.is_unknown && !counters->is_shared && counters->windows.group != WINDOWS_NONE))
            group = query_as_sampled(counters, site, groups, first_groups, grant, &query);
        if (query)
            sampler_note_query(counters->sampler, site->shape);
    }
    if (group != WINDOWS_NONE && (missing >> group & 1))
        quota->groups |= 1u << group;
    return query;
}
