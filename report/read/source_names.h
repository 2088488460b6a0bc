/* The names of files and functions from a kernel's debug information, as places have them. Any thread may
 * call these functions. Each result lives as long as `traces`, or as the process if that is NULL. */
#pragma once

#include "report/read/traces.h"

/* An absolute path loses its "." and "..". */
const char *source_name_of_file(struct traces *traces, const char *path);

/* Returns NULL for an empty symbol. */
const char *source_name_of_function(struct traces *traces, const char *symbol);
