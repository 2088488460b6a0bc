#include "tracer/kernels/variants.h"

#include "tracer/kernels/traits.h"
#include "tracer/writer/trace.h"

/* Leaves ids for the shapes that these kernels need. */
#define VARIANTS_MAX (TRACE_ID_MAX / 4)

static struct filter {
    bool set;
    struct name_pattern pattern;
} wanted, unwanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct variant *variants;

static void set_filter(struct filter *filter, const char *option, const char *text) {
    char error[128];
    if (!text || !*text)
        return;
    filter->set = pattern_compile(&filter->pattern, text, error, sizeof error);
    if (!filter->set)
        trace_warn("%s '%s' is ignored: it is %s.\n  give an extended regular expression, or a kernel's @id",
                   option, text, error);
}

void variants_set_filters(const char *kernel_pattern, const char *exclude_pattern) {
    set_filter(&wanted, "--kernel", kernel_pattern);
    set_filter(&unwanted, "--exclude", exclude_pattern);
}

bool variants_filters_need_code(void) {
    return (wanted.set && pattern_is_variant_id(&wanted.pattern)) ||
           (unwanted.set && pattern_is_variant_id(&unwanted.pattern));
}

bool variants_measure(const char *symbol, uint64_t code_hash) {
    return (!wanted.set || kernel_matches(&wanted.pattern, symbol, code_hash)) &&
           !(unwanted.set && kernel_matches(&unwanted.pattern, symbol, code_hash));
}

/* Takes over `candidate`. */
static struct variant *find_or_add(struct variant *candidate, bool *added) {
    size_t key_bytes = sizeof candidate->code_hash + strlen(candidate->symbol);
    struct variant *variant;
    HASH_FIND(hh, variants, &candidate->code_hash, key_bytes, variant);
    if (!variant && HASH_COUNT(variants) < VARIANTS_MAX) {
        HASH_ADD_KEYPTR(hh, variants, &candidate->code_hash, key_bytes, candidate);
        *added = candidate->hh.tbl != NULL;
    }
    if (!*added) {
        free(candidate);
        return variant;
    }
    candidate->kernel = (struct kernel){.id = HASH_COUNT(variants),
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
    pthread_mutex_lock(&lock);
    variant = find_or_add(variant, &added);
    if (variant && (added || (facts->binary_hash && !variant->has_binary))) {
        struct trace_kernel definition = *facts;
        definition.id = variant->kernel.id;
        trace_define_kernel(&definition);
        variant->has_binary = facts->binary_hash != 0;
    }
    pthread_mutex_unlock(&lock);
    return variant;
}

void variants_forget(void) {
    pthread_mutex_init(&lock, NULL);
    variants = NULL;
}
