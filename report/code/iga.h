/* A kernel's instructions, as Intel's disassembler IGA decodes them. One thread. */
#pragma once

#include "tracer/format/format.h"

#include <glib.h>

/* Names the library, in place of the usual search. */
#define IGA_LIBRARY_VARIABLE "ZEPROF_IGA"

#define IGA_NO_TARGET UINT32_MAX
#define IGA_TOKEN_COUNT 32

/* All kinds of register are numbered as rows of one table, with the general registers last. */
enum register_row {
    ROW_FLAGS,
    ROW_ADDRESS,
    ROW_CONTROL,
    ROW_STATE,
    ROW_ACCUMULATORS,
    ROW_GENERAL = ROW_ACCUMULATORS + 16,
    ROW_COUNT = ROW_GENERAL + 512,
};

enum operand_form {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_IMMEDIATE,
    OPERAND_LANE_NUMBERS, /* It is the packed constant 0, 1, ... 7. */
};

/* A register operand has an element every `pitch` bytes, from `first` in its row through `span` bytes. */
struct iga_operand {
    uint16_t row, span;
    uint8_t rows; /* It is 0 unless the operand is a register. */
    uint8_t first, pitch, element_bytes;
    uint8_t form;
    bool is_float : 1, is_negated : 1;
    bool is_scalar : 1;   /* Every lane gets the same element. */
    bool is_shuffled : 1; /* Its elements are not one for each lane, in the order of the lanes. */
};

enum read_slot {
    READ_SOURCE_0, /* It is the address of a message. */
    READ_SOURCE_1, /* It is the data of a message. */
    READ_SOURCE_2,
    READ_ACCUMULATOR,
    READ_FLAG,
    READ_ADDRESS,
    READ_COUNT,
};

enum write_slot {
    WRITE_DESTINATION,
    WRITE_ACCUMULATOR,
    WRITE_FLAG,
    WRITE_COUNT,
};

/* These are the operations that the analysis tells apart. */
enum iga_operation {
    OP_OTHER,
    OP_MOVE,
    OP_ADD,
    OP_ADD_CARRY,
    OP_SUBTRACT_BORROW,
    OP_MULTIPLY,
    OP_MULTIPLY_LOW,
    OP_MULTIPLY_HIGH,
    OP_MULTIPLY_ADD,
    OP_MULTIPLY_ACCUMULATE,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_AND,
    OP_OR,
    OP_SELECT,
    OP_MATH,
    OP_DIVISION_STEP, /* It is madm, which refines an exact quotient or square root. */
    OP_XMX,
    OP_SEND,
    OP_SYNC,
    OP_NOTHING,
    OP_JUMP, /* From here on, all are branches. */
    OP_GOTO,
    OP_JOIN,
    OP_IF,
    OP_ELSE,
    OP_WHILE,
    OP_BREAK,
    OP_CONTINUE,
    OP_CALL,
    OP_RETURN,
};

/* The instructions of each of these pipes complete in order. Messages and XMX have none. */
enum iga_pipe {
    PIPE_NONE,
    PIPE_INTEGER,
    PIPE_FLOAT,
    PIPE_LONG,
    PIPE_MATH,
    PIPE_COUNT,
    PIPE_ALL = PIPE_COUNT,
};

enum message_action {
    MESSAGE_NONE,
    MESSAGE_LOAD,
    MESSAGE_STORE,
    MESSAGE_ATOMIC,
    MESSAGE_PREFETCH,
    MESSAGE_SAMPLE,
    MESSAGE_FENCE,
    MESSAGE_OTHER,
    MESSAGE_BARRIER, /* From here on, none goes to memory. */
    MESSAGE_GATEWAY,
};

enum memory_space {
    SPACE_GLOBAL,
    SPACE_SLM,
    SPACE_SPILL,
    SPACE_PRIVATE,
    SPACE_IMAGE,
    SPACE_ARGUMENTS,
};

struct iga_message {
    uint8_t action, space;
    bool is_block : 1; /* One address serves the whole thread. */
    bool is_2d : 1;
    uint8_t address_shift; /* The unit shifts each lane's address left by so many bits. */
    uint16_t bytes;        /* They are those of one lane, or of the whole block, or 0 if unknown. */
};

struct iga_instruction {
    char *text;       /* It is in IGA's syntax, without its padding. */
    int64_t constant; /* It is the value of the last source that is an immediate integer. */
    uint32_t offset;
    /* A branch has up to two targets. The thread goes to the first if no lane goes on, and lanes that take
     * the branch wait at the second. Those that are absent are IGA_NO_TARGET. */
    uint32_t targets[2];
    uint32_t awaits_results, awaits_sources; /* Each has a bit for a token. */
    int8_t token;                            /* It sets this token, or none if it is -1. */
    uint8_t distance, distance_pipe;         /* It waits for the instruction that is so far back in a pipe. */
    uint8_t operation, pipe, lanes;
    bool is_predicated : 1, ends_thread : 1, is_fp64 : 1;
    struct iga_message message;
    struct iga_operand reads[READ_COUNT], writes[WRITE_COUNT];
};

/* NULL if the library loads; else a sentence that names cause and remedy. */
const char *iga_failure(void);

/* The kernel's `struct iga_instruction`s in order. NULL if it cannot be decoded: `*why` is then a sentence
 * that names cause and remedy, for g_free(). */
GArray *iga_disassemble(struct trace_bytes code, uint32_t ip_version, char **why);

/* The size of a general register of this GPU, which is 32 or 64 bytes. */
unsigned iga_register_bytes(uint32_t ip_version);

/* The instruction's operation in its text, past any predicate: "send.ugm (32|M0) r7 ...". */
const char *iga_operation(const char *text);

/* Returns a bit for each byte that an operand has in its `index`th row. */
static inline uint64_t operand_mask(const struct iga_operand *operand, unsigned index, unsigned row_bytes) {
    unsigned start = index ? 0 : operand->first;
    unsigned end = MIN(row_bytes, operand->first + operand->span - index * row_bytes);
    uint64_t range = (end == 64 ? UINT64_MAX : (UINT64_C(1) << end) - 1) >> start << start;
    if (operand->pitch <= operand->element_bytes)
        return range;
    uint64_t element = (UINT64_C(1) << operand->element_bytes) - 1;
    uint64_t starts = UINT64_MAX / ((UINT64_C(1) << operand->pitch) - 1);
    return range & element * starts << operand->first % operand->pitch;
}

static inline bool operands_share_a_row(const struct iga_operand *a, const struct iga_operand *b) {
    return a->rows && b->rows && a->row < b->row + b->rows && b->row < a->row + a->rows;
}
