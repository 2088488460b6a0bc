#include "report/code/code_steps.h"

#define NEARBY_BYTES 4096
/* The compiler's own functions call each other no deeper. */
#define BUILTIN_DEPTH_MAX 4

struct code_model *code_model_new(struct variant_code *code) {
    struct code_model *model = g_new0(struct code_model, 1);
    model->references = 1;
    model->ip_version = code->ip_version;
    model->lines = g_steal_pointer(&code->lines);
    return model;
}

static void read_shared_lines(struct code_model *model, const struct variant_code *code) {
    Dwarf_Die unit;
    if (code->debug_zebin && zebin_unit(code->debug_zebin, TRACE_SHARED_CODE_NAME, &unit))
        model->shared_lines = line_table_read(&unit, zebin_code(code->zebin, TRACE_SHARED_CODE_NAME).size);
}

static struct flow *follow_flow(const struct linked_code *linked) {
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(uint32_t));
    for (unsigned i = 0; i < linked->functions->len; i++)
        g_array_append_val(entries, g_array_index(linked->functions, struct zebin_function, i).offset);
    return flow_analyse(linked->instructions, entries);
}

void code_model_analyse(struct code_model *model, const struct variant_code *code,
                        const struct stall_site *sites, size_t site_count) {
    model->settings = zebin_settings(code->zebin, code->symbol);
    struct linked_code linked = calls_link(code, sites, site_count, &model->failure);
    struct flow *flow = linked.instructions ? follow_flow(&linked) : NULL;
    if (flow && flow->block_count > REGISTERS_MAX_BLOCKS) {
        model->failure = g_strdup_printf(
            "No disassembly: the kernel has over %d branches, which is the limit.", REGISTERS_MAX_BLOCKS);
        g_array_unref(linked.instructions);
        flow_free(flow);
    } else if (flow) {
        model->disassembly = linked.instructions;
        model->flow = flow;
        model->count = flow->count;
        model->instructions = flow->instructions;
        model->facts = g_new0(struct instruction_facts, model->count);
        model->registers = registers_analyse(flow, iga_register_bytes(model->ip_version));
        model->waits = waits_analyse(flow);
        if (model->instructions[model->count - 1].offset >= TRACE_SHARED_CODE_OFFSET)
            read_shared_lines(model, code);
        calls_find(model, &linked);
        emulation_find(model);
        addresses_find(model);
    }
    g_array_unref(linked.functions);
    g_array_unref(linked.references);
}

struct code_model *code_model_share(struct code_model *model) {
    model->references++;
    return model;
}

void code_model_free(struct code_model *model) {
    if (!model || --model->references)
        return;
    for (uint32_t i = 0; model->flow && i < model->flow->function_count; i++)
        g_array_unref(model->functions[i].calls);
    g_free(model->functions);
    g_free(model->facts);
    waits_free(model->waits);
    registers_free(model->registers);
    flow_free(model->flow);
    g_clear_pointer(&model->disassembly, g_array_unref);
    line_table_free(model->lines);
    line_table_free(model->shared_lines);
    g_free(model->failure);
    g_free(model);
}

const struct source_line *code_line_at(const struct code_model *model, uint64_t offset) {
    return offset < TRACE_SHARED_CODE_OFFSET
               ? line_table_find(model->lines, offset)
               : line_table_find(model->shared_lines, offset - TRACE_SHARED_CODE_OFFSET);
}

/* Returns the instruction itself, or the call through which the user's code reaches it, or FLOW_NONE. */
static uint32_t outside_builtins(const struct code_model *model, uint32_t instruction) {
    for (unsigned depth = 0; depth < BUILTIN_DEPTH_MAX; depth++) {
        const struct code_function *function = &model->functions[flow_function_of(model->flow, instruction)];
        if (!function->is_builtin)
            return instruction;
        if (!function->calls->len)
            break;
        instruction = g_array_index(function->calls, uint32_t, 0);
    }
    return FLOW_NONE;
}

const struct source_line *code_line(const struct code_model *model, uint32_t instruction) {
    instruction = outside_builtins(model, instruction);
    return instruction == FLOW_NONE ? NULL : code_line_at(model, model->instructions[instruction].offset);
}

struct place code_place(const struct code_model *model, uint32_t instruction) {
    const struct source_line *line = place_of_user(code_line(model, instruction));
    if (!line) {
        uint32_t function = flow_function_of(model->flow, instruction);
        return (struct place){.function = function ? model->functions[function].name : NULL};
    }
    uint32_t function = flow_function_of(model->flow, outside_builtins(model, instruction));
    return (struct place){line->file, line->line,
                          line->inlined_at ? line->inlined_at->callee : model->functions[function].name};
}

const struct source_line *code_user_line_before(const struct code_model *model, uint64_t offset) {
    for (uint64_t back = 0; back <= MIN(offset, NEARBY_BYTES); back += CODE_SLOT_BYTES) {
        const struct source_line *line = place_of_user(code_line_at(model, offset - back));
        if (line && !line->in_library)
            return line;
    }
    return NULL;
}

unsigned code_loop_depth(const struct code_model *model, uint32_t instruction) {
    return model->functions[flow_function_of(model->flow, instruction)].depth +
           flow_depth(model->flow, instruction);
}
