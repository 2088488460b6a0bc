/* What the files of this folder share about the process's one recording. Others use trace.h. */
#pragma once

#include "tracer/writer/ring.h"

#include <pthread.h>

struct writer_state {
    struct ring *_Atomic ring; /* NULL unless it is open. It is never unmapped: threads may still write. */
    /* A block is handed out only when the file is sure to have room for it. That way a full disk, a quota, a
     * file-size limit and --max-size all end the detail in the same way, with nothing accepted and lost. */
    _Atomic uint64_t promised_bytes, allowed_bytes;
    const char *_Atomic no_room_reason; /* why allowed_bytes cannot grow, or NULL */
    _Atomic uint32_t writer_wakeups;
};
extern struct writer_state writer_state;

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
void streams_forget(void);

/* One write() that raises no signal, even to a closed pipe or to a file at its size limit. */
void messages_write(int fd, const char *text, size_t size_bytes);
/* Turns the counted losses into definitions. */
void messages_define_losses(struct ring *ring);
/* Records the warnings given before there was a trace. */
void messages_define_early_warnings(void);
void messages_forget(void);

/* Stores the waiting binaries, while they fit `room_bytes`. Returns the bytes that it stored. */
uint64_t binaries_store(const char *directory, uint64_t room_bytes);
void binaries_forget(void);
