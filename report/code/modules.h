/* Finds a variant's code and lines among the binaries of a trace, and keeps the modules that kernels share.
 * One thread. */
#pragma once

#include "report/code/lines.h"
#include "report/model/analysis.h"

struct modules;

struct variant_code {
    struct trace_bytes code; /* empty if the trace lacks it; valid until the next call */
    uint32_t ip_version;
    struct line_table *lines; /* the caller's; NULL without debug info */
};

struct modules *modules_new(struct traces *traces);
void modules_free(struct modules *modules);

struct variant_code modules_find(struct modules *modules, const struct analysed_variant *variant);
