/* Puts the sources together into processes, and settles which of a process's tables to believe, since several
 * may describe the same launches. One thread. */
#pragma once

#include "report/import/store.h"

struct import_process {
    struct process_identity identity;
    uint64_t world_size;
    struct import_source *sources; /* It is the first of a list. */
    enum table_kind launch_source; /* It is the one kind of table whose rows count as launches. */
    uint64_t wall_ns;              /* It is 0 if no file tells it. */

    /* These are on the trace's clock, on which the earliest process starts at 1. */
    int64_t start_ns, end_ns;
    int64_t epoch_ns;        /* It is the time since 1970 at which that clock reads 1, or 0. */
    int64_t json_shift_ns;   /* It leads from the times of JSON files to that clock. */
    int64_t log_shift_ns;    /* It does so for the times of a log. */
    int64_t device_start_ns; /* It is where the devices' own times begin. */
    double device_origin_ns; /* It is the earliest time on the devices' clocks. */
};

/* Returns a list of struct import_process, and marks the parts that are left out. */
GPtrArray *processes_form(struct import_store *store);

/* Tells whether any source has a part of this kind that is not left out. */
bool process_has(const struct import_process *process, enum table_kind kind);

/* Returns what must be added to the times of a part's events to put them on the trace's clock. */
int64_t process_shift_ns(const struct import_process *process, const struct import_source *source,
                         enum table_kind kind);

#define PROCESS_EACH_SOURCE(process, source) \
    for (struct import_source *source = (process)->sources; source; source = source->next_of_process)
