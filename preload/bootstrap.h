/* Gets into Level Zero. SYCL and Python open the loader with dlopen(), so its functions cannot be interposed.
 * But while the loader starts, it looks up a table in its tracing layer, and dlsym() can be. Any thread. */
#pragma once

#include "preload/interpose.h"

/* For dlsym.S: returns the function that is to answer. */
lookup_function *bootstrap_route_lookup(void *handle, const char *name);
