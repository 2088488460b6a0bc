/* Events that processes share. Their memory is a file without a name, which others open through /proc. */
#include "tools/simgpu/core/event.h"
#include "tools/simgpu/core/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* What an IPC handle holds. */
struct address {
    pid_t pid;
    int fd;
    uint32_t count, flags, counter_flags;
};

/* Takes over `fd`. */
static ze_result_t map_pool(struct context *context, uint32_t count, uint32_t flags, int fd,
                            struct pool **pool) {
    size_t size_bytes = count * sizeof(struct signal);
    void *slots = ftruncate(fd, (off_t)size_bytes) == 0
                      ? mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (slots == MAP_FAILED) {
        close(fd);
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    *pool = pool_create(context, count, flags, slots, fd);
    return ZE_RESULT_SUCCESS;
}

ze_result_t ipc_create_pool(struct context *context, uint32_t count, ze_event_pool_flags_t flags,
                            struct pool **pool) {
    return map_pool(context, count, flags, memfd_create("event-pool", MFD_CLOEXEC), pool);
}

static void write_address(const struct pool *pool, uint32_t counter_flags,
                          char data[ZE_MAX_IPC_HANDLE_SIZE]) {
    memset(data, 0, ZE_MAX_IPC_HANDLE_SIZE);
    memcpy(data, &(struct address){getpid(), pool->ipc_fd, pool->count, pool->flags, counter_flags},
           sizeof(struct address));
}

static ze_result_t open_pool(ze_context_handle_t handle, const char *data, struct pool **pool) {
    FIND(context, handle);
    struct address address;
    memcpy(&address, data, sizeof address);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", address.pid, address.fd);
    g_autofree char *target = g_file_read_link(path, NULL);
    if (!target || !g_str_has_prefix(target, "/memfd:event-pool"))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    TRY(map_pool(context, address.count, address.flags, open(path, O_RDWR | O_CLOEXEC), pool));
    (*pool)->counter_flags = address.counter_flags;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolGetIpcHandle(ze_event_pool_handle_t hEventPool, ze_ipc_event_pool_handle_t *phIpc) {
    ENTER();
    FIND(pool, hEventPool);
    if (pool->ipc_fd < 0)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    write_address(pool, 0, phIpc->data);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolPutIpcHandle(ze_context_handle_t hContext, ze_ipc_event_pool_handle_t hIpc) {
    ENTER();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolOpenIpcHandle(ze_context_handle_t hContext, ze_ipc_event_pool_handle_t hIpc,
                                     ze_event_pool_handle_t *phEventPool) {
    ENTER();
    return open_pool(hContext, hIpc.data, (struct pool **)phEventPool);
}

ze_result_t zeEventCounterBasedGetIpcHandle(ze_event_handle_t hEvent,
                                            ze_ipc_event_counter_based_handle_t *phIpc) {
    ENTER();
    FIND(event, hEvent);
    if (!event->shared_ticket)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    write_address(event->shared_ticket, event->counter_flags, phIpc->data);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCounterBasedOpenIpcHandle(ze_context_handle_t hContext,
                                             ze_ipc_event_counter_based_handle_t hIpc,
                                             ze_event_handle_t *phEvent) {
    ENTER();
    struct pool *shared;
    TRY(open_pool(hContext, hIpc.data, &shared));
    struct event *event = event_create_counter_based(shared->counter_flags);
    event_share_ticket(event, shared);
    *phEvent = (void *)event;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCounterBasedCloseIpcHandle(ze_event_handle_t hEvent) {
    ENTER();
    FIND(event, hEvent);
    object_destroy(event);
    return ZE_RESULT_SUCCESS;
}
