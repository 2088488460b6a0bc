/* Opens a file as UTF-8 bytes, whether it is compressed with gzip or not. One thread. */
#pragma once

#include <gio/gio.h>
#include <stdbool.h>

#define INPUT_HEAD_BYTES (64u << 10)

/* The stream's buffer holds the start of the file, up to INPUT_HEAD_BYTES. */
GBufferedInputStream *input_open(const char *path, GError **error);
