/* Opens the binaries that a user names, such as those from ocloc. One thread. */
#pragma once

#include "report/code/zebin.h"

/* Returns whether a path is to be read as a binary rather than as a trace. */
bool code_file_is_meant(const char *path);

/* Returns the file's `struct zebin`s, of which there are several if it was compiled for several GPUs. NULL
 * with a whole sentence in `error` if any part of it is damaged, or if it has no kernel. */
GPtrArray *code_file_open(const char *path, GError **error);
