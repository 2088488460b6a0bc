#include "report/code/profile.h"

#include "report/code/code_findings.h"
#include "report/read/demangle.h"
#include "report/read/source_names.h"
#include "tracer/format/symbol.h"

#include <inttypes.h>
#include <string.h>

#define AS_NAME(constant, name) name,
const char *const mix_class_names[MIX_COUNT] = {MIX_CLASSES(AS_NAME)};

static enum mix_class class_of_message(const struct code_model *model, uint32_t at) {
    enum message_action action = model->instructions[at].message.action;
    if (model->facts[at].space == SPACE_SPILL)
        return MIX_SPILL;
    if (model->facts[at].space == SPACE_ARGUMENTS)
        return MIX_OTHER;
    return action == MESSAGE_STORE                              ? MIX_STORE
           : action == MESSAGE_ATOMIC                           ? MIX_ATOMIC
           : action == MESSAGE_BARRIER                          ? MIX_BARRIER
           : action == MESSAGE_LOAD || action == MESSAGE_SAMPLE ? MIX_LOAD
                                                                : MIX_OTHER;
}

static enum mix_class class_of(const struct code_model *model, uint32_t at) {
    const struct iga_instruction *instruction = &model->instructions[at];
    switch (instruction->operation) {
    case OP_SEND:
        return class_of_message(model, at);
    case OP_MOVE:
        return MIX_MOVE;
    case OP_MATH:
        return MIX_MATH;
    case OP_XMX:
        return MIX_XMX;
    case OP_SYNC:
    case OP_NOTHING:
        return MIX_OTHER;
    default:
        return instruction->operation >= OP_JUMP            ? MIX_BRANCH
               : instruction->is_fp64                       ? MIX_FP64
               : instruction->reads[READ_SOURCE_0].is_float ? MIX_FLOAT
                                                            : MIX_INTEGER;
    }
}

static void add_totals(struct code_totals *into, const struct code_totals *from) {
    bool is_higher = from->peak_live_registers > into->peak_live_registers ||
                     (from->peak_live_registers == into->peak_live_registers && from->peak < into->peak);
    if (from->instructions && (is_higher || !into->instructions)) {
        into->peak_live_registers = from->peak_live_registers;
        into->peak = from->peak;
    }
    into->instructions += from->instructions;
    into->emulated += from->emulated;
    for (enum mix_class class = 0; class < MIX_COUNT; class ++)
        into->mix[class] += from->mix[class];
}

static void count_instructions(struct code_profile *profile) {
    const struct code_model *model = profile->model;
    const struct flow *flow = model->flow;
    for (const struct flow_block *block = flow->blocks; block < flow->blocks + flow->block_count; block++) {
        struct code_totals totals = {block->last + 1 - block->first, .peak = block->first};
        for (uint32_t i = block->first; i <= block->last; i++) {
            enum message_action action = model->instructions[i].message.action;
            unsigned live = registers_live(model->registers, i);
            totals.mix[class_of(model, i)]++;
            totals.emulated += model->facts[i].emulates != EMULATES_NOTHING;
            totals.peak = live > totals.peak_live_registers ? i : totals.peak;
            totals.peak_live_registers = MAX(totals.peak_live_registers, live);
            if (action && action < MESSAGE_BARRIER)
                g_array_append_val(profile->messages, i);
        }
        add_totals(&profile->totals, &totals);
        add_totals(&profile->functions[block->function], &totals);
        if (block->loop != FLOW_NONE)
            add_totals(&profile->loops[block->loop].totals, &totals);
    }
    for (uint32_t loop = flow->loop_count; loop-- > 0;)
        if (flow->loops[loop].parent != FLOW_NONE)
            add_totals(&profile->loops[flow->loops[loop].parent].totals, &profile->loops[loop].totals);
}

/* The jump back has the line of a `for` or a `while`, and the body follows it. The lines of other functions
 * count for the line that calls them. Lines above the jump's may only have been moved into the loop, unless
 * none is below it, as in a `do`. */
