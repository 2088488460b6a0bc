#include "tracer/kernels/traits.h"

#include "tracer/format/file.h"
#include "tracer/kernels/polling.h"

#include <stdlib.h>
#include <string.h>

static const char *find(const char *start, const char *end, const char *text) {
    return memmem(start, end - start, text, strlen(text));
}

static void add_traits(struct traits *traits, const char *name, size_t length, unsigned added) {
    struct named_traits *kernels = reallocarray(traits->kernels, traits->count + 1, sizeof *kernels);
    if (!kernels)
        return;
    traits->kernels = kernels;
    kernels[traits->count++] = (struct named_traits){trace_hash(name, length), added};
}

static void add_poller(void *traits, const char *name, size_t length) {
    add_traits(traits, name, length, TRAIT_POLLS);
}

static bool mentions_printf(const char *start, const char *end) {
    return find(start, end, "printf_buffer") || find(start, end, "has_printf_calls");
}

static void read_entry(struct traits *traits, const char *name, const char *end) {
    while (name < end && *name == ' ')
        name++;
    const char *name_end = find(name, end, "\n");
    if (!name_end || !find(name, end, "execution_env:"))
        return;
    if (find(name, end, "has_stack_calls: true"))
        add_traits(traits, name, name_end - name, TRAIT_CALL_STACK);
    else if (!mentions_printf(name, end))
        add_traits(traits, name, name_end - name, TRAIT_SILENT);
}

/* A kernel's entry runs from its name to the next one's. */
void traits_read(struct traits *traits, const uint8_t *binary, size_t size_bytes) {
    static const char entry_start[] = "- name:";
    const char *start = (const char *)binary, *end = start + size_bytes;
    traits->prints |= mentions_printf(start, end);
    for (const char *entry = find(start, end, entry_start), *next; entry; entry = next) {
        entry += strlen(entry_start);
        next = find(entry, end, entry_start);
        read_entry(traits, entry, next ? next : end);
    }
    polling_find_kernels(binary, size_bytes, add_poller, traits);
}

void traits_free(struct traits *traits) {
    free(traits->kernels);
}

unsigned traits_of_kernel(const struct traits *traits, const char *symbol) {
    uint64_t hash = trace_hash(symbol, strlen(symbol));
    unsigned found = traits->prints ? 0 : TRAIT_SILENT;
    for (size_t i = 0; i < traits->count; i++)
        if (traits->kernels[i].name_hash == hash)
            found |= traits->kernels[i].traits;
    return found;
}
