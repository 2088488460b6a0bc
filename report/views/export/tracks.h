/* A run as a timeline viewer sees it: tracks that hold slices or counter values. The Chrome and Perfetto
 * formats each write what this lays out. One thread. Texts are valid UTF-8, and times are never negative. */
#pragma once

#include "report/model/analysis.h"

enum track_kind {
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_FOLDER, /* only holds other tracks */
    TRACK_SLICES,
    TRACK_COUNTER,
};

/* It lasts until the next process begins. */
struct track {
    uint64_t id; /* unique in the run, from 1 */
    enum track_kind kind;
    const struct track *parent;
    int32_t pid;     /* unique in the run */
    uint32_t thread; /* of TRACK_THREAD */
    unsigned lane;   /* slices that overlap go to further lanes of the same name */
    char *name;
    char *unit; /* of TRACK_COUNTER */
};

/* What many slices have in common. */
struct caption {
    uint32_t id; /* unique in the process, from 1 */
    const char *category;
    const char *name;
    const char *kernel, *shape; /* "@9c1e gemm(float*)" and "56x1x1 groups of 128x4x1"; or both NULL */
    const char *place;          /* "gemm.cpp:71", or NULL */
};

/* The slices of one track never overlap, though marks may lie inside them. */
struct slice {
    const struct track *track;
    uint32_t caption;
    uint64_t start_ns, duration_ns;
    bool mark;     /* a moment with no duration */
    uint64_t flow; /* 0, or the arrow that leaves a mark and ends at a slice */
    uint64_t bytes;
    uint64_t step;  /* its index, if the slice is a step */
    uint32_t error; /* a call's result */
    bool queried;
};

/* Tracks and captions are announced before their first use, a process's own track first. */
struct track_writer {
    void (*track)(void *context, const struct track *track);
    void (*caption)(void *context, const struct caption *caption);
    void (*slice)(void *context, const struct slice *slice);
    void (*value)(void *context, const struct track *track, uint64_t time_ns, double value);
};

bool tracks_write(const struct analysis *analysis, const struct track_writer *writer, void *context,
                  GError **error);
