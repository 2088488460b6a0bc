#include "report/read/chunks.h"

#include "report/read/traces.h"
#include "tracer/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_BYTES (16u << 10)
/* A file of nothing but false headers would cost a chunk's checksum at every step. */
#define WASTE_MAX_BYTES (UINT64_C(256) << 20)

enum chunk_state {
    CHUNK_SOUND,
    CHUNK_DAMAGED,
    CHUNK_CUT,
};

struct indexer {
    struct chunks *chunks;
    uint64_t tail_offset;
    uint64_t wasted_bytes;
};

static bool read_at(const struct chunks *chunks, void *data, size_t size_bytes, uint64_t offset) {
    return TEMP_FAILURE_RETRY(pread(chunks->fd, data, size_bytes, (off_t)offset)) == (ssize_t)size_bytes;
}

static const uint8_t *read_payload(struct chunks *chunks, uint32_t size_bytes, uint64_t offset) {
    g_byte_array_set_size(chunks->buffer, size_bytes + 1);
    return read_at(chunks, chunks->buffer->data, size_bytes, offset) ? chunks->buffer->data : NULL;
}

static bool chunk_may_start_at(const struct chunks *chunks, uint64_t offset) {
    uint32_t magic;
    return offset == chunks->size_bytes ||
           (read_at(chunks, &magic, sizeof magic, offset) && magic == TRACE_CHUNK_MAGIC);
}

/* Adds the chunk at `*offset` to the index and steps over it, if it is sound. */
static enum chunk_state index_chunk(struct indexer *indexer, uint64_t *offset) {
    struct chunks *chunks = indexer->chunks;
    struct trace_chunk_header header;
    uint64_t start = *offset + sizeof header;
    if (start > chunks->size_bytes || !read_at(chunks, &header, sizeof header, *offset))
        return CHUNK_CUT;
    if (header.magic != TRACE_CHUNK_MAGIC || header.size_bytes > TRACE_CHUNK_MAX_BYTES)
        return CHUNK_DAMAGED;
    uint64_t end = start + header.size_bytes;
    if (end > chunks->size_bytes)
        return CHUNK_CUT;
    struct chunk chunk = {start, header.size_bytes, header.kind_and_thread >> 24,
                          header.kind_and_thread & 0xffffff};
    bool wanted = chunk.kind == TRACE_CHUNK_DEFINITIONS || start >= indexer->tail_offset;
    if (wanted || !chunk_may_start_at(chunks, end)) {
        const uint8_t *payload = read_payload(chunks, header.size_bytes, start);
        if (!payload || trace_chunk_checksum(&header, payload) != header.checksum) {
            indexer->wasted_bytes += header.size_bytes;
            return CHUNK_DAMAGED;
        }
    }
    if (chunk.kind < TRACE_CHUNK_DEFINITIONS || chunk.kind > TRACE_CHUNK_SAMPLES)
        chunks->unknown++;
    else if (wanted)
        g_array_append_val(chunks->index, chunk);
    *offset = end;
    return CHUNK_SOUND;
}

/* Indexes the first sound chunk after `*offset`. False if there is none. */
static bool resynchronise(struct indexer *indexer, uint64_t *offset) {
    static const uint32_t magic = TRACE_CHUNK_MAGIC;
    const struct chunks *chunks = indexer->chunks;
    uint8_t window[SEARCH_BYTES + sizeof magic - 1];
    for (uint64_t base = *offset + 1; base < chunks->size_bytes; base += SEARCH_BYTES) {
        size_t size_bytes = MIN(sizeof window, chunks->size_bytes - base);
        if (!read_at(chunks, window, size_bytes, base))
            return false;
        for (uint8_t *at = window;
             (at = memmem(at, (size_t)(window + size_bytes - at), &magic, sizeof magic)); at++) {
            *offset = base + (uint64_t)(at - window);
            if (indexer->wasted_bytes > WASTE_MAX_BYTES + chunks->size_bytes)
                return false;
            if (index_chunk(indexer, offset) == CHUNK_SOUND)
                return true;
        }
    }
    return false;
}

