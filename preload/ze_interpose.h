/* Level Zero functions that libzeprof.so stands in for. Any thread. */
#pragma once

#include "preload/interpose.h"

/* What is to answer a dlsym() for `name` in a library's handle. */
lookup_function *ze_interpose_route_lookup(const char *name);
