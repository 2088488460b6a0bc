/* Finds a variant's code and lines among the binaries of a trace, and keeps the modules that kernels share.
 * One thread. */
#pragma once

#include "report/code/lines.h"
#include "report/code/zebin.h"
#include "report/model/analysis.h"

struct modules;

struct variant_code {
    struct trace_bytes code; /* empty if the trace lacks it; valid until the next call */
    uint32_t ip_version;
    struct line_table *lines;  /* the caller's; NULL without debug info */
    struct zebin *zebin;       /* has the code, and is valid as long as that */
    struct zebin *debug_zebin; /* has the lines, or is NULL */
    const char *symbol;
};

/* Finds a kernel in a binary that belongs to no trace. */
struct variant_code variant_code_in(struct zebin *zebin, const char *symbol);

struct modules *modules_new(struct traces *traces);
void modules_free(struct modules *modules);

struct variant_code modules_find(struct modules *modules, const struct analysed_variant *variant);
