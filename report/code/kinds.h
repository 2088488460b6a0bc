/* What an instruction does, or why a thread waits, in the user's terms. One thread. */
#pragma once

#include "report/code/code_model.h"

/* clang-format off */
#define CODE_KINDS(X) \
    X(LOAD, "load") X(STORE, "store") X(ATOMIC, "atomic") X(PREFETCH, "prefetch") \
    X(SLM_LOAD, "SLM load") X(SLM_STORE, "SLM store") X(SLM_ATOMIC, "SLM atomic") \
    X(SPILL_RELOAD, "spill reload") X(SPILL_STORE, "spill store") X(ARGUMENT_LOAD, "argument load") \
    X(SAMPLER, "sampler read") X(FENCE, "fence") X(MESSAGE, "message") X(BARRIER, "barrier") \
    X(XMX, "XMX") X(MATH, "extended math") X(DIVISION, "division") X(FP64_EMULATION, "FP64 emulation") \
    X(ARITHMETIC, "arithmetic") X(CHAIN, "arithmetic chain") X(BRANCH, "branch") X(CALL, "call") \
    X(FETCH, "instruction fetch") X(OTHER, "other")
/* clang-format on */

#define CODE_KIND_CONSTANT(constant, name) KIND_##constant,
enum code_kind {
    CODE_KINDS(CODE_KIND_CONSTANT) KIND_COUNT
};

extern const char *const code_kind_names[KIND_COUNT];
extern const char *const access_pattern_names[];
extern const char *const memory_space_names[];

/* It never returns KIND_CHAIN or KIND_FETCH, which only a stall has. */
enum code_kind code_kind_of(const struct code_model *model, uint32_t instruction);

/* Returns whether an instruction is a message that moves data, and so has a width and a pattern. */
static inline bool code_moves_data(const struct iga_instruction *instruction) {
    return instruction->message.action && instruction->message.action < MESSAGE_FENCE;
}

/* Returns such words as "load, gathered, 4 B a lane" or "64-bit division, emulated", for g_free(). */
char *code_describe(const struct code_model *model, uint32_t instruction);
