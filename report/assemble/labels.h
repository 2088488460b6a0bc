/* Short names for kernels. Cutting a long C++ name loses what tells it from its siblings, so names are
 * shortened by their structure, and detail comes back only where two would collide. Any thread. */
#pragma once

#include <glib.h>

/* A distinct label for each demangled name, in the same order. */
GPtrArray *labels_make(const GPtrArray *names);

/* A function's name without namespaces, templates and parameters. Free it with g_free(). */
char *label_of_function(const char *name);