static void find_loop_lines(struct code_profile *profile) {
    const struct code_model *model = profile->model;
    const struct flow *flow = model->flow;
    g_autofree const struct source_line **jumps = g_new(const struct source_line *, flow->loop_count);
    g_autofree unsigned *lowest = g_new(unsigned, flow->loop_count);
    for (uint32_t index = 0; index < flow->loop_count; index++) {
        struct profiled_loop *loop = &profile->loops[index];
        loop->loop = &flow->loops[index];
        loop->depth = code_loop_depth(model, loop->loop->back_jump) -
                      flow_depth(flow, loop->loop->back_jump) + loop->loop->depth;
        loop->place = code_place(model, loop->loop->back_jump);
        loop->last_line = lowest[index] = loop->place.line;
        jumps[index] = place_of_user(code_line(model, loop->loop->back_jump));
    }
    const struct source_line *previous = NULL;
    for (uint32_t i = 0; i < model->count; i++) {
        const struct source_line *innermost = code_line(model, i);
        bool is_repeated = innermost == previous && i && flow->block_of[i] == flow->block_of[i - 1];
        previous = innermost;
        for (uint32_t index = is_repeated ? FLOW_NONE : flow_loop_of(flow, i); index != FLOW_NONE;
             index = flow->loops[index].parent) {
            const struct source_line *line = jumps[index] ? innermost : NULL;
            while (line && line->inlined_at != jumps[index]->inlined_at)
                line = line->inlined_at;
            if (!line || line->file != jumps[index]->file)
                continue;
            lowest[index] = MIN(lowest[index], line->line);
            profile->loops[index].last_line = MAX(profile->loops[index].last_line, line->line);
        }
    }
    for (uint32_t index = 0; index < flow->loop_count; index++)
        if (profile->loops[index].last_line == profile->loops[index].place.line)
            profile->loops[index].place.line = lowest[index];
}

static int compare_spill_places(const void *a, const void *b) {
    const struct spill_site *left = a, *right = b;
    if (left->loop_depth != right->loop_depth)
        return left->loop_depth < right->loop_depth ? 1 : -1;
    if (left->place.file != right->place.file)
        return g_strcmp0(left->place.file, right->place.file);
    return (left->place.line > right->place.line) - (left->place.line < right->place.line);
}

static int compare_spill_counts(const void *a, const void *b) {
    const struct spill_site *left = a, *right = b;
    uint32_t one = left->loads + left->stores, other = right->loads + right->stores;
    return left->loop_depth != right->loop_depth ? compare_spill_places(a, b) : (one < other) - (one > other);
}

static void list_spills(struct code_profile *profile) {
    const struct code_model *model = profile->model;
    g_autoptr(GArray) singles = g_array_new(false, false, sizeof(struct spill_site));
    for (unsigned i = 0; i < profile->messages->len; i++) {
        uint32_t at = g_array_index(profile->messages, uint32_t, i);
        bool is_store = model->instructions[at].message.action == MESSAGE_STORE;
        if (model->facts[at].space == SPACE_SPILL)
            g_array_append_vals(singles,
                                &(struct spill_site){at, code_place(model, at), is_store, !is_store,
                                                     code_loop_depth(model, at)},
                                1);
    }
    g_array_sort(singles, compare_spill_places);
    struct spill_site *site = NULL;
    for (unsigned i = 0; i < singles->len; i++) {
        const struct spill_site *single = &g_array_index(singles, struct spill_site, i);
        if (site && compare_spill_places(site, single) == 0) {
            site->stores += single->stores;
            site->loads += single->loads;
        } else {
            g_array_append_vals(profile->spills, single, 1);
            site = &g_array_index(profile->spills, struct spill_site, profile->spills->len - 1);
        }
    }
    g_array_sort(profile->spills, compare_spill_counts);
}

static void free_finding(void *data) {
    struct finding *finding = data;
    g_free(finding->evidence);
    g_free(finding->advice);
    g_free(finding);
}

