/* Finds the instructions that stand in for a division, a square root or an FP64 operation. */
#include "report/code/code_steps.h"

#include <string.h>

/* A divisor passes through at most so many instructions between the integer and its reciprocal. */
#define CONVERSION_STEPS_MAX 5

static bool is_math(const struct iga_instruction *instruction, const char *function) {
    return instruction->operation == OP_MATH &&
           g_str_has_prefix(iga_operation(instruction->text) + strlen("math"), function);
}

/* Returns the kind of division whose divisor an instruction converts to floating point. A GPU without 64-bit
 * integers converts the divisor in pieces, and adds them up. */
static enum emulation converted_divisor(const struct code_model *model, uint32_t at, unsigned steps) {
    const struct iga_instruction *instruction = &model->instructions[at];
    const struct iga_operand *source = &instruction->reads[READ_SOURCE_0];
    bool adds_pieces = instruction->operation == OP_MULTIPLY_ADD;
    if (instruction->operation == OP_MOVE && source->rows && !source->is_float &&
        instruction->writes[WRITE_DESTINATION].is_float)
        return source->element_bytes == 8 ? EMULATES_DIVISION_64 : EMULATES_DIVISION_32;
    struct instruction_list producers = registers_all_producers(model->registers, at);
    for (unsigned i = 0;
         steps && (adds_pieces || instruction->operation == OP_MOVE) && i < MIN(producers.count, 4); i++) {
        enum emulation found = converted_divisor(model, producers.at[i], steps - 1);
        if (found)
            return adds_pieces ? EMULATES_DIVISION_64 : found;
    }
    return EMULATES_NOTHING;
}

static uint32_t sole_producer(const struct code_model *model, uint32_t at, enum read_slot slot) {
    struct instruction_list producers = registers_producers(model->registers, at, slot);
    return producers.count ? producers.at[0] : FLOW_NONE;
}

/* An integer division takes the reciprocal of its divisor, and then either widens it to FP64 or lowers it a
 * little, as r + c * r. A program's own division of floats does neither. */
static void mark_reciprocal(struct code_model *model, uint32_t user) {
    const struct iga_instruction *instruction = &model->instructions[user];
    uint32_t reciprocal = sole_producer(model, user, READ_SOURCE_0);
    bool refines = instruction->operation == OP_MOVE
                       ? instruction->is_fp64
                       : instruction->operation == OP_MULTIPLY_ADD &&
                             (sole_producer(model, user, READ_SOURCE_1) == reciprocal ||
                              sole_producer(model, user, READ_SOURCE_2) == reciprocal);
    /* Before they are widened, the lanes' values are spread out. */
    for (unsigned step = 0; refines && step < CONVERSION_STEPS_MAX && reciprocal != FLOW_NONE &&
                            model->instructions[reciprocal].operation == OP_MOVE;
         step++)
        reciprocal = sole_producer(model, reciprocal, READ_SOURCE_0);
    if (!refines || reciprocal == FLOW_NONE || !is_math(&model->instructions[reciprocal], ".inv "))
        return;
    uint32_t divisor = sole_producer(model, reciprocal, READ_SOURCE_0);
    if (divisor != FLOW_NONE)
        model->facts[reciprocal].emulates = converted_divisor(model, divisor, CONVERSION_STEPS_MAX);
}

static bool is_integer_division(enum emulation emulates) {
    return emulates == EMULATES_DIVISION_32 || emulates == EMULATES_DIVISION_64;
}

/* The compiler also moves floating-point values as if they were integers. */
static bool keeps_a_float(const struct iga_instruction *instruction) {
    return instruction->writes[WRITE_DESTINATION].is_float ||
           (instruction->operation == OP_MOVE && !instruction->reads[READ_SOURCE_0].is_float);
}

