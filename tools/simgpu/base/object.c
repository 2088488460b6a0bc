#include "tools/simgpu/base/object.h"

ze_handle_t object_dispatch;

static void *_Atomic quarantine[4096];
static atomic_uint quarantined;

void *object_create(const struct object_type *type) {
    struct object *object = g_malloc0(type->size_bytes);
    object->dispatch = object_dispatch;
    object->type = type;
    object->references = 1;
    return object;
}

void *object_ref(void *object) {
    if (object)
        ((struct object *)object)->references++;
    return object;
}

void object_unref(void *object) {
    struct object *header = object;
    if (!header || --header->references)
        return;
    if (header->type->finalize)
        header->type->finalize(object);
    g_free(atomic_exchange(&quarantine[quarantined++ % G_N_ELEMENTS(quarantine)], object));
}

void object_destroy(void *object) {
    ((struct object *)object)->destroyed = true;
    object_unref(object);
}

void object_refuse(const void *handle, const struct object_type *type) {
    const struct object *object = handle;
    complain("%s %s handle", !object ? "a null" : object->type == type ? "a destroyed" : "not a", type->name);
}
