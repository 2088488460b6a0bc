#include "tracer/writer/ring.h"

#include "tracer/format/decode.h"
#include "tracer/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCKS_KEPT_FOR_DEFINITIONS 16u

static_assert(TRACE_RECORD_MAX_BYTES + 1024 <= RING_BLOCK_BYTES, "a record fits a block");
static_assert(2 * RING_BLOCKS <= IOV_MAX, "one write drains the ring");

const char *ring_folder(void) {
    const char *folder = getenv("ZEPROF_RING_DIR");
    return folder && *folder ? folder : "/dev/shm";
}

static struct ring *map_ring(int flags, int fd) {
    struct ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (ring == MAP_FAILED)
        return NULL;
    madvise(ring, sizeof *ring, MADV_DONTFORK);
    return ring;
}

struct ring *ring_create(char path[PATH_MAX]) {
    if (trace_file_size_limit() < sizeof(struct ring)) {
        errno = EFBIG;
        return NULL;
    }
    snprintf(path, PATH_MAX, "%s/" RING_NAME_PREFIX "%d.%016llx", ring_folder(), geteuid(), getpid(),
             (unsigned long long)trace_file_unique());
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    /* Allocated up front: touching a page that a full file system cannot supply raises SIGBUS. */
    struct ring *ring = NULL;
    if (!flock(fd, LOCK_EX | LOCK_NB) && !(errno = posix_fallocate(fd, 0, sizeof *ring)))
        ring = map_ring(MAP_SHARED, fd);
    int cause = errno;
    if (!ring)
        unlink(path);
    close(fd);
    errno = cause;
    return ring;
}

