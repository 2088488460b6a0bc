/* Reads the lines that the profilers print while the program runs, and the labels that launchers put before
 * each line. Any thread. */
#pragma once

#include "report/import/store.h"

/* Returns the length of the label at the start of the line, or 0 if there is none. `host_length` becomes the
 * length of the host's name that the label begins with, or 0. */
size_t rank_label_read(const char *line, uint64_t *rank, size_t *host_length);

/* MPICH's launcher labels each write, so a line that was printed in pieces has the label between them too. */
void rank_label_drop_repeats(char *line, size_t label_length);

struct logged_command {
    struct timed_event event; /* It lacks the label and the track. */
    uint64_t device_handle, queue_handle, append_ns;
    enum import_backend backend;
};

enum logged_verdict {
    LOGGED_NOTHING,
    LOGGED_WHOLE,
    LOGGED_CUT_OFF,
};

/* Reads a line of `unitrace -t` or `onetrace -t`. */
enum logged_verdict logged_command_read(const char *line, GString *name, struct logged_command *command);

/* Reads the line that `unitrace -c` prints when a call returns. The event lacks the label. */
enum logged_verdict logged_call_read(const char *line, GString *name, struct timed_event *call);

/* Takes "[4096]" off the name of a transfer, whose sizes may all differ, and returns that size or 0. */
uint64_t name_take_bytes(GString *name);
