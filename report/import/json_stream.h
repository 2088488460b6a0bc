/* Reads a JSON file of any size in Chrome's trace format, and hands out its events one by one. One thread. */
#pragma once

#include <gio/gio.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* What an event has, of the members that tell something only by being there. */
enum event_trait {
    TRAIT_TIME = 1,
    TRAIT_DURATION = 2,
    TRAIT_PYTORCH_ID = 4, /* PyTorch numbered it. */
    TRAIT_GRID = 8,       /* It has the sizes of a CUDA or ROCm launch. */
    TRAIT_XPU_QUEUE = 16,
    TRAIT_ZEPROF = 32, /* It has what only zeprof's own export writes. */
};

struct chrome_event {
    char phase;
    unsigned traits;
    const char *name, *category;
    uint64_t pid, tid; /* One that is not a number is a hash of its text. */
    uint64_t id;
    int64_t time_ns, duration_ns;

    /* These come from its "args". */
    const char *given_name;
    uint64_t launch_id, bytes;
};

struct json_stream {
    bool (*take_event)(const struct chrome_event *event, void *data, GError **error);
    void *data;
    const char *const *wanted_members; /* These are of the root object, and end with NULL. */

    /* json_stream_read() sets the rest. */
    json_t *root; /* It has those of the wanted members that were read so far, and needs json_decref(). */
    bool has_events, is_cut_off;
    uint64_t line;                         /* It is where the reading stopped. */
    uint64_t lost_events, first_lost_line; /* They count events that are not valid JSON. */
};

bool json_stream_read(struct json_stream *stream, GInputStream *text, GError **error);
