/* A command is what a program appends; a job is one submission of it. Entry points describe a command on
 * their stack with borrowed arrays, and whoever needs it for longer makes a copy that owns them. */
#pragma once

#include "tools/simgpu/core/event.h"

struct job;
struct list;

/* Each step may be NULL. In instant mode only `apply` is taken. */
struct command_type {
    void (*start)(struct job *job);  /* sets the end, and may delay the start */
    void (*run)(struct job *job);    /* slow work, on the device's thread and without the lock */
    void (*apply)(struct job *job);  /* the effect, at the end */
    void (*finish)(struct job *job); /* the book-keeping, at the end */
    bool is_work;                    /* may overlap other work on an out-of-order list */
    bool is_kernel;
    bool needs_compute;
    bool unstamped;    /* leaves no timestamps in its event */
    bool lingers;      /* without an event, an immediate list submits it only with the next command */
    bool reads_events; /* its objects are events, which the job sees as they were at submission */
};

struct launch {
    uint32_t groups[3], group_size[3], offset[3];
    const ze_group_count_t *indirect_groups;
    const uint32_t *indirect_count; /* the launch happens if this exceeds `indirect_index` */
    uint32_t indirect_index;
};

struct plane {
    char *base;
    size_t row_pitch, slice_pitch;
};

struct transfer {
    struct plane to, from;
    size_t row_bytes, rows, slices;
    char kind[9];
    bool pageable;
};

struct command {
    const struct command_type *type;
    struct event *signal;
    struct event **waits;
    void **objects;                       /* what it uses; NULL items are allowed */
    struct allocation *target_allocation; /* where it writes timestamps, if Level Zero allocated that */
    const void *data;
    uint32_t wait_count, object_count;
    size_t data_bytes;
    bool ordered;                 /* starts after everything before it has ended */
    bool opens_span, closes_span; /* the event of the closing command times all from the opening one on */
    bool is_chained;   /* its in-order list takes its event, which is not counter-based, to mean that it has
                          ended */
    bool is_skipped;   /* a barrier that Intel's driver puts no command for */
    bool is_offloaded; /* to a copy engine, under implicit scaling */
    const char *appended_by; /* the function, and its list: for visits */
    struct list *list;
    uint64_t mutable_id;
    uint32_t jobs;       /* in flight */
    uint32_t references; /* to a copy that command_copy() made */
    union {
        struct launch launch;
        struct transfer transfer;
        struct {
            void *target;
            void (*function)(void *target);
            uint32_t value;
        };
    };
};

struct job {
    struct job *next;
    struct command *command;
    struct queue *queue;
    uint64_t number;
    bool drains; /* it starts after all the running work of its engine */
    pid_t thread;
    int64_t submit_ns, start_ns, end_ns;
    struct signal *signal;
    uint32_t generation;    /* the signal's, at submission */
    struct signal **inputs; /* the waits, then the events that it reads */
    uint32_t input_count, inputs_passed;
    enum {
        RUN_DONE,
        RUN_WANTED,
        RUN_BUSY,
    } run_state;
    /* For kernels: */
    const struct variant *variant; /* NULL if the launch does not happen */
    uint32_t groups[3], mhz;
};

/* Commands that only order, wait and signal. */
extern const struct command_type barrier_command, marker_command;

/* A counted copy that holds its events and objects. */
struct command *command_copy(const struct command *command);
struct command *command_acquire(struct command *command);
void command_release(void *data);

/* A job on `tile_count` tiles: the first starts it and the last ends it, each a little before or after the
 * other. */
void job_tile_times(const struct job *job, uint32_t tile, uint32_t tile_count, int64_t *start_ns,
                    int64_t *end_ns);
