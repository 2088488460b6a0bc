/* Holds what the readers have found, until all files are read. One thread.
 *
 * A *source* is what one file says about one process: a log may have many ranks and runs. A source has a
 * *part* for each kind of table, whose rows or events wait in the spool. */
#pragma once

#include "report/import/import.h"
#include "report/import/layouts.h"
#include "report/import/spool.h"
#include "tracer/format/format.h"

/* Launches are printed only roughly in order; a clock that goes back further than this has wrapped. */
#define IMPORT_WRAP_NS 1e10
/* No time or duration is larger, so that sums of a few cannot overflow. It is the year 2043. */
#define IMPORT_TIME_MAX_NS (INT64_C(1) << 61)

/* Which interface ran a kernel. Its sizes count groups under Level Zero, but work-items under OpenCL. */
enum import_backend {
    BACKEND_LEVEL_ZERO = 1,
    BACKEND_OPENCL = 2,
    BACKEND_LIKELY_OPENCL = 4, /* Only the way in which the line is printed suggests it. */
    BACKEND_EITHER = 8,        /* Both print the line in this way. */
};

/* The name of a command, a function or a range, as a file has it. */
struct import_label {
    unsigned backends; /* It has the bits of all the places that name it. */
    char text[];
};

enum timed_kind {
    TIMED_RANGE,
    TIMED_SUBMISSION,
    TIMED_CALL,
    TIMED_COMMAND,
};

struct timed_event {
    int64_t time_ns;
    uint64_t serial; /* The store sets it, to keep the file's order among events of one time. */
    uint64_t duration_ns;
    uint64_t delay_ns; /* It is a command's wait since its submission, or how much later a tile started. */
    uint64_t id;       /* It joins a command with its submission, unless it is 0. */
    uint64_t value;    /* It is the bytes of a transfer, or the result of a call. */
    struct import_label *label;
    struct import_track *track;
    uint32_t thread;
    uint8_t kind;
    uint8_t tile; /* It is 1 + the index for one tile's part of the command that follows, else 0. */
};

/* The commands of one queue or thread on one device. */
struct import_track {
    uint64_t device_handle, queue_handle; /* These are whatever the file tells them apart by. */
    unsigned device_number, tile;         /* Each is 1 + the index, or 0 if the file does not say. */
    unsigned tile_count, xves, backends, thread;
    const char *device_name, *pci_address, *queue_name; /* Each may be NULL. */
    struct tile_parts *held;
    uint32_t queue_id; /* It is set when the process is written. */
};

struct import_part {
    struct spool_lane *lane;
    GHashTable *tracks;
    uint64_t rows, fingerprint;
    double calls;                            /* It is the sum of the column Calls. */
    int64_t first_ns, last_ns;               /* Only events have these. */
    double device_origin_ns;                 /* It is the first time on the devices' clocks, or NaN. */
    uint8_t tile_counts[IMPORT_MAX_DEVICES]; /* It is 0 for a device without rows. */
    unsigned xves;                           /* It counts those of one tile, or is 0. */

    /* At most one of these says why the part is left out. */
    const struct import_source *copy;
    const char *better;
};

/* The numbers are TRACE_UNKNOWN, and the host NULL, where the files do not tell. */
struct process_identity {
    uint64_t rank, pid;
    const char *host;
};

struct import_source {
    const char *path; /* Sources of one file have the same pointer. */
    struct process_identity identity;
    uint64_t world_size;
    struct import_source *previous_run; /* It is of the same file and rank. */
    uint64_t wall_ns;                   /* It is "Total Execution Time", or 0. */
    int64_t start_ns;                   /* It is when the process started on a JSON file's clock, or 0. */
    int64_t base_ns;                    /* It is to be added to the times of a JSON file. */
    bool has_some_calls;                /* Its calls are a selection, which leaves out waits and compiling. */
    struct import_part *parts[TABLE_KIND_COUNT];

    uint64_t lost_rows, lost_ranges;
    const char *loss_reason;
    GPtrArray *notes; /* It has texts for the report, or is NULL. */
    struct import_process *process;
    struct import_source *next_of_process;
};

/* One row of a table. */
struct row_of_table {
    const struct import_layout *layout;
    struct import_label *label;
    struct import_track *track; /* Only a tally that names its devices has one. */
    uint64_t address;           /* Only a row of stalls has one. */
    uint32_t device;
    uint32_t tile_part;    /* It is 1 + N for a row of totals that is named "Tile #N". */
    const double *values;  /* They are by column, and NaN is missing. */
    double of[ROLE_COUNT]; /* They are the same by role. */
};

struct import_store {
    struct spool *spool;
    GPtrArray *sources;
    GHashTable *labels, *layouts;
    GStringChunk *texts;
    size_t name_bytes, range_count, track_count;
    uint64_t serial;
};

struct import_store *store_new(const char *folder);
void store_free(struct import_store *store);

/* Each of the functions that take an error fails only past a limit, or when the disk does. */

struct import_source *store_add_source(struct import_store *store, const char *path,
                                       struct process_identity identity, GError **error);
struct import_label *store_label(struct import_store *store, const char *text, GError **error);

/* Returns NULL past the limit, which costs only that range. */
struct import_label *store_range_label(struct import_store *store, const char *text);

/* Takes the layout, and returns the equal one that lasts as long as the store. */
const struct import_layout *store_layout(struct import_store *store, struct import_layout *layout,
                                         GError **error);

/* Returns a copy that lasts as long as the store. A very long text is cut. */
const char *store_text(struct import_store *store, const char *text);

struct import_track *store_track(struct import_store *store, struct import_source *source,
                                 enum table_kind kind, uint64_t device_handle, uint64_t queue_handle,
                                 GError **error);
bool store_add_row(struct import_store *store, struct import_source *source, const struct row_of_table *row,
                   GError **error);
bool store_add_event(struct import_store *store, struct import_source *source, enum table_kind kind,
                     struct timed_event event, GError **error);

/* Adds a command that may be one tile's part of a launch. It is of the same launch as the command before it
 * on its track if both have the same label and the same `launch`, other than 0, and start at about one time.
 */
bool store_add_command(struct import_store *store, struct import_source *source, enum table_kind kind,
                       struct timed_event event, uint64_t launch, GError **error);

/* Returns the first source from this index on that has rows, or NULL. */
struct import_source *store_first_with_rows(const struct import_store *store, unsigned first);

/* Ends the reading. */
bool store_finish(struct import_store *store, GError **error);

bool source_has_rows(const struct import_source *source);

/* Returns the part if it has rows. */
struct import_part *source_part(const struct import_source *source, enum table_kind kind);

/* Returns the part if it has rows, and is not left out. */
struct import_part *source_used_part(const struct import_source *source, enum table_kind kind);

/* `text` must last as long as the store. */
void source_add_note(struct import_source *source, const char *text);

/* Fills in a row's `of` from its values. */
void row_find_roles(struct row_of_table *row);

/* Returns when a row's launch or sample began on the device's clock, or NaN if it does not say. */
double row_start_ns(const struct row_of_table *row);

/* Reads the next row of a part's extent. The row is valid until the cursor moves on. */
bool row_take(struct spool_cursor *cursor, struct row_of_table *row);

int timed_event_compare(const void *left, const void *right);
