#include "report/code/messages.h"

#include <stdlib.h>
#include <string.h>

#define BITS(value, first, count) ((value) >> (first) & ((1u << (count)) - 1))

/* These are the operations of the load/store cache, which serves all memory since Xe-HPG. */
enum cache_operation {
    CACHE_LOAD_MASKED = 2,
    CACHE_LOAD_2D = 3,
    CACHE_STORE = 4,
    CACHE_STORE_MASKED = 6,
    CACHE_STORE_2D = 7,
    CACHE_LAST_ATOMIC = 0x1a,
    CACHE_STORE_UNCOMPRESSED = 0x1c,
    CACHE_FENCE = 0x1f,
    CACHE_FIRST_BFLOAT_ATOMIC = 0x21,
    CACHE_LAST_BFLOAT_ATOMIC = 0x25,
};

enum {
    SURFACE_SCRATCH = 2,
    SURFACE_TABLE = 3,
    /* The first instructions of a kernel fetch its arguments through these entries of the binding table. */
    TABLE_ARGUMENTS = 0xff,
    OLD_TABLE_ARGUMENTS = 0xfd,
    OLD_SCRATCH_BIT = 18,
    GATEWAY_BARRIER = 4,
    GATEWAY_NAMED_BARRIER = 5,
    BARRIER_PAYLOAD_BYTE = 8,
};

static void narrow(struct iga_operand *operand, unsigned bytes, unsigned register_bytes) {
    if (!operand->rows || !bytes || bytes > operand->span)
        return;
    operand->span = bytes;
    operand->rows = (bytes + register_bytes - 1) / register_bytes;
}

static void narrow_operands(struct iga_instruction *instruction, unsigned address_bytes, unsigned elements,
                            unsigned element_bytes, unsigned register_bytes) {
    const struct iga_message *message = &instruction->message;
    struct iga_operand *address = &instruction->reads[READ_SOURCE_0],
                       *data = &instruction->reads[READ_SOURCE_1];
    address->pitch = address->element_bytes = address_bytes;
    address->is_scalar = instruction->lanes == 1;
    address->is_shuffled = false;
    narrow(address, instruction->lanes * address->pitch, register_bytes);
    /* The compiler keeps other values in the rest of a register that a short message leaves alone. */
    struct iga_operand *payloads[] = {data, &instruction->writes[WRITE_DESTINATION]};
    for (size_t i = 0; i < G_N_ELEMENTS(payloads); i++)
        if (message->is_block)
            narrow(payloads[i], message->bytes, register_bytes);
        else if (elements == 1 && payloads[i]->rows == 1)
            narrow(payloads[i], instruction->lanes * MAX(element_bytes, 4), register_bytes);
}

static enum message_action cache_action(unsigned operation) {
    if (operation < CACHE_STORE)
        return MESSAGE_LOAD;
    if (operation <= CACHE_STORE_2D || operation == CACHE_STORE_UNCOMPRESSED)
        return MESSAGE_STORE;
    if (operation <= CACHE_LAST_ATOMIC ||
        (operation >= CACHE_FIRST_BFLOAT_ATOMIC && operation <= CACHE_LAST_BFLOAT_ATOMIC))
        return MESSAGE_ATOMIC;
    return operation == CACHE_FENCE ? MESSAGE_FENCE : MESSAGE_OTHER;
}

static void decode_cache(struct iga_instruction *instruction, uint32_t descriptor, uint32_t extended,
                         unsigned register_bytes) {
    static const uint8_t memory_bytes[] = {1, 2, 4, 8, 1, 2, 2, 0}, vectors[] = {1, 2, 3, 4, 8, 16, 32, 64};
    struct iga_message *message = &instruction->message;
    struct iga_operand *address = &instruction->reads[READ_SOURCE_0],
                       *data = &instruction->reads[READ_SOURCE_1];
    unsigned operation = BITS(descriptor, 0, 6), surface = BITS(descriptor, 29, 2);
    unsigned element_bytes = memory_bytes[BITS(descriptor, 9, 3)];
    message->action = cache_action(operation);
    if (message->action > MESSAGE_ATOMIC)
        return;
    if (operation == CACHE_LOAD_2D || operation == CACHE_STORE_2D) {
        message->is_block = message->is_2d = true;
        message->bytes = MAX(instruction->writes[WRITE_DESTINATION].span, data->span);
        narrow(address, 32, register_bytes);
        return;
    }
    bool is_masked = operation == CACHE_LOAD_MASKED || operation == CACHE_STORE_MASKED;
    unsigned elements =
        is_masked ? (unsigned)__builtin_popcount(BITS(descriptor, 12, 4)) : vectors[BITS(descriptor, 12, 3)];
    message->bytes = elements * element_bytes;
    message->is_block = !is_masked && message->action != MESSAGE_ATOMIC && BITS(descriptor, 15, 1);
    if (message->space == SPACE_IMAGE)
        return;
    if (surface == SURFACE_SCRATCH)
        message->space = message->is_block ? SPACE_SPILL : SPACE_PRIVATE;
    if (surface == SURFACE_TABLE && extended != MESSAGE_NO_DESCRIPTOR && extended >> 24 == TABLE_ARGUMENTS)
        message->space = SPACE_ARGUMENTS;
    narrow_operands(instruction, BITS(descriptor, 7, 2) == 3 ? 8 : 4, elements, element_bytes,
                    register_bytes);
}

