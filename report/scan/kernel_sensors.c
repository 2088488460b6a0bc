/* Gives sensor readings to kernels. Sensors are device-wide and slow, so a reading counts for a kernel only
 * if it can belong neither to another kernel nor to an idle device. */
#include "report/scan/card_group.h"

/* Energy belongs to a kernel that kept the device busy for this share of the time between two readings. */
#define OWN_SHARE 0.93
/* A reading's time is known to within this. */
#define READING_SKEW_NS 100000
/* A clock or a throttle state that has lasted for this many readings applies to all kernels, provided that
 * the device was busy for this share of the time. */
#define STEADY_READINGS 6
#define STEADY_BUSY_SHARE 0.5
/* Readings stand for all launches of a bucket if they cover this share of their time. */
#define STANDING_SHARE 0.4

/* Returns the kernel that accounts for nearly all the time of the commands in a window, or NULL. Adds the
 * time of all those commands to `running_ns`. */
static const struct symbol *dominant_kernel(const GPtrArray *on_devices, enum window_kind window,
                                            double *running_ns) {
    const struct bucket_on_device *longest = NULL;
    EACH (const struct bucket_on_device, on_device, on_devices) {
        *running_ns += (double)on_device->window_ns[window];
        if (on_device->bucket->key.kernel &&
            (!longest || on_device->window_ns[window] > longest->window_ns[window]))
            longest = on_device;
    }
    double own_ns = 0;
    EACH (const struct bucket_on_device, on_device, on_devices)
        if (on_device->bucket->key.kernel &&
            on_device->bucket->key.kernel->symbol == longest->bucket->key.kernel->symbol)
            own_ns += (double)on_device->window_ns[window];
    return longest && own_ns >= OWN_SHARE * *running_ns ? longest->bucket->key.kernel->symbol : NULL;
}

static bool is_of(const struct bucket_on_device *on_device, const struct symbol *symbol) {
    return symbol && on_device->bucket->key.kernel && on_device->bucket->key.kernel->symbol == symbol;
}

/* A card's counter includes the tiles on which the kernel did not run. */
static bool spans_sensor(const struct bucket_on_device *on_device) {
    return on_device->bucket->timeline->card != on_device->timeline ||
           on_device->timeline->device->record.tile_count < 2;
}

static void credit_energy(const struct kernel_reading *reading) {
    const struct device_timeline *timeline = reading->timeline;
    double running_ns = 0;
    const struct symbol *symbol =
        dominant_kernel(timeline->windows[WINDOW_ENERGY], WINDOW_ENERGY, &running_ns);
    if ((double)reading->busy_ns < OWN_SHARE * (double)(reading->time_ns - reading->since_ns) ||
        MAX(timeline->unseen_work[0].until_ns, timeline->unseen_work[1].until_ns) > reading->since_ns ||
        timeline->foreign_until_ns > reading->since_ns)
        return;
    /* Launches of the kernel that overlap share the power. */
    double power_w = reading->value * fmin(1, (double)reading->busy_ns / running_ns);
    EACH (const struct bucket_on_device, on_device, timeline->windows[WINDOW_ENERGY]) {
        if (!is_of(on_device, symbol) || !spans_sensor(on_device))
            continue;
        on_device->bucket->stats.energy_covered_ns += on_device->window_ns[WINDOW_ENERGY] / on_device->tiles;
        on_device->bucket->stats.energy_nj +=
            count_from(power_w * (double)on_device->window_ns[WINDOW_ENERGY]);
    }
}

static bool runs_at(const struct device_timeline *timeline, const struct bucket_on_device *on_device,
                    const struct symbol *dominant, int64_t time_ns) {
    for (const struct running_command *it = timeline->running;
         it < timeline->running + timeline->running_count; it++)
        if (is_of(on_device, dominant)
                ? is_of(it->on_device, dominant)
                : it->on_device == on_device && it->start_ns + READING_SKEW_NS <= time_ns &&
                      time_ns + READING_SKEW_NS <= it->end_ns)
            return true;
    return false;
}

