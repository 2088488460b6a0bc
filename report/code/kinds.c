#include "report/code/kinds.h"

#include <string.h>

#define AS_NAME(constant, name) name,
const char *const code_kind_names[KIND_COUNT] = {CODE_KINDS(AS_NAME)};

const char *const access_pattern_names[] = {
    [ACCESS_PER_LANE] = "per-lane", [ACCESS_UNIFORM] = "uniform",   [ACCESS_CONSECUTIVE] = "consecutive",
    [ACCESS_STRIDED] = "strided",   [ACCESS_GATHERED] = "gathered", [ACCESS_BLOCK] = "block",
    [ACCESS_BLOCK_2D] = "2D block",
};

const char *const memory_space_names[] = {
    [SPACE_GLOBAL] = "global",   [SPACE_SLM] = "SLM",     [SPACE_SPILL] = "spill",
    [SPACE_PRIVATE] = "private", [SPACE_IMAGE] = "image", [SPACE_ARGUMENTS] = "arguments",
};

static enum code_kind kind_of_message(enum message_action action, enum memory_space space) {
    switch (action) {
    case MESSAGE_LOAD:
        return space == SPACE_SLM         ? KIND_SLM_LOAD
               : space == SPACE_SPILL     ? KIND_SPILL_RELOAD
               : space == SPACE_ARGUMENTS ? KIND_ARGUMENT_LOAD
                                          : KIND_LOAD;
    case MESSAGE_STORE:
        return space == SPACE_SLM ? KIND_SLM_STORE : space == SPACE_SPILL ? KIND_SPILL_STORE : KIND_STORE;
    case MESSAGE_ATOMIC:
        return space == SPACE_SLM ? KIND_SLM_ATOMIC : KIND_ATOMIC;
    case MESSAGE_PREFETCH:
        return KIND_PREFETCH;
    case MESSAGE_SAMPLE:
        return KIND_SAMPLER;
    case MESSAGE_FENCE:
        return KIND_FENCE;
    case MESSAGE_BARRIER:
        return KIND_BARRIER;
    default:
        return KIND_MESSAGE;
    }
}

enum code_kind code_kind_of(const struct code_model *model, uint32_t instruction) {
    const struct iga_instruction *it = &model->instructions[instruction];
    enum emulation emulates = model->facts[instruction].emulates;
    if (it->operation == OP_SEND)
        return kind_of_message(it->message.action, model->facts[instruction].space);
    if (emulates)
        return emulates == EMULATES_SQUARE_ROOT        ? KIND_MATH
               : emulates >= EMULATES_FP64_SQUARE_ROOT ? KIND_FP64_EMULATION
                                                       : KIND_DIVISION;
    if (it->operation == OP_SYNC && g_str_has_prefix(iga_operation(it->text), "sync.bar"))
        return KIND_BARRIER;
    return it->operation == OP_XMX    ? KIND_XMX
           : it->operation == OP_MATH ? KIND_MATH
           : it->operation < OP_XMX   ? KIND_ARITHMETIC
           : it->operation >= OP_CALL ? KIND_CALL
           : it->operation >= OP_JUMP ? KIND_BRANCH
                                      : KIND_OTHER;
}

static char *describe_access(const struct iga_message *message, const struct instruction_facts *facts,
                             enum code_kind kind) {
    bool is_block = facts->pattern >= ACCESS_BLOCK;
    GString *text = g_string_new(facts->space == SPACE_PRIVATE ? "private " : "");
    if (facts->space == SPACE_IMAGE && kind != KIND_SAMPLER)
        g_string_append(text, "image ");
    if (is_block)
        g_string_append_printf(text, "%s ", access_pattern_names[facts->pattern]);
    g_string_append(text, code_kind_names[kind]);
    if (facts->pattern == ACCESS_STRIDED && facts->stride_bytes)
        g_string_append_printf(text, ", stride %d B", facts->stride_bytes);
    else if (facts->pattern == ACCESS_GATHERED && message->action != MESSAGE_LOAD &&
             message->action != MESSAGE_PREFETCH && message->action != MESSAGE_SAMPLE)
        g_string_append(text, ", scattered");
    else if (!is_block && facts->space != SPACE_IMAGE && facts->pattern != ACCESS_PER_LANE)
        g_string_append_printf(text, ", %s", access_pattern_names[facts->pattern]);
    if (message->bytes)
        g_string_append_printf(text, ", %u B%s", message->bytes,
                               is_block || facts->pattern == ACCESS_UNIFORM ? "" : " a lane");
    return g_string_free(text, false);
}

char *code_describe(const struct code_model *model, uint32_t instruction) {
    static const char *const emulations[] = {
        [EMULATES_SQUARE_ROOT] = "exact square root, emulated",
        [EMULATES_FLOAT_DIVISION] = "exact FP32 division, emulated",
        [EMULATES_DIVISION_32] = "32-bit division, emulated",
        [EMULATES_DIVISION_64] = "64-bit division, emulated",
        [EMULATES_FP64_DIVISION] = "FP64 division, emulated",
        [EMULATES_FP64_SQUARE_ROOT] = "FP64 square root, emulated",
        [EMULATES_FP64] = "FP64 operation, emulated",
    };
    const struct iga_instruction *it = &model->instructions[instruction];
    const struct instruction_facts *facts = &model->facts[instruction];
    enum code_kind kind = code_kind_of(model, instruction);
    if (code_moves_data(it) && facts->space != SPACE_SPILL && facts->space != SPACE_ARGUMENTS)
        return describe_access(&it->message, facts, kind);
    if (facts->emulates && it->operation != OP_SEND)
        return g_strdup(emulations[facts->emulates]);
    if (kind == KIND_MATH) {
        const char *function = strchr(iga_operation(it->text), '.');
        if (function)
            return g_strdup_printf("extended math (%.*s)", (int)strcspn(function + 1, " "), function + 1);
    }
    return g_strdup(kind == KIND_ARITHMETIC && it->is_fp64 ? "FP64 arithmetic" : code_kind_names[kind]);
}
