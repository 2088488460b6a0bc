#include "tracer/kernels/variants.h"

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
        trace_warn("%s '%s' is ignored: it is %s.\n  give an extended regular expression, or a kernel's @id",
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

bool variants_measure(const char *symbol, uint64_t code_hash) {
    return (!kernels_inherited.wanted.set ||
            kernel_matches(&kernels_inherited.wanted.pattern, symbol, code_hash)) &&
           !(kernels_inherited.unwanted.set &&
             kernel_matches(&kernels_inherited.unwanted.pattern, symbol, code_hash));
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
    candidate->kernel = (struct kernel){.id = HASH_COUNT(kernels_state.variants),
                                        .symbol = candidate->symbol,
                                        .code_hash = candidate->code_hash,
                                        .measured = true};
    return candidate;
}

struct variant *variant_intern(const struct trace_kernel *facts, unsigned traits) {
    size_t symbol_bytes = strlen(facts->symbol) + 1;
    struct variant *variant = calloc(1, sizeof *variant + symbol_bytes);
    if (!variant)
        return NULL;
    variant->code_hash = facts->code_hash;
    variant->prints = !(traits & TRAIT_SILENT);
    variant->polls = traits & TRAIT_POLLS;
    memcpy(variant->symbol, facts->symbol, symbol_bytes);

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
    return variant;
}
