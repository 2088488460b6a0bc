#include "tracer/kernels/polling.h"

#include "tracer/format/spirv.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CALL_DEPTH_MAX 64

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
    struct spirv_module module;
    struct spirv_id *ids;
};

/* No valid module uses the id 0, so that one takes whatever is out of range. */
static struct spirv_id *id_at(const struct spirv_scan *scan, uint32_t position) {
    uint32_t id = spirv_word(&scan->module, position);
    return &scan->ids[id < scan->module.id_count ? id : 0];
}

static bool has_fact(const struct spirv_scan *scan, uint32_t position, enum id_fact fact) {
    return id_at(scan, position)->facts & fact;
}

static void note_declarations(const struct spirv_scan *scan) {
    bool in_function = false;
    SPIRV_EACH_INSTRUCTION (&scan->module, at, SPIRV_HEADER_WORDS) {
        uint32_t opcode = spirv_opcode(&scan->module, at), operand = spirv_word(&scan->module, at + 2);
        if (opcode == OP_FUNCTION) {
            id_at(scan, at + 2)->position = at;
            in_function = true;
        } else if (opcode == OP_TYPE_POINTER &&
                   (operand == STORAGE_WORKGROUP || operand == STORAGE_FUNCTION)) {
            id_at(scan, at + 1)->facts = ID_UNSHARED;
        } else if (opcode == OP_CONSTANT || opcode == OP_CONSTANT_NULL) {
            bool zero = opcode == OP_CONSTANT_NULL ||
                        (spirv_word(&scan->module, at + 3) == 0 &&
                         spirv_word(&scan->module, at + spirv_length(&scan->module, at) - 1) == 0);
            id_at(scan, at + 2)->facts = zero ? ID_CONSTANT | ID_ZERO : ID_CONSTANT;
        } else if ((in_function || opcode == OP_VARIABLE) && has_fact(scan, at + 1, ID_UNSHARED) &&
                   id_at(scan, at + 1)->position == 0 && spirv_length(&scan->module, at) > 2) {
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
    uint32_t opcode = spirv_opcode(&scan->module, at);
    unsigned facts = 0;
    if (opcode == OP_ATOMIC_LOAD || (opcode == OP_LOAD && spirv_length(&scan->module, at) > 4 &&
                                     (spirv_word(&scan->module, at + 4) & ACCESS_VOLATILE)))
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
        spirv_opcode(&scan->module, function->position) != OP_FUNCTION)
        return function->facts;
    function->facts = ID_SCANNED;
    uint32_t last_read = 0, last_update = 0;
    SPIRV_EACH_INSTRUCTION (&scan->module, at,
                            function->position + spirv_length(&scan->module, function->position)) {
        uint32_t opcode = spirv_opcode(&scan->module, at);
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
    struct spirv_scan whole = {0};
    const struct spirv_scan *scan = &whole;
    if (!spirv_find(&whole.module, binary, size_bytes) ||
        !(whole.ids = calloc(whole.module.id_count, sizeof *whole.ids)))
        return;
    note_declarations(scan);
    SPIRV_EACH_INSTRUCTION (&scan->module, at, SPIRV_HEADER_WORDS) {
        if (spirv_opcode(&scan->module, at) == OP_FUNCTION)
            break;
        if (spirv_opcode(&scan->module, at) != OP_ENTRY_POINT || spirv_length(&scan->module, at) < 4 ||
            !(facts_of_function(scan, id_at(scan, at + 2), 0) & ID_POLLS))
            continue;
        const char *name = spirv_text(&scan->module, at, 3);
        found(argument, name, strlen(name));
    }
    free(whole.ids);
}