/* A reading of the clock, or of the reasons for throttling, describes only one instant. */
static void credit_state(const struct kernel_reading *reading) {
    const struct device_timeline *timeline = reading->timeline;
    const GPtrArray *on_devices = timeline->windows[reading->window];
    double running_ns = 0;
    /* Where short launches have gaps between them, nobody can tell whether the reading fell into one. */
    bool has_gaps = (double)reading->busy_ns < OWN_SHARE * (double)(reading->time_ns - reading->since_ns);
    const struct symbol *dominant =
        has_gaps ? NULL : dominant_kernel(on_devices, reading->window, &running_ns);
    bool is_steady =
        reading->steady_readings >= STEADY_READINGS && timeline->running_count &&
        (double)reading->busy_ns >= STEADY_BUSY_SHARE * (double)(reading->time_ns - reading->since_ns);
    EACH (const struct bucket_on_device, on_device, on_devices) {
        if (!timeline->running_count ||
            !(is_steady || runs_at(timeline, on_device, dominant, reading->time_ns)))
            continue;
        struct launch_stats *stats = &on_device->bucket->stats;
        uint64_t covered_ns = on_device->window_ns[reading->window] / on_device->tiles;
        if (reading->window == WINDOW_THROTTLE) {
            stats->throttle_covered_ns += covered_ns;
            stats->throttled_ns += reading->value >= 1 ? covered_ns : 0;
            stats->throttle_reasons |= count_from(reading->value);
        } else if (reading->value > 0) {
            /* A tile that sleeps at the moment of the reading reports a clock of 0, which is left out. */
            stats->clock_covered_ns += covered_ns;
            stats->clock_mhz_us += count_from(reading->value * (double)covered_ns / 1000);
        }
    }
}

void kernel_sensors_credit(const struct kernel_reading *reading) {
    (reading->window == WINDOW_ENERGY ? credit_energy : credit_state)(reading);
}

static bool has_sensor(const struct device_timeline *timeline, enum window_kind window) {
    unsigned sensed = timeline->sensed | (timeline->card ? timeline->card->sensed : 0);
    EACH (const struct device_timeline, tile, timeline->tiles)
        sensed |= tile->sensed;
    return sensed & 1u << window;
}

static void extend(const struct launch_bucket *bucket, enum window_kind window, uint64_t *covered_ns,
                   uint64_t *missed_ns, uint64_t *sum) {
    uint64_t total_ns = launch_stats_scaled_ns(&bucket->stats);
    if (!total_ns || !has_sensor(bucket->timeline, window))
        return;
    bool stands =
        *covered_ns && (double)*covered_ns >= STANDING_SHARE * (double)bucket->stats.durations.total_ns;
    *sum = stands ? count_from((double)*sum * (double)total_ns / (double)*covered_ns) : 0;
    *covered_ns = stands ? total_ns : 0;
    *missed_ns = stands ? 0 : total_ns;
}

void kernel_sensors_finish(struct launch_bucket *bucket) {
    struct launch_stats *stats = &bucket->stats;
    if (bucket->key.tile)
        return;
    if (timeline_missed_commands(bucket->timeline))
        stats->energy_covered_ns = 0;
    extend(bucket, WINDOW_ENERGY, &stats->energy_covered_ns, &stats->energy_missed_ns, &stats->energy_nj);
    extend(bucket, WINDOW_THROTTLE, &stats->throttle_covered_ns, &stats->throttle_missed_ns,
           &stats->throttled_ns);
    extend(bucket, WINDOW_CLOCK, &stats->clock_covered_ns, &stats->clock_missed_ns, &stats->clock_mhz_us);
    stats->throttle_reasons = stats->throttled_ns ? stats->throttle_reasons : 0;
}
