#include "tracer/format/symbol.h"
#include "tracer/kernels/kernels.h"

#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* SYCL names a kernel after a type, through the symbol of that type's name. */
#define TYPE_NAME_PREFIX "typeinfo name for "

bool kernel_pattern_compile(struct kernel_pattern *pattern, const char *text, char *error,
                            size_t error_bytes) {
    *pattern = (struct kernel_pattern){0};
    if (text[0] != '@') {
        int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
        if (code != 0)
            regerror(code, &pattern->regex, error, error_bytes);
        return code == 0;
    }
    size_t digits = strspn(text + 1, "0123456789abcdefABCDEF");
    if (digits == 0 || digits >= sizeof pattern->id_digits || text[1 + digits] != '\0') {
        snprintf(error, error_bytes, "a kernel's id is @ and up to 16 hexadecimal digits");
        return false;
    }
    for (size_t i = 0; i < digits; i++)
        pattern->id_digits[i] = (char)tolower(text[1 + i]);
    return true;
}

/* NULL if the symbol is not a C++ one. The loader is C++, and so brings the demangler with it. */
static char *demangle(const char *symbol) {
    char *(*cxa_demangle)(const char *, char *, size_t *, int *) = ze_api_symbol("__cxa_demangle");
    if (!cxa_demangle)
        cxa_demangle = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    int status;
    return cxa_demangle && strncmp(symbol, "_Z", 2) == 0 ? cxa_demangle(symbol, NULL, NULL, &status) : NULL;
}

bool kernel_pattern_matches(const struct kernel_pattern *pattern, const char *symbol) {
    if (pattern->id_digits[0]) {
        char id[sizeof pattern->id_digits];
        snprintf(id, sizeof id, "%016" PRIx64, trace_symbol_id(symbol));
        return strncmp(id, pattern->id_digits, strlen(pattern->id_digits)) == 0;
    }
    char *demangled = demangle(symbol);
    const char *name = demangled ? demangled : symbol;
    if (strncmp(name, TYPE_NAME_PREFIX, strlen(TYPE_NAME_PREFIX)) == 0)
        name += strlen(TYPE_NAME_PREFIX);
    bool matches = regexec(&pattern->regex, name, 0, NULL, 0) == 0;
    free(demangled);
    return matches;
}

void kernel_pattern_free(struct kernel_pattern *pattern) {
    if (!pattern->id_digits[0])
        regfree(&pattern->regex);
}
