/* The instructions of the SPIR-V that Intel's compiler keeps inside a module's binary. No byte of it is
 * trusted. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SPIRV_HEADER_WORDS 5
#define SPIRV_IDS_MAX (1u << 22) /* SPIR-V's own limit */

/* The numbers are those of the SPIR-V specification. */
enum spirv_opcode {
    OP_STRING = 7,
    OP_EXT_INST_IMPORT = 11,
    OP_EXT_INST = 12,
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

/* A position in a module counts words. */
struct spirv_module {
    const uint8_t *bytes;
    uint32_t word_count, id_count;
};

static inline uint32_t spirv_word(const struct spirv_module *module, uint32_t position) {
    uint32_t word = 0;
    if (position < module->word_count)
        memcpy(&word, module->bytes + (size_t)position * sizeof word, sizeof word);
    return word;
}

static inline uint32_t spirv_opcode(const struct spirv_module *module, uint32_t position) {
    return spirv_word(module, position) & 0xffff;
}

/* Returns 0 where the module ends. */
static inline uint32_t spirv_length(const struct spirv_module *module, uint32_t position) {
    uint32_t length = spirv_word(module, position) >> 16;
    return length <= module->word_count - position ? length : 0;
}

/* Returns the text that starts at the word `operand` of an instruction, or "" if it does not end there. */
static inline const char *spirv_text(const struct spirv_module *module, uint32_t position, uint32_t operand) {
    uint32_t length = spirv_length(module, position);
    if (length <= operand)
        return "";
    const char *text = (const char *)module->bytes + (size_t)(position + operand) * 4;
    return memchr(text, '\0', (size_t)(length - operand) * 4) ? text : "";
}

#define SPIRV_EACH_INSTRUCTION(module, at, first) \
    for (uint32_t at = (first); spirv_length(module, at); at += spirv_length(module, at))

/* Finds the first module in a binary. It is taken to reach to the binary's end. */
static inline bool spirv_find(struct spirv_module *module, const uint8_t *binary, size_t size_bytes) {
    static const uint8_t magic[] = {0x03, 0x02, 0x23, 0x07, 0x00};
    const uint8_t *start = memmem(binary, size_bytes, magic, sizeof magic);
    *module = (struct spirv_module){start, start ? (uint32_t)((size_t)(binary + size_bytes - start) / 4) : 0};
    module->id_count = spirv_word(module, 3);
    return module->word_count > SPIRV_HEADER_WORDS && module->id_count && module->id_count <= SPIRV_IDS_MAX;
}
