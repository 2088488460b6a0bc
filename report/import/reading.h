/* What each reader of a file is given. One thread. */
#pragma once

#include "report/import/store.h"

#include <gio/gio.h>

struct file_reading {
    struct import_store *store;
    const char *path;
    struct process_identity identity; /* It is what the file's name tells. */
    GPtrArray *messages;              /* A reader adds texts for g_free(). */
    unsigned first_source;            /* The file's sources are those of the store from this index on. */
};

/* Each reader adds the file's sources to the store. Its errors name the file, and the line if there is one.
 */

/* Reads a log or a table. `decimal_mark` is the one to assume, and becomes the one that the file has. If that
 * is another, the file must be read again. */
bool log_read(struct file_reading *reading, GInputStream *text, char *decimal_mark, GError **error);

/* Reads the Chrome JSON of unitrace or PyTorch, or the JSON of iprof. For JSON that is of no profiler, it
 * adds nothing and succeeds, since a log may begin so. */
bool json_file_read(struct file_reading *reading, GInputStream *text, GError **error);
