/* Functions that are called rather than inlined. The compiler puts one that a single kernel needs after that
 * kernel, and calls it directly. Those that kernels share, or whose address is taken, go into a section of
 * their own. A kernel calls them through a register, which the driver fills by a relocation. */
#include "report/code/code_steps.h"
#include "report/read/demangle.h"

#include <stdlib.h>
#include <string.h>

/* A function's address is copied at most so often on its way to a call. */
#define COPIES_MAX 6
#define CALL_DEPTH_MAX 8

#define INSTRUCTION(array, i) (&g_array_index(array, struct iga_instruction, i))
#define FUNCTION(array, i) (&g_array_index(array, struct zebin_function, i))
#define REFERENCE(array, i) (&g_array_index(array, struct zebin_reference, i))

/* Both kinds of entry begin with their offset. */
static int compare_offsets(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

/* Returns how many entries of a sorted array lie before an offset. */
static unsigned count_before(GArray *entries, uint64_t offset) {
    unsigned low = 0, high = entries->len;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (*(const uint32_t *)(entries->data + (size_t)middle * g_array_get_element_size(entries)) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool calls_by_pointer(const struct iga_instruction *instruction) {
    return instruction->operation == OP_CALL && instruction->targets[0] == IGA_NO_TARGET;
}

/* The shared section is divided at its symbols. A function with no symbol goes with the one before it. */
struct shared_section {
    GArray *instructions, *functions, *references;
    bool *is_needed; /* It has an entry for each function. */
    GArray *pending;
};

static void need(struct shared_section *section, uint64_t offset) {
    unsigned function = count_before(section->functions, offset + 1);
    if (!function-- || section->is_needed[function])
        return;
    section->is_needed[function] = true;
    g_array_append_val(section->pending, function);
}

static void need_callees(struct shared_section *section, GArray *calls) {
    while (section->pending->len) {
        unsigned function = g_array_index(section->pending, unsigned, section->pending->len - 1);
        g_array_set_size(section->pending, section->pending->len - 1);
        uint32_t start = FUNCTION(section->functions, function)->offset;
        uint32_t end = function + 1 < section->functions->len
                           ? FUNCTION(section->functions, function + 1)->offset
                           : UINT32_MAX;
        GArray *lists[] = {section->references, calls};
        for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
            for (unsigned i = count_before(lists[list], start);
                 i < lists[list]->len && REFERENCE(lists[list], i)->offset < end; i++)
                need(section, REFERENCE(lists[list], i)->target);
    }
}

static void choose_functions(struct shared_section *section, const struct linked_code *linked,
                             const struct stall_site *sites, size_t site_count) {
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct zebin_reference));
    for (unsigned i = 0; i < section->instructions->len; i++) {
        const struct iga_instruction *call = INSTRUCTION(section->instructions, i);
        if (call->operation == OP_CALL && !calls_by_pointer(call))
            g_array_append_vals(calls, &(struct zebin_reference){call->offset, call->targets[0]}, 1);
    }
    for (unsigned i = 0; i < linked->references->len; i++)
        need(section, REFERENCE(linked->references, i)->target);
    /* A kernel that names no function has its pointers from memory, and they may lead to any. The section
     * begins with an empty kernel. */
    for (unsigned i = 0; !linked->references->len && i < section->functions->len; i++)
        if (FUNCTION(section->functions, i)->offset)
            need(section, FUNCTION(section->functions, i)->offset);
    for (size_t i = 0; i < site_count; i++)
        if (sites[i].offset >= TRACE_SHARED_CODE_OFFSET)
            need(section, sites[i].offset - TRACE_SHARED_CODE_OFFSET);
    need_callees(section, calls);
}

static bool is_needed(const struct shared_section *section, uint32_t offset) {
    unsigned function = count_before(section->functions, (uint64_t)offset + 1);
    return function && section->is_needed[function - 1];
}

static void append_needed(struct linked_code *linked, const struct shared_section *section) {
    for (unsigned i = 0; i < section->instructions->len; i++) {
        struct iga_instruction *instruction = INSTRUCTION(section->instructions, i);
        if (!is_needed(section, instruction->offset))
            continue;
        instruction->offset += TRACE_SHARED_CODE_OFFSET;
        for (size_t target = 0; target < G_N_ELEMENTS(instruction->targets); target++)
            if (instruction->targets[target] < CODE_MAX_BYTES)
                instruction->targets[target] += TRACE_SHARED_CODE_OFFSET;
        g_array_append_vals(linked->instructions, instruction, 1);
        instruction->text = NULL;
    }
    for (unsigned i = 0; i < section->functions->len; i++) {
        struct zebin_function function = *FUNCTION(section->functions, i);
        function.offset += TRACE_SHARED_CODE_OFFSET;
        g_array_append_vals(linked->functions, &function, section->is_needed[i]);
    }
    for (unsigned i = 0; i < section->references->len; i++) {
        struct zebin_reference reference = *REFERENCE(section->references, i);
        reference.offset += TRACE_SHARED_CODE_OFFSET;
        g_array_append_val(linked->references, reference);
    }
}

static GArray *sorted_copy(GArray *entries) {
    GArray *copy = g_array_new(false, false, g_array_get_element_size(entries));
    g_array_sort(g_array_append_vals(copy, entries->data, entries->len), compare_offsets);
    g_array_unref(entries);
    return copy;
}

static void link_shared(struct linked_code *linked, const struct variant_code *code,
                        const struct stall_site *sites, size_t site_count) {
    struct trace_bytes bytes = zebin_code(code->zebin, TRACE_SHARED_CODE_NAME);
    g_autofree char *why = NULL;
    g_autoptr(GArray) instructions = bytes.size ? iga_disassemble(bytes, code->ip_version, &why) : NULL;
    if (!instructions)
        return;
    g_autoptr(GArray) functions = sorted_copy(zebin_functions(code->zebin, TRACE_SHARED_CODE_NAME));
    g_autoptr(GArray) references = sorted_copy(zebin_references(code->zebin, TRACE_SHARED_CODE_NAME));
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(unsigned));
    g_autofree bool *needed = g_new0(bool, functions->len + 1);
    struct shared_section section = {instructions, functions, references, needed, pending};
    choose_functions(&section, linked, sites, site_count);
    append_needed(linked, &section);
}

