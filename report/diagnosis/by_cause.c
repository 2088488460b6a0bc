#include "report/diagnosis/by_cause.h"

#include "report/code/causes.h"
#include "report/diagnosis/advice.h"
#include "report/reduce/validity.h"

#include <math.h>

/* These bound the time of a report on a program with very many kernels or binaries. */
#define KERNELS_MAX 50
#define VARIANTS_MAX 4
/* The views need not analyse the same code again, as long as it has no more instructions than this. */
#define KEPT_INSTRUCTIONS_MAX 250000
/* A cause with less of a kernel's stalls is not worth naming as a finding's place. */
#define MIN_CAUSE_SHARE 0.02

#define KIND(name) (1u << KIND_##name)
#define GLOBAL_KINDS (KIND(LOAD) | KIND(STORE) | KIND(ATOMIC) | KIND(PREFETCH) | KIND(SAMPLER))
#define SLM_KINDS (KIND(SLM_LOAD) | KIND(SLM_STORE) | KIND(SLM_ATOMIC))
#define SPILL_KINDS (KIND(SPILL_RELOAD) | KIND(SPILL_STORE))
#define EMULATION_KINDS (KIND(DIVISION) | KIND(FP64_EMULATION))
#define ARITHMETIC_KINDS (KIND(CHAIN) | KIND(MATH) | KIND(XMX) | EMULATION_KINDS)
#define MEMORY_KINDS (GLOBAL_KINDS | SLM_KINDS | SPILL_KINDS | KIND(ARGUMENT_LOAD) | KIND(FENCE))

/* It is a cause that no longer needs its binary. */
struct kernel_cause {
    enum code_kind kind;
    uint64_t samples, queued; /* The second are its SendStall samples. */
    struct place place;
    char *where, *description;
    const char *advice;
};

struct cause_reader {
    struct modules *modules;
    GPtrArray *kept; /* It has the models that the variants point to, and belongs to the analysis. */
    size_t kept_instructions;
    unsigned kernels_left;
    const struct analysed_kernel *kernel;
    GArray *causes; /* It has the kernel's `struct kernel_cause`s, and is empty if they are not known. */
    uint64_t samples, stalled;
    struct place deepest_spill;
};

static void clear_cause(void *cause) {
    g_free(((struct kernel_cause *)cause)->where);
    g_free(((struct kernel_cause *)cause)->description);
}

struct cause_reader *cause_reader_new(const struct analysis *analysis) {
    struct cause_reader *reader = g_new0(struct cause_reader, 1);
    const struct selection *selection = traces_selection(analysis->traces);
    reader->modules = modules_new(analysis->traces);
    reader->kept = g_ptr_array_new_with_free_func((GDestroyNotify)code_model_free);
    g_ptr_array_add(analysis->lists, reader->kept);
    /* A live view reads only the trace's end, again and again, and shows no findings. */
    reader->kernels_left = selection && selection->tail_bytes ? 0 : KERNELS_MAX;
    reader->causes = g_array_new(false, false, sizeof(struct kernel_cause));
    g_array_set_clear_func(reader->causes, clear_cause);
    return reader;
}

void cause_reader_free(struct cause_reader *reader) {
    g_array_unref(reader->causes);
    modules_free(reader->modules);
    g_free(reader);
}

static const char *advice_on_access(const struct instruction_facts *facts, const struct stall_cause *cause) {
    if (facts->space == SPACE_PRIVATE)
        return "Make private arrays small, and index them by constants, so that they stay in registers.";
    if (facts->pattern == ACCESS_STRIDED)
        return "Let neighbouring work-items use neighbouring addresses: swap the indices, or use a structure "
               "of arrays.";
    if (cause->kind == KIND_LOAD && cause->link_count && cause->chain[0].relation == LINK_ADDRESS)
        return "Load the index an iteration ahead, follow several chains at once, or store the data in its "
               "order of use.";
    return cause->kind == KIND_STORE ? "Store less often, and more at once, with a vector type."
                                     : LOAD_EARLIER;
}

