/* Takes the events that PyTorch's profiler writes through Kineto's XPU plugin. A file is one process. One
 * thread. */
#pragma once

#include "report/import/json_stream.h"
#include "report/import/reading.h"

/* All zero is before the first event. */
struct pytorch_events {
    struct import_source *source;
    uint64_t pid;
};

/* Tells whether the category is one that only PyTorch has. */
bool pytorch_has_category(const char *category);

bool pytorch_events_take(struct file_reading *reading, struct pytorch_events *events,
                         const struct chrome_event *event, GError **error);

/* `root` has the file's members that describe the devices, the rank and the clock. */
void pytorch_events_finish(struct file_reading *reading, const struct pytorch_events *events,
                           const json_t *root);
