#include "tracer/format/demangle.h"
#include "tracer/format/symbol.h"
#include "tracer/kernels/kernels.h"

#include <stdlib.h>

bool kernel_matches(const struct name_pattern *pattern, const struct kernel *kernel) {
    if (pattern_is_id(pattern))
        return pattern_matches_id(pattern, trace_symbol_id(kernel->symbol), kernel->code_hash);
    char *demangled = demangle_symbol(kernel->symbol);
    const char *name = demangled ? demangled : kernel->symbol;
    bool matches = pattern_matches_kernel(pattern, name) || pattern_could_be_label(pattern, name, NULL) ||
                   pattern_matches_place(pattern, kernel->file, kernel->line) ||
                   (kernel->label && (pattern_matches_label(pattern, kernel->label) ||
                                      pattern_could_be_label(pattern, name, kernel->label)));
    free(demangled);
    return matches;
}
