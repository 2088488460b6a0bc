/* The scan of one card group: the files whose processes shared a card. Its processes are read side by side.
 * What needs no order is added up at once; the rest is put in order of time and swept, which finds busy and
 * idle time and tells which kernel a sample belongs to. A card group belongs to one thread.
 *
 * Every result goes to one process, so that those who were not asked for can be left out. */
#pragma once

#include "report/read/walk.h"
#include "report/reduce/validity.h"
#include "report/scan/order.h"
#include "report/scan/scan.h"
#include "report/scan/stacks.h"

/* Each kind of sample looks back on its own window of time. */
enum window_kind {
    WINDOW_STALLS,
    WINDOW_ENERGY,
    WINDOW_THROTTLE,
    WINDOW_CLOCK,
    WINDOW_COUNT,
};

/* A bucket as seen from one place. */
struct bucket_on_device {
    struct launch_bucket *bucket;
    struct device_timeline *timeline;
    unsigned tiles;    /* how many places like this one the bucket's launches span */
    uint64_t fresh_ns; /* that it ran since the place's mark */
    uint64_t window_ns[WINDOW_COUNT];
    int64_t end_ns;
};

/* The greatest number that divides the distances between some of a bucket's launches. All zero is none. */
struct stride {
    uint64_t last_ordinal, divisor;
};

/* A bucket's launches of nearly one duration, as far as the sweep has come. */
struct duration_class {
    uint64_t launches, time_ns;
    struct stride stride;
    bool in_step; /* its samples may all come from one place in the program's loop */
    struct sample_series *series;
};

/* One process's commands that differ in nothing but their times. */
struct launch_bucket {
    struct bucket_key {
        const struct recorded_device *device;
        const struct recorded_kernel *kernel;
        const struct recorded_shape *shape; /* NULL for an import's stall samples */
        const struct range_path *range;
        uint32_t stack;
        uint16_t tile;
        uint16_t is_outside; /* of --from and --to, so that it only takes its part of the samples */
    } key;
    struct process_scan *process;
    struct device_timeline *timeline;
    struct bucket_on_device
        *on_devices; /* at its place, its card and its tiles; none if the card group has no samples */
    unsigned device_count;
    bool selected;
    bool runs_unseen; /* some of its launches have no times */
    uint64_t ended;
    uint64_t stalls_covered_ns; /* its time in intervals of stall samples */
    uint64_t mixed_stalls; /* its samples that were left out, as they may be those of unselected launches */
    struct launch_stats stats;
    struct duration_class *classes; /* from `first_class` on */
    uint32_t first_class, class_count;
    uint64_t classed, classed_ns; /* all launches in those, and their time */
    struct stride sampled_stride; /* of the launches that have a sample, in any class */
    uint64_t sampled_launches;
    struct duration_class unclassed; /* for samples whose launch has no duration */
};

/* A command at a place. */
struct running_command {
    struct bucket_on_device *on_device;
    int64_t start_ns, end_ns;
    uint64_t ordinal;     /* among its bucket's launches, from 1 */
    uint32_t queue, kind; /* as in its interval */
};

/* The launch that a row or a query measures. */
struct sampled_launch {
    struct launch_bucket *bucket;
    int64_t start_ns;
    uint64_t duration_ns;
    uint32_t queue;
    bool is_timed;
    uint64_t ordinal;
};

/* A row, a query or a record of stall samples, copied while it waits for its turn. */
struct sample {
    struct process_scan *process;
    struct device_timeline *timeline;
    const struct recorded_group *group;
    int64_t start_ns, end_ns;
    const struct recorded_device *device;
    unsigned address_bits;     /* of stall samples */
    enum metric_source source; /* this and the next two: of a row or a query */
    struct sampled_launch launch;
    enum overlap overlap;
    size_t size_bytes;
    _Alignas(double) uint8_t data[];
};

/* Commands without times may run on one queue until then. Queue 0 stands for all of the process's. */
struct unseen_work {
    const struct process_scan *process;
    uint32_t queue;
    int64_t until_ns;
};

