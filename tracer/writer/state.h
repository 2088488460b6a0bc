/* What the files of this folder share about the process's one recording. Others use trace.h. */
#pragma once

#include "tracer/base/state.h"
#include "tracer/writer/ring.h"

#include <limits.h>
#include <pthread.h>

#define MESSAGE_MAX_BYTES 1024
#define MESSAGES_MAX 256
#define EARLY_MESSAGES_MAX 8

struct ring_stream {
    struct trace_stream stream;
    struct ring_block *block;
};

/* The file, and the thread that writes it. */
struct writer_file {
    struct ring *ring;
    int fd;
    char directory[PATH_MAX], ring_path[PATH_MAX];
    uint64_t max_bytes; /* of the detail and the binaries */
    uint64_t binary_bytes;
    uint64_t secured_bytes; /* the file can grow this far */
    bool disk_is_full, file_is_gone, is_behind;
    struct overflow *overflow; /* taken and not yet written */
    uint64_t horizon;
    uint64_t losses_defined_ns;
    pthread_t thread;
    bool has_thread;
    _Atomic bool stopping, is_stuck, is_leaving;
    _Atomic uint32_t flushes_asked, flushes_done, rounds;
};

struct growing_array {
    void *data;
    size_t count;
};

/* What limit.c knows of the definitions, under their lock. */
struct writer_limit {
    uint64_t max_bytes;                             /* as the user gave it */
    uint64_t kernel_bytes, copy_bytes, state_bytes; /* spent from the reserve */
    uint64_t last_kernel, last_shape;               /* the highest ids in the file */
    uint64_t late_clocks, late_unmeasured;
    uint32_t other_shape;
    struct growing_array shapes, sizeless_shapes, first_queues; /* by shape, kernel and label, device */
    uint32_t *sum_index;                                        /* a hash table of indices plus one */
};

STATE_EXTERN struct writer_state {
    struct ring *_Atomic ring; /* NULL unless it is open. It is never unmapped: threads may still write. */
    /* A block is handed out only when the file is sure to have room for it. That way a full disk, a quota, a
     * file-size limit and --max-size all end the detail in the same way, with nothing accepted and lost. */
    _Atomic uint64_t promised_bytes, allowed_bytes;
    const char *_Atomic no_room_reason; /* why allowed_bytes cannot grow, or NULL */
    _Atomic uint64_t full_since_ns;     /* 0 until the detail has ended for good */
    _Atomic uint32_t writer_wakeups;

    struct writer_file file;
    struct writer_limit limit;
    struct {
        pthread_mutex_t lock;
        struct ring_stream writing;
        struct overflow *overflows;
        _Atomic uint64_t overflow_bytes;
    } definitions;
    struct {
        pthread_mutex_t lock;
        uint64_t said_hashes[MESSAGES_MAX];
        unsigned said_count, early_count;
        struct {
            char text[MESSAGE_MAX_BYTES];
            bool quiet;
        } early[EARLY_MESSAGES_MAX];
    } messages;
    struct {
        pthread_mutex_t lock;
        struct binary *waiting;
        _Atomic uint64_t waiting_bytes;
    } binaries;
} writer_state;

STATE_EXTERN struct writer_inherited {
    pthread_key_t exit_key; /* seals the blocks of a thread that ends */
    bool has_exit_key;
    struct {
        char path[PATH_MAX], host[HOST_NAME_MAX + 1];
    } log;
} writer_inherited;

/* Definitions that did not fit the ring, oldest first. */
struct overflow {
    struct overflow *next;
    _Atomic uint32_t published;
    uint32_t capacity_bytes;
    uint8_t data[];
};

/* Hands over the overflow. The ring's blocks below `*horizon` come before it, and the rest after. */
struct overflow *streams_take_overflow(struct ring *ring, uint64_t *horizon);
void streams_free_overflow(struct overflow *overflow);

/* limit_write_sums() under the lock of the definitions. */
bool streams_write_sums(bool is_last);

/* One write() that raises no signal, even to a closed pipe or to a file at its size limit. */
void messages_write(int fd, const char *text, size_t size_bytes);
/* Turns the counted losses into definitions. */
void messages_define_losses(struct ring *ring);
/* Records the warnings given before there was a trace. */
void messages_define_early_warnings(void);

/* Stores the waiting binaries, while they fit `room_bytes`. Returns the bytes that it stored. */
uint64_t binaries_store(const char *directory, uint64_t room_bytes);
