/* Making and binding events. event_host.c has what the host can do with them. */
#include "tools/simgpu/core/event.h"

#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

struct signal *signal_ref(struct signal *signal) {
    if (signal && signal->references)
        signal->references++;
    return signal;
}

void signal_unref(struct signal *signal) {
    if (signal && signal->references && --signal->references == 0)
        g_free(signal);
}

void signal_clear(struct signal *signal) {
    signal->packet_count = 0;
    atomic_store_explicit(&signal->done, false, memory_order_release);
}

/* Without timestamps, the memory holds Intel's marks for "cleared" and "signalled". */
ze_kernel_timestamp_result_t signal_timestamps(const struct signal *signal) {
    uint64_t mark = signal->done ? 2 : 1;
    ze_kernel_timestamp_data_t span = {mark, mark};
    if (signal->packet_count)
        span = (ze_kernel_timestamp_data_t){signal->packets[0].kernelStart,
                                            signal->packets[signal->packet_count - 1].kernelEnd};
    return (ze_kernel_timestamp_result_t){span, span};
}

static void finalize_pool(void *object) {
    struct pool *pool = object;
    if (pool->ipc_fd >= 0) {
        munmap(pool->slots, pool->count * sizeof *pool->slots);
        close(pool->ipc_fd);
    } else {
        g_free(pool->slots);
    }
    object_unref(pool->context);
}

static void finalize_event(void *object) {
    struct event *event = object;
    signal_unref(event->ticket);
    object_unref(event->printer);
    object_unref(event->pool);
    object_unref(event->shared_ticket);
}

const struct object_type pool_type = {"event pool", sizeof(struct pool), finalize_pool};
const struct object_type event_type = {"event", sizeof(struct event), finalize_event};

/* A ticket that nobody else holds can serve again. */
static void renew_ticket(struct event *event) {
    if (!event->ticket || event->ticket->references > 1) {
        signal_unref(event->ticket);
        event->ticket = g_new0(struct signal, 1);
        event->ticket->references = 1;
    }
    event->ticket->submitted = false;
    event->ticket->generation++;
    signal_clear(event->ticket);
}

void event_stop_counting(struct event *event) {
    if (event->mode != COUNTER_EXPLICIT)
        event->mode = COUNTER_NEVER;
}

/* As in CommandListCoreFamily::handleCounterBasedEventOperations. */
ze_result_t event_adopt(struct event *event, bool in_order, bool immediate) {
    bool converts = in_order && immediate && event->mode == COUNTER_POSSIBLE;
    if (!in_order || !immediate) {
        event_stop_counting(event);
    } else if (converts) {
        event->mode = COUNTER_IMPLICIT;
        event->counter_flags = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE;
    }
    if (!event_is_counter_based(event))
        return ZE_RESULT_SUCCESS;
    uint32_t needed =
        immediate ? ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE : ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE;
    if (!in_order || !(event->counter_flags & needed))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    /* An immediate command may also wait for the event, so its old ticket must last until the submission. */
    if (!immediate || converts)
        renew_ticket(event);
    return ZE_RESULT_SUCCESS;
}

struct signal *event_submit(struct event *event) {
    if (!event_is_counter_based(event))
        return event->slot;
    if (event->ticket->submitted)
        renew_ticket(event);
    event->ticket->submitted = true;
    return event->ticket;
}

static struct event *create_event(void) {
    ledger_add(NULL, NULL, "events_created", 1);
    return object_create(&event_type);
}

static void start_counting(struct event *event, uint32_t flags) {
    uint32_t kinds =
        flags & (ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE);
    event->mode = COUNTER_EXPLICIT;
    event->counter_flags = kinds ? flags : flags | ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE;
    renew_ticket(event);
    event->ticket->submitted = true;
    event->ticket->done = true;
}

