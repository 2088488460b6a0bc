/* Metric queries. A query's slot is filled when its End executes. */
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/core/list.h"
#include "tools/simgpu/metrics/metrics.h"
#include "tools/simgpu/metrics/report.h"

#include <errno.h>

/* How long Begin and End each stall the command streamer. */
enum {
    STALL_NS = 3000,
    LATE_NS = 4000000, /* of a host thread that is delayed before an End */
};

/* What the metrics library adds to GpuTime when it takes the wrong reports out of the ring. */
#define WRONG_REPORTS_NS 960.8e9

enum slot_state {
    SLOT_UNUSED,
    SLOT_BEGUN, /* appended without an End */
    SLOT_PENDING,
    SLOT_READY,
};

struct slot {
    _Atomic(enum slot_state) state;
    struct report reports[MAX_TILES];
    /* From the execution of Begin: */
    const struct queue *queue;
    int64_t begin_ns;
    size_t first_kernel;
    bool was_active;
    /* When its result was first read, if no Begin has been appended since; else 0. */
    _Atomic int64_t first_read_ns;
};

struct query_pool {
    struct object object;
    struct group *group;
    struct context *context;
    uint32_t count;
    struct slot *slots;
    bool is_blind; /* made beside a streamer, through a hole in the driver's checks */
};

struct query {
    struct object object;
    struct query_pool *pool;
    struct slot *slot;
};

static void finalize_pool(void *object) {
    struct query_pool *pool = object;
    g_free(pool->slots);
    object_unref(pool->context);
}

static void finalize_query(void *object) {
    object_unref(((struct query *)object)->pool);
}

static const struct object_type query_pool_type = {"query pool", sizeof(struct query_pool), finalize_pool};
static const struct object_type query_type = {"query", sizeof(struct query), finalize_query};

static void add_pools(const struct device *device, int change) {
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        unit_of(device, tile)->pools += change;
        unit_let_go(device, tile, STREAM_COUNTERS);
    }
}

