/* Our own timestamp events, and the host buffers that a device copies their times into. There is one pool per
 * context and device, which grows on demand and ends with the context. Any thread may call these functions.
 */
#pragma once

#include "tracer/ze/device.h"

#include <stdatomic.h>

/* What Intel's driver keeps in the timestamps of an unsignalled event (Event::STATE_CLEARED). */
#define CLEARED_TICKS 1

struct timer_pool;

enum timer_kind {
    /* For a command that had no event. It has no scope, since on Arc A-series and integrated GPUs a scope
     * costs a cache flush, which the next command has to wait for (compactL3FlushEvent). */
    TIMER_QUIET,
    /* It makes what its command wrote visible to the host, as an event of the program's may. */
    TIMER_FLUSHING,
    /* Counter-based, for in-order immediate lists. It is dearer, but the engine need not wait for it before
     * it starts another list's command (CommandListCoreFamily::appendLaunchKernelWithParams). */
    TIMER_COUNTING,
    TIMER_KINDS,
};

/* A timer is handed out ready for a command to signal it, with one reference. */
struct timer {
    ze_event_handle_t event;
    _Atomic uint32_t references;
    uint8_t kind;          /* of enum timer_kind */
    bool has_quick_status; /* it is never counter-based, or the driver's status query does not spin */
    struct timer_pool *pool;
    struct timer *next; /* while it is spare */
};

struct times_buffer {
    ze_kernel_timestamp_result_t *times;
    uint32_t capacity;
    struct times_buffer *next; /* while it is spare */
};

/* NULL if there is no memory. */
struct timer_pool *timer_pool_get(ze_context_handle_t context, struct ze_device *device);

/* A chain of up to `count` timers; NULL at the limit, or if the driver refuses. */
struct timer *timers_take(struct timer_pool *pool, enum timer_kind kind, uint32_t count);

/* Gives back a chain of spare timers of one pool and kind. */
void timers_return(struct timer *chain);

static inline struct timer *timer_hold(struct timer *timer) {
    timer->references++;
    return timer;
}

/* Drops a reference. True if it was the last, and the timer is now spare and the caller's. The holder of a
 * timer that a device may still signal keeps its reference for good. */
bool timer_drop(struct timer *timer);

/* The same, and returns a spare timer to its pool. Takes NULL. */
void timer_release(struct timer *timer);

/* A status query may spin on a pending counter-based event (see polling.h), but otherwise only tells. Even
 * with no timeout, a wait does more (EventImp::hostSynchronize): it prints what kernels have written, aborts
 * if any has failed an assertion, and after an offloaded copy waits for the compute engine. */
static inline ze_result_t timer_poll(const struct timer *timer) {
    return timer->has_quick_status ? ze.zeEventQueryStatus(timer->event)
                                   : ze.zeEventHostSynchronize(timer->event, 0);
}

/* Under implicit scaling a timer has a packet for each tile. A copy engine writes only the first, so the
 * timer is never signalled (CommandListCoreFamily::appendEventForProfilingCopyCommand). Returns whether that
 * is what has happened to this timer, which must just have been polled. */
bool timer_read_lone_packet(const struct timer *timer, ze_kernel_timestamp_result_t *times);

/* As zeEventQueryKernelTimestamp, for a timer whose command has ended. */
bool timer_read(const struct timer *timer, ze_kernel_timestamp_result_t *times);

/* Keeps the driver from ever making an event of the program's counter-based. False if it would not. */
bool timers_keep_plain(struct timer_pool *pool, ze_event_handle_t event);

ze_context_handle_t timer_pool_context(const struct timer_pool *pool);

/* Buffers are kept until the context ends, because freeing one can wait for the device. */
struct times_buffer *times_buffer_take(struct timer_pool *pool, uint32_t count);
void times_buffer_return(struct timer_pool *pool, struct times_buffer *buffer);

/* Destroys the context's pools. Nothing may hold their timers any longer. */
void timers_end_context(ze_context_handle_t context);
