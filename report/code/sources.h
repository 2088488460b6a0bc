/* The text of the source files that debug info names. A trace may be someone else's, so only regular files
 * with the suffix of a programming language are read, and callers tell the user which. One thread. */
#pragma once

#include <stddef.h>

#define SOURCE_MAX_BYTES (16u << 20)
#define SOURCES_MAX_BYTES (256u << 20)
#define SOURCE_LINE_MAX_BYTES 400

struct sources;

/* `directory`, if not NULL, is searched first, for ever shorter ends of each path. */
struct sources *sources_new(const char *directory);
void sources_free(struct sources *sources);

/* The file that stands for `path` on this machine, or NULL. Valid as long as `sources`. */
const char *sources_resolve(struct sources *sources, const char *path);

/* A line as valid UTF-8, with a space for each tab and cut to SOURCE_LINE_MAX_BYTES, for g_free(); or NULL.
 */
char *sources_line(struct sources *sources, const char *path, unsigned line);
