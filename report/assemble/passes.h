/* Analyses each pass of a trace by itself. */
#pragma once

#include "report/model/passes.h"

/* The result must be freed before `traces`. --from and --to count from the start of each pass. */
struct passes *passes_analyse(struct traces *traces, GError **error);
void passes_free(struct passes *passes);
typedef struct passes passes_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(passes_handle, passes_free)
