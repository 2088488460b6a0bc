#include "tracer/host/memory.h"

#include "tracer/base/pause.h"
#include "tracer/host/stacks.h"
#include "tracer/host/state.h"
#include "tracer/writer/trace.h"

#include <pthread.h>
#include <uthash.h>
#include <utlist.h>

struct allocation {
    const void *address;
    uint64_t size_bytes;
    struct account *account;
    UT_hash_handle hh;
};

static struct account *find_account(uint32_t device, enum trace_memory memory) {
    struct account *account;
    LL_FOREACH (host_state.memory.accounts, account)
        if (account->totals.device == device && account->totals.memory == memory)
            return account;
    if ((account = calloc(1, sizeof *account))) {
        account->totals = (struct trace_memory_totals){.device = device, .memory = memory};
        LL_PREPEND(host_state.memory.accounts, account);
    }
    return account;
}

static void book(struct account *account, uint64_t size_bytes, bool freed) {
    struct trace_memory_totals *totals = &account->totals;
    account->changed = true;
    if (freed) {
        totals->live_allocations--;
        totals->live_bytes -= size_bytes;
        return;
    }
    totals->allocations++;
    totals->allocated_bytes += size_bytes;
    totals->live_allocations++;
    totals->live_bytes += size_bytes;
    if (totals->live_bytes > totals->peak_bytes)
        totals->peak_bytes = totals->live_bytes;
}

/* Under the lock: books the change, and describes it. */
static struct trace_allocation book_change(const struct allocation *allocation, bool freed) {
    book(allocation->account, allocation->size_bytes, freed);
    book(&host_state.memory.everything, allocation->size_bytes, freed);
    return (struct trace_allocation){.time_ns = trace_now_ns(),
                                     .freed = freed,
                                     .address = (uintptr_t)allocation->address,
                                     .size_bytes = allocation->size_bytes,
                                     .memory = allocation->account->totals.memory,
                                     .device = allocation->account->totals.device};
}

static void write_change(const struct trace_allocation *change) {
    if (host_inherited.wants_memory && !pause_covers(PAUSE_RECORDS) &&
        !trace_write_allocation(trace_events(), change))
        trace_count_loss("allocations on the timeline", trace_drop_reason(), 1);
}

/* Under the lock, once it is out of the table. */
static void retire(struct allocation *allocation) {
    struct trace_allocation change = book_change(allocation, true);
    free(allocation);
    write_change(&change);
}

static struct allocation *find(const void *address) {
    struct allocation *allocation;
    HASH_FIND_PTR(host_state.memory.live, &address, allocation);
    return allocation;
}

static bool track(struct allocation *allocation, uint32_t device, enum trace_memory memory, uint32_t stack) {
    pthread_mutex_lock(&host_state.memory.lock);
    struct allocation *earlier = find(allocation->address);
    if (earlier) { /* it went with its context */
        HASH_DEL(host_state.memory.live, earlier);
        retire(earlier);
    }
    if ((allocation->account = find_account(device, memory)))
        HASH_ADD_PTR(host_state.memory.live, address, allocation);
    bool tracked = allocation->hh.tbl;
    if (tracked) {
        host_state.memory.any_tracked = true;
        struct trace_allocation change = book_change(allocation, false);
        change.stack = stack;
        write_change(&change);
    }
    pthread_mutex_unlock(&host_state.memory.lock);
    return tracked;
}

static void allocated(const void *address, size_t size_bytes, enum trace_memory memory,
                      ze_device_handle_t handle) {
    ZE_CALLBACK_GUARD();
    if (!host_inherited.wants_memory)
        return;
    const struct ze_device *device = handle ? ze_device_find(handle) : NULL;
    if (device)
        host_inherited.device_definer(device);
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (allocation)
        *allocation = (struct allocation){.address = address, .size_bytes = size_bytes};
    if (!allocation || !track(allocation, device ? device->id : 0, memory, stacks_current())) {
        free(allocation);
        trace_count_loss("allocations", "zeprof ran out of memory", 1);
    }
}

/* Once the driver has freed an address, another thread may get it. So the prologue takes the allocation out
 * of the table, and the epilogue books the free or puts it back. */
