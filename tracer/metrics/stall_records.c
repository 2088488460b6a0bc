#include "tracer/metrics/stall_records.h"

/* On i915, Linux sets this bit in the records that follow an overflow. */
#define OVERFLOW_BYTE 51
#define OVERFLOW_BIT 1
#define TRIAL_IP 0x15a5c3e7u
/* The count at place N of the trial is this plus N, which needs all eight bits. */
#define TRIAL_COUNT 0xc1u

static uint64_t reason_in(const zet_typed_value_t *row, uint32_t reason, int address_metric) {
    return group_integer(row[reason + ((int)reason >= address_metric)]);
}

struct stall_layout stall_records_learn(const struct group *group, int address_metric,
                                        struct group_values *values) {
    const struct stall_layout unknown = {0};
    struct stall_layout layout = {.count_places = group->metric_count - 1};
    if (layout.count_places > STALL_RECORD_COUNTS_MAX)
        return unknown;
    /* All other bits are set, to show that they mean nothing. */
    uint8_t record[STALL_RECORD_BYTES];
    memset(record, UINT8_MAX, sizeof record);
    record[OVERFLOW_BYTE] &= (uint8_t)~OVERFLOW_BIT;
    unsigned __int128 bits = stall_record_bits(record);
    for (uint32_t place = layout.count_places; place-- > 0;)
        bits = bits << 8 | (TRIAL_COUNT + place);
    bits = bits << STALL_RECORD_IP_BITS | TRIAL_IP;
    memcpy(record, &bits, sizeof bits);
    if (group_calculate(group, record, sizeof record, 0, values) != ZE_RESULT_SUCCESS ||
        !values->tile_count || values->rows[0] != 1 ||
        group_integer(values->values[address_metric]) != TRIAL_IP)
        return unknown;
    unsigned places_met = 0;
    for (uint32_t reason = 0; reason < layout.count_places; reason++) {
        uint64_t place = reason_in(values->values, reason, address_metric) - TRIAL_COUNT;
        if (place >= layout.count_places || places_met >> place & 1)
            return unknown;
        places_met |= 1u << place;
        layout.reasons[place] = (uint8_t)reason;
    }
    record[OVERFLOW_BYTE] |= OVERFLOW_BIT;
    layout.flags_overflow = group_calculate(group, record, sizeof record, 0, values) != ZE_RESULT_SUCCESS;
    return layout;
}

bool stall_records_overflowed(const struct stall_layout *layout, const uint8_t *raw, size_t raw_bytes) {
    uint8_t flags = 0;
    for (size_t offset = OVERFLOW_BYTE; layout->flags_overflow && offset < raw_bytes;
         offset += STALL_RECORD_BYTES)
        flags |= raw[offset];
    return flags & OVERFLOW_BIT;
}

/* A sum of counts with these weights changes if a count goes to another address. */
static uint64_t weight_of(uint64_t ip) {
    uint64_t mixed = (ip + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) | 1;
}

bool stall_records_agree(const struct stall_layout *layout, const struct stream_batch *batch,
                         int address_metric) {
    uint64_t differences[STALL_RECORD_COUNTS_MAX] = {0}, any = 0;
    for (size_t offset = 0; offset + STALL_RECORD_BYTES <= batch->raw_bytes; offset += STALL_RECORD_BYTES) {
        uint64_t counts[STALL_RECORD_COUNTS_MAX] = {0};
        unsigned __int128 bits = stall_record_bits(batch->raw + offset);
        stall_record_add(layout, bits, counts);
        for (uint32_t reason = 0; reason < layout->count_places; reason++)
            differences[reason] += counts[reason] * weight_of(stall_record_ip(bits));
    }
    for (uint32_t i = 0; i < batch->rows; i++) {
        const zet_typed_value_t *row = batch->values + (size_t)i * (layout->count_places + 1);
        for (uint32_t reason = 0; reason < layout->count_places; reason++)
            differences[reason] -=
                reason_in(row, reason, address_metric) * weight_of(group_integer(row[address_metric]));
    }
    for (uint32_t reason = 0; reason < layout->count_places; reason++)
        any |= differences[reason];
    return !any;
}
