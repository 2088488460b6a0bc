#include "tracer/metrics/metrics.h"

#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/store.h"
#include "tracer/metrics/unit.h"

#define DEVICES_MAX 1024

static struct plan plan;
static _Atomic(struct unit *) units[DEVICES_MAX]; /* by the id of the root */
static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool stopped;

#define FOR_EACH_UNIT(unit)                       \
    for (uint32_t id = 1; id < DEVICES_MAX; id++) \
        for (struct unit *unit = units[id]; unit; unit = NULL)

static const struct ze_device *root_of(const struct ze_device *device) {
    return device->parent ? device->parent : device;
}

static struct unit *find_unit(const struct ze_device *device) {
    const uint32_t id = root_of(device)->id;
    return id < DEVICES_MAX ? units[id] : NULL;
}

static struct unit *unit_for(const struct ze_device *device) {
    const struct ze_device *root = root_of(device);
    pthread_mutex_lock(&creating);
    struct unit *unit = find_unit(root);
    if (!unit && root->id < DEVICES_MAX && !stopped)
        units[root->id] = unit = unit_create(root, &plan);
    pthread_mutex_unlock(&creating);
    if (!unit && plan.features && !stopped)
        trace_warn("no counters on %s: out of memory. Timing continues.", root->properties.name);
    return unit;
}

static void device_used(struct ze_device *device, ze_context_handle_t context) {
    struct unit *unit = unit_for(device);
    if (!unit)
        return;
    kernels_define_device(device);
    unit_use(unit, device);
}

static void *before_kernel(const struct launch_site *site) {
    const unsigned features = plan_now(&plan);
    if (!(features & TRACE_FEATURE_QUERY))
        return NULL;
    /* Another thread may be on its way to announcing the device. */
    struct unit *unit = find_unit(site->device);
    if (!unit)
        unit = unit_for(site->device);
    return unit ? unit_query(unit, site, features) : NULL;
}

/* Submissions do not nest. This keeps the two calls paired if a unit appears between them. */
static _Thread_local struct gate *entered;

static void submission_begins(struct ze_device *device) {
    struct unit *unit = find_unit(device);
    entered = unit ? &unit->gate : NULL;
    if (entered)
        gate_enter(entered);
}

static void submission_ends(struct ze_device *device) {
    if (entered)
        gate_leave(entered);
    entered = NULL;
}

static void context_ends(ze_context_handle_t context) {
    FOR_EACH_UNIT (unit)
        queries_destroy_pools(&unit->queries, context);
}

static void timed(const struct ze_device *device, uint32_t shape, uint64_t ticks, void *token) {
}

const struct launch_hooks metrics_hooks = {
    .timed = timed,
    .device_used = device_used,
    .before_kernel = before_kernel,
    .after_kernel = queries_end,
    .executing = queries_executing,
    .finished = queries_finished,
    .released = queries_released,
    .submission_begins = submission_begins,
    .submission_ends = submission_ends,
    .context_ends = context_ends,
};

void metrics_start(const struct metrics_options *options) {
    plan_init(&plan, options);
}

void metrics_collect(unsigned features, bool paused) {
    plan_change(&plan, features, paused);
    stopped = false;
    FOR_EACH_UNIT (unit) {
        unit->stopping = false;
        unit_obey(unit);
    }
}

void metrics_yield(ze_device_handle_t handle) {
    ZE_CALLBACK_GUARD();
    ze_own_calls++;
    const struct ze_device *device = ze_device_find(handle);
    struct unit *unit = device ? unit_for(device) : NULL;
    if (unit)
        unit_yield(unit, device);
    ze_own_calls--;
}

void metrics_stop(void) {
    stopped = true;
    /* All wind down at once, since each waits for its last samples. */
    FOR_EACH_UNIT (unit)
        unit_announce_stop(unit);
    FOR_EACH_UNIT (unit)
        unit_stop(unit);
}

void metrics_forget(void) {
    descriptors_close_inherited();
    FOR_EACH_UNIT (unit) {
        for (uint32_t i = 0; i < unit->tile_count; i++)
            election_leave(&unit->tiles[i].election);
        units[id] = NULL;
    }
    pthread_mutex_init(&creating, NULL);
    stopped = false;
    selection_forget();
    store_forget();
}
