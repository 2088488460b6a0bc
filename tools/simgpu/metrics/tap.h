/* One tile's open stream: the hardware's buffer, filled from the machine's history whenever someone looks.
 * It shows the work of every process on the tile. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/metrics/report.h"

struct tap {
    struct group *group; /* the tile's */
    int64_t open_ns, filled_ns, period_ns;
    size_t report_bytes, capacity_bytes, notify_bytes;
    GByteArray *unread;
    bool overflowed;
    uint64_t reads, reports, dropped;
    /* For counters: */
    struct report total;
    uint64_t periods;
    /* For stalls: */
    json_t *samples; /* delivered, by address and reason */
    double phase;
};

/* Each of these settles the period and the buffer, and writes back into the descriptor as Intel's driver
 * does. */
void counter_tap_open(struct tap *tap, zet_metric_streamer_desc_t *desc);
void stall_tap_open(struct tap *tap, zet_metric_streamer_desc_t *desc);

/* Each of these adds what the hardware has produced by now. */
void counter_tap_fill(struct tap *tap, int64_t now_ns);
void stall_tap_fill(struct tap *tap, int64_t now_ns);

/* Adds a report outside the period. */
void counter_tap_trigger(struct tap *tap, enum report_reason reason, uint32_t marker);

/* Notes for the ledger that these records reached the program. */
void stall_tap_deliver(struct tap *tap, const uint8_t *records, size_t size_bytes);

/* Stores a report, or notes the overflow. */
void tap_store(struct tap *tap, const void *report);

enum {
    STALL_RECORD_BYTES = 64
};

struct stall_record {
    uint32_t ip; /* in units of 8 bytes */
    uint8_t counts[STALL_REASONS];
};

struct stall_record stall_record_read(const uint8_t *bytes, bool xe2);

/* Precedes each tile's records on a device with two. */
struct stall_block {
    uint32_t magic, size_bytes, tile, reserved;
};

#define STALL_BLOCK_MAGIC 0xFEEDBCBAU
