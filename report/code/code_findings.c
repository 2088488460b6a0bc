#include "report/code/code_findings.h"

#include "report/code/causes.h"
#include "report/common/units.h"

#include <stdlib.h>

#define LARGE_REGISTER_FILE 256
#define SMALL_REGISTER_FILE 128
/* The compiler needs some registers to spare beyond those that are live. */
#define FITS_SMALL_FILE 100
#define CROWDED_SHARE 0.7
#define CACHE_LINE_BYTES 64
/* Lanes that are so far apart use at most an eighth of each cache line, or of SLM's banks. */
#define WIDE_STRIDE_FACTOR 8

/* It stands for the instructions that a rule has matched. */
struct code_matches {
    unsigned count, depth;
    uint32_t deepest; /* It is the first of those that are deepest in loops. */
};

typedef bool instruction_test(const struct code_model *model, uint32_t at);

static void add_finding(struct code_profile *profile, const char *rule, const char *resource, bool certain,
                        uint32_t instruction, char *evidence, const char *advice) {
    struct finding finding = {rule,
                              resource,
                              certain,
                              evidence,
                              g_strdup(advice),
                              .place = code_place(profile->model, instruction),
                              .gain_ns = TRACE_UNKNOWN,
                              .count = TRACE_UNKNOWN};
    g_ptr_array_add(profile->findings, g_memdup2(&finding, sizeof finding));
}

static char *spill_advice(const struct code_model *model) {
    const struct kernel_settings *settings = &model->settings;
    unsigned narrowest = iga_register_bytes(model->ip_version) / 4;
    GString *advice = g_string_new("Keep fewer values live there: unroll less, or split the work");
    if (settings->simd > narrowest)
        g_string_append_printf(advice, ". Or use sub-groups of %u", settings->simd / 2);
    if (settings->registers && settings->registers < LARGE_REGISTER_FILE)
        g_string_append(advice, ". Or ask for 256 registers (grf_size<256>)");
    return g_string_free(g_string_append_c(advice, '.'), false);
}

static void find_spills(struct code_profile *profile) {
    const struct code_model *model = profile->model;
    const struct spill_site *worst = (const struct spill_site *)profile->spills->data;
    bool has_calls = model->settings.has_call_stack;
    /* Functions also save registers on the call stack, however few are live. */
    if (!profile->spills->len ||
        (has_calls && profile->totals.peak_live_registers < CROWDED_SHARE * model->settings.registers))
        return;
    uint32_t deepest = 0, all = profile->totals.mix[MIX_SPILL];
    for (unsigned i = 0; i < profile->spills->len && worst[i].loop_depth == worst->loop_depth; i++)
        deepest += worst[i].loads + worst[i].stores;
    g_autofree char *where = code_where(model, worst->instruction), *advice = spill_advice(model);
    const char *remark = has_calls ? " Some may only save registers around calls." : "";
    char *evidence =
        worst->loop_depth
            ? g_strdup_printf("%s of %s spill instructions are in a loop of depth %u, most at %s.%s",
                              format_count(deepest).text, format_count(all).text, worst->loop_depth, where,
                              remark)
            : g_strdup_printf("The kernel has %s spill instruction%s, none in a loop, and most at %s.%s",
                              format_count(all).text, all == 1 ? "" : "s", where, remark);
    add_finding(profile, "spills", "registers", !has_calls, worst->instruction, evidence, advice);
}

static void find_unused_registers(struct code_profile *profile) {
    unsigned live = profile->totals.peak_live_registers;
    if (profile->model->settings.registers < LARGE_REGISTER_FILE || live > FITS_SMALL_FILE ||
        profile->spills->len)
        return;
    add_finding(profile, "unused-registers", "registers", false, profile->totals.peak,
                g_strdup_printf("The kernel has %u registers, but at most %u are live.",
                                profile->model->settings.registers, live),
                "Try " G_STRINGIFY(SMALL_REGISTER_FILE) " registers, which doubles the threads of each XVE.");
}

static bool is_in_loop(const struct code_model *model, uint32_t at) {
    return code_loop_depth(model, at) > 0;
}

static bool accesses(const struct code_model *model, uint32_t at, enum memory_space space) {
    return code_moves_data(&model->instructions[at]) && model->facts[at].space == space;
}

static bool is_fp64_emulation(const struct code_model *model, uint32_t at) {
    return model->instructions[at].operation == OP_CALL &&
           model->facts[at].emulates >= EMULATES_FP64_DIVISION;
}

static bool is_costly_division(const struct code_model *model, uint32_t at) {
    enum emulation emulates = model->facts[at].emulates;
    return emulates == EMULATES_DIVISION_64 || (emulates == EMULATES_DIVISION_32 && is_in_loop(model, at));
}

static bool is_private(const struct code_model *model, uint32_t at) {
    return accesses(model, at, SPACE_PRIVATE) && !model->instructions[at].message.is_block;
}

static bool is_chase(const struct code_model *model, uint32_t at) {
    uint32_t source = model->facts[at].address_load;
    return accesses(model, at, SPACE_GLOBAL) && model->instructions[at].message.action == MESSAGE_LOAD &&
           source != FLOW_NONE && model->facts[source].space == SPACE_GLOBAL && flow_depth(model->flow, at) &&
           flow_common_depth(model->flow, at, source) == flow_depth(model->flow, at);
}

