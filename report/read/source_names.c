#include "report/read/source_names.h"

#include "report/read/demangle.h"

#include <limits.h>
#include <string.h>

static const char *intern(struct traces *traces, const char *text) {
    return traces ? traces_intern(traces, text) : g_intern_string(text);
}

const char *source_name_of_file(struct traces *traces, const char *path) {
    g_autofree char *plain = g_path_is_absolute(path) && strlen(path) < PATH_MAX
                                 ? g_canonicalize_filename(path, "/")
                                 : g_strndup(path, PATH_MAX);
    return intern(traces, plain);
}

const char *source_name_of_function(struct traces *traces, const char *symbol) {
    g_autofree char *name = demangle(symbol);
    return *name ? intern(traces, name) : NULL;
}