/* A device or a tile, as all processes share it. */
struct device_timeline {
    const struct recorded_device *device; /* one process's view of it */
    struct device_timeline *card;
    GPtrArray *tiles;
    unsigned index;
    bool was_busy;
    int64_t first_ns, busy_until_ns;

    /* Who ran: all before `mark_ns` is in the windows, the rest is fresh. */
    int64_t mark_ns;
    GPtrArray *fresh, *windows[WINDOW_COUNT];
    int64_t present_until_ns;
    uint64_t present_ns;                      /* in which any command ran, up to `present_until_ns` */
    uint64_t present_before_ns[WINDOW_COUNT]; /* the part of that before each window */
    struct running_command *running;
    unsigned running_count, running_capacity;

    GPtrArray *open_samples; /* the rows and queries that the sweep is inside */
    int64_t deadline_ns;     /* when the first of those ends */
    struct unseen_work unseen_work[2];
    double foreign_percent;   /* how active the tile has lately been while no recorded command ran */
    int64_t foreign_until_ns; /* until then, a program that is not recorded is taken to use it */
    uint64_t late_ns;         /* of commands, which the sweep had passed when they came */

    int64_t stalls_start_ns, stalls_end_ns; /* of the latest stall samples */
    GArray *candidates;                     /* for those */
    GPtrArray *earlier_buckets;             /* of the stall window before */
    int64_t first_row_ns, last_row_ns;
    uint64_t covered_ns;
    GHashTable *read_until; /* a sensor's name to when any process last read it */
    unsigned sensed;        /* a bit for each window that a sensor of its own fills */
};

/* What one process did at one place. */
struct device_use {
    uint64_t launches, busy_ns, span_ns, covered_ns;
    bool has_queue, was_busy;
    int64_t span_from_ns, first_ns, last_ns; /* as in struct device_use_row */
    struct order_source rows, queries, stalls;
};

/* What can fill a process's time, the strongest cause first. */
enum time_cause {
    CAUSE_KERNEL,
    CAUSE_TRANSFER,
    CAUSE_PAUSE,
    CAUSE_PROFILER,
    CAUSE_COMPILING,
    CAUSE_ALLOCATING,
    CAUSE_LAUNCHING,
    CAUSE_WAITING,
    CAUSE_NONE,
    CAUSE_COUNT,
};

struct time_split {
    bool started;
    int64_t first_ns, cursor_ns;
    int64_t until_ns[CAUSE_NONE];
    int64_t host_until_ns; /* the latest end of a pause or a host span */
    uint64_t spent_ns[CAUSE_COUNT];
    uint64_t gap_ns[CAUSE_COUNT]; /* since the last command; it counts once another follows */
};

/* What can come after the sweep has passed its start. */
enum late_kind {
    LATE_COMMAND,
    LATE_CAUSE,
    LATE_SAMPLE,
    LATE_COUNT,
};

struct pause {
    int64_t from_ns, until_ns;
};

struct process_scan {
    struct card_group *card_group;
    struct recorded_file *file;
    bool wanted;
    uint64_t run_ns; /* as in its entry */
    struct file_walk walk;
    GPtrArray *buckets;
    GHashTable *buckets_by_key;
    struct launch_bucket **latest_buckets; /* by shape */
    struct device_timeline **timelines;    /* by device */
    struct device_use *uses;               /* by the place's index */
    struct order_source *queue_sources;    /* by queue */
    struct order_source cause_sources[CAUSE_COUNT];
    struct counter_plan **plans;      /* by group */
    struct kernel_addresses *codes;   /* by kernel */
    struct sensor_scan *sensor_scans; /* by sensor */
    struct call_row **calls;          /* by function: its row of successes */
    GHashTable *host_threads;         /* the latest spans of each */
    struct time_split split;
    struct usage usage;
    int64_t latest_ns;
    uint64_t late[LATE_COUNT];
    GHashTable *query_pairs; /* queries and queried launches that wait for each other */
    size_t query_bytes;
    GArray *pauses;        /* struct pause, or NULL */
    unsigned pauses_put;   /* this many are in the order */
    unsigned *pauses_seen; /* by queue: this many ended before its latest submission */
    bool *was_timed;       /* by kernel; only under --time-one-in */
    bool chose_queries;    /* the user said which launches to query */
    uint32_t only_queue;   /* 0 if it has several */
    struct order_source unseen_source;
};

