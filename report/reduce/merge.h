/* The directory that `zeprof merge` makes: one summary, and the binaries of its kernels. */
#pragma once

#include "report/reduce/reduction.h"

/* Whether `directory` is new, is empty, or holds only a summary, which a merge replaces. */
bool merge_check_output(const char *directory, GError **error);

/* `files` are the paths that `reduction` was made from; the binaries lie beside them. Fails if none of them
 * could be read. An older summary stays whole until the new one is. */
bool merge_write(const struct reduction *reduction, const GPtrArray *files, const char *directory,
                 GError **error);
