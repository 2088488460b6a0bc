/* Takes the events of unitrace's Chrome JSON, also where its script has merged the files of many ranks. One
 * thread. */
#pragma once

#include "report/import/json_stream.h"
#include "report/import/reading.h"

struct unitrace_events;

struct unitrace_events *unitrace_events_new(struct file_reading *reading);
bool unitrace_events_take(struct unitrace_events *events, const struct chrome_event *event, GError **error);

/* Tells each source which process it is of, and frees `events`. */
void unitrace_events_finish(struct unitrace_events *events);