/* A wide value, such as a structure, takes several messages that together use all of their cache lines. */
static bool is_sparse(const struct code_model *model, uint32_t at) {
    const struct instruction_facts *facts = &model->facts[at];
    int bytes = model->instructions[at].message.bytes;
    return accesses(model, at, SPACE_GLOBAL) && facts->pattern == ACCESS_STRIDED && bytes && bytes <= 8 &&
           (facts->stride_bytes ? abs(facts->stride_bytes) >= WIDE_STRIDE_FACTOR * bytes
                                : is_in_loop(model, at));
}

static bool has_bank_conflicts(const struct code_model *model, uint32_t at) {
    const struct instruction_facts *facts = &model->facts[at];
    int bytes = model->instructions[at].message.bytes;
    return accesses(model, at, SPACE_SLM) && facts->pattern == ACCESS_STRIDED && facts->stride_bytes &&
           facts->stride_bytes % CACHE_LINE_BYTES == 0 &&
           abs(facts->stride_bytes) >= WIDE_STRIDE_FACTOR * bytes;
}

static bool is_narrow(const struct code_model *model, uint32_t at) {
    unsigned bytes = model->instructions[at].message.bytes;
    return accesses(model, at, SPACE_GLOBAL) && model->facts[at].pattern == ACCESS_CONSECUTIVE && bytes &&
           bytes < 4 && is_in_loop(model, at);
}

static bool is_repeated_atomic(const struct code_model *model, uint32_t at) {
    return accesses(model, at, SPACE_GLOBAL) && model->instructions[at].message.action == MESSAGE_ATOMIC &&
           is_in_loop(model, at);
}

static bool is_repeated_call(const struct code_model *model, uint32_t at) {
    return code_kind_of(model, at) == KIND_CALL && model->instructions[at].operation == OP_CALL &&
           is_in_loop(model, at);
}

static const struct code_rule {
    const char *name, *resource;
    bool certain;
    instruction_test *matches;
    const char *consequence, *advice;
} rules[] = {
    {"emulated-fp64", "arithmetic", true, is_fp64_emulation,
     "The GPU has no FP64 unit, so each operation calls a function of hundreds of instructions.",
     "Use float. Check for constants without an f, such as 0.5, and for double math functions."},
    {"private-memory", "memory", true, is_private,
     "A private array or variable lies in memory rather than in registers.",
     "Make private arrays small, and index them by constants, for example by unrolling their loops."},
    {"pointer-chase", "memory", false, is_chase,
     "Its address comes from another load of the same loop, so the two cannot overlap.",
     "Load the index an iteration ahead, follow several chains at once, or store the data in its order of "
     "use."},
    {"strided-access", "memory", false, is_sparse,
     "Neighbouring work-items use addresses that are far apart, so most of each cache line goes unused.",
     "Let neighbouring work-items use neighbouring addresses: swap the indices, or use a structure of "
     "arrays."},
    {"slm-conflicts", "SLM", false, has_bank_conflicts,
     "At that stride the lanes fall on few of SLM's banks, and take turns.",
     "Pad each row of the local array by one element."},
    {"atomics-in-loop", "memory", false, is_repeated_atomic,
     "Each iteration sends an atomic to global memory.",
     "Add up in a register or in SLM, and use one atomic after the loop."},
    {"emulated-division", "arithmetic", true, is_costly_division,
     "The GPU has no instruction that divides integers.",
     "Divide by a constant, use 32-bit or unsigned operands, or step the quotient and remainder along."},
    {"narrow-access", "memory", false, is_narrow, "Each message moves little data.",
     "Let each work-item move 4 to 16 bytes at once, with a vector type."},
    {"calls-in-loop", "calls", false, is_repeated_call,
     "The function was not inlined, and a thread finishes all its loads before each call.",
     "Let the compiler inline it: drop noinline, and avoid recursion and function pointers."},
};

static void apply_rule(struct code_profile *profile, const struct code_rule *rule) {
    const struct code_model *model = profile->model;
    struct code_matches matches = {0};
    for (uint32_t at = 0; at < model->count; at++) {
        const struct iga_instruction *instruction = &model->instructions[at];
        if ((instruction->operation != OP_SEND && instruction->operation != OP_CALL &&
             !model->facts[at].emulates) ||
            model->functions[flow_function_of(model->flow, at)].is_builtin || !rule->matches(model, at))
            continue;
        if (!matches.count++ || code_loop_depth(model, at) > matches.depth) {
            matches.deepest = at;
            matches.depth = code_loop_depth(model, at);
        }
    }
    if (!matches.count)
        return;
    g_autofree char *what = code_describe(model, matches.deepest),
                    *where = code_where(model, matches.deepest);
    GString *evidence = g_string_new(NULL);
    g_string_printf(evidence, "At %s%s: %s. %s", where, matches.depth ? ", in a loop" : "", what,
                    rule->consequence);
    if (matches.count > 1)
        g_string_append_printf(evidence, " The kernel has %s such instructions.",
                               format_count(matches.count).text);
    add_finding(profile, rule->name, rule->resource, rule->certain, matches.deepest,
                g_string_free(evidence, false), rule->advice);
}

void code_findings_add(struct code_profile *profile) {
    find_spills(profile);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        apply_rule(profile, &rules[i]);
    find_unused_registers(profile);
}