static void index_from(struct indexer *indexer, uint64_t offset) {
    struct chunks *chunks = indexer->chunks;
    while (offset < chunks->size_bytes) {
        uint64_t rest_bytes = chunks->size_bytes - offset;
        enum chunk_state verdict = index_chunk(indexer, &offset);
        if (verdict == CHUNK_SOUND)
            continue;
        bool goes_on = resynchronise(indexer, &offset);
        if (goes_on || verdict == CHUNK_DAMAGED)
            chunks->damaged++;
        else
            chunks->cut_bytes = rest_bytes;
        if (!goes_on)
            return;
    }
}

/* What is wrong with the file as a whole, or NULL. Leaves `*offset` at the first chunk still to be indexed.
 */
static char *check_header(struct indexer *indexer, uint64_t *offset) {
    struct chunks *chunks = indexer->chunks;
    struct trace_file_header header = {0};
    size_t size_bytes = MIN(sizeof header, chunks->size_bytes);
    if (size_bytes == 0)
        return g_strdup("is empty");
    if (!read_at(chunks, &header, size_bytes, 0))
        return g_strdup_printf("cannot be read: %s", g_strerror(errno));
    bool ours = memcmp(header.magic, TRACE_FILE_MAGIC, MIN(size_bytes, sizeof header.magic)) == 0;
    bool version_sound = header.version == ~header.version_inverted;
    if (ours && size_bytes < sizeof header)
        return g_strdup("is cut off inside its header");
    if (ours && version_sound && header.version > TRACE_VERSION)
        return g_strdup_printf("has trace format %u, and zeprof " ZEPROF_VERSION " reads up to format %d: "
                               "open it with a newer zeprof",
                               header.version, TRACE_VERSION);
    *offset = sizeof header;
    if (ours && version_sound)
        return NULL;
    chunks->damaged++;
    if (ours || index_chunk(indexer, offset) == CHUNK_SOUND)
        return NULL;
    if (memcmp(header.magic, TRACE_FILE_MAGIC, strlen("ZEPROF")) == 0)
        return g_strdup("was damaged by a copy in text mode: copy it again as binary");
    return g_strdup("is not a zeprof trace (`zeprof import` reads unitrace's output)");
}

struct chunks *chunks_open(const char *path, uint64_t tail_bytes, GError **error) {
    struct chunks *chunks = g_new0(struct chunks, 1);
    chunks->index = g_array_new(false, false, sizeof(struct chunk));
    chunks->buffer = g_byte_array_new();
    chunks->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    g_autofree char *problem = NULL;
    if (chunks->fd < 0 || fstat(chunks->fd, &status)) {
        problem = g_strdup_printf("cannot be opened: %s", g_strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        problem = g_strdup("is not a regular file");
    } else {
        chunks->size_bytes = (uint64_t)status.st_size;
        struct indexer indexer = {chunks, chunks->size_bytes - MIN(tail_bytes, chunks->size_bytes)};
        uint64_t offset = 0;
        if (!(problem = check_header(&indexer, &offset))) {
            index_from(&indexer, offset);
            return chunks;
        }
    }
    g_set_error(error, TRACES_ERROR, 0, "%s %s", path, problem);
    chunks_close(chunks);
    return NULL;
}

void chunks_close(struct chunks *chunks) {
    if (chunks->fd >= 0)
        close(chunks->fd);
    g_array_unref(chunks->index);
    g_byte_array_unref(chunks->buffer);
    g_free(chunks);
}

struct trace_decoder chunks_read(struct chunks *chunks, const struct chunk *chunk) {
    const uint8_t *payload = read_payload(chunks, chunk->size_bytes, chunk->offset);
    if (!payload)
        return (struct trace_decoder){.cursor.broken = true};
    return (struct trace_decoder){.cursor = {payload, payload + chunk->size_bytes}};
}
