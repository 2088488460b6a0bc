/* What the files of the stand-in share. Everything here is called with xe_lock held. Functions that answer an
 * ioctl return a negative errno on failure. */
#pragma once

#include "tests/xe/stand_in.h"

#include <drm/xe_drm.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define POINTER(address) ((void *)(uintptr_t)(address))
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_HZ 19200000

extern pthread_mutex_t xe_lock;

/* A test bed that runs out of memory, or is set up wrongly, has nothing to fall back on. */
_Noreturn void xe_fail(const char *why);
void *xe_allocate(size_t size_bytes);

/* gpu.c: which GPU this is, and its clock. */

struct gpu_model {
    const char *name;
    uint32_t pci_id, revision, ip_major, ip_minor;
    uint32_t slices, xe_cores, memory_type, clock_bits;
    bool renders;
    uint32_t timestamp_bytes;
    uint32_t walker_descriptor;    /* the dword at which COMPUTE_WALKER's interface descriptor starts */
    const char *stall_reasons[11]; /* in the order of a record's counters */
};
const struct gpu_model *gpu_model(void);
int gpu_query(struct drm_xe_device_query *query);
uint64_t clock_ns(void);
uint64_t clock_ticks(uint64_t time_ns);

/* memory.c: buffer objects in one sparse file, and the GPU's address space. */

/* The file, which is also what the driver maps. */
int memory_file(void);
int memory_create(struct drm_xe_gem_create *request);
int memory_offset(struct drm_xe_gem_mmap_offset *request);
int memory_close(struct drm_gem_close *request);
/* Sharing works within one process. */
int memory_export(struct drm_prime_handle *request);
int memory_import(struct drm_prime_handle *request);
int memory_bind(struct drm_xe_vm_bind *request);
/* NULL, and a complaint in the ledger, where the GPU would take a page fault. */
void *memory_at(uint64_t address);
uint64_t memory_read(uint64_t address, size_t size_bytes);
void memory_write(uint64_t address, uint64_t value, size_t size_bytes);

/* batch.c: one queue's command streamer. */

struct streamer {
    uint32_t queue;
    uint64_t next, return_to; /* GPU addresses; `next` is 0 between batches */
    uint64_t instruction_base, argument_base;
    uint64_t kernel_start_ns; /* 0 unless a kernel is running */
    uint64_t idle_since_ns;
    uint32_t launches;
    uint32_t registers[1024];
};
/* Runs until the batch ends or has to wait. Returns whether any command ran. */
bool streamer_run(struct streamer *streamer);

/* queues.c: submitted batches, and waiting for them. */

int queue_create(struct drm_xe_exec_queue_create *request);
int queue_submit(struct drm_xe_exec *request);
int queue_wait(struct drm_xe_wait_user_fence *request);

/* kernels.c: what is known of launches. */

uint64_t kernel_duration_ns(void);
/* Returns false if the kernel is not the program's but one of the driver's own. */
bool kernel_ended(uint32_t queue, uint64_t entry, uint64_t start_ns, uint64_t end_ns);

/* timestamps.c: does the work of one of the driver's own kernels, if these are its arguments. */

void timestamps_run_builtin(const uint64_t *arguments, size_t count);

/* stalls.c: the stall stream. */

int stalls_open(struct drm_xe_observation_param *request);
bool stalls_is_stream(int descriptor);
int stalls_control(unsigned long request);
void stalls_sample(const char *kernel, uint64_t address);
