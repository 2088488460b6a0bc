#include "tracer/kernels/polling.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_WORDS 5
#define IDS_MAX (1u << 22) /* SPIR-V's own limit */
#define CALL_DEPTH_MAX 64

/* The numbers are those of the SPIR-V specification. */
enum spirv_opcode {
    OP_ENTRY_POINT = 15,
    OP_TYPE_POINTER = 32,
    OP_CONSTANT = 43,
    OP_CONSTANT_NULL = 46,
    OP_FUNCTION = 54,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    OP_VARIABLE = 59,
    OP_LOAD = 61,
    OP_ATOMIC_LOAD = 227,
    OP_ATOMIC_EXCHANGE = 229,
    OP_ATOMIC_COMPARE_EXCHANGE = 230,
    OP_ATOMIC_COMPARE_EXCHANGE_WEAK = 231,
    OP_ATOMIC_ADD = 234,
    OP_ATOMIC_XOR = 242,
    OP_LABEL = 248,
    OP_BRANCH = 249,
    OP_BRANCH_CONDITIONAL = 250,
};
#define STORAGE_WORKGROUP 4
#define STORAGE_FUNCTION 7
#define ACCESS_VOLATILE 1

enum id_fact {
    ID_CONSTANT = 1,
    ID_ZERO = 2,
    ID_UNSHARED = 4, /* a pointer, or a type of pointer, to memory that no other kernel can write */
    ID_SCANNED = 8,  /* this and the rest describe a function together with its callees */
    ID_READS = 16,   /* it reads memory in a way that sees the writes of a running kernel */
    ID_UPDATES = 32, /* it has a compare-and-swap, whose loop ends without anybody's help */
    ID_POLLS = 64,
};

struct spirv_id {
    uint32_t position; /* of a function, or of a label that the scan has passed */
    uint8_t facts;
};

struct spirv_scan {
    const uint8_t *bytes;
    uint32_t word_count, id_count;
    struct spirv_id *ids;
};

static uint32_t word_at(const struct spirv_scan *scan, uint32_t position) {
    uint32_t word = 0;
    if (position < scan->word_count)
        memcpy(&word, scan->bytes + (size_t)position * sizeof word, sizeof word);
    return word;
}

static uint32_t opcode_at(const struct spirv_scan *scan, uint32_t position) {
    return word_at(scan, position) & 0xffff;
}

/* 0 where the module ends. */
static uint32_t length_at(const struct spirv_scan *scan, uint32_t position) {
    uint32_t length = word_at(scan, position) >> 16;
    return length <= scan->word_count - position ? length : 0;
}

#define EACH_INSTRUCTION(at, first) \
    for (uint32_t at = (first); length_at(scan, at); at += length_at(scan, at))

/* No valid module uses the id 0, so that one takes whatever is out of range. */
static struct spirv_id *id_at(const struct spirv_scan *scan, uint32_t position) {
    uint32_t id = word_at(scan, position);
    return &scan->ids[id < scan->id_count ? id : 0];
}

static bool has_fact(const struct spirv_scan *scan, uint32_t position, enum id_fact fact) {
    return id_at(scan, position)->facts & fact;
}

static void note_declarations(const struct spirv_scan *scan) {
    bool in_function = false;
    EACH_INSTRUCTION(at, HEADER_WORDS) {
        uint32_t opcode = opcode_at(scan, at), operand = word_at(scan, at + 2);
        if (opcode == OP_FUNCTION) {
            id_at(scan, at + 2)->position = at;
            in_function = true;
        } else if (opcode == OP_TYPE_POINTER &&
                   (operand == STORAGE_WORKGROUP || operand == STORAGE_FUNCTION)) {
            id_at(scan, at + 1)->facts = ID_UNSHARED;
        } else if (opcode == OP_CONSTANT || opcode == OP_CONSTANT_NULL) {
            bool zero = opcode == OP_CONSTANT_NULL ||
                        (word_at(scan, at + 3) == 0 && word_at(scan, at + length_at(scan, at) - 1) == 0);
            id_at(scan, at + 2)->facts = zero ? ID_CONSTANT | ID_ZERO : ID_CONSTANT;
        } else if ((in_function || opcode == OP_VARIABLE) && has_fact(scan, at + 1, ID_UNSHARED) &&
                   id_at(scan, at + 1)->position == 0 && length_at(scan, at) > 2) {
            /* The first operand is the type of the result, and the second is the result. */
            *id_at(scan, at + 2) = (struct spirv_id){at, ID_UNSHARED};
        }
    }
}

