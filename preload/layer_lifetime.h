/* Keeps the loader's tracing layer usable until the process has ended. Any thread may call this. */
#pragma once

#include <link.h>

void layer_keep(struct link_map *layer);