/* On a card of two tiles Intel's driver does not notice the tiles' streamers. */
static ze_result_t claim(const struct device *device, bool *is_blind, int64_t *opening_ns) {
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        struct unit *unit = unit_of(device, tile);
        *is_blind |= unit->sources[STREAM_COUNTERS].tap != NULL;
        if (*is_blind && device->tile_count == 1)
            return ZE_RESULT_ERROR_NOT_AVAILABLE;
        bool is_worn = device->card->settings->broken.handover && unit->closed_streamers >= 2;
        bool opens = !unit->sources[STREAM_COUNTERS].holds_fd;
        if (is_worn || !unit_hold(device, tile, STREAM_COUNTERS)) {
            add_pools(device, 0);
            errno = ENOENT; /* the metrics library overwrites the kernel's reason */
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        }
        if (opens) {
            unit->query_stream_ns = clock_now_ns();
            *opening_ns += device->card->settings->metrics.query_open_ns;
        }
    }
    if (*is_blind)
        complain("a query pool is made on a card whose tiles are streaming");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricQueryPoolCreate(zet_context_handle_t hContext, zet_device_handle_t hDevice,
                                     zet_metric_group_handle_t hMetricGroup,
                                     const zet_metric_query_pool_desc_t *desc,
                                     zet_metric_query_pool_handle_t *phMetricQueryPool) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    FIND(group, hMetricGroup);
    if (group->source == STREAM_STALLS)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (group->sampling != SAMPLING_QUERY || group->device != device || desc->count == 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    bool is_blind = false;
    int64_t opening_ns = 0;
    TRY(claim(device, &is_blind, &opening_ns));
    struct query_pool *pool = object_create(&query_pool_type);
    pool->group = group;
    pool->context = object_ref(context);
    pool->count = desc->count;
    pool->slots = g_new0(struct slot, desc->count);
    pool->is_blind = is_blind;
    add_pools(device, 1);
    unit_note(device, "pool", "group", json_string(group->name));
    *phMetricQueryPool = (void *)pool;
    call_sleep(opening_ns);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricQueryPoolDestroy(zet_metric_query_pool_handle_t hMetricQueryPool) {
    ENTER();
    FIND(query_pool, hMetricQueryPool);
    engine_catch_up();
    add_pools(query_pool->group->device, -1);
    object_destroy(query_pool);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricQueryCreate(zet_metric_query_pool_handle_t hMetricQueryPool, uint32_t index,
                                 zet_metric_query_handle_t *phMetricQuery) {
    ENTER_HOT();
    FIND(query_pool, hMetricQueryPool);
    if (index >= query_pool->count)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct query *query = object_create(&query_type);
    query->pool = object_ref(query_pool);
    query->slot = &query_pool->slots[index];
    *phMetricQuery = (void *)query;
    return ZE_RESULT_SUCCESS;
}

/* A query lives inside its pool. */
#define FIND_QUERY(handle) \
    FIND(query, handle);   \
    FIND(query_pool, query->pool)

ze_result_t zetMetricQueryDestroy(zet_metric_query_handle_t hMetricQuery) {
    ENTER_HOT();
    FIND_QUERY(hMetricQuery);
    object_destroy(query);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricQueryReset(zet_metric_query_handle_t hMetricQuery) {
    ENTER_HOT();
    FIND_QUERY(hMetricQuery);
    return ZE_RESULT_SUCCESS;
}

static bool is_active(const struct group *group) {
    for (uint32_t tile = 0; tile < group->device->tile_count; tile++)
        if (unit_of(group->device, tile)->sources[STREAM_COUNTERS].active != group->parts[tile])
            return false;
    return true;
}

static void stall_streamer(struct job *job) {
    job->end_ns += STALL_NS;
    if (((struct query *)job->command->objects[0])->pool->object.destroyed)
        complain("the device executes a query whose pool was destroyed");
}

static void begin(struct job *job) {
    const struct query *query = job->command->objects[0];
    struct queue *queue = job->queue;
    struct slot *slot = query->slot;
    slot->queue = queue;
    slot->begin_ns = job->end_ns;
    slot->first_kernel = json_array_size(queue->measured_names);
    slot->was_active = is_active(query->pool->group);
    /* A regular list may outlive the activation, and its query then gives nothing. */
    if (!slot->was_active && job->command->value)
        complain("the device executes a query whose group is not active");
    queue->open_queries++;
}

/* A replayed query goes wrong for good once the stream's timer has put a report into the ring. */
static bool takes_wrong_reports(const struct query *query, int64_t now_ns) {
    const struct device *device = query->pool->group->device;
    int64_t opened_ns = unit_of(device, 0)->query_stream_ns, read_ns = query->slot->first_read_ns,
            period_ns = device->card->settings->metrics.query_timer_ns;
    return read_ns && (now_ns - opened_ns) / period_ns > (read_ns - opened_ns) / period_ns;
}

/* A query counts all that its tile does between Begin and End. A scenario can restrict it to its own kernels,
 * so that its values are those of the ledger on a busy host too. */
static void measure(const struct job *job, const struct query *query, uint32_t tile) {
    const struct group *group = query->pool->group;
    const struct queue *queue = job->queue;
    struct slot *slot = query->slot;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct activity));
    g_autoptr(GArray) loads = g_array_new(false, false, sizeof(struct load));
    int64_t from_ns = 0, to_ns = NEVER, duration_ns = 0;
    const struct card_settings *settings = group->device->card->settings;
    if (settings->metrics.query_counts_everything) {
        from_ns = slot->begin_ns - settings->metrics.query_slack_ns;
        to_ns = job->start_ns + settings->metrics.query_slack_ns;
        machine_history(device_tile(group->device, tile), from_ns, to_ns, found);
    } else {
        uint32_t tile_count = queue->device->tile_count;
        for (size_t i = slot->first_kernel * tile_count + tile % tile_count; i < queue->measured->len;
             i += tile_count)
            g_array_append_val(found, g_array_index(queue->measured, struct activity, i));
    }
    for (size_t i = 0; i < found->len; i++) {
        const struct activity *work = &g_array_index(found, struct activity, i);
        loads_add(loads, work, from_ns, to_ns);
        duration_ns += work->end_ns - work->start_ns;
    }
    slot->reports[tile] = (struct report){0};
    report_stamp(&slot->reports[tile], group->parts[tile], slot->begin_ns);
    report_add(&slot->reports[tile], loads,
               from_ns      ? to_ns - from_ns
               : found->len ? duration_ns
                            : job->start_ns - slot->begin_ns);
    if (takes_wrong_reports(query, job->start_ns))
        slot->reports[tile].time_ns += WRONG_REPORTS_NS;
}

static bool is_nth(uint64_t number, uint32_t every) {
    return every && number % every == 0;
}

/* Without ZET_ENABLE_METRICS a Max GPU's immediate list has a second command stream for work that waits.
 * Switching to it skips the Begin, which nothing has flushed. */
static bool gets_lost(const struct job *job, const struct query *query, uint64_t number) {
    const struct device *device = query->pool->group->device;
    const struct queue *queue = job->queue;
    bool on_immediate_list = job->command->value;
    return query->pool->is_blind || !query->slot->was_active ||
           is_nth(number, device->card->settings->metrics.query_lost_every) ||
           (on_immediate_list && device->card->settings->broken.immediate_queries) ||
           (device->tile_count > 1 && device->card->settings->broken.composite_queries) ||
           (on_immediate_list && queue->waited_in_query && !device->card->product->xe2 &&
            !unit_of(device, 0)->by_variable);
}

static void write_query(const struct job *job, const struct query *query, uint32_t tile, bool delivered) {
    const struct group *part = query->pool->group->parts[tile];
    json_t *names = json_array();
    for (size_t i = query->slot->first_kernel; i < json_array_size(job->queue->measured_names); i++)
        json_array_append(names, json_array_get(job->queue->measured_names, i));
    ledger_write("query",
                 json_pack("{ss si si so sb so}", "group", part->name, "device", part->device->card->number,
                           "tile", part->device->first_tile, "kernels", names, "delivered", delivered,
                           "metrics", report_describe(&query->slot->reports[tile])));
}

static void end(struct job *job) {
    const struct query *query = job->command->objects[0];
    const struct device *device = query->pool->group->device;
    struct queue *queue = job->queue;
    if (query->slot->queue != queue) {
        complain("the device executes the End of a query without its Begin");
        return;
    }
    uint64_t number = ++unit_of(device, 0)->queries;
    bool lost = gets_lost(job, query, number);
    bool is_bad = is_nth(number, device->card->settings->metrics.query_error_every);
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        measure(job, query, tile);
        query->slot->reports[tile].is_bad = is_bad;
        if (ledger_wants(DETAIL_COMMANDS))
            write_query(job, query, tile, !lost && !is_bad);
    }
    query->slot->queue = NULL;
    query->slot->state = lost ? SLOT_PENDING : SLOT_READY;
    if (--queue->open_queries == 0) {
        g_array_set_size(queue->measured, 0);
        json_array_clear(queue->measured_names);
        queue->waited_in_query = false;
    }
}