static const char *advice_on(const struct code_model *model, const struct stall_cause *cause) {
    const struct instruction_facts *facts = &model->facts[cause->instruction];
    switch (cause->kind) {
    case KIND_LOAD:
    case KIND_STORE:
        return advice_on_access(facts, cause);
    case KIND_ATOMIC:
    case KIND_SLM_ATOMIC:
        return "Send fewer atomics: add up values in each work-item or group first, or spread them over more "
               "counters.";
    case KIND_SLM_LOAD:
    case KIND_SLM_STORE:
        return facts->pattern == ACCESS_STRIDED
                   ? "Pad each row of the local array by one element, or let neighbouring work-items use "
                     "neighbouring words."
                   : "Keep values from SLM in registers, and use each several times.";
    case KIND_SPILL_RELOAD:
    case KIND_SPILL_STORE:
        return "Remove the spills first: keep fewer values live there.";
    case KIND_ARGUMENT_LOAD:
        return "Threads are so short that starting them dominates. Give each work-item more work.";
    case KIND_FENCE:
        return "Use fewer fences, a weaker memory order, or a narrower scope.";
    case KIND_XMX:
        return "Interleave the products of several independent tiles of sums.";
    case KIND_MATH:
        return "Call the function less often, or interleave independent calls.";
    case KIND_DIVISION:
        return facts->emulates == EMULATES_DIVISION_32 || facts->emulates == EMULATES_DIVISION_64
                   ? "Divide by a constant, use narrower or unsigned operands, or step the quotient and "
                     "remainder along."
                   : "Multiply by a reciprocal that is computed once.";
    case KIND_FP64_EMULATION:
        return "Use float where its precision is enough.";
    case KIND_CHAIN:
        return "Break the chain of dependent operations: use several accumulators, or unroll.";
    default:
        return NULL;
    }
}

static void keep_cause(struct cause_reader *reader, const struct code_model *model,
                       const struct stall_cause *cause) {
    reader->stalled += cause->samples;
    if (cause->instruction == FLOW_NONE)
        return;
    struct kernel_cause kept = {cause->kind,
                                cause->samples,
                                cause->stalls.of[STALL_SEND],
                                cause->place,
                                code_where(model, cause->instruction),
                                g_strdup(cause->description),
                                advice_on(model, cause)};
    if (cause->line && cause->line->in_library)
        kept.place =
            cause->after ? (struct place){cause->after->file, cause->after->line} : (struct place){0};
    if (cause->after) {
        g_autofree char *header = kept.where, *after = place_text(&kept.place);
        kept.where = g_strdup_printf("%s, after %s", header, after);
    }
    g_array_append_val(reader->causes, kept);
}

static void find_deepest_spill(struct cause_reader *reader, const struct code_model *model) {
    uint32_t deepest = FLOW_NONE;
    for (uint32_t i = 0; i < model->count; i++)
        if (model->instructions[i].operation == OP_SEND && model->facts[i].space == SPACE_SPILL &&
            (deepest == FLOW_NONE || code_loop_depth(model, i) > code_loop_depth(model, deepest)))
            deepest = i;
    if (deepest != FLOW_NONE && !reader->deepest_spill.file)
        reader->deepest_spill = code_place(model, deepest);
}

static void read_variant(struct cause_reader *reader, struct analysed_variant *variant) {
    bool spills = variant->properties.spill_bytes && variant->properties.spill_bytes != TRACE_UNKNOWN;
    if (!variant->properties.binary_hash || !(variant->site_count || spills) || iga_failure())
        return;
    struct variant_code code = modules_find(reader->modules, variant);
    struct code_model *model = code_model_new(&code);
    if (code.code.size)
        code_model_analyse(model, &code, variant->sites, variant->site_count);
    if (model->count) {
        g_autoptr(GArray) causes = causes_find(model, variant->sites, variant->site_count, NULL);
        for (unsigned i = 0; i < causes->len; i++)
            keep_cause(reader, model, &g_array_index(causes, struct stall_cause, i));
        for (size_t i = 0; i < variant->site_count; i++)
            reader->samples += stall_counts_total(&variant->sites[i].counts);
        find_deepest_spill(reader, model);
        if ((reader->kept_instructions += model->count) <= KEPT_INSTRUCTIONS_MAX)
            g_ptr_array_add(reader->kept, variant->code = code_model_share(model));
    }
    code_model_free(model);
}

static void read_kernel(struct cause_reader *reader, const struct facts *facts) {
    const struct analysed_kernel *kernel = facts->kernel;
    reader->kernel = kernel;
    reader->samples = reader->stalled = 0;
    reader->deepest_spill = (struct place){0};
    g_array_set_size(reader->causes, 0);
    if (!reader->kernels_left)
        return;
    reader->kernels_left--;
    for (unsigned i = 0; i < MIN(kernel->variants->len, VARIANTS_MAX); i++)
        read_variant(reader, kernel->variants->pdata[i]);
    bool has_enough = facts->inputs & INPUT_REASONS && g_strcmp0(facts->reason_basis, "stall samples") == 0;
    if (!has_enough ||
        !validity_covers_most((double)reader->samples / stall_counts_total(&kernel->stats.stalls)))
        g_array_set_size(reader->causes, 0);
}

