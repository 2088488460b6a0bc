/* The variables of this folder. tracer/base/state.h says how they pass a fork. */
#pragma once

#include "tracer/base/handles.h"
#include "tracer/base/state.h"
#include "tracer/format/format.h"
#include "tracer/kernels/kernels.h"

#include <pthread.h>

#define ACTIVITIES (TRACE_ACTIVITY_PROFILER + 1)
#define SOURCE_KEYS_MAX 1024
#define BUILT_MODULES_MAX 4096
#define FOOTPRINTS 2048

struct kernel_filter {
    bool set;
    _Atomic bool has_warned;
    struct name_pattern pattern;
};

extern _Thread_local struct handle_cache instances_last_used;

STATE_EXTERN struct kernels_state {
    struct handle_map modules, instances;
    _Atomic uint32_t unload_count;
    pthread_mutex_t variants_lock;
    struct variant *variants;
    _Atomic uint32_t shape_count;
    /* What a launch of each shape reads. It is only prefetched, so the instance may be gone. */
    struct launch_footprint {
        const void *_Atomic handle, *_Atomic instance, *_Atomic variant, *_Atomic shape;
    } footprints[FOOTPRINTS];
    _Atomic uint32_t
        transfer_shapes[TRACE_COMMAND_PREFETCH + 1][TRACE_MEMORY_IMAGE + 1][TRACE_MEMORY_IMAGE + 1];
    _Atomic bool defined_devices[ZE_DEVICES_MAX + 1];
    struct {
        _Atomic uint64_t count, total_ns;
    } dropped_activities[ACTIVITIES];
    _Atomic uint64_t built_modules[BUILT_MODULES_MAX]; /* their hashes; a newer one may replace an older */
    _Atomic uint64_t source_keys[SOURCE_KEYS_MAX];     /* of the source files that the trace has */
    _Atomic uint64_t source_bytes;                     /* that were read for their hashes */
} kernels_state;

STATE_EXTERN struct kernels_inherited {
    struct kernel_filter wanted, unwanted; /* --kernel and --exclude */
    _Atomic bool keep_binaries;
    void (*_Atomic describe_span)(struct trace_host_span *span);
    uint32_t (*_Atomic take_stack)(void);
} kernels_inherited;

/* In the child of a fork: drops the parent's modules, kernels and shapes. It calls no driver. */
void kernels_after_fork(void);
