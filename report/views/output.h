/* Where a view goes. A file takes its name only once it is whole, so a failure never harms an older one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *file;
    char *path;
    char *temporary_path; /* for a library that opens files itself; NULL for stdout, a pipe or a device */
};

/* NULL or "-" is stdout. A file that exists is refused, unless it is empty or begins like an output of
 * zeprof's; output.c lists those beginnings. */
bool output_open(struct output *output, const char *path, GError **error);
bool output_open_folded(struct output *output, const char *path, GError **error);

/* What follows is text for a person, to be fitted to the terminal and the locale. Returns the new `file`. */
FILE *output_for_text(struct output *output);

/* Checks that all was written and gives the file its name. Either this or output_abandon() ends an output. */
bool output_commit(struct output *output, GError **error);
void output_abandon(struct output *output);