/* Instant kernels do no work, so every query gets the same short, idle report. */
static void end_at_once(struct job *job) {
    const struct query *query = job->command->objects[0];
    if (!sim.instant)
        return;
    for (uint32_t tile = 0; tile < query->pool->group->device->tile_count; tile++) {
        struct report *report = &query->slot->reports[tile];
        report->group = query->pool->group->parts[tile];
        report->time_ns = report->clocks = report->mhz = 1000;
    }
    atomic_store_explicit(&query->slot->state, SLOT_READY, memory_order_release);
}

static ze_result_t append_query(zet_command_list_handle_t list_handle, zet_metric_query_handle_t handle,
                                const struct command_type *type, enum slot_state state,
                                struct events events) {
    FIND(list, list_handle);
    FIND_QUERY(handle);
    if (list->device != query_pool->group->device)
        complain("a query is appended to a list of another device");
    if (list->context != query_pool->context)
        complain("a query is appended to a list of another context");
    const struct card_settings *settings = list->device->card->settings;
    if (state == SLOT_BEGUN) {
        query->slot->first_read_ns = 0;
        if (list->queue)
            metrics_configure(list->device);
    } else if (list->queue && !sim.instant &&
               is_nth(++unit_of(list->device, 0)->ends, settings->metrics.query_late_every)) {
        call_sleep(LATE_NS);
    }
    atomic_store_explicit(&query->slot->state, state, memory_order_relaxed);
    struct command command = {
        .type = type, .objects = (void *[]){query}, .object_count = 1, .value = list->queue != NULL};
    return list_append(list, &command, events);
}

