/* The text of the source files that debug info names. A trace may be someone else's, so only regular files
 * with the suffix of a programming language are read, and callers tell the user which. One thread. */
#pragma once

#include "report/model/analysis.h"

#define SOURCE_MAX_BYTES (16u << 20)
#define SOURCES_MAX_BYTES (256u << 20)
#define SOURCE_LINE_MAX_BYTES 400

struct sources;

/* What is known of the files that the code was built from. */
struct source_history {
    const GPtrArray *digests; /* It has struct source_digest, and may be NULL. */
    /* A file without a digest counts as edited if it changed after this time, since 1970, unless that is 0.
     */
    int64_t built_before_ns;
};

struct source_history source_history_of(const struct analysis *analysis);

/* `directory`, if not NULL, is searched first, for ever shorter ends of each path. */
struct sources *sources_new(const char *directory);

/* From now on, a file that has been edited since the code was built is passed over. Call it at most once. */
void sources_set_history(struct sources *sources, struct source_history history);
void sources_free(struct sources *sources);

/* The file that stands for `path` on this machine, or NULL. Valid as long as `sources`. */
const char *sources_resolve(struct sources *sources, const char *path);

/* Returns a note for the user if the only files that stand for `path` have been edited, for g_free(); or
 * NULL. */
char *sources_edit_note(struct sources *sources, const char *path);

/* A line as valid UTF-8, with a space for each tab and cut to SOURCE_LINE_MAX_BYTES, for g_free(); or NULL.
 */
char *sources_line(struct sources *sources, const char *path, unsigned line);
