#include "tracer/format/symbol.h"
#include "tracer/kernels/kernels.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* NULL if the symbol is not a C++ one. The loader is C++, and so brings the demangler with it. */
static char *demangle(const char *symbol) {
    char *(*cxa_demangle)(const char *, char *, size_t *, int *) = ze_api_symbol("__cxa_demangle");
    if (!cxa_demangle)
        cxa_demangle = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    int status;
    return cxa_demangle && strncmp(symbol, "_Z", 2) == 0 ? cxa_demangle(symbol, NULL, NULL, &status) : NULL;
}

bool kernel_matches(const struct name_pattern *pattern, const char *symbol, uint64_t code_hash) {
    if (pattern_is_id(pattern))
        return pattern_matches_id(pattern, trace_symbol_id(symbol), code_hash);
    char *demangled = demangle(symbol);
    bool matches = pattern_matches_name(pattern, demangled ? trace_symbol_name(demangled) : symbol);
    free(demangled);
    return matches;
}
