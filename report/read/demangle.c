#include "report/read/demangle.h"

#include <glib.h>
#include <string.h>

char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/* SYCL names a kernel by the symbol of its type's name. */
#define TYPE_NAME_PREFIX "typeinfo name for "

char *demangle(const char *symbol) {
    int status;
    g_autofree char *name = g_str_has_prefix(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    if (!name)
        return g_strdup(symbol);
    return g_strdup(name + (g_str_has_prefix(name, TYPE_NAME_PREFIX) ? strlen(TYPE_NAME_PREFIX) : 0));
}
