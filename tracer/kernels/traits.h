/* What no call says about a module's kernels, but the text of its binary's .ze_info section does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct traits {
    bool prints; /* some kernel may call printf */
    size_t caller_count;
    uint64_t *callers; /* the hashes of the names of kernels with a call stack */
};

void traits_read(struct traits *traits, const uint8_t *binary, size_t size_bytes);
void traits_free(struct traits *traits);

/* Whether the kernel calls functions that were not inlined. */
bool traits_has_call_stack(const struct traits *traits, const char *symbol);