struct linked_code calls_link(const struct variant_code *code, const struct stall_site *sites,
                              size_t site_count, char **why) {
    struct linked_code linked = {iga_disassemble(code->code, code->ip_version, why),
                                 sorted_copy(zebin_functions(code->zebin, code->symbol)),
                                 sorted_copy(zebin_references(code->zebin, code->symbol))};
    if (linked.instructions && !linked.instructions->len) {
        g_clear_pointer(&linked.instructions, g_array_unref);
        *why = g_strdup("No disassembly: the kernel has no instructions, so its binary is damaged.");
    }
    bool leaves_kernel = false;
    for (unsigned i = 0; linked.instructions && i < linked.instructions->len; i++)
        leaves_kernel |= calls_by_pointer(INSTRUCTION(linked.instructions, i));
    if (leaves_kernel)
        link_shared(&linked, code, sites, site_count);
    return linked;
}

/* Returns the offset of the function whose address an instruction copies, or IGA_NO_TARGET. */
static uint32_t copied_address(const struct code_model *model, GArray *references, uint32_t at) {
    for (unsigned copies = 0; copies < COPIES_MAX; copies++) {
        struct instruction_list producers = registers_producers(model->registers, at, READ_SOURCE_0);
        /* A call's operand may have more bytes than the address, so only its latest producer counts. */
        at = 0;
        for (unsigned i = 0; i < producers.count; i++)
            at = MAX(at, producers.at[i]);
        if (!producers.count || model->instructions[at].operation != OP_MOVE)
            break;
        unsigned next = count_before(references, model->instructions[at].offset);
        if (next < references->len && at + 1 < model->count &&
            REFERENCE(references, next)->offset < model->instructions[at + 1].offset)
            return REFERENCE(references, next)->target + TRACE_SHARED_CODE_OFFSET;
    }
    return IGA_NO_TARGET;
}

/* The line table has no rows for a function of the compiler's own, which so gets the row before it. */
static bool has_own_lines(const struct code_model *model, const struct flow_function *range) {
    const struct source_line *before = code_line_at(model, model->instructions[range->first - 1].offset);
    for (uint32_t i = range->first; i <= range->last; i++)
        if (code_line_at(model, model->instructions[i].offset) != before)
            return true;
    return !before;
}

static void name_function(struct code_model *model, uint32_t index, GArray *symbols) {
    struct code_function *function = &model->functions[index];
    uint32_t offset = model->instructions[model->flow->functions[index].first].offset;
    unsigned at = count_before(symbols, offset);
    const char *symbol =
        at < symbols->len && FUNCTION(symbols, at)->offset == offset ? FUNCTION(symbols, at)->symbol : NULL;
    g_autofree char *name = symbol && *symbol ? demangle(symbol) : NULL;
    /* The compiler marks its further copies of a function. */
    char *mark = name ? strstr(name, "_GenXClone") : NULL;
    if (mark)
        *mark = '\0';
    function->name = g_intern_string(name);
    function->calls = g_array_new(false, false, sizeof(uint32_t));
    function->is_shared = offset >= TRACE_SHARED_CODE_OFFSET;
    function->is_builtin =
        index && (name ? g_str_has_prefix(name, "__igcbuiltin_") || strstr(name, "precompiled_")
                       : !has_own_lines(model, &model->flow->functions[index]));
}

/* It also puts the deepest call of each function first. A recursion counts as no loop. */
static void find_depths(struct code_model *model) {
    for (unsigned round = 0; round < CALL_DEPTH_MAX; round++) {
        for (uint32_t index = 1; index < model->flow->function_count; index++) {
            struct code_function *function = &model->functions[index];
            uint32_t *calls = (uint32_t *)function->calls->data;
            for (unsigned i = 0; i < function->calls->len; i++) {
                uint32_t call = calls[i];
                if (flow_function_of(model->flow, call) == index ||
                    code_loop_depth(model, call) <= function->depth)
                    continue;
                function->depth = code_loop_depth(model, call);
                calls[i] = calls[0];
                calls[0] = call;
            }
        }
    }
}

void calls_find(struct code_model *model, const struct linked_code *linked) {
    const struct flow *flow = model->flow;
    model->functions = g_new0(struct code_function, flow->function_count);
    for (uint32_t index = 0; index < flow->function_count; index++)
        name_function(model, index, linked->functions);
    for (uint32_t i = 0; i < model->count; i++) {
        const struct iga_instruction *call = &model->instructions[i];
        if (call->operation != OP_CALL)
            continue;
        uint32_t entry = flow_find(flow, calls_by_pointer(call) ? copied_address(model, linked->references, i)
                                                                : call->targets[0]);
        if (entry != FLOW_NONE)
            g_array_append_val(model->functions[flow_function_of(flow, entry)].calls, i);
    }
    find_depths(model);
}
