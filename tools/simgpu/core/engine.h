/* The device's side of queues: jobs start when their waits allow and end when their time has passed.
 *
 * Times are computed, not measured. Whichever thread enters the driver plays all that is due, in order of
 * time, so timestamps do not depend on how busy the host is. The device's own thread does so for a program
 * that makes no calls. Under the driver's lock, except in instant mode, where these functions take it when
 * they need it. */
#pragma once

#include "tools/simgpu/core/command.h"

#include <jansson.h>

enum {
    MAX_RUNNING = 2
};

/* A command queue, or the one inside an immediate list. */
struct queue {
    struct object object;
    struct device *device;
    ze_command_queue_desc_t desc;
    uint32_t number;
    bool immediate;
    bool last_job_counts_times; /* it signals a counter-based event with timestamps */
    atomic_bool active;         /* it has jobs */
    struct job *head, *tail, *running[MAX_RUNNING];
    uint64_t submitted, flushed, finished;
    struct job *lingering; /* the first that is not flushed */
    int64_t free_ns, span_start_ns;
    int64_t batch_ns;    /* while regular lists are being submitted, whose commands all arrive at once */
    GPtrArray *printers; /* kernels whose printf output a successful wait prints */
    /* While metric queries are open: */
    uint32_t open_queries;
    GArray *measured;       /* struct activity, one per kernel and tile */
    json_t *measured_names; /* one per kernel */
    bool waited_in_query;
};

extern const struct object_type queue_type;

static inline void engine_end_submitting(struct device *const *device) {
    if (*device)
        (*device)->submitters--;
}

static inline struct device *engine_begin_submitting(struct device *device) {
    if (device && !sim.instant)
        device->submitters++;
    return sim.instant ? NULL : device;
}

/* To the end of the block, this thread is in a call that programs the metrics hardware. It comes before the
 * lock, which Intel's driver does not have, so that an activation can see the race. */
#define SUBMITTING(kind, handle)                                                                      \
    __attribute__((cleanup(engine_end_submitting), unused)) struct device *const submitting =         \
        engine_begin_submitting(object_find(handle, &kind##_type) ? ((struct kind *)(handle))->device \
                                                                  : NULL)

/* Whether the engine exists is the caller's to check. */
struct queue *queue_create(struct device *device, const ze_command_queue_desc_t *desc);

/* Waits until `target` jobs have ended, then prints what kernels have written. */
ze_result_t queue_wait(struct queue *queue, uint64_t target, uint64_t timeout_ns);

/* The ledger's fields for where and when a job ran. */
json_t *job_describe(const struct job *job);

/* `counted` says that the command came from command_copy(). */
void engine_submit(struct queue *queue, struct command *command, bool counted);

/* Plays what is due. */
void engine_catch_up(void);

/* Call after submitting or signalling. */
void engine_notify(void);

/* SUCCESS once `is_over(data)`, else NOT_READY after the timeout, or DEVICE_LOST. Needs the lock. */
ze_result_t engine_wait(bool (*is_over)(void *data), void *data, uint64_t timeout_ns);

/* Waits for all queues of a device, or with NULL of all devices. */
ze_result_t engine_drain(const struct device *device);

/* At exit, before OpenCL goes: from now on kernels only take time. */
void engine_stop_running(void);

uint64_t engine_unfinished_kernels(void);

/* Starts afresh: at first, and in a forked child, which inherits neither the thread nor the work. */
void engine_reset(void);
