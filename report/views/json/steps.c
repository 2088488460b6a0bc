#include "report/model/steps.h"
#include "report/views/json/parts.h"

/* A step of thousands of kernels lists only the longest. */
#define STEP_KERNELS_MAX 100

static void put_time(json_t *object, const char *key, int64_t time_ns) {
    put(object, key, json_integer(time_ns));
}

/* The times are sums over `count` steps, and the result has their means. */
static void put_busy_and_idle(json_t *object, uint64_t duration_ns, const uint64_t *idle_ns, uint64_t count,
                              bool knows_idle, bool knows_causes) {
    put_if(object, "busy_ns", knows_idle, steps_busy_ns(duration_ns, idle_ns) / count);
    put(object, "idle_ns", knows_causes ? json_object() : json_null());
    for (enum idle_cause cause = 0; knows_causes && cause < IDLE_CAUSE_COUNT; cause++)
        if (cause != IDLE_BETWEEN_PROCESSES)
            put_count(json_object_get(object, "idle_ns"), idle_cause_names[cause], idle_ns[cause] / count);
}

static json_t *json_of_typical(const struct steps *steps) {
    json_t *object = json_object(), *kernels = json_array();
    put_busy_and_idle(object, steps->durations.total_ns, steps->idle_ns, steps->durations.count,
                      steps->knows_idle, steps->knows_causes);
    for (unsigned i = 0; i < MIN(steps->kernels->len, STEP_KERNELS_MAX); i++) {
        const struct step_kernel *part = &g_array_index(steps->kernels, struct step_kernel, i);
        json_t *kernel = add_object(kernels);
        put_text(kernel, "id", part->kernel->id);
        put_text(kernel, "label", part->kernel->label);
        put_real(kernel, "launches", part->launches);
        put_ns(kernel, "time_ns", part->time_ns);
    }
    put(object, "kernels", kernels);
    return object;
}

static json_t *json_of_slowest(const struct steps *steps) {
    json_t *object = json_object();
    put_count(object, "index", steps->slowest.index);
    put_count(object, "duration_ns", steps->slowest.duration_ns);
    put_text(object, "why", steps->slowest.why);
    put_time(object, "start_ns", steps->slowest.start_ns);
    put_text(object, "range", steps->slowest.range ? steps->slowest.range->path : NULL);
    put_count(object, "rank", steps->slowest.rank);
    return object;
}

json_t *json_of_steps(const struct steps *steps) {
    if (!steps)
        return json_null();
    json_t *object = json_object();
    put_text(object, "source", steps->range ? steps->range : "detected");
    put_count(object, "count", steps->count);
    put_count(object, "warm_up", steps->warm_up);
    put_count(object, "launches", steps->launches);
    put_ns(object, "mean_ns", histogram_mean_ns(&steps->durations));
    put_percentiles(object, &steps->durations);
    put_count(object, "min_ns", steps->durations.min_ns);
    put_count(object, "max_ns", steps->durations.max_ns);
    put_ns(object, "deviation_ns", histogram_deviation_ns(&steps->durations));
    put(object, "slowest", json_of_slowest(steps));
    put(object, "typical", json_of_typical(steps));
    put_count(object, "first", steps->first_index);
    put_time(object, "steady_from_ns", steps->steady_from_ns);
    put_time(object, "steady_to_ns", steps->steady_to_ns);
    put_count(object, "start_up_ns", steps->start_up_ns);
    put(object, "start_up_dominates", json_boolean(steps->start_up_dominates));
    put_count(object, "processes", steps->processes);
    put_count(object, "least_count", steps->least_count);
    put_count(object, "most_count", steps->most_count);
    put(object, "rank_mean_ns", steps->mean_ns.count ? json_of_spread(&steps->mean_ns, true) : json_null());
    return object;
}

json_t *json_of_step_row(const struct analysis *analysis, unsigned index) {
    const struct step *step = &g_array_index(analysis->step_rows, struct step, index);
    json_t *object = json_object();
    put(object, "key", json_sprintf("%" G_GUINT64_FORMAT, step->index));
    put_count(object, "index", step->index);
    put_if(object, "pid", step->pid, step->pid);
    put_count(object, "rank", step->rank);
    put_text(object, "range", step->range ? step->range->path : NULL);
    put_time(object, "start_ns", step->start_ns);
    put_count(object, "duration_ns", step->duration_ns);
    put_count(object, "launches", step->launches);
    put_count(object, "total_ns", step->kernel_ns);
    put_busy_and_idle(object, step->duration_ns, step->idle_ns, 1, step->knows_idle, step->knows_causes);
    put(object, "warm_up", json_boolean(step->is_warm_up));
    put(object, "partial", json_boolean(step->is_partial));
    return object;
}
