/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/handles.h"
#include "tracer/base/state.h"
#include "tracer/launches/overlap.h"

#include <pthread.h>

STATE_EXTERN struct launches_state {
    struct {
        struct handle_map by_handle, aliases;
        _Atomic bool announced_devices[ZE_DEVICES_MAX + 1];
    } lists;
    struct {
        struct handle_map by_handle;
        struct lock unknown_lock;
        _Atomic uint64_t count;
        _Atomic bool any_linked; /* spares a run that has been paused from the start every look-up */
        /* Set once the program has shown that it overwrites borrowed events before they can be read. */
        _Atomic bool are_reused_on_device;
        _Atomic uint32_t snapshots_on_immediate_lists;
    } events;
    struct {
        struct handle_map by_handle;
        _Atomic uint32_t capture_count; /* of graphs being captured */
        pthread_mutex_t captures_lock, versions_lock;
        struct capture *captures;
    } graphs;
    struct handle_map event_pools, images;
    struct {
        struct queue *_Atomic all, *_Atomic active;
        struct queue *unused;
        struct lock lock; /* over changes of `active` and `unused`; it comes after a queue's */
        _Atomic uint32_t count;
        _Atomic bool waits_distrusted;
    } queues;
    struct {
        pthread_mutex_t lock;
        struct timer_pool *pools;
        _Atomic uint32_t block_count;
    } timers;
    struct {
        pthread_mutex_t lock;
        struct counter_pool *pools;
    } counter_events;
    struct {
        struct lock lock; /* over additions */
        struct shared_engine *_Atomic engines;
    } holds;
    _Atomic uint32_t snapshot_count;
    /* The allowance for waits is whole again at this time. Threads that race for it only shift it a little.
     */
    _Atomic int64_t allowance_recovered_ns;
    _Atomic uint64_t clocks_written_ns, totals_written_ns;
    struct latest_command latest_on_device[ZE_DEVICES_MAX + 1];
} launches_state;

/* In the child of a fork: drops the parent's lists, queues, events and graphs. It calls no driver. */
void launches_after_fork(void);
