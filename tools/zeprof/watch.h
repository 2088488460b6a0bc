/* One tile under `zeprof monitor`: its counter stream and its sensors, reduced to a few figures for each
 * interval. Its memory is fixed. Main thread only. */
#pragma once

#include "tools/zeprof/gpu/counter_session.h"
#include "tracer/telemetry/sensors.h"

/* The sensors come first, under their own numbers. */
enum watch_series {
    WATCH_XVE_ACTIVE = SENSOR_COUNT,
    WATCH_XVE_STALL,
    WATCH_XVE_OCCUPANCY,
    WATCH_SERIES_COUNT,
};
#define WATCH_METRIC_COUNT (WATCH_SERIES_COUNT - SENSOR_COUNT)

struct spread {
    uint64_t samples;
    double weighted_sum, weight, min, max, last;
};

struct watch {
    struct sensors sensors;
    struct counter_session session;
    struct group *group;
    struct stream stream;
    int metrics[WATCH_METRIC_COUNT], clocks_metric; /* indices in a row, or -1 */
    bool warned;
    /* Of the current interval. */
    struct spread spreads[WATCH_SERIES_COUNT];
    zes_freq_throttle_reason_flags_t throttle_reasons;
    uint64_t overflows;
};

void watch_start(struct watch *watch, const struct ze_device *tile);

/* Opens the counter stream unless it is open. Says why if it cannot, once. */
void watch_take_counters(struct watch *watch, uint64_t period_ns);

/* `closing` marks an interval's last sample, which reads the slow sensors too. */
void watch_sample(struct watch *watch, bool closing);
void watch_next_interval(struct watch *watch);
void watch_stop(struct watch *watch);

const char *watch_series_name(int series);
const char *watch_series_unit(int series);
