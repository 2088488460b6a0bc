/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/state.h"
#include "tracer/metrics/plan.h"

#include <pthread.h>

/* Two streams on each tile, of far more tiles than a host has. */
#define STREAMS_MAX 256

struct stream_descriptors {
    int descriptors[STREAMS_MAX];
    unsigned count;
};

STATE_EXTERN struct metrics_state {
    _Atomic(struct device_counters *) devices[ZE_DEVICES_MAX]; /* by the id of the root */
    pthread_mutex_t creating;
    _Atomic bool stopped;
    /* All devices share one metrics-discovery. Its own lock is made and freed without a lock, does not cover
     * a card's second tile, and gives up after a second, which loses a device's groups for good. */
    pthread_mutex_t listing;
    _Atomic uint32_t group_count; /* of the groups that the trace defines */
    struct {
        _Atomic uint64_t started_ns, spent_ns;
    } budget;
    struct {
        pthread_mutex_t watching;
        struct stream_descriptors programs; /* those that were open before, and are not ours */
        struct stream_descriptors ours;
    } descriptors;
} metrics_state;

STATE_EXTERN struct metrics_inherited {
    struct plan plan;
    /* What is known of the program's pauses. metrics_collect() is called by one thread at a time. */
    struct {
        uint64_t began_ns;            /* the present one, or 0 */
        uint64_t release_ns, take_ns; /* what giving the counters up and taking them cost last */
        bool last_was_short;
    } pauses;
    _Atomic bool guard_gave_up; /* see stream_guard.h */
} metrics_inherited;

/* In the child of a fork: closes the inherited streams, and drops the parent's devices. It calls no driver.
 */
void metrics_after_fork(void);
