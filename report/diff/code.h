/* How the machine code of a diff's kernels changed. */
#pragma once

#include "report/diff/diff.h"

/* Fills the `code` of the kernels whose binaries both traces have, if Intel's disassembler is there. */
void code_compare(struct diff *diff);
