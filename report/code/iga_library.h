/* Intel's disassembler, IGA, loaded at run time because most machines that read traces lack it. Only the
 * decoding of instructions includes this header. One thread. */
#pragma once

#include "report/code/iga.h"

#define IGA_INSTALL_ADVICE                                                                \
    "Install a recent Intel Graphics Compiler (package libigc2 or intel-igc-core-2), or " \
    "set " IGA_LIBRARY_VARIABLE " to its libiga64.so."

#define IGA_ENUM_MAX 64

struct iga_type {
    uint8_t bytes;
    bool is_float, is_signed, is_packed;
};

/* These are the functions of iga/kv.h, which does not compile as C, less the prefix of their names. Each
 * takes a view of a kernel and the offset of an instruction. */
/* clang-format off */
#define IGA_GETTERS(X) \
    X(int32_t, inst_size) \
    X(uint32_t, inst_targets, int32_t *) \
    X(size_t, inst_syntax, char *, size_t, uint32_t, const char *(*)(int32_t, void *), void *) \
    X(uint32_t, execution_size) X(int32_t, number_sources) \
    X(uint32_t, predicate) X(uint32_t, flag_modifier) X(int32_t, flag_register) X(int32_t, flag_sub_register) \
    X(uint32_t, channel_offset) \
    X(uint32_t, destination_register_kind) X(uint32_t, destination_register_type) \
    X(uint32_t, destination_data_type) X(int32_t, destination_register) X(int32_t, destination_sub_register) \
    X(int32_t, destination_region, uint32_t *) X(int32_t, destination_indirect_imm_off, int16_t *) \
    X(uint32_t, source_register_kind, uint32_t) X(uint32_t, source_register_type, uint32_t) \
    X(uint32_t, source_data_type, uint32_t) X(int32_t, source_register, uint32_t) \
    X(int32_t, source_sub_register, uint32_t) X(uint32_t, source_modifier, uint32_t) \
    X(int32_t, source_region, uint32_t, uint32_t *, uint32_t *, uint32_t *) \
    X(int32_t, source_immediate, uint32_t, uint64_t *) X(int32_t, source_indirect_imm_off, uint32_t, int16_t *) \
    X(uint32_t, send_descs, uint32_t *, uint32_t *) X(uint32_t, message_len, uint32_t *, uint32_t *, uint32_t *)
/* clang-format on */

#define IGA_GETTER_MEMBER(type, name, ...) type (*name)(const void *, int32_t, ##__VA_ARGS__);

struct iga {
    void *(*create)(int platform, const void *code, size_t size, int *status, char *error, size_t error_size,
                    uint32_t scoreboard_encoding);
    void (*destroy)(void *view);
    IGA_GETTERS(IGA_GETTER_MEMBER)
    /* IGA's releases number their types and kinds of register differently, so these are learnt from it. */
    struct iga_type types[IGA_ENUM_MAX];
    uint16_t first_rows[IGA_ENUM_MAX]; /* Each is a row plus 1, or 0 for a kind that is not followed. */
    char *failure;
};

const struct iga *iga_load(void);
