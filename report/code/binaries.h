/* Takes kernel binaries out of a trace, for ocloc, IGA and llvm-dwarfdump. One thread. */
#pragma once

#include "report/model/analysis.h"

/* Writes each module that holds a selected kernel into `directory`, which is created, as HASH.zebin, with
 * HASH.debug.elf where the driver gave one, and kernels.tsv, which says where each kernel is. */
bool binaries_export(const struct analysis *analysis, const char *directory, GError **error);
