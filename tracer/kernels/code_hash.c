#include "tracer/kernels/code_hash.h"

#include "tracer/format/file.h"

#include <string.h>

#define INSTRUCTION_BYTES 16
#define COMPACT_INSTRUCTION_BYTES 8
#define EXECUTION_SIZE_BYTE 2

/* Intel's compiler ends every kernel with a hash of its whole module, as constants that are moved to the null
 * register. From Tiger Lake to Panther Lake, those instructions differ only in the byte of their execution
 * size. */
uint64_t code_hash_take(uint8_t *code, size_t size_bytes) {
    uint8_t move_to_null[] = {0x61, 0, 0, 0x80, 0x20, 0x42, 1, 0, 0, 0, 0, 0};
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size_bytes; at += COMPACT_INSTRUCTION_BYTES) {
        move_to_null[EXECUTION_SIZE_BYTE] = code[at + EXECUTION_SIZE_BYTE];
        if (code[at] == move_to_null[0] && memcmp(code + at, move_to_null, sizeof move_to_null) == 0)
            memset(code + at + sizeof move_to_null, 0, INSTRUCTION_BYTES - sizeof move_to_null);
    }
    return trace_hash(code, size_bytes);
}
