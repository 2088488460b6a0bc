/* The files through which this host's processes agree on who does what with a tile. They stay empty: only
 * fcntl locks on them matter, which end with the process and are not inherited. Any thread may call these. */
#pragma once

#include "tracer/ze/device.h"

enum tile_lock_scope {
    TILE_LOCK_ALL_USERS,
    TILE_LOCK_THIS_USER, /* nobody else can open the file, and so nobody else can hold it */
};

/* One more than the tile's number on its card, or 0 for a whole card. The driver keeps that in the UUID's
 * last byte (Device::getUuid), and shows it nowhere else under the flat hierarchy or an affinity mask. */
static inline uint32_t tile_place(const struct ze_device *tile) {
    return tile->properties.uuid.id[ZE_MAX_DEVICE_UUID_SIZE - 1];
}

/* A descriptor that closes on exec, or -1 if the file cannot be used or is not what it should be. Closing any
 * descriptor of the file ends this process's locks on it. */
int tile_lock_open(const struct ze_device *tile, const char *purpose, enum tile_lock_scope scope);