/* IGA's interface does not decode the messages of older units, nor the long descriptors of Xe3p. Its comment
 * does, as in "hword scratch block read x8". */
static void decode_comment(struct iga_instruction *instruction) {
    static const struct {
        const char *word;
        enum message_action action;
    } words[] = {{"fence", MESSAGE_FENCE}, {"atomic", MESSAGE_ATOMIC}, {"load", MESSAGE_LOAD},
                 {"read", MESSAGE_LOAD},   {"store", MESSAGE_STORE},   {"write", MESSAGE_STORE}};
    struct iga_message *message = &instruction->message;
    const char *comment = strstr(instruction->text, "//");
    message->action = MESSAGE_OTHER;
    for (size_t i = 0; comment && i < G_N_ELEMENTS(words) && message->action == MESSAGE_OTHER; i++)
        if (strstr(comment, words[i].word))
            message->action = words[i].action;
    message->is_block = comment && strstr(comment, "block");
    if (message->is_block)
        message->bytes =
            MAX(instruction->writes[WRITE_DESTINATION].span, instruction->reads[READ_SOURCE_1].span);
}

/* On Xe3p the comment is like "load.ugm.d32x4.a32u [s0.16+0x4*src0]". The compiler keeps the surface for
 * spills in s0.56, and loads only a kernel's arguments with "ovf". */
static void decode_long_comment(struct iga_instruction *instruction, unsigned register_bytes) {
    struct iga_message *message = &instruction->message;
    const char *comment = strstr(instruction->text, "; "), *size = comment ? strstr(comment, ".d") : NULL;
    if (!size || message->action > MESSAGE_ATOMIC || message->space == SPACE_IMAGE)
        return;
    message->is_2d = message->is_block;
    if (message->is_2d)
        return;
    char *end;
    unsigned element_bytes = strtoul(size + strlen(".d"), &end, 10) / 8 % 16;
    end += strspn(end, "u32h") * (*end == 'u');
    unsigned elements = *end == 'x' ? strtoul(end + 1, &end, 10) % 128 : 1;
    const char *scale = strstr(end, "*src0");
    message->bytes = elements * element_bytes;
    message->is_block = *end == 't';
    while (scale && scale > end && g_ascii_isxdigit(scale[-1]))
        scale--;
    message->address_shift = scale ? g_bit_storage(strtoul(scale, NULL, 16) % 256) - 1 : 0;
    if (strstr(end, "surf[s0.56]"))
        message->space = message->is_block ? SPACE_SPILL : SPACE_PRIVATE;
    else if (strstr(end, ".ovf"))
        message->space = SPACE_ARGUMENTS;
    narrow_operands(instruction, strstr(end, ".a64") ? 8 : 4, elements, element_bytes, register_bytes);
}

void message_decode(struct iga_instruction *instruction, uint32_t descriptor, uint32_t extended,
                    unsigned register_bytes) {
    struct iga_message *message = &instruction->message;
    const char *operation = iga_operation(instruction->text), *unit = operation + strcspn(operation, ". ");
    bool is_known = descriptor != MESSAGE_NO_DESCRIPTOR;
    message->space = g_str_has_prefix(unit, ".slm")                                      ? SPACE_SLM
                     : g_str_has_prefix(unit, ".tgm") || g_str_has_prefix(unit, ".smpl") ? SPACE_IMAGE
                                                                                         : SPACE_GLOBAL;
    if (g_str_has_prefix(unit, ".gtwy") || g_str_has_prefix(unit, ".ts ")) {
        bool is_barrier = is_known ? BITS(descriptor, 0, 3) == GATEWAY_BARRIER ||
                                         BITS(descriptor, 0, 3) == GATEWAY_NAMED_BARRIER
                                   : strstr(unit, "barrier") != NULL;
        message->action = is_barrier ? MESSAGE_BARRIER : MESSAGE_GATEWAY;
        if (is_barrier && instruction->reads[READ_SOURCE_0].rows) {
            narrow(&instruction->reads[READ_SOURCE_0], 4, register_bytes);
            instruction->reads[READ_SOURCE_0].first = BARRIER_PAYLOAD_BYTE;
        }
    } else if (g_str_has_prefix(unit, ".smpl")) {
        message->action = MESSAGE_SAMPLE;
        message->bytes = instruction->writes[WRITE_DESTINATION].span / instruction->lanes;
    } else if (is_known && (message->space != SPACE_GLOBAL || g_str_has_prefix(unit, ".ugm"))) {
        decode_cache(instruction, descriptor, extended, register_bytes);
    } else {
        decode_comment(instruction);
        if (g_str_has_prefix(operation, "sendg"))
            decode_long_comment(instruction, register_bytes);
        if (is_known && message->is_block && g_str_has_prefix(unit, ".dc0"))
            message->space = BITS(descriptor, OLD_SCRATCH_BIT, 1)            ? SPACE_SPILL
                             : BITS(descriptor, 0, 8) == OLD_TABLE_ARGUMENTS ? SPACE_ARGUMENTS
                                                                             : SPACE_GLOBAL;
    }
    if (message->action == MESSAGE_LOAD && !instruction->writes[WRITE_DESTINATION].rows)
        message->action = MESSAGE_PREFETCH;
}
