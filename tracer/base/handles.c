#include "tracer/base/handles.h"

/* Each step along a chain is a cache miss on the path of a launch, so tables grow sooner than by default. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 3U

#define SHARDS (1 << HANDLE_MAP_SHARD_BITS)

/* Fibonacci hashing. The top bits choose the shard and the slot, and uthash takes its bucket from the bottom
 * ones. */
static unsigned hash_of(const void *handle) {
    return (unsigned)(((uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15u) >> 32);
}

static struct handle_shard *lock_shard(struct handle_map *map, unsigned hash) {
    struct handle_shard *shard = &map->shards[hash >> (32 - HANDLE_MAP_SHARD_BITS)];
    lock_take(&shard->lock);
    return shard;
}

static struct handle_slot *slot_of(struct handle_map *map, unsigned hash) {
    return &map->slots[hash >> (32 - HANDLE_MAP_SLOT_BITS)];
}

static struct handle_entry *find_in(struct handle_shard *shard, const void *handle, unsigned hash) {
    struct handle_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, shard->entries, &handle, sizeof handle, hash, entry);
    return entry;
}

bool handle_map_add(struct handle_map *map, const void *handle, struct handle_entry *entry) {
    unsigned hash = hash_of(handle);
    entry->handle = handle;
    struct handle_shard *shard = lock_shard(map, hash);
    HASH_ADD_BYHASHVALUE(hh, shard->entries, handle, sizeof handle, hash, entry);
    bool added = entry->hh.tbl != NULL;
    struct handle_slot *slot = slot_of(map, hash);
    if (added && !slot->entry) {
        slot->entry = entry;
        slot->handle = handle;
    }
    lock_release(&shard->lock);
    return added;
}

void handle_map_prefetch(struct handle_map *map, const void *handle) {
    __builtin_prefetch(slot_of(map, hash_of(handle)));
}

void *handle_map_find(struct handle_map *map, const void *handle) {
    unsigned hash = hash_of(handle);
    const struct handle_slot *slot = slot_of(map, hash);
    if (handle && slot->handle == handle)
        return slot->entry;
    struct handle_shard *shard = lock_shard(map, hash);
    struct handle_entry *entry = find_in(shard, handle, hash);
    lock_release(&shard->lock);
    return entry;
}

void *handle_map_remove(struct handle_map *map, const void *handle) {
    unsigned hash = hash_of(handle);
    struct handle_shard *shard = lock_shard(map, hash);
    struct handle_entry *entry = find_in(shard, handle, hash);
    if (entry) {
        HASH_DELETE(hh, shard->entries, entry);
        struct handle_slot *slot = slot_of(map, hash);
        if (slot->entry == entry) {
            slot->handle = NULL;
            slot->entry = NULL;
        }
        map->removals++;
    }
    lock_release(&shard->lock);
    return entry;
}

void *handle_map_search(struct handle_map *map, bool (*visit)(void *entry, void *argument), void *argument) {
    struct handle_entry *entry = NULL;
    for (struct handle_shard *shard = map->shards; !entry && shard < map->shards + SHARDS; shard++) {
        lock_take(&shard->lock);
        for (entry = shard->entries; entry && !visit(entry, argument);)
            entry = entry->hh.next;
        lock_release(&shard->lock);
    }
    return entry;
}