/* Busy time for the trend, gathered while it stays within one bin. */
struct busy_batch {
    uint64_t first_ns, end_ns, bin_last_ns;
    uint64_t busy_ns, covered_ns;
};

struct card_group {
    struct reduction *reduction;
    struct symboliser *symboliser; /* NULL if stacks are not needed */
    enum grouping by;
    const struct selection *selection;
    uint64_t origin_ns;
    GPtrArray *processes, *timelines;
    GPtrArray *unseen; /* buckets that `runs_unseen` */
    bool has_samples, has_counters, has_stalls;
    bool is_crowded;          /* other processes on its card are read apart */
    GHashTable *owner_strata; /* for each struct owner_row, the strata that the processes add to it */
    struct order order;
    size_t held_bytes; /* of samples in the order */
    struct busy_batch batch;
};

/* An interval's subject is a bucket, a process, a sample or a sensor. */
enum interval_kind {
    INTERVAL_COMMAND,
    INTERVAL_UNFINISHED, /* from a submission to the end of its process */
    INTERVAL_OUTSIDE,    /* a command outside --from and --to, which counts only as the source of samples */
    INTERVAL_UNSEEN,     /* a time in which commands without times may have run */
    INTERVAL_COUNTERS,   /* a row or a query */
    INTERVAL_STALLS,
    INTERVAL_READING,
    INTERVAL_CAUSE, /* plus its enum time_cause */
};

/* card_group.c */
void card_group_scan(struct card_group *card_group, const GPtrArray *entries);

/* The part of an interval between --from and --to. */
static inline uint64_t card_group_clip(const struct card_group *card_group, int64_t *start_ns,
                                       int64_t *end_ns) {
    if (card_group->selection->has_from)
        *start_ns = MAX(*start_ns, card_group->selection->from_ns);
    if (card_group->selection->has_to)
        *end_ns = MIN(*end_ns, card_group->selection->to_ns);
    return *end_ns > *start_ns ? (uint64_t)(*end_ns - *start_ns) : 0;
}

/* Queues an interval for the sweep, and returns it to be filled in at once. */
static inline struct interval *card_group_put(struct process_scan *process, struct order_source *source,
                                              enum interval_kind kind, void *subject, int64_t start_ns) {
    struct order *order = &process->card_group->order;
    if (order_has_passed(order, start_ns))
        process->late[kind <= INTERVAL_OUTSIDE ? LATE_COMMAND
                      : kind < INTERVAL_CAUSE  ? LATE_SAMPLE
                                               : LATE_CAUSE]++;
    struct interval *interval = order_put(order, source, start_ns);
    interval->subject = subject;
    interval->kind = kind;
    return interval;
}

/* intake.c: takes a process's events as its walk finds them. */
extern const struct visitor intake_visitor;
void intake_definitions(struct process_scan *process);

/* host_time.c: what the threads did inside Level Zero. */
void host_time_add(struct process_scan *process, uint64_t activity, uint64_t time_ns);
void host_time_take_span(void *process, const struct span_event *event);

/* buckets.c */
void buckets_init(struct process_scan *process);
struct launch_bucket *buckets_find(struct process_scan *process, const struct bucket_key *key);
void buckets_clear(struct process_scan *process);
void bucket_note_unseen(struct launch_bucket *bucket);
const struct counter_plan *process_plan(struct process_scan *process, const struct recorded_group *group);

/* unseen.c: when commands without times may have run. */
void unseen_init(struct process_scan *process);
bool unseen_is_paused(const struct process_scan *process, int64_t time_ns);
void unseen_put_pauses(struct process_scan *process, int64_t until_ns);
void unseen_note_launch(struct process_scan *process,
                        const struct launch_event *event); /* if it has pauses */