/* A swap of 0 for 1 takes a lock, whose holder is already running. Any other swap of constants awaits a flag.
 */
static unsigned facts_of_swap(const struct spirv_scan *scan, uint32_t value, uint32_t comparator) {
    bool constant = has_fact(scan, value, ID_CONSTANT) && has_fact(scan, comparator, ID_CONSTANT);
    return constant && (has_fact(scan, value, ID_ZERO) || !has_fact(scan, comparator, ID_ZERO)) ? ID_READS
                                                                                                : ID_UPDATES;
}

static unsigned facts_of_access(const struct spirv_scan *scan, uint32_t at) {
    uint32_t opcode = opcode_at(scan, at);
    unsigned facts = 0;
    if (opcode == OP_ATOMIC_LOAD ||
        (opcode == OP_LOAD && length_at(scan, at) > 4 && (word_at(scan, at + 4) & ACCESS_VOLATILE)))
        facts = ID_READS;
    else if (opcode == OP_ATOMIC_COMPARE_EXCHANGE || opcode == OP_ATOMIC_COMPARE_EXCHANGE_WEAK)
        facts = facts_of_swap(scan, at + 7, at + 8);
    else if (opcode == OP_ATOMIC_EXCHANGE || (opcode >= OP_ATOMIC_ADD && opcode <= OP_ATOMIC_XOR))
        facts = has_fact(scan, at + 6, ID_ZERO) ? ID_READS : 0;
    return facts && !has_fact(scan, at + 3, ID_UNSHARED) ? facts : 0;
}

/* A loop runs from a label to a branch back to it. */
static unsigned facts_of_function(const struct spirv_scan *scan, struct spirv_id *function, unsigned depth) {
    if ((function->facts & ID_SCANNED) || depth > CALL_DEPTH_MAX ||
        opcode_at(scan, function->position) != OP_FUNCTION)
        return function->facts;
    function->facts = ID_SCANNED;
    uint32_t last_read = 0, last_update = 0;
    EACH_INSTRUCTION(at, function->position + length_at(scan, function->position)) {
        uint32_t opcode = opcode_at(scan, at);
        if (opcode == OP_FUNCTION_END || opcode == OP_FUNCTION)
            break;
        if (opcode == OP_LABEL)
            id_at(scan, at + 1)->position = at;
        unsigned facts = opcode == OP_FUNCTION_CALL ? facts_of_function(scan, id_at(scan, at + 3), depth + 1)
                                                    : facts_of_access(scan, at);
        last_read = facts & ID_READS ? at : last_read;
        last_update = facts & ID_UPDATES ? at : last_update;
        uint32_t first_target = opcode == OP_BRANCH ? 1 : 2;
        uint32_t last_target = opcode == OP_BRANCH ? 1 : opcode == OP_BRANCH_CONDITIONAL ? 3 : 0;
        for (uint32_t target = first_target; target <= last_target; target++) {
            uint32_t start = id_at(scan, at + target)->position;
            if (start && last_read > start && last_update < start)
                facts |= ID_POLLS;
        }
        function->facts |= facts;
    }
    return function->facts;
}

void polling_find_kernels(const uint8_t *binary, size_t size_bytes,
                          void (*found)(void *argument, const char *name, size_t length), void *argument) {
    static const uint8_t magic[] = {0x03, 0x02, 0x23, 0x07, 0x00};
    const uint8_t *start = memmem(binary, size_bytes, magic, sizeof magic);
    if (!start)
        return;
    struct spirv_scan module = {start, (uint32_t)((size_t)(binary + size_bytes - start) / 4)};
    const struct spirv_scan *scan = &module;
    module.id_count = word_at(scan, 3);
    if (module.word_count <= HEADER_WORDS || module.id_count == 0 || module.id_count > IDS_MAX ||
        !(module.ids = calloc(module.id_count, sizeof *module.ids)))
        return;
    note_declarations(scan);
    EACH_INSTRUCTION(at, HEADER_WORDS) {
        if (opcode_at(scan, at) == OP_FUNCTION)
            break;
        if (opcode_at(scan, at) != OP_ENTRY_POINT || length_at(scan, at) < 4 ||
            !(facts_of_function(scan, id_at(scan, at + 2), 0) & ID_POLLS))
            continue;
        const char *name = (const char *)start + (size_t)(at + 3) * 4;
        found(argument, name, strnlen(name, (size_t)(length_at(scan, at) - 3) * 4));
    }
    free(module.ids);
}
