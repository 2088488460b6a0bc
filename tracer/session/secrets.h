/* Keeps passwords, keys and tokens in a command line out of traces and reports. Any thread. */
#pragma once

#include <stddef.h>

/* Joins the NUL-separated `words` with spaces into `line`, which is cut to fit and ends with a NUL. It puts
 * *** for each value that is named as a secret, and for each password in a URL. */
void secrets_mask(const char *words, size_t words_bytes, char *line, size_t line_bytes);
