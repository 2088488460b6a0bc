/* What no call says about a module's kernels, but its binary does: in the text of its .ze_info section, or in
 * its SPIR-V. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum kernel_trait {
    TRAIT_CALL_STACK = 1, /* it calls functions that were not inlined */
    TRAIT_SILENT = 2,     /* it cannot call printf, whatever else its module does */
    TRAIT_POLLS = 4,      /* it may wait for another kernel */
};

struct traits {
    bool prints; /* some kernel may call printf */
    size_t count;
    struct named_traits {
        uint64_t name_hash;
        unsigned traits;
    } * kernels;
};

void traits_read(struct traits *traits, const uint8_t *binary, size_t size_bytes);
void traits_free(struct traits *traits);

/* Returns bits of enum kernel_trait. */
unsigned traits_of_kernel(const struct traits *traits, const char *symbol);
