/* Tells the files that zeprof wrote into a trace directory from the user's, by their bytes and not only by
 * their names. `directory` is a descriptor. Any thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Calls `visit` for the entries of the folder `name` in `parent` that match `pattern`, until it has returned
 * true for `enough` of them, and returns their number. A NULL `visit` accepts all. No link is followed. */
size_t contents_visit(int parent, const char *name, const char *pattern, size_t enough,
                      bool (*visit)(int folder, const char *entry, void *context), void *context);

/* The trace files that a report would read, counted up to `enough`. */
size_t contents_count_traces(int directory, size_t enough);

/* Finds a trace file that the user copied, renamed or linked there, and gives its name. */
bool contents_find_users_trace(int directory, char name[NAME_MAX + 1]);

/* Removes the trace files and the kernel binaries that zeprof wrote, and nothing else. */
void contents_remove_run(int directory);
