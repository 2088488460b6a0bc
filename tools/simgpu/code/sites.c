#include "tools/simgpu/code/sites.h"

enum {
    SITES_PER_REASON = 4,
    FULL_BYTES = 16,
    COMPACT_BYTES = 8,
    COMPACT_BIT = 1 << 29,
    OP_SYNC = 0x01,
    OP_FIRST_BRANCH = 0x20,
    OP_LAST_BRANCH = 0x2f,
    OP_SEND = 0x31,
    OP_SEND_CONDITIONAL = 0x32,
    OP_MATH = 0x38,
    OP_FIRST_LOGIC = 0x60,
    SYNC_BARRIER = 0xe,
    SEND_TO_GATEWAY = 3,
};

struct instruction {
    uint32_t offset, loop_depth;
    uint32_t reasons; /* a bit for each that suits it */
};

/* From the opcode and the 10-bit software scoreboard field of Xe-HPC and Xe2. */
static uint32_t suitable_reasons(const uint32_t words[4]) {
    uint32_t opcode = words[0] & 0x7f, scoreboard = words[0] >> 8 & 0x3ff;
    uint32_t sync_function = words[0] & COMPACT_BIT ? words[0] >> 20 & 0xf : words[2] >> 28;
    uint32_t reasons = 1 << STALL_FETCH | 1 << STALL_OTHER | 1 << STALL_PS_DEPENDENCY;
    if (opcode >= OP_MATH && opcode < OP_FIRST_LOGIC)
        reasons |=
            1 << STALL_ACTIVE | 1 << STALL_PIPE | (scoreboard && scoreboard < 0x80 ? 1 << STALL_DISTANCE : 0);
    /* Only the loads of a kernel's arguments use the binding table, and they find no queue of messages. */
    bool loads_arguments = words[2] >> 7 & 1 && words[3] >> 26 & 1;
    if ((opcode == OP_SEND || opcode == OP_SEND_CONDITIONAL) && words[2] >> 28 != SEND_TO_GATEWAY &&
        !loads_arguments)
        reasons |= 1 << STALL_SEND;
    if (opcode >= OP_FIRST_BRANCH && opcode <= OP_LAST_BRANCH)
        reasons |= 1 << STALL_CONTROL;
    if (opcode == OP_SYNC && sync_function == SYNC_BARRIER)
        reasons |= 1 << STALL_SYNC;
    /* A wait for a token's result stands alone, or with a distance on an instruction that runs in order. */
    if ((scoreboard & 0x3e0) == 0x80 || (scoreboard >> 8 && opcode > OP_MATH))
        reasons |= 1 << STALL_SBID;
    return reasons;
}

/* A branch backwards closes a loop. */
static void mark_loop(GArray *instructions, int64_t start_offset) {
    for (size_t i = instructions->len;
         i-- > 0 && g_array_index(instructions, struct instruction, i).offset >= start_offset;)
        g_array_index(instructions, struct instruction, i).loop_depth++;
}

static GArray *decode(const uint8_t *code, uint32_t size_bytes) {
    GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
    for (uint32_t offset = 0; offset + COMPACT_BYTES <= size_bytes;) {
        uint32_t words[4] = {0};
        if (code)
            memcpy(words, code + offset, MIN(sizeof words, size_bytes - offset));
        struct instruction instruction = {offset, 0, code ? suitable_reasons(words) : UINT32_MAX};
        bool is_compact = words[0] & COMPACT_BIT;
        g_array_append_val(instructions, instruction);
        if (instruction.reasons & 1 << STALL_CONTROL && !is_compact && (int32_t)words[3] < 0)
            mark_loop(instructions, (int64_t)offset + (int32_t)words[3]);
        offset += is_compact ? COMPACT_BYTES : FULL_BYTES;
    }
    return instructions;
}

/* The offsets of the most deeply nested instructions that suit one of the reasons. */
static GArray *candidates(const GArray *instructions, uint32_t reasons) {
    GArray *offsets = g_array_new(false, false, sizeof(uint32_t));
    uint32_t depth = 0;
    for (size_t i = 0; i < instructions->len; i++) {
        const struct instruction *instruction = &g_array_index(instructions, struct instruction, i);
        if (!(instruction->reasons & reasons) || instruction->loop_depth < depth)
            continue;
        if (instruction->loop_depth > depth)
            g_array_set_size(offsets, 0);
        depth = instruction->loop_depth;
        g_array_append_val(offsets, instruction->offset);
    }
    return offsets;
}

/* Spreads a site over up to `room` instructions from the last backwards, each with half the weight of the one
 * before. */
static void spread(struct stall_sites *sites, struct stall_site wanted, const GArray *instructions,
                   uint32_t room) {
    GArray *offsets = candidates(instructions, 1 << wanted.reason);
    if (!offsets->len) {
        g_array_unref(offsets);
        offsets = candidates(instructions, UINT32_MAX);
    }
    uint32_t count = MIN(MIN(room, SITES_PER_REASON), offsets->len);
    for (uint32_t i = 0; i < count; i++) {
        size_t index =
            offsets->len - 1 - (i * offsets->len + wanted.reason * offsets->len / STALL_REASONS) / count;
        float share = (float)(1 << (count - 1 - i)) / (float)((1 << count) - 1);
        sites->items[sites->count++] = (struct stall_site){
            wanted.reason, g_array_index(offsets, uint32_t, index), wanted.weight * share};
    }
    g_array_unref(offsets);
}

struct stall_sites sites_place(const struct stall_sites *wanted, const uint8_t *code, uint32_t size_bytes) {
    g_autoptr(GArray) instructions = decode(code, size_bytes);
    struct stall_sites sites = {0};
    float total = 0;
    for (uint32_t i = 0; i < wanted->count; i++) {
        if (wanted->items[i].offset == ANY_OFFSET)
            spread(&sites, wanted->items[i], instructions, MAX_STALL_SITES / wanted->count);
        else
            sites.items[sites.count++] = wanted->items[i];
        total += wanted->items[i].weight;
    }
    for (uint32_t i = 0; total > 0 && i < sites.count; i++)
        sites.items[i].weight /= total;
    return sites;
}
