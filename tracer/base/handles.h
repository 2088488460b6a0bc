/* A map from Level Zero handles to what we know of them. Any thread may use it; it is sharded so that threads
 * seldom meet. An entry lives as long as its handle, which the program may not destroy while it is in use. */
#pragma once

#include "tracer/base/lock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

#define HANDLE_MAP_SHARD_BITS 6
#define HANDLE_MAP_SLOT_BITS 12

/* The first member of whatever the map holds. */
struct handle_entry {
    const void *handle;
    UT_hash_handle hh;
};

/* All zeros is an empty map. */
struct handle_map {
    _Atomic uint64_t removals;
    struct handle_shard {
        _Alignas(64) struct lock lock;
        struct handle_entry *entries;
    } shards[1 << HANDLE_MAP_SHARD_BITS];
    /* An entry that found its slot free is read from there, with no lock and one cache miss. It keeps the
     * slot until it is removed. The lock of its shard covers changes. */
    struct handle_slot {
        _Atomic(const void *) handle;
        _Atomic(struct handle_entry *) entry;
    } slots[1 << HANDLE_MAP_SLOT_BITS];
};

/* One thread's last look-up in one map. */
struct handle_cache {
    const void *handle;
    void *entry;
    uint64_t removals;
};

/* False if there is no memory. The handle must not be in the map. */
bool handle_map_add(struct handle_map *map, const void *handle, struct handle_entry *entry);

void *handle_map_find(struct handle_map *map, const void *handle);

/* Makes a later look-up of the handle quicker. The handle need not exist. */
void handle_map_prefetch(struct handle_map *map, const void *handle);

/* Returns the entry for the caller to free, or NULL. */
void *handle_map_remove(struct handle_map *map, const void *handle);

/* Visits every entry under its shard's lock, and returns the first for which `visit` says true. */
void *handle_map_search(struct handle_map *map, bool (*visit)(void *entry, void *argument), void *argument);

static inline void *handle_map_find_cached(struct handle_map *map, struct handle_cache *cache,
                                           const void *handle) {
    /* This pairs with the increment in handle_map_remove(). */
    uint64_t removals = atomic_load_explicit(&map->removals, memory_order_acquire);
    if (cache->handle != handle || cache->removals != removals || !cache->entry)
        *cache = (struct handle_cache){handle, handle_map_find(map, handle), removals};
    return cache->entry;
}