struct event *event_create_counter_based(uint32_t flags) {
    struct event *event = create_event();
    event->timestamps =
        flags & (ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
    start_counting(event, flags);
    return event;
}

void event_share_ticket(struct event *event, struct pool *shared) {
    signal_unref(event->ticket);
    event->ticket = shared->slots;
    event->shared_ticket = shared;
}

struct pool *pool_create(struct context *context, uint32_t count, ze_event_pool_flags_t flags,
                         struct signal *slots, int ipc_fd) {
    struct pool *pool = object_create(&pool_type);
    pool->context = object_ref(context);
    pool->flags = flags;
    pool->count = count;
    pool->slots = slots;
    pool->ipc_fd = ipc_fd;
    return pool;
}

ze_result_t zeEventPoolCreate(ze_context_handle_t hContext, const ze_event_pool_desc_t *desc,
                              uint32_t numDevices, ze_device_handle_t *phDevices,
                              ze_event_pool_handle_t *phEventPool) {
    ENTER();
    FIND(context, hContext);
    for (uint32_t i = 0; i < numDevices; i++) {
        FIND(device, phDevices[i]);
    }
    const ze_event_pool_counter_based_exp_desc_t *counting =
        call_extension(desc->pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
    if (desc->flags & ZE_EVENT_POOL_FLAG_IPC)
        return counting ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                        : ipc_create_pool(context, desc->count, desc->flags, (struct pool **)phEventPool);
    struct signal *slots = g_try_new0(struct signal, desc->count);
    if (!slots)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    struct pool *pool = pool_create(context, desc->count, desc->flags, slots, -1);
    if (counting)
        pool->counter_flags = counting->flags ?: ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE;
    *phEventPool = (void *)pool;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t handle) {
    FIND(pool, handle);
    if (pool->context->object.destroyed)
        complain("an event pool is destroyed after its context");
    object_destroy(pool);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t hEventPool) {
    ENTER();
    return destroy_pool(hEventPool);
}

ze_result_t zeEventPoolCloseIpcHandle(ze_event_pool_handle_t hEventPool) {
    ENTER();
    return destroy_pool(hEventPool);
}

ze_result_t zeEventCreate(ze_event_pool_handle_t hEventPool, const ze_event_desc_t *desc,
                          ze_event_handle_t *phEvent) {
    ENTER_HOT();
    FIND(pool, hEventPool);
    if (desc->index >= pool->count)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct event *event = create_event();
    event->pool = object_ref(pool);
    event->signal_scope = desc->signal;
    event->wait_scope = desc->wait;
    event->timestamps =
        pool->flags & (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP);
    if (pool->counter_flags)
        start_counting(event, pool->counter_flags);
    else
        event->slot = &pool->slots[desc->index];
    if (pool->ipc_fd >= 0)
        event->mode = COUNTER_NEVER;
    else if (event->slot)
        signal_clear(event->slot);
    *phEvent = (void *)event;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_from_description(ze_context_handle_t context_handle,
                                           ze_device_handle_t device_handle,
                                           const ze_event_counter_based_desc_t *desc,
                                           ze_event_handle_t *handle) {
    FIND(context, context_handle);
    FIND(device, device_handle);
    ze_event_counter_based_flags_t flags = desc ? desc->flags : ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE;
    ze_event_counter_based_flags_t stamps =
        flags & (ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
    if (stamps && flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct pool *shared = NULL;
    if (flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC)
        TRY(ipc_create_pool(context, 1, 0, &shared));
    struct event *event = event_create_counter_based(flags);
    if (shared) {
        shared->slots->submitted = true;
        shared->slots->done = true;
        event_share_ticket(event, shared);
    }
    event->signal_scope = desc ? desc->signal : ZE_EVENT_SCOPE_FLAG_HOST;
    event->wait_scope = desc ? desc->wait : ZE_EVENT_SCOPE_FLAG_DEVICE;
    *handle = (void *)event;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCounterBasedCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                      const ze_event_counter_based_desc_t *desc, ze_event_handle_t *phEvent) {
    ENTER();
    return create_from_description(hContext, hDevice, desc, phEvent);
}

ze_result_t zexCounterBasedEventCreate2(ze_context_handle_t context, ze_device_handle_t device,
                                        const ze_event_counter_based_desc_t *desc, ze_event_handle_t *event) {
    ENTER();
    return create_from_description(context, device, desc, event);
}

ze_result_t zexCounterBasedEventCreate(ze_context_handle_t context, ze_device_handle_t device,
                                       uint64_t *device_address, uint64_t *host_address, uint64_t completion,
                                       const ze_event_desc_t *desc, ze_event_handle_t *event) {
    ENTER();
    if (device_address || host_address)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    ze_event_counter_based_desc_t counting = {.flags = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE |
                                                       ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE |
                                                       ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE,
                                              .signal = desc->signal,
                                              .wait = desc->wait};
    return create_from_description(context, device, &counting, event);
}

/* A pool event with timestamps has no one value that says that it is signalled. */
ze_result_t zexEventGetDeviceAddress(ze_event_handle_t handle, uint64_t *completion, uint64_t *address) {
    ENTER();
    FIND(event, handle);
    if (event_is_counter_based(event))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (event->timestamps)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *completion = true;
    *address = (uintptr_t)&event->slot->done;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventDestroy(ze_event_handle_t hEvent) {
    ENTER_HOT();
    FIND(event, hEvent);
    if (event->waiter)
        complain("an event is destroyed while another thread waits for it");
    object_destroy(event);
    return ZE_RESULT_SUCCESS;
}

OBJECT_GETTER(zeEventPoolGetContextHandle, pool, ze_event_pool_handle_t, ze_context_handle_t,
              (void *)pool->context)
OBJECT_GETTER(zeEventPoolGetFlags, pool, ze_event_pool_handle_t, ze_event_pool_flags_t, pool->flags)
OBJECT_GETTER(zeEventGetEventPool, event, ze_event_handle_t, ze_event_pool_handle_t, (void *)event->pool)
OBJECT_GETTER(zeEventGetSignalScope, event, ze_event_handle_t, ze_event_scope_flags_t, event->signal_scope)
OBJECT_GETTER(zeEventGetWaitScope, event, ze_event_handle_t, ze_event_scope_flags_t, event->wait_scope)
OBJECT_GETTER(zeEventGetCounterBasedFlags, event, ze_event_handle_t, ze_event_counter_based_flags_t,
              event_is_counter_based(event) ? event->counter_flags : 0)
