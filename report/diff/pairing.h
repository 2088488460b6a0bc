/* Which kernel of one run is which kernel of the other. A name does not settle that where it holds a number
 * that the compiler gave it, as `main{#2}` does: one new lambda renumbers those after it. */
#pragma once

#include "report/diff/change.h"
#include "report/model/passes.h"

enum pairing_basis {
    PAIRED_NOT, /* it was added or removed, or its counterpart is unsure */
    PAIRED_BY_NAME,
    PAIRED_BY_CODE,
    PAIRED_BY_PLACE,
    PAIRED_BY_SIZES,
    PAIRED_BY_ORDER,
    PAIRING_BASIS_COUNT,
};
/* "name", "code" and so on; NULL for PAIRED_NOT. */
extern const char *const pairing_basis_names[PAIRING_BASIS_COUNT];

struct kernel_pair {
    const struct analysed_kernel *kernels[SIDE_COUNT]; /* one may be NULL */
    enum pairing_basis basis;
    /* Kernels that may be each other's counterparts have the same number here, from 1 on. Others have 0. */
    unsigned unsure_group;
};

/* Returns a struct kernel_pair for every kernel that a pass has: those of the second run by time, and then
 * the rest of the first. */
GArray *pairing_find(const struct passes *const runs[SIDE_COUNT]);

/* Returns the name or label with `*` for each of the compiler's numbers. Free it with g_free(). */
char *pairing_unnumbered(const char *name);
