/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/state.h"
#include "tracer/ze/api.h"

#include <pthread.h>
#include <stdatomic.h>

STATE_EXTERN struct telemetry_state {
    pthread_mutex_t lock; /* over the rest */
    struct sampled_tile *tiles;
    uint32_t sensor_count;
    bool enabled, running;
    pthread_t thread;
    _Atomic uint32_t changes;
} telemetry_state;

STATE_EXTERN struct telemetry_inherited {
    uint64_t period_ns;
    struct {
        bool variable_is_ours, asked_for_legacy;
        atomic_bool program_initialized;
        bool initialized;
        ze_result_t init_result;
    } sysman;
} telemetry_inherited;

/* In the child of a fork: drops the parent's sensors. It calls no driver. */
void telemetry_after_fork(void);
