#include "report/assemble/assemble.h"
#include "report/assemble/labels.h"

#include <inttypes.h>
#include <string.h>

#define KERNEL_ID_DIGITS 4
#define VARIANT_ID_DIGITS 2
#define JOINED_MAX_BYTES 40
#define COMMON_MIN_BYTES 4

/* How many leading hex digits tell two hashes apart. */
static int digits_between(uint64_t a, uint64_t b) {
    return a == b ? 0 : __builtin_clzll(a ^ b) / 4 + 1;
}

static char *leading_digits(uint64_t hash, int digits) {
    return g_strdup_printf("%0*" PRIx64, digits, hash >> (64 - 4 * digits));
}

static bool variants_differ(const struct analysed_kernel *kernel, size_t offset) {
    const uint64_t *first = NULL;
    EACH (const struct analysed_variant, variant, kernel->variants) {
        const uint64_t *value = (const uint64_t *)((const char *)&variant->properties + offset);
        if (first && *first != *value)
            return true;
        first = value;
    }
    return false;
}

/* For each variant, what sets it apart from the others. */
static GPtrArray *variant_traits(const struct analysed_kernel *kernel) {
    GPtrArray *traits = g_ptr_array_new_with_free_func(g_free);
    bool simd = variants_differ(kernel, offsetof(struct trace_kernel, simd));
    bool registers = variants_differ(kernel, offsetof(struct trace_kernel, registers));
    bool spills = variants_differ(kernel, offsetof(struct trace_kernel, spill_bytes));
    bool slm = variants_differ(kernel, offsetof(struct trace_kernel, slm_bytes));
    EACH (const struct analysed_variant, variant, kernel->variants) {
        const struct trace_kernel *it = &variant->properties;
        GString *text = g_string_new(NULL);
        if (simd && it->simd != TRACE_UNKNOWN)
            g_string_append_printf(text, ", SIMD%" PRIu64, it->simd);
        if (registers && it->registers != TRACE_UNKNOWN)
            g_string_append_printf(text, ", %" PRIu64 " regs", it->registers);
        if (spills && it->spill_bytes && it->spill_bytes != TRACE_UNKNOWN)
            g_string_append(text, ", spills");
        if (slm && it->slm_bytes != TRACE_UNKNOWN)
            g_string_append_printf(text, ", %" PRIu64 " B SLM", it->slm_bytes);
        g_ptr_array_add(traits, g_string_free(g_string_erase(text, 0, text->len > 0), false));
    }
    return traits;
}

/* The variants are ordered by their hash. */
static void name_variants(struct analysed_kernel *kernel) {
    struct analysed_variant **variants = (struct analysed_variant **)kernel->variants->pdata;
    unsigned count = kernel->variants->len;
    int digits = VARIANT_ID_DIGITS;
    for (unsigned i = 1; i < count; i++)
        digits = MAX(
            digits, digits_between(variants[i - 1]->properties.code_hash, variants[i]->properties.code_hash));
    g_autoptr(GPtrArray) traits = variant_traits(kernel);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool distinct = true;
    EACH (char, trait, traits)
        distinct &= g_hash_table_add(seen, trait);
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *suffix = leading_digits(variants[i]->properties.code_hash, digits);
        variants[i]->id = count == 1 ? g_strdup(kernel->id) : g_strconcat(kernel->id, ".", suffix, NULL);
        variants[i]->label =
            g_strconcat(kernel->label, traits->pdata[i], distinct ? NULL : " .", suffix, NULL);
    }
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Returns what the sorted labels all start with, in whole words, as "Kokkos::View::initialization" of
 * "Kokkos::View::initialization [x]" and others, or NULL if that is too little to stand for them. */
static char *common_words(const GPtrArray *labels) {
    bool has_others = strcmp(labels->pdata[0], TRACE_OTHER_LABELS) == 0;
    const char *first = labels->pdata[has_others], *last = labels->pdata[labels->len - 1];
    size_t length = 0;
    while (first[length] && first[length] == last[length])
        length++;
    while (length && (first[length - 1] & 0x80 || g_ascii_isalnum(first[length - 1])) && first[length])
        length--;
    while (length && strchr(" _-:/[(<", first[length - 1]))
        length--;
    return length >= COMMON_MIN_BYTES ? g_strndup(first, length) : NULL;
}

/* Kokkos labels launches, and one kernel may be launched under several labels. */
static char *given_label(const struct analysed_kernel *kernel) {
    GPtrArray *labels = kernel->given_labels;
    g_ptr_array_sort(labels, compare_texts);
    if (labels->len < 2)
        return labels->len ? g_strdup(labels->pdata[0]) : NULL;
    GString *joined = g_string_new(NULL);
    EACH (const char, label, labels)
        if (strcmp(label, TRACE_OTHER_LABELS) != 0)
            g_string_append_printf(joined, "%s%s", joined->len ? "|" : "", label);
    char *common = joined->len > JOINED_MAX_BYTES ? common_words(labels) : NULL;
    char *all = g_string_free(joined, common != NULL);
    return common ? common : all;
}

void name_kernels(GPtrArray *list) {
    struct analysed_kernel **kernels = (struct analysed_kernel **)list->pdata;
    g_autoptr(GPtrArray) names = g_ptr_array_sized_new(list->len);
    g_autoptr(GPtrArray) given = g_ptr_array_new_full(list->len, g_free);
    EACH (const struct analysed_kernel, kernel, list) {
        g_ptr_array_add(names, (char *)kernel->symbol->name);
        g_ptr_array_add(given, given_label(kernel));
    }
    g_autoptr(GPtrArray) labels = labels_make(names, given);
    for (unsigned i = 0; i < list->len; i++) {
        uint64_t hash = kernels[i]->symbol->hash;
        int before = i ? digits_between(hash, kernels[i - 1]->symbol->hash) : 0;
        int after = i + 1 < list->len ? digits_between(hash, kernels[i + 1]->symbol->hash) : 0;
        kernels[i]->id = leading_digits(hash, MAX(KERNEL_ID_DIGITS, MAX(before, after)));
        kernels[i]->label = g_steal_pointer(&labels->pdata[i]);
        name_variants(kernels[i]);
    }
}
