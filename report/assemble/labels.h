/* Short, distinct names for kernels. A label starts as the kernel's operation, and gains the words of the
 * full name that tell it from the kernels that share that operation. Any thread may call these functions. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns a distinct label for each demangled name, in the same order. `given` is NULL, or has for each name
 * the label that the program gave that kernel, or NULL. */
GPtrArray *labels_make(const GPtrArray *names, const GPtrArray *given);

/* Returns whether a label from Kokkos is one that somebody wrote. Without one, Kokkos passes the name of the
 * functor's type, which says no more than the kernel's own name. */
bool label_is_written(const char *label);
