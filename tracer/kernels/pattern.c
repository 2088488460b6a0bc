#include "tracer/format/demangle.h"
#include "tracer/format/symbol.h"
#include "tracer/kernels/kernels.h"

#include <stdlib.h>

bool kernel_matches(const struct name_pattern *pattern, const char *symbol, uint64_t code_hash) {
    if (pattern_is_id(pattern))
        return pattern_matches_id(pattern, trace_symbol_id(symbol), code_hash);
    char *demangled = demangle_symbol(symbol);
    const char *name = demangled ? demangled : symbol;
    bool matches = pattern_matches_kernel(pattern, name) || pattern_could_be_label(pattern, name, NULL);
    free(demangled);
    return matches;
}