struct ring *ring_create_private(void) {
    return map_ring(MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

/* The lowest free block, so that a quiet program touches few pages. RING_BLOCKS if none is below `limit`. */
static unsigned take_block(struct ring *ring, unsigned limit) {
    for (unsigned word = 0; word < RING_BLOCKS / 64; word++)
        for (uint64_t taken = ring->taken[word]; ~taken;) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            if (word * 64 + bit >= limit)
                return RING_BLOCKS;
            if (atomic_compare_exchange_weak(&ring->taken[word], &taken, taken | 1ull << bit))
                return word * 64 + bit;
        }
    return RING_BLOCKS;
}

struct ring_block *ring_take(struct ring *ring, enum trace_chunk_kind kind, struct trace_stream *stream) {
    unsigned kept = kind == TRACE_CHUNK_DEFINITIONS ? 0 : BLOCKS_KEPT_FOR_DEFINITIONS;
    unsigned index = take_block(ring, RING_BLOCKS - kept);
    if (index == RING_BLOCKS)
        return NULL;
    struct ring_block *block = &ring->blocks[index];
    block->published = block->saved_bytes = block->next_saved_bytes = 0;
    block->kind = kind;
    block->thread = kind == TRACE_CHUNK_DEFINITIONS ? 0 : (uint32_t)syscall(SYS_gettid);
    block->ticket = ring->next_ticket++;
    block->state = RING_BLOCK_FILLING;
    stream->data = ring->data[index];
    stream->published = &block->published;
    stream->used_bytes = 0;
    stream->capacity_bytes = RING_BLOCK_BYTES;
    return block;
}

bool ring_set_aside(struct ring *ring, uint16_t *index) {
    *index = (uint16_t)take_block(ring, RING_BLOCKS);
    return *index != RING_BLOCKS;
}

void ring_seal(struct ring_block *block) {
    block->state = RING_BLOCK_SEALED;
}

unsigned ring_blocks_taken(struct ring *ring) {
    unsigned count = 0;
    for (unsigned word = 0; word < RING_BLOCKS / 64; word++)
        count += (unsigned)__builtin_popcountll(ring->taken[word]);
    return count;
}

struct drained_block {
    struct ring_block *block;
    bool sealed;
};

static int by_ticket(const void *left, const void *right) {
    return ((const struct drained_block *)left)->block->ticket <
                   ((const struct drained_block *)right)->block->ticket
               ? -1
               : 1;
}

static unsigned list_blocks(struct ring *ring, uint64_t horizon, struct drained_block visits[RING_BLOCKS]) {
    unsigned count = 0;
    for (unsigned word = 0; word < RING_BLOCKS / 64; word++)
        for (uint64_t taken = ring->taken[word]; taken; taken &= taken - 1) {
            struct ring_block *block = &ring->blocks[word * 64 + (unsigned)__builtin_ctzll(taken)];
            uint32_t state = block->state;
            if (state != RING_BLOCK_FREE && block->ticket < horizon)
                visits[count++] = (struct drained_block){block, state == RING_BLOCK_SEALED};
        }
    qsort(visits, count, sizeof *visits, by_ticket);
    return count;
}

static void settle_block(struct ring_block *block, bool committed) {
    if (committed)
        block->saved_bytes = block->next_saved_bytes;
    else
        block->next_saved_bytes = block->saved_bytes;
}

static void free_block(struct ring *ring, struct ring_block *block) {
    size_t index = (size_t)(block - ring->blocks);
    block->state = RING_BLOCK_FREE;
    ring->taken[index / 64] &= ~(1ull << index % 64);
}

/* Makes a chunk of the block's unsaved bytes, in two parts. The writing thread knows nothing of chunks, so
 * that publishing costs it one plain store: where a chunk starts in mid-block, its bases are worked out here.
 */
static void frame(const struct ring_block *block, const uint8_t *data, struct ring_preamble *preamble,
                  struct iovec parts[2]) {
    size_t bases_bytes = 0, size_bytes = block->next_saved_bytes - block->saved_bytes;
    const uint8_t *unsaved = data + block->saved_bytes, *payload = unsaved;
    uint8_t joined[sizeof preamble->bases + RING_BLOCK_BYTES];
    if (block->saved_bytes && block->kind != TRACE_CHUNK_DEFINITIONS) { /* which have no deltas */
        struct trace_decoder decoder = {.cursor = {data, unsaved}};
        for (struct trace_record record; trace_decode(&decoder, &record);)
            ;
        bases_bytes = (size_t)(trace_put_bases(preamble->bases, &decoder.deltas) - preamble->bases);
        memcpy(mempcpy(joined, preamble->bases, bases_bytes), unsaved, size_bytes);
        payload = joined;
    }
    preamble->header =
        trace_chunk_header(block->kind, block->thread, payload, (uint32_t)(bases_bytes + size_bytes));
    parts[0] = (struct iovec){preamble, sizeof preamble->header + bases_bytes};
    parts[1] = (struct iovec){(void *)unsaved, size_bytes};
}

int ring_drain(struct ring *ring, int fd, uint64_t horizon) {
    struct drained_block visits[RING_BLOCKS];
    struct iovec parts[2 * RING_BLOCKS];
    unsigned count = list_blocks(ring, horizon, visits);
    int part_count = 0, added_bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        struct ring_block *block = visits[i].block;
        /* This pairs with the store that follows each record in encode.c. */
        uint32_t published = block->published;
        if (published <= block->saved_bytes ||
            published > RING_BLOCK_BYTES) /* or the program wrote over it */
            continue;
        block->next_saved_bytes = published;
        frame(block, ring->data[block - ring->blocks], &ring->preambles[i], &parts[part_count]);
        added_bytes += (int)parts[part_count].iov_len;
        part_count += 2;
    }

    if (part_count && ring->file_bytes == sizeof(struct trace_file_header))
        ring->trace_identity = trace_file_identity(parts[0].iov_base);
    ring->next_file_bytes = ring->file_bytes;
    bool written = !part_count || trace_file_write_parts(fd, parts, part_count, &ring->next_file_bytes);
    ring->committing = written;
    for (unsigned i = 0; i < count; i++)
        settle_block(visits[i].block, written);
    ring->file_bytes = ring->next_file_bytes;
    ring->committing = false;

    for (unsigned i = 0; written && i < count; i++)
        if (visits[i].sealed)
            free_block(ring, visits[i].block);
    return written ? added_bytes : -1;
}

void ring_settle(struct ring *ring) {
    for (unsigned index = 0; index < RING_BLOCKS; index++)
        settle_block(&ring->blocks[index], ring->committing);
    if (ring->committing)
        ring->file_bytes = ring->next_file_bytes;
    ring->committing = false;
}

int ring_open_trace(const struct ring *ring) {
    struct stat status;
    int fd = trace_file_move_aside(open(ring->trace_path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (fd < 0 || (!fstat(fd, &status) && status.st_dev == ring->trace_device &&
                   status.st_ino == ring->trace_inode && (uint64_t)status.st_size >= ring->file_bytes))
        return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}
