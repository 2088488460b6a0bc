/* The files through which this host's processes agree on who does what with a tile. They stay empty: only
 * fcntl locks on them matter, which end with the process and are not inherited. Any thread may call these. */
#pragma once

#include "tracer/ze/device.h"

enum tile_lock_scope {
    TILE_LOCK_ALL_USERS,
    TILE_LOCK_THIS_USER, /* nobody else can open the file, and so nobody else can hold it */
};

/* The tile's number on its card, whatever the hierarchy and the affinity mask; 0 on a card without tiles. */
uint32_t tile_lock_number(const struct ze_device *tile);

/* A descriptor that closes on exec, or -1 if the file cannot be used or is not what it should be. Closing any
 * descriptor of the file ends this process's locks on it. */
int tile_lock_open(const struct ze_device *tile, const char *purpose, enum tile_lock_scope scope);
