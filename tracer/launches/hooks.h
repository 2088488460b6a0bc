/* Lets one observer wrap kernel appends in commands of its own, and follow those launches to their end.
 * Hooks run on the program's threads inside callbacks, or on the collecting thread. They may call the driver,
 * but never launches/, and never wait for a device. */
#pragma once

#include "tracer/kernels/kernels.h"

/* A kernel that is being appended. */
struct launch_site {
    ze_command_list_handle_t list;
    ze_context_handle_t context;
    struct ze_device *device;
    const struct kernel *kernel;
    uint32_t shape;
    bool immediate; /* else it runs each time that its regular list is executed */
    bool in_order;
    bool paused; /* only with a regular list, which may be executed after a resume */
    /* These two are only known under launches_set_sampling(). */
    bool runs_once;   /* its list is immediate, or has been reset after each execution so far */
    bool runs_alone;  /* nothing is expected to overlap with it */
    uint32_t backlog; /* commands that are pending on its immediate list */
    uint32_t wait_count;
    ze_event_handle_t *waits; /* the kernel's wait list */
};

/* Every member must be set. */
struct launch_hooks {
    /* Once per device handle, before the first command that is appended for it; no lock is held. */
    void (*device_used)(struct ze_device *device, ze_context_handle_t context);

    /* Before the driver sees a measured kernel. Returns NULL to leave it alone, or a token, which marks the
     * launch as queried and has it timed whatever --time-one-in says. Not called where nothing may be
     * inserted: in mutable lists, in graph capture, and for several kernels in one call. No lock is held.
     * With a token on an immediate list, the hook has appended the waits, and the kernel goes without them.
     */
    void *(*before_kernel)(const struct launch_site *site);
    /* Follows on the same thread, for each token. `appended` is false if the driver refused the kernel. */
    void (*after_kernel)(void *token, const struct launch_site *site, bool appended);

    /* The token's regular list is about to be executed, even if paused. `overlapping` if the previous
     * execution has not been seen to finish. */
    void (*executing)(void *token, bool overlapping);
    /* Under launches_set_sampling(), for every kernel that was timed, before `finished`. `token` may be NULL.
     */
    void (*timed)(const struct ze_device *device, uint32_t shape, uint64_t ticks, void *token);
    /* Once per recorded execution, when its kernel has ended; commands after the kernel may not have.
     * `intact` is false if the list was executed again meanwhile, or the end was never seen. */
    void (*finished)(void *token, const struct trace_submit *submit, bool intact);
    /* The last call for each token: after `finished` on an immediate list, after a refused append, or when
     * its regular list is reset or destroyed. */
    void (*released)(void *token);

    /* Around each call that submits regular lists or a graph, on the calling thread. */
    void (*submission_begins)(struct ze_device *device);
    void (*submission_ends)(struct ze_device *device);

    /* Before the driver destroys a context, once all of its tokens are released. */
    void (*context_ends)(ze_context_handle_t context);
};

/* At any time, once. `device_used` then also comes for devices already in use, at their next append. */
void launches_set_hooks(const struct launch_hooks *hooks);
