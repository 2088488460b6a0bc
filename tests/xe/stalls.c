/* Stall samples: each launch puts the records that XE_STALLS asks for into its tile's stall stream. */
#include "tests/xe/xe.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    RECORD_BYTES = 64,
    IP_BITS = 29,
    RING_BYTES = 1 << 20
};

/* One item of XE_STALLS: PATTERN+OFFSET:REASON=COUNT. */
struct placement {
    char *pattern, *reason;
    int offset;
    unsigned count, counter;
    struct placement *next;
};

static struct placement *placements;

static unsigned find_counter(const char *reason) {
    const char *const *reasons = gpu_model()->stall_reasons;
    for (unsigned counter = 0; reasons[counter]; counter++)
        if (strcmp(reasons[counter], reason) == 0)
            return counter;
    xe_fail("XE_STALLS names a reason that this GPU lacks");
}

static void read_placements(void) {
    const char *text = getenv("XE_STALLS");
    for (int used = 0; text && *text; text += used) {
        struct placement *placement = xe_allocate(sizeof *placement);
        /* NOLINTNEXTLINE(cert-err34-c): the numbers are a test's own. */
        if (sscanf(text, " %m[^+]+%i:%m[^=]=%u %n", &placement->pattern, &placement->offset,
                   &placement->reason, &placement->count, &used) != 4 ||
            placement->count > UINT8_MAX)
            xe_fail("XE_STALLS must be like 'gemm+0x40:SbidStall=70 *+0:Active=1', with counts up to 255");
        placement->counter = find_counter(placement->reason);
        LL_PREPEND(placements, placement);
    }
}

int stalls_open(uint32_t tile, uint64_t poll_ns) {
    return stream_open(STREAM_STALLS, tile, RECORD_BYTES, RING_BYTES, poll_ns);
}

/* A record is the address in units of 8 bytes, then a byte for each counter. */
static bool write_record(struct stream *stream, uint64_t address, const struct placement *placement) {
    unsigned __int128 record[RECORD_BYTES / sizeof(unsigned __int128)] = {(uint32_t)address >> 3};
    record[0] |= (unsigned __int128)placement->count << (IP_BITS + 8 * placement->counter);
    return stream_is_live(stream) && stream_append(stream, record, clock_ns());
}

void stalls_sample(uint32_t tile, const char *kernel, uint64_t address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_placements);
    if (!placements)
        return;
    struct stream *stream = &card_lock()->streams[tile][STREAM_STALLS];
    for (const struct placement *placement = placements; placement; placement = placement->next)
        if (fnmatch(placement->pattern, kernel, 0) == 0 &&
            write_record(stream, address + placement->offset, placement))
            xe_ledger("stall",
                      "\"tile\": %u, \"name\": \"%s\", \"offset\": %d, \"reason\": \"%s\", \"count\": %u",
                      tile, kernel, placement->offset, placement->reason, placement->count);
    card_unlock();
}

enum {
    FLOOD_RECORDS = 16384,
    FLOOD_FIRST_IP = 0x1000,
    FLOOD_ADDRESSES = 1024,
};

/* Record N has one sample. Its address and its reason follow from N, and seem random to a cache. */
static char *make_flood(void) {
    unsigned __int128(*records)[RECORD_BYTES / sizeof(unsigned __int128)] =
        xe_allocate((size_t)FLOOD_RECORDS * RECORD_BYTES);
    unsigned reasons = 0;
    while (gpu_model()->stall_reasons[reasons])
        reasons++;
    for (uint32_t n = 0; n < FLOOD_RECORDS; n++) {
        uint32_t mixed = n * n * 2654435761u >> 8;
        records[n][0] = (FLOOD_FIRST_IP + 2 * (mixed % FLOOD_ADDRESSES)) |
                        (unsigned __int128)1
                            << (IP_BITS + 8 * (mixed / FLOOD_ADDRESSES % (reasons ? reasons : 1)));
    }
    return (char *)records;
}

size_t stalls_flood(uint32_t tile, char *target, size_t room) {
    static char *records;
    static uint64_t start_ns[TILES_MAX], given[TILES_MAX];
    const char *rate = getenv("XE_STALL_RATE");
    if (!rate)
        return 0;
    if (!records)
        records = make_flood();
    if (!start_ns[tile])
        start_ns[tile] = clock_ns();
    uint64_t due = (uint64_t)(strtod(rate, NULL) * (double)(clock_ns() - start_ns[tile]) / NS_PER_S);
    size_t used = 0;
    for (; given[tile] < due && used + RECORD_BYTES <= room; used += RECORD_BYTES)
        memcpy(target + used, records + given[tile]++ % FLOOD_RECORDS * RECORD_BYTES, RECORD_BYTES);
    if (used)
        xe_ledger("stall_flood", "\"tile\": %u, \"records\": %zu", tile, used / RECORD_BYTES);
    return used;
}
