#include "report/import/spool.h"

#include "report/common/progress.h"
#include "report/import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* All lanes together hold this much in memory. */
#define PENDING_MAX_BYTES (8u << 20)

struct spool_extent {
    uint64_t offset, size_bytes;
};

struct spool_lane {
    GByteArray *pending; /* It is NULL while the lane has nothing in memory. */
    GArray *extents;
    GCompareFunc compare;
    size_t item_bytes;
};

struct spool {
    const char *folder;
    int fd, error;
    uint64_t size_bytes;
    size_t pending_bytes;
    GPtrArray *lanes;
};

struct spool_cursor {
    struct spool *spool;
    struct spool_extent unread;
    size_t capacity_bytes, start, end;
    uint8_t buffer[];
};

static void free_lane(void *data) {
    struct spool_lane *lane = data;
    if (lane->pending)
        g_byte_array_unref(lane->pending);
    g_array_unref(lane->extents);
    g_free(lane);
}

struct spool *spool_new(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "spool-XXXXXX", NULL);
    struct spool *spool = g_new0(struct spool, 1);
    spool->folder = folder;
    spool->lanes = g_ptr_array_new_with_free_func(free_lane);
    spool->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (spool->fd < 0)
        spool->error = errno;
    else
        unlink(path);
    return spool;
}

void spool_free(struct spool *spool) {
    if (spool->fd >= 0)
        close(spool->fd);
    g_ptr_array_unref(spool->lanes);
    g_free(spool);
}

struct spool_lane *spool_add_lane(struct spool *spool, GCompareFunc compare, size_t item_bytes) {
    struct spool_lane *lane = g_new(struct spool_lane, 1);
    *lane = (struct spool_lane){NULL, g_array_new(false, false, sizeof(struct spool_extent)), compare,
                                item_bytes};
    g_ptr_array_add(spool->lanes, lane);
    return lane;
}

static void write_extent(struct spool *spool, struct spool_lane *lane) {
    g_autoptr(GByteArray) items = g_steal_pointer(&lane->pending);
    if (lane->compare)
        qsort(items->data, items->len / lane->item_bytes, lane->item_bytes, lane->compare);
    for (size_t done = 0; done < items->len && !spool->error;) {
        ssize_t written = write(spool->fd, items->data + done, items->len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            spool->error = errno;
    }
    g_array_append_vals(lane->extents, &(struct spool_extent){spool->size_bytes, items->len}, 1);
    spool->size_bytes += items->len;
}

void spool_flush(struct spool *spool) {
    for (unsigned i = 0; i < spool->lanes->len; i++)
        if (((struct spool_lane *)spool->lanes->pdata[i])->pending)
            write_extent(spool, spool->lanes->pdata[i]);
    spool->pending_bytes = 0;
}

void *spool_append(struct spool *spool, struct spool_lane *lane, size_t size_bytes) {
    if (spool->pending_bytes + size_bytes > PENDING_MAX_BYTES)
        spool_flush(spool);
    spool->pending_bytes += size_bytes;
    if (!lane->pending)
        lane->pending = g_byte_array_new();
    g_byte_array_set_size(lane->pending, lane->pending->len + (unsigned)size_bytes);
    return lane->pending->data + lane->pending->len - size_bytes;
}

bool spool_is_sound(const struct spool *spool, GError **error) {
    if (spool->error)
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "cannot use a temporary file in %s: %s",
                    spool->folder, g_strerror(spool->error));
    return !spool->error;
}

uint64_t spool_size_bytes(const struct spool *spool) {
    return spool->size_bytes;
}

unsigned spool_extent_count(const struct spool_lane *lane) {
    return lane->extents->len;
}

struct spool_cursor *spool_open_extent(struct spool *spool, const struct spool_lane *lane, unsigned index) {
    struct spool_extent extent = g_array_index(lane->extents, struct spool_extent, index);
    size_t capacity_bytes = MIN(extent.size_bytes, SPOOL_ITEM_MAX_BYTES);
    struct spool_cursor *cursor = g_malloc(sizeof *cursor + capacity_bytes);
    *cursor = (struct spool_cursor){spool, extent, capacity_bytes, 0, 0};
    return cursor;
}

static void refill(struct spool_cursor *cursor) {
    struct spool *spool = cursor->spool;
    cursor->end -= cursor->start;
    memmove(cursor->buffer, cursor->buffer + cursor->start, cursor->end);
    cursor->start = 0;
    while (cursor->unread.size_bytes && cursor->end < cursor->capacity_bytes && !spool->error) {
        ssize_t count = pread(spool->fd, cursor->buffer + cursor->end,
                              MIN(cursor->capacity_bytes - cursor->end, cursor->unread.size_bytes),
                              (off_t)cursor->unread.offset);
        if (count > 0) {
            progress_advance((uint64_t)count);
            cursor->end += (size_t)count;
            cursor->unread.offset += (uint64_t)count;
            cursor->unread.size_bytes -= (uint64_t)count;
        } else if (!count || errno != EINTR) {
            spool->error = count ? errno : EIO;
        }
    }
}

void *spool_take(struct spool_cursor *cursor, size_t size_bytes) {
    if (cursor->end - cursor->start < size_bytes)
        refill(cursor);
    if (cursor->end - cursor->start < size_bytes)
        return NULL;
    cursor->start += size_bytes;
    return cursor->buffer + cursor->start - size_bytes;
}
