/* Follows values through the registers, byte by byte: which instructions may have written each operand, and
 * how many registers are live. One thread. */
#pragma once

#include "report/code/flow.h"

/* Its memory grows with the number of blocks, so a kernel with more is not analysed. */
#define REGISTERS_MAX_BLOCKS 100000

struct registers;

struct instruction_list {
    const uint32_t *at;
    unsigned count;
};

/* The flow must outlive the result. */
struct registers *registers_analyse(const struct flow *flow, unsigned register_bytes);
void registers_free(struct registers *registers);

/* Returns the instructions whose result an operand may read, over any path and from any iteration. */
struct instruction_list registers_producers(const struct registers *registers, uint32_t instruction,
                                            enum read_slot slot);

/* Returns the same for all operands together. An instruction may be in it more than once. */
struct instruction_list registers_all_producers(const struct registers *registers, uint32_t instruction);

/* Returns how many general registers, just after an instruction, hold a value that may still be read. */
unsigned registers_live(const struct registers *registers, uint32_t instruction);
