/* Names the formats that people may try to import, but that zeprof does not read. Any thread. */
#pragma once

#include <stddef.h>

/* Takes the start of a file. Returns what the file is and what to do, as a phrase after "is", or NULL. */
const char *foreign_format_of(const char *head, size_t size_bytes);
