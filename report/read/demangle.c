#include "report/read/demangle.h"

#include "tracer/format/demangle.h"

#include <glib.h>

char *demangle(const char *symbol) {
    char *name = demangle_symbol(symbol);
    return name ? name : g_strdup(symbol);
}
