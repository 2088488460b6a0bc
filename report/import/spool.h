/* Holds what was read in a temporary file, until it is known which process it belongs to and in which order
 * it happened. Items go into lanes, and a lane lies in the file as a list of extents. One thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SPOOL_ITEM_MAX_BYTES (32u << 10)

struct spool;
struct spool_lane;
struct spool_cursor;

/* The file is made in `folder`, and has no name there. */
struct spool *spool_new(const char *folder);
void spool_free(struct spool *spool);

/* The spool owns the lane. With `compare`, all items have `item_bytes`, and each extent is sorted. */
struct spool_lane *spool_add_lane(struct spool *spool, GCompareFunc compare, size_t item_bytes);

/* Returns room for an item, to be filled in at once. Its size must be a multiple of 8. */
void *spool_append(struct spool *spool, struct spool_lane *lane, size_t size_bytes);

/* Writes what is still in memory, which must happen before a lane is read. */
void spool_flush(struct spool *spool);

/* Tells whether every write and read so far has succeeded. */
bool spool_is_sound(const struct spool *spool, GError **error);

uint64_t spool_size_bytes(const struct spool *spool);
unsigned spool_extent_count(const struct spool_lane *lane);

/* Free the cursor with g_free(). */
struct spool_cursor *spool_open_extent(struct spool *spool, const struct spool_lane *lane, unsigned index);

/* Returns the next bytes, which are valid until the next call, or NULL at the extent's end. */
void *spool_take(struct spool_cursor *cursor, size_t size_bytes);
