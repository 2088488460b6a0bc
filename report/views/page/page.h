/* The report as one HTML file that needs no network. One thread. */
#pragma once

#include "report/model/analysis.h"

#include <stdio.h>

struct page_options {
    const char *source_directory; /* or NULL */
    bool without_sources;
};

/* Adds the path of each source file that the page quotes to `source_files`, as a string for g_free(): the
 * caller tells the user, who may be about to pass the page on. */
bool page_write(FILE *out, const struct analysis *analysis, const struct page_options *options,
                GPtrArray *source_files, GError **error);
