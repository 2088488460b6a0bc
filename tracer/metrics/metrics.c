#include "tracer/metrics/metrics.h"

#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/query_choice.h"
#include "tracer/metrics/state.h"
#include "tracer/metrics/store.h"

/* Giving the counters up and taking them again is worth it for a pause of at least this long, and of at least
 * this many times what it cost the last time. */
#define LONG_PAUSE_MIN_NS UINT64_C(1000000000)
#define LONG_PAUSE_FACTOR 200

#define FOR_EACH_DEVICE(counters)                    \
    for (uint32_t id = 1; id < ZE_DEVICES_MAX; id++) \
        for (struct device_counters *counters = metrics_state.devices[id]; counters; counters = NULL)

static const struct ze_device *root_of(const struct ze_device *device) {
    return device->parent ? device->parent : device;
}

static struct device_counters *find_counters(const struct ze_device *device) {
    const uint32_t id = root_of(device)->id;
    return id < ZE_DEVICES_MAX ? metrics_state.devices[id] : NULL;
}

static struct device_counters *counters_for(const struct ze_device *device) {
    const struct ze_device *root = root_of(device);
    pthread_mutex_lock(&metrics_state.creating);
    struct device_counters *counters = find_counters(root);
    if (!counters && root->id < ZE_DEVICES_MAX && !metrics_state.stopped)
        metrics_state.devices[root->id] = counters = device_counters_create(root, &metrics_inherited.plan);
    pthread_mutex_unlock(&metrics_state.creating);
    if (!counters && metrics_inherited.plan.features && !metrics_state.stopped)
        trace_warn("no counters on %s: out of memory. Timing continues.", root->properties.name);
    return counters;
}

static void device_used(struct ze_device *device, ze_context_handle_t context) {
    struct device_counters *counters = counters_for(device);
    if (!counters)
        return;
    kernels_define_device(device);
    device_counters_use(counters, device);
}

static void *before_kernel(const struct launch_site *site) {
    const unsigned features = plan_now(&metrics_inherited.plan);
    if (!(features & TRACE_FEATURE_QUERY))
        return NULL;
    /* Another thread may be on its way to announcing the device. */
    struct device_counters *counters = find_counters(site->device);
    if (!counters)
        counters = counters_for(site->device);
    return counters ? query_choice_begin(counters, site, features) : NULL;
}

/* Submissions do not nest. This keeps the two calls paired if a device's counters appear between them. */
static _Thread_local struct {
    struct device_counters *counters;
    uint64_t start_ns, configuring_ns;
} submitting;

static void submission_begins(struct ze_device *device) {
    struct device_counters *counters = submitting.counters = find_counters(device);
    if (!counters)
        return;
    activation_lock_enter(&counters->activation_lock);
    submitting.configuring_ns = device_counters_configuring_ns(counters, device);
    submitting.start_ns = submitting.configuring_ns ? trace_now_ns() : 0;
}

static void submission_ends(struct ze_device *device) {
    if (!submitting.counters)
        return;
    activation_lock_leave(&submitting.counters->activation_lock);
    submitting.counters = NULL;
    if (!submitting.configuring_ns)
        return;
    /* The rest of the call is the program's own, and on a synchronous queue that includes its kernels. */
    const uint64_t call_ns = trace_now_ns() - submitting.start_ns;
    budget_spend(submitting.start_ns,
                 call_ns < submitting.configuring_ns ? call_ns : submitting.configuring_ns);
}

static void context_ends(ze_context_handle_t context) {
    FOR_EACH_DEVICE (counters)
        queries_destroy_pools(&counters->queries, context);
}

static void timed(const struct ze_device *device, uint32_t shape, uint64_t ticks, void *token) {
    const ze_device_properties_t *properties = &device->properties;
    struct device_counters *counters = find_counters(device);
    if (!counters || !properties->timerResolution)
        return;
    if (properties->kernelTimestampValidBits < 64)
        ticks &= (UINT64_C(1) << properties->kernelTimestampValidBits) - 1;
    const double duration_ns = (double)ticks * 1e9 / (double)properties->timerResolution;
    if (duration_ns > 0x1p50)
        return;
    sampler_note_launch(counters->sampler, shape, (uint64_t)duration_ns);
    if (token)
        queries_timed(token, (uint64_t)duration_ns);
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
    budget_start();
    plan_init(&metrics_inherited.plan, options);
}

/* Returns whether the collectors can simply go on, because a pause is expected to be as short as the last. */
static bool keeps_counters(bool paused) {
    const uint64_t now_ns = trace_now_ns(),
                   cost_ns = LONG_PAUSE_FACTOR *
                             (metrics_inherited.pauses.release_ns + metrics_inherited.pauses.take_ns),
                   long_ns = cost_ns > LONG_PAUSE_MIN_NS ? cost_ns : LONG_PAUSE_MIN_NS;
    if (paused) {
        metrics_inherited.pauses.began_ns = now_ns;
        metrics_inherited.plan.kept_until_ns = metrics_inherited.pauses.last_was_short ? now_ns + long_ns : 0;
        return metrics_inherited.pauses.last_was_short;
    }
    metrics_inherited.pauses.last_was_short =
        metrics_inherited.pauses.began_ns && now_ns - metrics_inherited.pauses.began_ns < long_ns;
    metrics_inherited.pauses.began_ns = 0;
    return now_ns < metrics_inherited.plan.kept_until_ns;
}

void metrics_collect(unsigned features, bool paused) {
    const unsigned earlier_features = metrics_inherited.plan.features;
    const bool is_kept = paused != pause_covers(PAUSE_COUNTERS) && keeps_counters(paused);
    plan_change(&metrics_inherited.plan, features, paused);
    if (is_kept && metrics_inherited.plan.features == earlier_features && !metrics_state.stopped)
        return;
    const uint64_t start_ns = trace_now_ns();
    metrics_state.stopped = false;
    FOR_EACH_DEVICE (counters) {
        counters->stopping = false;
        device_counters_obey(counters);
    }
    *(paused ? &metrics_inherited.pauses.release_ns : &metrics_inherited.pauses.take_ns) =
        trace_now_ns() - start_ns;
}

void metrics_yield(ze_device_handle_t handle) {
    ZE_CALLBACK_GUARD();
    ze_own_calls++;
    const struct ze_device *device = ze_device_find(handle);
    struct device_counters *counters = device ? counters_for(device) : NULL;
    if (counters)
        device_counters_yield(counters, device);
    ze_own_calls--;
}

void metrics_stop(void) {
    metrics_state.stopped = true;
    /* All wind down at once, since each waits for its last samples. */
    FOR_EACH_DEVICE (counters)
        device_counters_announce_stop(counters);
    FOR_EACH_DEVICE (counters)
        device_counters_stop(counters);
}
