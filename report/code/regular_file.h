/* Reads files whose names come from a trace, and so may lead anywhere. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The whole file and a NUL, for g_free(). NULL if it cannot be read, is larger than the limit, or is a FIFO
 * or a device, which are never opened. */
char *regular_file_read(const char *path, size_t limit_bytes, size_t *size_bytes, GError **error);
