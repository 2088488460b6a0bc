/* The one model of a kernel's binary, which `zeprof code`, `zeprof stalls` and the page share. It needs no
 * samples. Instructions are named by their index. One thread. */
#pragma once

#include "report/code/modules.h"
#include "report/code/registers.h"
#include "report/code/waits.h"
#include "report/model/place.h"

/* The GPU has no instruction for these operations, so the compiler writes a sequence, or calls one. */
enum emulation {
    EMULATES_NOTHING,
    EMULATES_SQUARE_ROOT,
    EMULATES_FLOAT_DIVISION,
    EMULATES_DIVISION_32,
    EMULATES_DIVISION_64,
    EMULATES_FP64_DIVISION,
    EMULATES_FP64_SQUARE_ROOT,
    EMULATES_FP64,
};

/* It says how the addresses of a message differ from one lane to the next. */
enum access_pattern {
    ACCESS_PER_LANE, /* Each lane has its own, and the code shows no more than that. */
    ACCESS_UNIFORM,
    ACCESS_CONSECUTIVE,
    ACCESS_STRIDED,
    ACCESS_GATHERED, /* They come from data that each lane has loaded. */
    ACCESS_BLOCK,
    ACCESS_BLOCK_2D,
};

/* It holds what the analysis has found out about one instruction. */
struct instruction_facts {
    uint8_t emulates;
    uint8_t pattern, space; /* These and the rest are those of a message. */
    int32_t stride_bytes;   /* It is 0 if it is known only as the kernel runs. */
    uint32_t address_load;  /* The address depends on the result of this load, or it is FLOW_NONE. */
};

struct code_function {
    const char *name; /* It is demangled and interned, or NULL if the binary has none. */
    GArray *calls;    /* It has the instructions that are known to call it, as uint32_t. */
    unsigned depth;   /* So many loops are around the deepest of those. */
    bool is_shared;   /* It lies outside the kernel, where others can call it too. */
    bool is_builtin;  /* The compiler supplied it, so it has no source lines. */
};

struct code_model {
    unsigned references;
    struct kernel_settings settings;
    uint32_t ip_version;
    struct line_table *lines, *shared_lines; /* Each is NULL without debug info. */
    char *failure;                           /* It says why there is no analysis, with the remedy. */

    /* The rest is zero unless the code was analysed. Shared functions follow the kernel's own instructions,
     * with offsets from TRACE_SHARED_CODE_OFFSET. */
    uint32_t count;
    const struct iga_instruction *instructions;
    struct instruction_facts *facts;
    struct code_function *functions; /* It has one for each function of the flow. */
    struct flow *flow;
    struct registers *registers;
    struct waits *waits;
    GArray *disassembly;
};

/* It takes the code's lines. The model then maps offsets to lines, and no more. */
struct code_model *code_model_new(struct variant_code *code);

/* The model lasts until it has been freed once more than it has been shared. */
struct code_model *code_model_share(struct code_model *model);
void code_model_free(struct code_model *model);

/* It decodes and analyses the code, or sets `failure`. Shared functions come with it if the kernel refers to
 * them, or if they have any of the `sites`. */
void code_model_analyse(struct code_model *model, const struct variant_code *code,
                        const struct stall_site *sites, size_t site_count);

/* Each returns the innermost line, or NULL. An instruction of a built-in function has that of its call. */
const struct source_line *code_line_at(const struct code_model *model, uint64_t offset);
const struct source_line *code_line(const struct code_model *model, uint32_t instruction);

/* Returns the user's line of an instruction, or failing that a library's. Its texts never expire. */
struct place code_place(const struct code_model *model, uint32_t instruction);

/* The compiler records no caller for some inlined code, so a library's line may stay one. This returns the
 * user's line that comes last before an offset, or NULL. */
const struct source_line *code_user_line_before(const struct code_model *model, uint64_t offset);

/* Returns how many loops are around an instruction, with those around the calls of its function. */
unsigned code_loop_depth(const struct code_model *model, uint32_t instruction);