/* All floating-point work on such a reciprocal belongs to the division, up to the conversion back. */
static void mark_from_producers(struct code_model *model, uint32_t at) {
    const struct iga_instruction *instruction = &model->instructions[at];
    struct instruction_list producers = registers_all_producers(model->registers, at);
    uint8_t *emulates = &model->facts[at].emulates;
    if (is_math(instruction, ".invm"))
        *emulates = instruction->is_fp64 ? EMULATES_FP64_DIVISION : EMULATES_FLOAT_DIVISION;
    else if (is_math(instruction, ".rsqtm"))
        *emulates = instruction->is_fp64 ? EMULATES_FP64_SQUARE_ROOT : EMULATES_SQUARE_ROOT;
    for (unsigned i = 0; i < producers.count && instruction->operation < OP_XMX && !*emulates; i++) {
        const struct iga_instruction *producer = &model->instructions[producers.at[i]];
        enum emulation theirs = model->facts[producers.at[i]].emulates;
        if (is_integer_division(theirs) ? keeps_a_float(producer)
                                        : instruction->operation == OP_DIVISION_STEP)
            *emulates = theirs;
    }
}

static guint hash_column(const void *key) {
    const struct source_line *line = key;
    return g_direct_hash(line->inlined_at) + 131 * line->line + line->column;
}

static gboolean is_same_column(const void *a, const void *b) {
    const struct source_line *left = a, *right = b;
    return left->file == right->file && left->line == right->line && left->column == right->column &&
           left->inlined_at == right->inlined_at;
}

/* The integer work before and after has the line and the column of the division's operator. */
static void mark_by_column(struct code_model *model) {
    g_autoptr(GHashTable) divisions = g_hash_table_new(hash_column, is_same_column);
    for (uint32_t i = 0; i < model->count; i++) {
        enum emulation emulates = model->facts[i].emulates;
        const struct source_line *line = is_integer_division(emulates) ? code_line(model, i) : NULL;
        if (line && line->column && !model->instructions[i].writes[WRITE_DESTINATION].is_float &&
            emulates > GPOINTER_TO_UINT(g_hash_table_lookup(divisions, line)))
            g_hash_table_insert(divisions, (void *)line, GUINT_TO_POINTER(emulates));
    }
    for (uint32_t i = 0; i < model->count && g_hash_table_size(divisions); i++) {
        const struct source_line *line = code_line(model, i);
        enum emulation emulates = line ? GPOINTER_TO_UINT(g_hash_table_lookup(divisions, line)) : 0;
        if (emulates && model->instructions[i].operation != OP_SEND)
            model->facts[i].emulates = emulates;
    }
}

static enum emulation emulation_by_name(const char *name) {
    static const struct {
        const char *part;
        enum emulation emulates;
    } parts[] = {
        {"_dp_div", EMULATES_FP64_DIVISION},
        {"_dp_sqrt", EMULATES_FP64_SQUARE_ROOT},
        {"_sp_div", EMULATES_FLOAT_DIVISION},
        {"32divrem", EMULATES_DIVISION_32},
        {"div", EMULATES_DIVISION_64},
        {"rem", EMULATES_DIVISION_64},
        {"mod", EMULATES_DIVISION_64},
        {"_dp", EMULATES_FP64},
        {"_f64", EMULATES_FP64},
    };
    for (size_t i = 0; name && i < G_N_ELEMENTS(parts); i++)
        if (strstr(name, parts[i].part))
            return parts[i].emulates;
    return EMULATES_NOTHING;
}

static void mark_builtin(struct code_model *model, uint32_t index) {
    const struct code_function *function = &model->functions[index];
    const struct flow_function *range = &model->flow->functions[index];
    enum emulation emulates = emulation_by_name(function->name);
    for (uint32_t i = range->first; !function->name && i <= range->last; i++)
        if (is_integer_division(model->facts[i].emulates))
            emulates = MAX(emulates, model->facts[i].emulates);
    for (uint32_t i = range->first; emulates && i <= range->last; i++)
        model->facts[i].emulates = emulates;
    for (unsigned i = 0; emulates && i < function->calls->len; i++)
        model->facts[g_array_index(function->calls, uint32_t, i)].emulates = emulates;
}

void emulation_find(struct code_model *model) {
    for (uint32_t i = 0; i < model->count; i++)
        mark_reciprocal(model, i);
    for (uint32_t i = 0; i < model->count; i++)
        mark_from_producers(model, i);
    mark_by_column(model);
    for (uint32_t index = 0; index < model->flow->function_count; index++)
        if (model->functions[index].is_builtin)
            mark_builtin(model, index);
}
