#include "tracer/kernels/variants.h"

#include "tracer/kernels/launch_labels.h"
#include "tracer/kernels/state.h"
#include "tracer/kernels/traits.h"
#include "tracer/writer/trace.h"

/* Leaves ids for the shapes that these kernels need. */
#define VARIANTS_MAX (TRACE_ID_MAX / 4)

static void set_filter(struct kernel_filter *filter, const char *option, const char *text) {
    char error[128];
    if (!text || !*text)
        return;
    filter->set = pattern_compile(&filter->pattern, text, error, sizeof error);
    if (!filter->set)
        trace_warn("%s '%s' is ignored: it is %s.\n  give an extended regular expression, or a kernel's "
                   "label, FILE:LINE or @id",
                   option, text, error);
}

void variants_set_filters(const char *kernel_pattern, const char *exclude_pattern) {
    set_filter(&kernels_inherited.wanted, "--kernel", kernel_pattern);
    set_filter(&kernels_inherited.unwanted, "--exclude", exclude_pattern);
}

bool variants_filters_need_code(void) {
    return (kernels_inherited.wanted.set && pattern_is_variant_id(&kernels_inherited.wanted.pattern)) ||
           (kernels_inherited.unwanted.set && pattern_is_variant_id(&kernels_inherited.unwanted.pattern));
}

/* A kernel without a body has the place of its first launch, which only the reader can work out. */
static bool cannot_decide(struct kernel_filter *filter, const char *option, const struct kernel *kernel) {
    if (kernel->file || !pattern_is_place(&filter->pattern))
        return false;
    if (!atomic_exchange(&filter->has_warned, true))
        trace_warn("%s %s cannot be applied to kernels without debug information, so they are all recorded.\n"
                   "  build the kernels with -g, or give that option to `zeprof report`",
                   option, filter->pattern.text);
    return true;
}

bool variants_measure(const char *symbol, uint64_t code_hash, const struct kernel_body *body) {
    struct kernel_filter *wanted = &kernels_inherited.wanted, *unwanted = &kernels_inherited.unwanted;
    const struct launch_label *label = launch_labels_current();
    const struct kernel kernel = {.symbol = symbol,
                                  .code_hash = code_hash,
                                  .file = body ? body->file : NULL,
                                  .line = body ? body->line : 0,
                                  .label = label ? label->text : NULL};
    bool is_wanted = !wanted->set || kernel_matches(&wanted->pattern, &kernel) ||
                     cannot_decide(wanted, "--kernel", &kernel);
    return is_wanted && (!unwanted->set || cannot_decide(unwanted, "--exclude", &kernel) ||
                         !kernel_matches(&unwanted->pattern, &kernel));
}

/* Takes over `candidate`. */
static struct variant *find_or_add(struct variant *candidate, bool *added) {
    size_t key_bytes = sizeof candidate->code_hash + strlen(candidate->symbol);
    struct variant *variant;
    HASH_FIND(hh, kernels_state.variants, &candidate->code_hash, key_bytes, variant);
    if (!variant && HASH_COUNT(kernels_state.variants) < VARIANTS_MAX) {
        HASH_ADD_KEYPTR(hh, kernels_state.variants, &candidate->code_hash, key_bytes, candidate);
        *added = candidate->hh.tbl != NULL;
    }
    if (!*added) {
        free(candidate);
        return variant;
    }
    candidate->kernel.id = HASH_COUNT(kernels_state.variants);
    return candidate;
}

/* The kernel's texts follow one another at the end of the variant. */
static struct variant *variant_new(const struct trace_kernel *facts, const struct kernel_body *body) {
    const struct launch_label *label = launch_labels_current();
    const char *file = body ? body->file : "", *label_text = label ? label->text : "";
    struct variant *variant =
        calloc(1, sizeof *variant + strlen(facts->symbol) + strlen(file) + strlen(label_text) + 3);
    if (!variant)
        return NULL;
    char *own_file = stpcpy(variant->symbol, facts->symbol) + 1, *own_label = stpcpy(own_file, file) + 1;
    stpcpy(own_label, label_text);
    variant->code_hash = facts->code_hash;
    variant->has_place = body;
    variant->kernel = (struct kernel){.symbol = variant->symbol,
                                      .code_hash = facts->code_hash,
                                      .file = body ? own_file : NULL,
                                      .line = body ? body->line : 0,
                                      .label = label ? own_label : NULL,
                                      .measured = true};
    return variant;
}

struct variant *variant_intern(const struct trace_kernel *facts, unsigned traits,
                               const struct kernel_body *body) {
    struct variant *variant = variant_new(facts, body);
    if (!variant)
        return NULL;
    variant->prints = !(traits & TRAIT_SILENT);
    variant->polls = traits & TRAIT_POLLS;

    bool added = false;
    pthread_mutex_lock(&kernels_state.variants_lock);
    variant = find_or_add(variant, &added);
    if (variant && (added || (facts->binary_hash && !variant->has_binary))) {
        struct trace_kernel definition = *facts;
        definition.id = variant->kernel.id;
        trace_define_kernel(&definition);
        variant->has_binary = facts->binary_hash != 0;
    }
    pthread_mutex_unlock(&kernels_state.variants_lock);
    if (added && body)
        trace_define_kernel_place(&(struct trace_kernel_place){.kernel = variant->kernel.id,
                                                               .file = body->file,
                                                               .line = body->line,
                                                               .function = body->function});
    return variant;
}

void kernels_set_stack_source(uint32_t (*take_stack)(void)) {
    kernels_inherited.take_stack = take_stack;
}

void variant_define_place(struct variant *variant) {
    uint32_t (*take_stack)(void) = kernels_inherited.take_stack;
    uint32_t stack = take_stack && !atomic_exchange(&variant->has_place, true) ? take_stack() : 0;
    if (stack)
        trace_define_kernel_place(&(struct trace_kernel_place){.kernel = variant->kernel.id, .stack = stack});
}
