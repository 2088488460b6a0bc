/* What the files of the i915 side share. Linux's header lacks the interface of Intel's out-of-tree i915,
 * which Intel calls "prelim". The numbers and layouts here are those parts of it that the stand-in answers.
 */
#pragma once

#include "tests/xe/xe.h"

#include <drm/i915_drm.h>

/* Its parameters, queries, properties and extensions are numbered apart from Linux's. */
#define PRELIM(number) (1 << 16 | (number))

static inline bool i915_is_intels(void) {
    return gpu_driver() == &intel_i915_driver;
}

/* i915 numbers the engines of a class across the tiles, and the stand-in has one on each. */
static inline uint32_t i915_tile_of(struct i915_engine_class_instance engine) {
    return engine.engine_instance;
}

/* i915_queries.c: how i915 describes the GPU. */

int i915_parameter(const struct drm_i915_getparam *request);
int i915_query(const struct drm_i915_query *request);

/* i915_perf.c: the streams. */

int i915_open_stream(const struct drm_i915_perf_open_param *request);
int i915_add_configuration(const struct drm_i915_perf_oa_config *request);
int i915_remove_configuration(const uint64_t *id);
int i915_control_stream(struct stream *stream, uint32_t request, void *argument);
ssize_t i915_read_stream(struct stream *stream, char *target, size_t room);
