/* A trace as repeats of one run: each pass that `record --append` added is analysed by itself. It is
 * read-only once made. */
#pragma once

#include "report/model/analysis.h"

struct passes {
    struct analysis *whole; /* of all passes together */
    GPtrArray *each;        /* struct analysis. It has only `whole` for one pass, and for a summary. */
    unsigned count;         /* It exceeds the length of `each` if a summary has pooled the passes. */

    /* This holds the traces of `each`, if there are several. */
    GPtrArray *traces;
};

/* How many passes each analysis of `each` holds. */
static inline unsigned passes_pooled(const struct passes *passes) {
    return passes->count / passes->each->len;
}
