/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/lock.h"
#include "tracer/base/state.h"
#include "tracer/ze/clock_pair.h"
#include "tracer/ze/device.h"

#include <pthread.h>

#define ZE_DRIVERS_MAX 16

STATE_EXTERN struct ze_state {
    /* Readers take no lock: `published` rises once a root and its tiles are complete. */
    pthread_mutex_t lock;
    struct ze_device *devices[ZE_DEVICES_MAX];
    uint32_t described;
    _Atomic uint32_t published;
    ze_driver_handle_t drivers[ZE_DRIVERS_MAX];
    uint32_t driver_count;
    pthread_rwlock_t clock_calls; /* shared among the program's calls, and exclusive for ours */
    struct lock clock_pairs_lock;
    struct clock_pair clock_pairs[ZE_DEVICES_MAX]; /* the best recent one of each device */
} ze_state;

STATE_EXTERN struct ze_inherited {
    pthread_mutex_t loading;
    void *_Atomic loader;
    ze_result_t (*translate_handle)(int kind, void *handle, void **translated);
    bool runs_no_program;
} ze_inherited;

/* In the child of a fork: drops the parent's devices. It calls no driver. */
void ze_after_fork(void);
