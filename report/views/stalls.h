/* `zeprof stalls` in each format, and what other views borrow from it. One thread. */
#pragma once

#include "report/code/listing.h"

#include <jansson.h>
#include <stdio.h>

struct stalls_options {
    struct listing_options listing;
    unsigned top; /* kernels, and rows of each text table; 0 is the format's default */
};

/* It names the source files whose text it shows. */
void stalls_text(FILE *out, const struct analysis *analysis, const struct stalls_options *options);

/* It adds the source files that it reads to `source_files`, a set that frees its strings. */
void stalls_json(FILE *out, const struct analysis *analysis, const struct stalls_options *options,
                 GHashTable *source_files);

/* It has no source text. */
void stalls_csv(FILE *out, const struct analysis *analysis, const struct stalls_options *options);

/* One element of "kernels", which docs/commands/stalls.md describes. A new reference. */
json_t *json_of_listing(const struct analysis *analysis, const struct listing *listing);
