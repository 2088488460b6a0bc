/* The memory between the recording threads and the trace file. It is a file in node-local memory, so that it
 * outlives a process that is killed; its lock lasts as long as the owner's mapping does.
 *
 * Any thread takes and seals blocks. One thread drains: the writer, or whoever recovers a dead ring. */
#pragma once

#include "tracer/format/encode.h"

#include <limits.h>
#include <stdalign.h>

#define RING_BLOCK_BYTES (16u << 10)
#define RING_BLOCKS 512u
#define RING_BYTES ((uint64_t)RING_BLOCKS * RING_BLOCK_BYTES)
#define RING_LOSSES 128u
/* A ring is recovered only by a zeprof that knows its layout. A new member may fit the padding and leave the
 * size as it is, so each layout needs a new number. The first one is the present one without the sums. */
#define RING_MAGIC_OF(number) \
    ((uint64_t)('0' + (number)) << 56 | 0x474e49525a0000u | sizeof(struct ring) % 0xfff1)
#define RING_MAGIC RING_MAGIC_OF(2)
/* user id, process id, a random number */
#define RING_NAME_PREFIX "zeprof-ring.%u."

enum ring_block_state {
    RING_BLOCK_FREE,
    RING_BLOCK_FILLING,
    RING_BLOCK_SEALED
};

struct ring_block {
    alignas(64) _Atomic uint32_t published;
    _Atomic uint32_t state;
    uint32_t kind, thread;
    uint64_t ticket;      /* blocks reach the file in this order */
    uint32_t saved_bytes; /* how many of its bytes are in the file */
    uint32_t next_saved_bytes;
};

/* Counted here and not in a record, since what fills the ring also causes losses. */
struct ring_loss {
    char what[88], why[224];
    _Atomic uint64_t count;
};

union ring_record {
    uint64_t words[11];
    struct trace_totals totals;
    struct trace_host_totals host_totals;
    struct trace_api_totals api_totals;
    struct trace_memory_totals memory_totals;
};

/* An entry of the table of sums.h. */
struct ring_sum {
    uint32_t tag, is_unwritten;
    union ring_record record;
};

#define RING_SUMS_MAX 65536u
#define RING_SUMS_PER_BLOCK (RING_BLOCK_BYTES / (uint32_t)sizeof(struct ring_sum))

/* What goes before a block's bytes in the file. */
struct ring_preamble {
    struct trace_chunk_header header;
    uint8_t bases[TRACE_BASES_MAX_BYTES];
};

struct ring {
    _Atomic uint64_t magic;
    char trace_path[PATH_MAX];
    uint64_t trace_device, trace_inode;
    uint64_t last_seen_ns;
    /* The file's length and each block's saved_bytes must change together even if the process dies: the
     * next_ values are written first, and count once `committing` is set. */
    uint64_t file_bytes, next_file_bytes;
    _Atomic bool committing;
    _Atomic uint64_t next_ticket;
    _Atomic uint64_t taken[RING_BLOCKS / 64]; /* a bit per block */
    _Atomic uint32_t loss_count;
    struct ring_loss losses[RING_LOSSES];
    struct ring_block blocks[RING_BLOCKS];
    struct ring_preamble preambles[RING_BLOCKS]; /* the drain's own; too large for a program's stack */
    uint64_t trace_identity; /* finds the file under another name; 0 until a chunk is in it */
    _Atomic uint32_t sum_count;
    uint16_t sum_blocks[RING_SUMS_MAX / RING_SUMS_PER_BLOCK + 1];
    alignas(4096) uint8_t data[RING_BLOCKS][RING_BLOCK_BYTES];
};

static_assert(offsetof(struct ring, trace_identity) == 139456, "another layout needs another RING_MAGIC");

/* $ZEPROF_RING_DIR, or /dev/shm. */
const char *ring_folder(void);

/* A ring in a new file, whose name goes to `path`. NULL, with errno, on failure. */
struct ring *ring_create(char path[PATH_MAX]);

/* A ring that dies with the process. */
struct ring *ring_create_private(void);

/* Points `stream` at an empty block and returns it, or NULL. The last few are kept for definitions. */
struct ring_block *ring_take(struct ring *ring, enum trace_chunk_kind kind, struct trace_stream *stream);

/* Takes a block out of use for good, and gives its index. False if none is free. */
bool ring_set_aside(struct ring *ring, uint16_t *index);

/* Nothing more will be written to the block. */
void ring_seal(struct ring_block *block);

unsigned ring_blocks_taken(struct ring *ring);

/* Appends what blocks with tickets below `horizon` have published to the file, and frees the sealed ones.
 * Returns the bytes that framing them added, or -1 with errno; the ring then keeps it all. */
int ring_drain(struct ring *ring, int fd, uint64_t horizon);

/* Completes or undoes the drain that a dead owner was in. */
void ring_settle(struct ring *ring);

/* Opens the ring's trace file again. -1, with errno, if it is gone or is now another file. */
int ring_open_trace(const struct ring *ring);
