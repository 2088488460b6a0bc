/* What makes a Level Zero test program a few lines:
 *
 *     struct gpu gpu = gpu_open();
 *     ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
 *     launch(list, gpu.alpha, NULL);
 *     wait_list(&gpu, list);
 *
 * A call that fails ends the program with status 1 and a message. A function that the loader or the driver
 * lacks ends it with PROGRAM_UNSUPPORTED. Nothing needs to be released. Any thread may call anything. */
#pragma once

#include <level_zero/ze_api.h>
#include <stdbool.h>
#include <stddef.h>

#define PROGRAM_UNSUPPORTED 77
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* ZE(call) must succeed; ZE_TRY(call) yields the result. With PROGRAM_LOG_CALLS set, both print the
 * function's name and its result, so that two drivers can be compared. */
#define ZE(call) program_check(program_log(#call, call), #call, __FILE__, __LINE__)
#define ZE_TRY(call) program_log(#call, call)
#define REQUIRE(condition) ((condition) ? (void)0 : program_fail(#condition, __FILE__, __LINE__))

/* A function that is newer than loader 1.8, as in ZE(NEWER(zeDeviceSynchronize)(device)). */
#define NEWER(function) ((__typeof__(&(function)))program_loader_function(#function))

ze_result_t program_log(const char *call, ze_result_t result);
void program_check(ze_result_t result, const char *call, const char *file, int line);
_Noreturn void program_fail(const char *condition, const char *file, int line);
_Noreturn void program_unsupported(const char *what);
void *program_loader_function(const char *name);
/* argv[index] as a number, or `otherwise` if there are not that many arguments. */
long program_number(int argc, char **argv, int index, long otherwise);

/* One context on one device, with the module of test_kernels.cl. */
struct gpu {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_kernel_handle_t alpha, beta, gamma, delta;
    uint32_t compute_ordinal, copy_ordinal;
};

struct gpu gpu_open(void);
struct gpu gpu_open_on(ze_driver_handle_t driver, ze_device_handle_t device);
/* Opens every device of every driver, up to `room` of them, and returns how many. */
size_t gpu_open_all(struct gpu *gpus, size_t room);
/* Destroys the kernels, the module and the context. */
void gpu_close(struct gpu *gpu);
/* What zeDriverGetExtensionFunctionAddress hands out. */
void *gpu_extension(const struct gpu *gpu, const char *name);

ze_module_handle_t gpu_module(const struct gpu *gpu, const unsigned char *spirv, size_t size_bytes);
/* A new handle on a kernel of gpu->module, with groups of 32. */
ze_kernel_handle_t gpu_kernel(const struct gpu *gpu, const char *name);

void *gpu_device_memory(const struct gpu *gpu, size_t size_bytes);
void *gpu_host_memory(const struct gpu *gpu, size_t size_bytes);
void *gpu_shared_memory(const struct gpu *gpu, size_t size_bytes);

enum list_flag {
    LIST_IN_ORDER = 1,
    LIST_COPY_ONLY = 2,
    LIST_SYNCHRONOUS = 4, /* immediate lists and queues */
    LIST_MUTABLE = 8,     /* regular lists */
};
ze_command_list_handle_t gpu_immediate(const struct gpu *gpu, unsigned list_flags);
ze_command_list_handle_t gpu_list(const struct gpu *gpu, unsigned list_flags);
ze_command_queue_handle_t gpu_queue(const struct gpu *gpu, unsigned list_flags);
ze_fence_handle_t queue_fence(ze_command_queue_handle_t queue);

/* With no flag, an event is host-visible and has no timestamps. */
enum event_flag {
    EVENT_TIMESTAMP = 1,
    EVENT_DEVICE_ONLY = 2,
    EVENT_IPC = 4,
    EVENT_COUNTER = 8,          /* counter-based, for in-order immediate lists */
    EVENT_COUNTER_REGULAR = 16, /* counter-based, for in-order regular lists */
};
ze_event_pool_handle_t gpu_event_pool(const struct gpu *gpu, unsigned event_flags, uint32_t count);
ze_event_handle_t pool_event(ze_event_pool_handle_t pool, uint32_t index);
/* An event in a pool of its own. */
ze_event_handle_t gpu_event(const struct gpu *gpu, unsigned event_flags);

/* One group of `kernel`. Either event may be NULL. */
void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_event_handle_t signal);
void launch_after(ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_event_handle_t signal,
                  ze_event_handle_t wait);
void execute(ze_command_queue_handle_t queue, ze_command_list_handle_t list, ze_fence_handle_t fence);

void wait_event(ze_event_handle_t event);
void wait_queue(ze_command_queue_handle_t queue);
/* Waits for an immediate list; through a barrier where the loader is too old to wait for a list. */
void wait_list(const struct gpu *gpu, ze_command_list_handle_t list);

/* Holds back what is appended to `list` from now on, until the gate is opened. A profiler that waits for the
 * device before then deadlocks. */
ze_event_handle_t gate_close(const struct gpu *gpu, ze_command_list_handle_t list);
void gate_open(ze_event_handle_t gate);
