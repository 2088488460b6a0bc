/* The one analysis that every view shows. It is read-only once made, and must be freed before its traces.
 * An integer that was not measured is TRACE_UNKNOWN where a comment says "or unknown"; a real is NaN.
 *
 * --kernel, --exclude and --range choose among kernels and rows. The summary, processes and devices describe
 * the whole run, between --from and --to. */
#pragma once

#include "report/model/launch_stats.h"
#include "report/model/place.h"
#include "report/model/source_digest.h"
#include "report/model/trend.h"
#include "report/read/traces.h"
#include "tracer/format/format.h"

/* The lists are GPtrArrays, never NULL: EACH(struct analysed_kernel, kernel, analysis->kernels) { ... } */
#define EACH(type, it, array)                                             \
    for (type * it, **it##_at = (type **)(array)->pdata,                  \
                    **it##_end = it##_at ? it##_at + (array)->len : NULL; \
         it##_at != it##_end && (it = *it##_at, true); it##_at++)

/* Allocated with g_new(); the list that holds it frees it, with `evidence` and `advice`. */
struct finding {
    const char *rule;
    const char *resource; /* or NULL */
    bool certain;
    char *evidence, *advice;
    const struct analysed_kernel *kernel; /* NULL if it is about the run */
    struct place place;                   /* where to make the change; all zero if that is not known */
    uint64_t gain_ns; /* the most that its fix could save, in the run's own time; or unknown */
    uint64_t count;   /* of the calls that it is about; or unknown */
};

struct device {
    const char *host;
    const char *uuid;               /* only unique within a host */
    const char *parent_uuid;        /* of a tile's card, or NULL */
    struct trace_device properties; /* without ids and uuid; zero is unknown */
    uint64_t launches;              /* kernels and transfers; 0 if it was only present */
    uint64_t busy_ns, span_ns;      /* as in the summary */
};

struct pooled_counts {
    uint64_t launches, finished, timed, timed_ns;
};

/* One of the sizes that a pooled shape stands for. */
struct single_size {
    uint64_t groups[3];
    struct pooled_counts counts;
};

/* A variant launched with one size. Sizes are 0 if unknown. */
struct analysed_shape {
    const struct analysed_variant *variant;
    uint64_t groups[3], local[3];
    uint64_t slm_bytes;         /* with what the launch added; or unknown */
    const char *label;          /* that Kokkos gave these launches, or NULL */
    struct launch_stats *stats; /* the variant's own, if it has no other shape */
    /* In a trace with very many sizes, a shape stands for all within an eighth of its own. Then this lists
     * them, as struct single_size, and otherwise it is NULL. */
    GPtrArray *sizes;
};

/* The time of one of a pooled shape's sizes, with its launches that were not timed. */
uint64_t single_size_ns(const struct analysed_shape *shape, const struct single_size *size);

/* "56 groups of 128x4". Free it with g_free(). */
char *shape_text(const struct analysed_shape *shape);

struct stall_site {
    uint64_t offset; /* in bytes from the kernel's first instruction */
    struct stall_counts counts;
};

/* One binary of a kernel. */
struct analysed_variant {
    const struct analysed_kernel *kernel;
    char *id;                       /* "4e90.a1"; the kernel's, if it is the only one */
    char *label;                    /* the kernel's, with what sets this variant apart */
    struct trace_kernel properties; /* traces_binary() takes its binary_hash and debug_hash */
    const struct device *device;    /* one that ran it; never NULL */
    struct launch_stats *stats;     /* the kernel's own, if it has no other variant */
    GPtrArray *shapes;              /* struct analysed_shape, by time */
    struct stall_site *sites;       /* by offset. An import without addresses has stalls only in `stats`. */
    size_t site_count;
    struct code_model *code; /* what the findings have analysed already, or NULL */
};

/* One tile's part of a kernel under implicit scaling. */
struct tile_part {
    unsigned tile;
    struct launch_stats stats;
};

/* A figure across ranks. */
struct rank_spread {
    uint64_t count; /* the rest is valid if this is not 0 */
    double min, median, max;
    uint64_t max_rank;
    bool max_stands_out; /* of times: that rank differs from the others by more than noise */
};

struct analysed_kernel {
    const struct symbol *symbol;
    char *id;    /* hex digits, without the @ */
    char *label; /* short, and distinct within the trace; like all users' text, not yet safe to print */
    GPtrArray *given_labels; /* char: those that Kokkos gave its launches, in alphabetical order */
    struct place place;      /* where its body is written, or else where it was first submitted; or unknown */
    bool place_is_body;
    struct launch_stats stats;
    double share;               /* of all kernels' time, selected or not: 0 to 1 */
    struct rank_spread rank_ns; /* its total time in each rank that ran it */
    GPtrArray *variants;        /* struct analysed_variant, by time; never empty */
    GPtrArray *tiles;           /* struct tile_part */
    GPtrArray *findings;        /* struct finding, the main one first */
    char *missing_figures;      /* why counters gave it no figures, or not all, and what would; or NULL */
};

struct transfer {
    const char *kind; /* "H2D", "D2H", "D2D", "H2H", "fill", "prefetch", with S for shared and I for image */
    bool pageable;
    struct launch_stats stats;
};

/* Why no kernel of a process ran, between its first command and its last. Summaries hold these numbers. */
enum idle_cause {
    IDLE_COPYING, /* only transfers ran: this counts as busy */
    IDLE_COMPILING,
    IDLE_ALLOCATING,
    IDLE_LAUNCHING,         /* inside a launch call, or submitted and not yet started */
    IDLE_WAITING,           /* inside a wait, with nothing running */
    IDLE_OUTSIDE,           /* outside Level Zero */
    IDLE_PROFILER,          /* zeprof made a thread wait */
    IDLE_BETWEEN_PROCESSES, /* of the run only: from one process's last command to the next one's first */
    IDLE_MPI,               /* inside a blocking call of MPI, and outside Level Zero */
    IDLE_CAUSE_COUNT,
};
extern const char *const idle_cause_names[IDLE_CAUSE_COUNT];

#define ACTIVITY_COUNT (TRACE_ACTIVITY_MPI + 1)

/* How time was spent, by a process or by all of them. */
struct usage {
    uint64_t wall_ns; /* or unknown */
    uint64_t busy_ns; /* a kernel or a transfer was running */
    uint64_t span_ns; /* from the first command to the last, less paused time; 0 if no command has a time */
    uint64_t paused_ns;
    uint64_t kernel_ns, transfer_ns; /* sums of durations, which may overlap */
    uint64_t launches;               /* of kernels */
    uint64_t idle_ns[IDLE_CAUSE_COUNT];
    uint64_t host_ns[ACTIVITY_COUNT]; /* by enum trace_activity, over all threads; or unknown */
    uint64_t longest_gap_ns;
    const struct symbol *after_gap; /* the kernel that ended it; NULL for a transfer */
    bool estimated;                 /* some launches have no times, so busy_ns includes a guess for them */
    bool filtered; /* record --kernel or --exclude left kernels out, so busy_ns is only that of the others */
    bool busy_unknown; /* launches without times may have run at any time, so not even a guess is possible */
};

/* Whether the time that the GPU was not busy is known, with its causes. */
static inline bool usage_knows_gaps(const struct usage *usage) {
    return usage->span_ns && !usage->estimated && !usage->filtered && !usage->busy_unknown;
}

struct process {
    const char *host;
    uint64_t pid;
    int64_t start_ns; /* since 1970 */
    const char *file; /* its name, without the folder */
    uint64_t file_bytes;
    const char *command;
    uint64_t rank, world_size; /* or unknown */
    uint64_t pass;
    uint64_t origin; /* enum trace_origin */
    bool finished;
    uint64_t signal; /* that killed it, or unknown */
    int64_t end_ns;
    uint64_t features; /* every enum trace_feature that it ever collected */
    const char *recorded_ranks, *recorded_local_ranks;
    struct usage usage;
    uint64_t run_ns; /* the same for all processes of one recording on a host; 0 if not known */
    uint64_t copies; /* more than 1 if overlapping summaries were read */
};

/* The ranks of an MPI job; `count` is 0 for any other run. */
struct job {
    uint64_t count;                  /* ranks that have a file */
    struct rank_spread busy_ns;      /* max_rank is the slowest rank: the one with the most GPU work */
    struct rank_spread busy_percent; /* of each rank's span */
    struct rank_spread wait_ns, wall_ns;
    GArray *missing, *empty, *killed; /* uint64_t ranks, ascending */
};

struct analysed_range {
    const struct range_path *path;
    uint64_t count;                 /* times entered */
    uint64_t host_ns, host_self_ns; /* on the host's threads */
    uint64_t gpu_ns, gpu_self_ns;   /* of the kernels and transfers submitted inside it; or unknown */
    struct histogram durations;     /* of its whole instances, on the host; empty in an older summary */
};

/* A host call stack, outermost first, from main to the last frame outside the GPU runtimes. */
struct call_stack {
    const char *key; /* "main (app.c:9) > step (app.c:4)" */
    size_t depth;
    struct place frames[]; /* Each has a function. place_pick() finds the user's. */
};

enum grouping {
    BY_KERNEL,
    BY_VARIANT,
    BY_SHAPE,
    BY_RANGE,
    BY_STACK, /* a row for each kernel and stack */
    BY_DEVICE,
    BY_PROCESS,
    BY_RANK,
    BY_STEP, /* its rows are `step_rows` */
    BY_SITE, /* its rows are `idle_sites` */
    GROUPING_COUNT,
};
extern const char *const grouping_names[GROUPING_COUNT];

struct row {
    char *key;
    const struct analysed_kernel *kernel;   /* by variant, shape and stack */
    const struct analysed_variant *variant; /* by variant and shape */
    const struct analysed_shape *shape;     /* by shape */
    const struct analysed_range *range; /* by range, with its children's launches; NULL outside all ranges */
    const struct call_stack *stack;     /* by stack; NULL for launches without one */
    struct launch_stats stats;          /* of kernels only */
    uint64_t self_ns;                   /* by range: without its children */
    double share;
};

struct api_error {
    uint64_t result, count;
};

struct api_function {
    const char *name;
    uint64_t count, total_ns;
    struct histogram durations; /* of the calls that have their own record */
    GArray *errors;             /* struct api_error: each result but success */
};

/* Sums over processes, so a peak is an upper bound for several. */
struct memory_use {
    uint64_t kind; /* enum trace_memory; unknown, which comes first, is all kinds together */
    uint64_t allocations, allocated_bytes, peak_bytes, live_allocations, live_bytes;
};

/* "device", "host", "shared", "image" or "all". */
const char *memory_kind_name(uint64_t kind);

/* One sensor of one device. A cumulative one is shown by its rate per second: energy as watts. */
struct sensor_series {
    const char *host, *device_uuid, *name, *unit;
    bool cumulative;
    uint64_t samples, covered_ns;
    double min, mean, max;
    double total;                            /* a cumulative sensor's increase */
    uint64_t throttled_ns, throttle_reasons; /* of TRACE_SENSOR_THROTTLE */
    unsigned __int128 integral;              /* of the value over time, as an exact sum */
};

struct loss {
    const char *what, *why;
    uint64_t count;
};

struct analysis {
    struct traces *traces;

    /* Over all processes. busy_ns and span_ns add up devices, each counted once however many share it. */
    struct usage summary;
    double energy_j, power_w;
    struct job job;
    uint64_t features; /* enum trace_feature: what gave data */

    GPtrArray *findings;        /* struct finding, about the whole run, by gain */
    GPtrArray *ranked_findings; /* those and the kernels' findings, by gain; unknown gains come last */

    GPtrArray *processes;      /* struct process, by rank, then start */
    GPtrArray *devices;        /* struct device */
    GPtrArray *kernels;        /* struct analysed_kernel, by time */
    GPtrArray *transfers;      /* struct transfer, by time */
    GPtrArray *ranges;         /* struct analysed_range, each parent before its children */
    GPtrArray *single_ranges;  /* the same list, unless `ranges` has pooled numbered ones, as "step N" */
    GPtrArray *api;            /* struct api_function, by time */
    GPtrArray *memory;         /* struct memory_use */
    GPtrArray *telemetry;      /* struct sensor_series */
    GPtrArray *source_digests; /* struct source_digest */
    GPtrArray *losses;         /* struct loss */
    GPtrArray *warnings;       /* char */
    GPtrArray *notes;          /* char: what was routinely unavailable */

    /* idle_sites.h declares their items. All are empty unless usage_knows_gaps(). */
    GPtrArray *idle_sites;   /* struct idle_site, by idle time */
    GPtrArray *call_sites;   /* the same, apart by their traits, and with those that have no idle time */
    GPtrArray *longest_gaps; /* struct long_gap, the longest first */

    enum grouping by;
    GPtrArray *rows; /* struct row; empty for BY_KERNEL */

    struct steps *steps; /* NULL if the program has no main loop; see steps.h */
    GArray *step_rows;   /* struct step, by index; empty unless BY_STEP */

    struct launch_stats all; /* the selected kernels together, without metrics */

    /* Stall samples that matched no launched kernel, or several. */
    struct stall_counts unattributed, ambiguous;
    uint64_t mixed_stalls;  /* those that may belong to launches outside --range, --from and --to */
    unsigned stall_reasons; /* a bit for each enum stall_reason that the devices report */

    /* The streamer: its rows, their time, and the time that they could have covered, summed over tiles. */
    struct {
        uint64_t samples, covered_ns, span_ns;
        bool pinned; /* a regular list with queries kept the counters from the streamer */
    } timeline;

    const struct trend *trend; /* Read it with analysis_trend(). */

    /* These hold the memory of all the above, and the index of kernels. */
    struct reduction *reduction;
    struct symboliser *gap_symboliser;
    GPtrArray *lists;
    GHashTable *kernels_by_hash;
};

/* By symbol->hash. NULL if it is not selected or never ran. */
const struct analysed_kernel *analysis_find_kernel(const struct analysis *analysis, uint64_t hash);
const struct device *analysis_find_device(const struct analysis *analysis, const char *host,
                                          const char *uuid);

/* Fills `count` equal steps over the commands and the streamer's rows, with NaN where nothing was measured.
 * Returns the length of all steps together, or 0 if the series has no data. */
uint64_t analysis_trend(const struct analysis *analysis, enum trend_series series, double *values,
                        size_t count);