static struct place first_users_place(const struct code_model *model) {
    for (uint32_t i = 0; i <= model->flow->functions[0].last; i++) {
        const struct source_line *line = place_of_user(code_line(model, i));
        if (line && !line->in_library)
            return code_place(model, i);
    }
    return (struct place){0};
}

/* `absence` is the failure for a kernel that has no code. */
static struct code_model *analyse(struct variant_code code, const char *absence) {
    struct code_model *model = code_model_new(&code);
    if (code.code.size)
        code_model_analyse(model, &code, NULL, 0);
    else
        model->failure = g_strdup(absence);
    return model;
}

static struct code_profile *profile_new(struct code_model *model, const char *symbol) {
    struct code_profile *profile = g_new0(struct code_profile, 1);
    profile->model = model;
    profile->symbol = g_strdup(symbol);
    profile->messages = g_array_new(false, false, sizeof(uint32_t));
    profile->spills = g_array_new(false, false, sizeof(struct spill_site));
    profile->findings = g_ptr_array_new_with_free_func(free_finding);
    if (model->failure)
        return profile;
    profile->place = first_users_place(model);
    profile->loops = g_new0(struct profiled_loop, model->flow->loop_count);
    profile->functions = g_new0(struct code_totals, model->flow->function_count);
    count_instructions(profile);
    find_loop_lines(profile);
    list_spills(profile);
    code_findings_add(profile);
    return profile;
}

struct code_profile *code_profile_of_variant(struct modules *modules,
                                             const struct analysed_variant *variant) {
    static const char absence[] =
        "The trace has no binary of this kernel that can be read. A recording keeps "
        "binaries if --collect has `stalls`, as it does by default. Imports have none.";
    struct code_profile *profile = profile_new(
        variant->code ? code_model_share(variant->code) : analyse(modules_find(modules, variant), absence),
        variant->kernel->symbol->mangled);
    profile->id = g_strdup(variant->id);
    profile->name = g_strdup(variant->kernel->symbol->name);
    profile->label = g_strdup(variant->label);
    if (variant->kernel->place_is_body || !place_is_known(&profile->place))
        profile->place = variant->kernel->place;
    return profile;
}

struct place code_body_place(struct zebin *zebin, const char *symbol) {
    const struct kernel_body *body = debug_info_body(zebin_debug_info(zebin), symbol);
    return body ? (struct place){source_name_of_file(NULL, body->file), body->line,
                                 source_name_of_function(NULL, body->function)}
                : (struct place){0};
}

struct code_profile *code_profile_of_kernel(struct zebin *zebin, const char *symbol) {
    struct code_profile *profile =
        profile_new(analyse(variant_code_in(zebin, symbol),
                            "The kernel has no code, or over 32 MiB, which is the limit."),
                    symbol);
    profile->id = g_strdup_printf("%04" PRIx64, trace_symbol_id(symbol) >> 48);
    profile->name = demangle(symbol);
    struct place body = code_body_place(zebin, symbol);
    if (body.file)
        profile->place = body;
    return profile;
}

void code_profile_free(struct code_profile *profile) {
    if (!profile)
        return;
    g_ptr_array_unref(profile->findings);
    g_array_unref(profile->spills);
    g_array_unref(profile->messages);
    g_free(profile->functions);
    g_free(profile->loops);
    code_model_free(profile->model);
    g_free(profile->label);
    g_free(profile->symbol);
    g_free(profile->name);
    g_free(profile->id);
    g_free(profile);
}

char *profiled_loop_text(const struct code_profile *profile, const struct profiled_loop *loop) {
    const struct iga_instruction *instructions = profile->model->instructions;
    g_autofree char *first = place_text(&loop->place);
    if (!loop->place.file)
        return g_strdup_printf("0x%x-0x%x", instructions[loop->loop->first].offset,
                               instructions[loop->loop->last].offset);
    return loop->last_line > loop->place.line ? g_strdup_printf("%s-%u", first, loop->last_line)
                                              : g_steal_pointer(&first);
}
