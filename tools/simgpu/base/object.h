/* What every handle points to. A destroyed object lives on while commands refer to it, and its memory is kept
 * a while longer, so that a stale handle earns a complaint instead of a crash. Any thread. */
#pragma once

#include "tools/simgpu/base/call.h"

#include <level_zero/ze_ddi_common.h>

struct object_type {
    const char *name;
    size_t size_bytes;
    void (*finalize)(void *object); /* may be NULL */
};

struct object {
    ze_handle_t dispatch; /* the loader calls through these tables */
    const struct object_type *type;
    atomic_int references;
    atomic_bool destroyed;
};

/* Filled before the first object is made. */
extern ze_handle_t object_dispatch;

/* Zeroed, with one reference, which is the program's. */
void *object_create(const struct object_type *type);

/* These accept NULL. */
void *object_ref(void *object);
void object_unref(void *object);

/* The program gives up its handle. */
void object_destroy(void *object);

void object_refuse(const void *handle, const struct object_type *type);

/* NULL, after a complaint, unless the handle is a live object of that type. */
static inline void *object_find(const void *handle, const struct object_type *type) {
    struct object *object = (struct object *)handle;
    if (object && object->type == type && !atomic_load_explicit(&object->destroyed, memory_order_relaxed))
        return object;
    object_refuse(handle, type);
    return NULL;
}

/* Declares `struct kind *name`, or returns from the entry point. */
#define FIND_AS(kind, name, handle)                        \
    struct kind *name = object_find(handle, &kind##_type); \
    if (!name)                                             \
    return ZE_RESULT_ERROR_INVALID_NULL_HANDLE

#define FIND(kind, handle) FIND_AS(kind, kind, handle)

/* Defines an entry point that stores one property of an object, which `value` calls by the name of its kind.
 */
#define OBJECT_GETTER(function, kind, handle_type, value_type, value) \
    ze_result_t function(handle_type handle, value_type *answer) {    \
        ENTER_HOT();                                                  \
        FIND(kind, handle);                                           \
        *answer = value;                                              \
        return ZE_RESULT_SUCCESS;                                     \
    }
