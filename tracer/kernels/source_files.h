/* Records what a module's source files hold, so that the reader can tell when one has been edited. Only a
 * hash of each goes into the trace. Any thread may call this function. */
#pragma once

#include "tracer/format/debug_info.h"

#include <stdbool.h>

/* `is_built_in` says that the module was compiled with the program or with one of its libraries, so that a
 * file which is newer than all of those is not the one that was compiled. */
void source_files_define(const struct debug_info *info, bool is_built_in);
