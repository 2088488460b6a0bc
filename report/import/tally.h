/* Reads the tallies of THAPI's iprof, compact or extended, as text or as JSON. One thread. */
#pragma once

#include "report/import/reading.h"
#include "report/import/tables.h"

#include <jansson.h>

/* Where a tally has got to. All zero is before the first. */
struct tally_state {
    GHashTable *sources;          /* They are by host and pid, which a compact tally leaves empty. */
    struct import_source *source; /* It is that of the latest title. */
    enum table_kind kind;
    uint64_t device_handle;
    size_t column_count; /* It is 0 outside a table, and does not count the name. */
    bool has_title;
};

void tally_clear(struct tally_state *state);

/* Adds the line's row to the store, if it is one. Any other line of a tally is a LINE_HEADER. */
enum line_verdict tally_read_line(struct file_reading *reading, struct tally_state *state,
                                  struct process_identity identity, const char *line, GError **error);

/* `root` has the members "host", "device" and "traffic" of what `iprof --json` prints, where it has them. */
bool tally_read_json(struct file_reading *reading, const json_t *root, GError **error);