ze_result_t zetCommandListAppendMetricQueryBegin(zet_command_list_handle_t hCommandList,
                                                 zet_metric_query_handle_t hMetricQuery) {
    static const struct command_type type = {stall_streamer, .finish = begin, .needs_compute = true,
                                             .lingers = true};
    SUBMITTING(list, hCommandList);
    ENTER_HOT();
    return append_query(hCommandList, hMetricQuery, &type, SLOT_BEGUN, (struct events){0});
}

ze_result_t zetCommandListAppendMetricQueryEnd(zet_command_list_handle_t hCommandList,
                                               zet_metric_query_handle_t hMetricQuery, EVENT_PARAMETERS) {
    static const struct command_type type = {stall_streamer,        .apply = end_at_once, .finish = end,
                                             .needs_compute = true, .unstamped = true,    .lingers = true};
    ENTER_HOT();
    return append_query(hCommandList, hMetricQuery, &type, SLOT_PENDING, EVENTS);
}

ze_result_t zetCommandListAppendMetricMemoryBarrier(zet_command_list_handle_t hCommandList) {
    static const struct command_type type = {.needs_compute = true, .lingers = true};
    ENTER_HOT();
    FIND(list, hCommandList);
    return list_append(list, &(struct command){.type = &type}, (struct events){0});
}

/* A slot that is not ready gives UNKNOWN, and one without an End gives SUCCESS and no data. */
ze_result_t zetMetricQueryGetData(zet_metric_query_handle_t hMetricQuery, size_t *pRawDataSize,
                                  uint8_t *pRawData) {
    ENTER_HOT();
    FIND_QUERY(hMetricQuery);
    uint32_t tile_count = query_pool->group->device->tile_count;
    struct tiles_header header = tiles_header(sizeof(struct report), sizeof(struct report));
    size_t header_bytes = tile_count > 1 ? sizeof header : 0,
           report_bytes = tile_count * sizeof(struct report);
    if (*pRawDataSize == 0) {
        *pRawDataSize = header_bytes + report_bytes;
        return ZE_RESULT_SUCCESS;
    }
    engine_catch_up();
    enum slot_state state = query->slot->state;
    if (state == SLOT_BEGUN)
        return ZE_RESULT_SUCCESS;
    if (state != SLOT_READY || !is_active(query_pool->group) || *pRawDataSize < header_bytes + report_bytes)
        return ZE_RESULT_ERROR_UNKNOWN;
    if (!query->slot->first_read_ns && !sim.instant)
        query->slot->first_read_ns = clock_now_ns();
    memcpy(pRawData, &header, header_bytes);
    memcpy(pRawData + header_bytes, query->slot->reports, report_bytes);
    if (tile_count > 1)
        *pRawDataSize = header_bytes + report_bytes;
    return ZE_RESULT_SUCCESS;
}