static const struct kernel_cause *largest_of(const struct cause_reader *reader, unsigned kinds,
                                             uint64_t *samples) {
    const struct kernel_cause *largest = NULL;
    *samples = 0;
    for (unsigned i = 0; i < reader->causes->len; i++) {
        const struct kernel_cause *cause = &g_array_index(reader->causes, struct kernel_cause, i);
        if (!(kinds >> cause->kind & 1))
            continue;
        *samples += cause->samples;
        largest = largest && largest->samples >= cause->samples ? largest : cause;
    }
    return largest;
}

/* Advice is for one kind of cause, so only the causes of that kind make its gain. But messages that fill the
 * queue to memory hold up all the others too. Spills have a finding of their own. */
static uint64_t samples_like(const struct cause_reader *reader, const struct kernel_cause *largest) {
    uint64_t samples = 0;
    for (unsigned i = 0; i < reader->causes->len && !(SPILL_KINDS >> largest->kind & 1); i++) {
        const struct kernel_cause *cause = &g_array_index(reader->causes, struct kernel_cause, i);
        if (cause->kind == largest->kind)
            samples += cause->samples;
        else if (2 * largest->queued > largest->samples && !(SPILL_KINDS >> cause->kind & 1))
            samples += cause->queued;
    }
    return samples;
}

/* These are the kinds of cause that each finding may be about. */
static const struct finding_causes {
    const char *rule, *resource;
    unsigned kinds;
    bool give_gain, give_advice;
} finding_causes[] = {
    {"latency-bound", "memory", MEMORY_KINDS | KIND(XMX), true, true},
    {"latency-bound", "arithmetic", ARITHMETIC_KINDS, true, true},
    {"stalled", "memory", MEMORY_KINDS | KIND(XMX), true, true},
    {"stalled", "arithmetic", ARITHMETIC_KINDS, true, true},
    {"stalled", "barriers", KIND(BARRIER), true},
    {"stalled", "memory", MEMORY_KINDS | KIND(XMX), true, true},
    {"stalled", "arithmetic", ARITHMETIC_KINDS, true, true},
    {"stalled", "branches", KIND(BRANCH) | KIND(CALL), true},
    {"stalled", "barriers", KIND(BARRIER), true},
    {"stalled", "instruction cache", KIND(FETCH), true},
    {"barrier-bound", NULL, KIND(BARRIER), true},
    {"spills", NULL, SPILL_KINDS, true},
    {"instruction-fetch", NULL, KIND(FETCH), true},
    {"slm-conflicts", NULL, SLM_KINDS},
    {"bandwidth-bound", NULL, GLOBAL_KINDS | SPILL_KINDS},
    {"compute-bound", "XMX", KIND(XMX)},
    {"compute-bound", NULL, KIND(ARITHMETIC) | KIND(CHAIN) | KIND(MATH) | EMULATION_KINDS},
};

static const struct finding_causes *causes_of(const char *rule, const char *resource) {
    for (const struct finding_causes *it = finding_causes; it < finding_causes + G_N_ELEMENTS(finding_causes);
         it++)
        if (g_str_equal(it->rule, rule) && (!it->resource || g_strcmp0(it->resource, resource) == 0))
            return it;
    return NULL;
}

struct cause_verdict cause_reader_explain(struct cause_reader *reader, const struct facts *facts,
                                          const char *rule, struct check_result *verdict) {
    struct cause_verdict result = {NAN};
    const struct finding_causes *about = facts->kernel ? causes_of(rule, verdict->resource) : NULL;
    if (!about)
        return result;
    if (reader->kernel != facts->kernel)
        read_kernel(reader, facts);
    if (about->kinds == SPILL_KINDS && reader->deepest_spill.file)
        verdict->place = reader->deepest_spill;
    uint64_t samples;
    const struct kernel_cause *cause = largest_of(reader, about->kinds, &samples);
    if (cause && about->give_advice)
        samples = samples_like(reader, cause);
    if (reader->causes->len && about->give_gain)
        result.gain_share = fmin((double)samples / reader->samples, facts->waiting_percent / 100);
    if (!cause || cause->samples < MIN_CAUSE_SHARE * reader->stalled)
        return result;
    if (cause->place.file)
        verdict->place = cause->place;
    verdict_say(verdict, "%.0f%% of the stalls come from %s (%s).", 100.0 * cause->samples / reader->stalled,
                cause->where, cause->description);
    if (about->give_advice) {
        result.advice = cause->advice;
        verdict->resource = cause->kind == KIND_XMX ? "XMX" : verdict->resource;
    }
    return result;
}
