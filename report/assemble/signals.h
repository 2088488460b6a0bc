/* Streamed counters and sensor readings as one kind of thing: a value that held over an interval. Byte counts
 * become GB/s and cumulative sensors become rates. A `signals` serves one file, on one thread. */
#pragma once

#include "report/model/figures.h"
#include "report/read/visit.h"

struct signal {
    const struct recorded_device *device;
    const char *group; /* the metric group; NULL for a sensor */
    const char *name, *unit;
    enum figure_kind figure; /* FIGURE_KIND_COUNT if it gives none */
    void *user;              /* for the receiver; starts as NULL */
};

#define SIGNAL_POWER "power"

typedef void signal_receiver(void *context, struct signal *signal, int64_t start_ns, uint64_t duration_ns,
                             double value);

/* The receiver gets finite values only: what was not measured is a gap between intervals. */
struct signals *signals_new(const struct recorded_file *file, signal_receiver *receive, void *context);
void signals_free(struct signals *signals);

void signals_add_row(struct signals *signals, const struct counters_event *row);
void signals_add_reading(struct signals *signals, const struct reading_event *reading);
