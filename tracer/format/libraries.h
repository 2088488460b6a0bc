/* Which files are not the user's: those of the GPU runtimes, the system, Python's installed packages, and
 * frameworks such as Kokkos, oneDPL and PyTorch. Any thread may call these functions. */
#pragma once

#include <stdbool.h>

bool library_has_source(const char *path);

/* An object is a program or a shared library. */
bool library_has_object(const char *path);