void unseen_note_untimed(const struct launch_bucket *bucket, const struct launch_event *event);

/* queries.c: queries and their launches. */
void queries_note_launch(struct launch_bucket *bucket, const struct launch_event *event, bool is_selected);
void queries_note_query(struct sample *query, const struct counters_event *event); /* takes the sample */
void queries_give_up(struct process_scan *process);

/* overlap.c: what else ran during a row or a query. */
void overlap_open_sample(struct sample *sample); /* takes the sample */
void overlap_note_command(struct device_timeline *timeline, const struct running_command *command);
void overlap_note_unseen(const struct interval *interval);
void overlap_close_samples(struct device_timeline *timeline, int64_t time_ns);

/* Gives a row or a query to its launch's bucket, or counts it there as dropped, and frees it. */
void sample_settle(struct sample *sample, enum sample_fault fault);

/* sampling.c: the time that each valid sample stands for. */
void sampling_cover(struct launch_bucket *bucket, uint32_t duration_class);
void stride_add(struct stride *stride, uint64_t ordinal);
void sampling_add(const struct sample *sample);
void sampling_finish(struct launch_bucket *bucket); /* makes its strata, once all buckets have their counts */
void sampling_clear(struct launch_bucket *bucket);

static inline void sampling_note_launch(struct launch_bucket *bucket, uint64_t duration_ns) {
    uint32_t index = stratum_duration_class(duration_ns);
    if (index - bucket->first_class >= bucket->class_count)
        sampling_cover(bucket, index);
    struct duration_class *class = &bucket->classes[index - bucket->first_class];
    class->launches++;
    class->time_ns += duration_ns;
    bucket->classed++;
    bucket->classed_ns += duration_ns;
    if (class->stride.divisor != 1)
        stride_add(&class->stride, bucket->classed);
}

/* timelines.c: who ran where, in each window. */
void timelines_init(struct card_group *card_group);
void timelines_clear(struct card_group *card_group);
void timeline_note_command(struct bucket_on_device *on_device, const struct interval *command);

/* Brings the windows up to `time_ns`. */
void timeline_advance(struct device_timeline *timeline, int64_t time_ns);
uint64_t timeline_busy_ns(const struct device_timeline *timeline, enum window_kind kind);
void timeline_empty_window(struct device_timeline *timeline, enum window_kind kind);
bool timeline_missed_commands(
    const struct device_timeline *timeline); /* so many came late that its sweep is not to be trusted */
bool timelines_overlap(const struct device_timeline *a, const struct device_timeline *b);

/* time_split.c: busy and idle time. */
void split_note_command(const struct interval *command);
void split_note_clipped(const struct interval *command); /* under --from or --to */
void split_note_cause(struct process_scan *process, enum time_cause cause, int64_t start_ns, int64_t end_ns);
void split_finish(struct process_scan *process);
void split_flush_trend(struct card_group *card_group);

/* attribution.c: stall samples to kernels and offsets. */
void codes_init(struct process_scan *process);
void codes_fold(struct process_scan *process);
void attribute_stalls(struct sample *stalls); /* at the end of their interval; frees them */
void attribute_imported_stalls(struct process_scan *process, const struct stalls_event *event);

/* telemetry.c: telemetry. */
void telemetry_init(struct process_scan *process);
void telemetry_put(struct process_scan *process, const struct reading_event *event);
void telemetry_take(const struct interval *reading);
void telemetry_fold(struct process_scan *process);

/* kernel_sensors.c: the part that kernels have in a reading, which stands for the time since the last one. */
struct kernel_reading {
    const struct device_timeline *timeline;
    enum window_kind window;
    double value;
    int64_t since_ns, time_ns;
    uint64_t busy_ns;
    unsigned steady_readings; /* This many in a row have had the value. */
};
void kernel_sensors_credit(const struct kernel_reading *reading);
void kernel_sensors_finish(struct launch_bucket *bucket); /* once it has its counts */

/* fold.c: a process's results into the reduction. */
void fold_process(struct process_scan *process);
void fold_owners(struct card_group *card_group); /* after all processes */
