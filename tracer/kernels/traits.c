#include "tracer/kernels/traits.h"

#include "tracer/trace/file.h"

#include <stdlib.h>
#include <string.h>

static const char *find(const char *start, const char *end, const char *text) {
    return memmem(start, end - start, text, strlen(text));
}

static void add_caller(struct traits *traits, const char *name, const char *end) {
    while (name < end && *name == ' ')
        name++;
    const char *name_end = find(name, end, "\n");
    uint64_t *callers = reallocarray(traits->callers, traits->caller_count + 1, sizeof *callers);
    if (!callers)
        return;
    traits->callers = callers;
    if (name_end)
        callers[traits->caller_count++] = trace_hash(name, name_end - name);
}

/* A kernel's entry runs from its name to the next one's. */
static void find_callers(struct traits *traits, const char *start, const char *end) {
    static const char entry_start[] = "- name:";
    for (const char *entry = find(start, end, entry_start), *next; entry; entry = next) {
        entry += strlen(entry_start);
        next = find(entry, end, entry_start);
        if (find(entry, next ? next : end, "has_stack_calls: true"))
            add_caller(traits, entry, end);
    }
}

void traits_read(struct traits *traits, const uint8_t *binary, size_t size_bytes) {
    const char *start = (const char *)binary, *end = start + size_bytes;
    traits->prints |= find(start, end, "printf_buffer") || find(start, end, "has_printf_calls");
    find_callers(traits, start, end);
}

void traits_free(struct traits *traits) {
    free(traits->callers);
}

bool traits_has_call_stack(const struct traits *traits, const char *symbol) {
    uint64_t hash = trace_hash(symbol, strlen(symbol));
    for (size_t i = 0; i < traits->caller_count; i++)
        if (traits->callers[i] == hash)
            return true;
    return false;
}