static struct allocation *before_free(const void *address) {
    if (!host_state.memory.any_tracked)
        return NULL;
    pthread_mutex_lock(&host_state.memory.lock);
    struct allocation *allocation = find(address);
    if (allocation)
        HASH_DEL(host_state.memory.live, allocation);
    pthread_mutex_unlock(&host_state.memory.lock);
    return allocation;
}

static void after_free(void *params, ze_result_t result, void *user, void **instance) {
    ZE_CALLBACK_GUARD();
    struct allocation *allocation = *instance;
    if (!allocation)
        return;
    pthread_mutex_lock(&host_state.memory.lock);
    if (result != ZE_RESULT_SUCCESS)
        HASH_ADD_PTR(host_state.memory.live, address, allocation);
    if (result == ZE_RESULT_SUCCESS || !allocation->hh.tbl)
        retire(allocation);
    pthread_mutex_unlock(&host_state.memory.lock);
}

static void after_alloc_host(ze_mem_alloc_host_params_t *params, ze_result_t result, void *user,
                             void **instance) {
    if (result == ZE_RESULT_SUCCESS)
        allocated(**params->ppptr, *params->psize, TRACE_MEMORY_HOST, NULL);
}

static void after_alloc_device(ze_mem_alloc_device_params_t *params, ze_result_t result, void *user,
                               void **instance) {
    if (result == ZE_RESULT_SUCCESS)
        allocated(**params->ppptr, *params->psize, TRACE_MEMORY_DEVICE, *params->phDevice);
}

static void after_alloc_shared(ze_mem_alloc_shared_params_t *params, ze_result_t result, void *user,
                               void **instance) {
    if (result == ZE_RESULT_SUCCESS)
        allocated(**params->ppptr, *params->psize, TRACE_MEMORY_SHARED, *params->phDevice);
}

/* Memory behind virtual ranges, as in PyTorch's expandable segments. Its handle stands for an address. */
static void after_physical_create(ze_physical_mem_create_params_t *params, ze_result_t result, void *user,
                                  void **instance) {
    if (result != ZE_RESULT_SUCCESS)
        return;
    const ze_physical_mem_desc_t *wanted = *params->pdesc;
    bool on_host = wanted->flags & ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST;
    allocated(**params->pphPhysicalMemory, wanted->size, on_host ? TRACE_MEMORY_HOST : TRACE_MEMORY_DEVICE,
              on_host ? NULL : *params->phDevice);
}

static void before_mem_free(ze_mem_free_params_t *params, ze_result_t result, void *user, void **instance) {
    *instance = before_free(*params->pptr);
}

static void before_mem_free_ext(ze_mem_free_ext_params_t *params, ze_result_t result, void *user,
                                void **instance) {
    *instance = before_free(*params->pptr);
}

static void before_physical_destroy(ze_physical_mem_destroy_params_t *params, ze_result_t result, void *user,
                                    void **instance) {
    *instance = before_free(*params->phPhysicalMemory);
}

void memory_start(const struct ze_tracer *tracer, void (*define_device)(const struct ze_device *device)) {
    host_inherited.device_definer = define_device;
    ZE_TRACER_REGISTER(tracer, MemAllocHost, NULL, after_alloc_host);
    ZE_TRACER_REGISTER(tracer, MemAllocDevice, NULL, after_alloc_device);
    ZE_TRACER_REGISTER(tracer, MemAllocShared, NULL, after_alloc_shared);
    ZE_TRACER_REGISTER(tracer, PhysicalMemCreate, NULL, after_physical_create);
    ze_tracer_register(tracer, "MemFree", (void (*)(void))before_mem_free, (void (*)(void))after_free);
    ze_tracer_register(tracer, "MemFreeExt", (void (*)(void))before_mem_free_ext, (void (*)(void))after_free);
    ze_tracer_register(tracer, "PhysicalMemDestroy", (void (*)(void))before_physical_destroy,
                       (void (*)(void))after_free);
}

void memory_collect(bool wanted) {
    host_inherited.wants_memory = wanted;
}

static void flush_account(struct account *account) {
    if (account->changed)
        trace_define_memory_totals(&account->totals);
    account->changed = false;
}

void memory_flush_totals(void) {
    pthread_mutex_lock(&host_state.memory.lock);
    for (struct account *account = host_state.memory.accounts; account; account = account->next)
        flush_account(account);
    flush_account(&host_state.memory.everything);
    pthread_mutex_unlock(&host_state.memory.lock);
}
