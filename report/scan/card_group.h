/* The state that the files of the scan share. A card group is the set of trace files whose processes used one
 * card at one time, and one thread scans it.
 *
 * The scan reads a group's files side by side. Whatever needs no order, such as a count of launches, it adds
 * up at once. Everything else becomes an interval, and waits in the group's `order`. The sweep then takes the
 * intervals by their start, and so knows at each moment which commands are running. That tells busy time from
 * idle time, and shows which kernel a sample belongs to.
 *
 * Each result is credited to one process, so that processes which the user did not ask for can be left out.
 */
#pragma once

#include "report/read/walk.h"
#include "report/reduce/validity.h"
#include "report/scan/idle_sites.h"
#include "report/scan/order.h"
#include "report/scan/scan.h"
#include "report/scan/stacks.h"

/* A window holds the commands that ran since the previous sample of one kind. For example, the energy window
 * tells which kernels used the energy between two readings of the sensor. */
enum window_kind {
    WINDOW_STALLS,
    WINDOW_ENERGY,
    WINDOW_THROTTLE,
    WINDOW_CLOCK,
    WINDOW_COUNT,
};

/* This is how long a bucket's commands have run on one device timeline. */
struct bucket_on_device {
    struct launch_bucket *bucket;
    struct device_timeline *timeline;
    unsigned tiles;    /* On a tile, it is how many tiles each launch spans. On a card it is 1. */
    uint64_t fresh_ns; /* The bucket has run for this long since the timeline's `mark_ns`. */
    uint64_t window_ns[WINDOW_COUNT];
    int64_t end_ns;
};

/* A stride is the greatest number that divides the distances between some of a bucket's launches: launches 3,
 * 7 and 15 have a stride of 4. All zero means that there are no launches yet. */
struct stride {
    uint64_t last_ordinal, divisor;
};

/* A duration class holds those of a bucket's launches so far that have nearly the same duration. */
struct duration_class {
    uint64_t launches, time_ns;
    struct stride stride;
    bool in_step; /* All its samples may come from the same point of the program's loop. */
    struct sample_series *series;
    struct row_company *company; /* It is NULL until a row lies inside one of its launches. */
};

/* A bucket holds those of a process's commands that differ in nothing but their times. */
struct launch_bucket {
    struct bucket_key {
        const struct recorded_device *device;
        const struct recorded_kernel *kernel;
        const struct recorded_shape *shape; /* It is NULL for an import's stall samples. */
        const struct range_path *range;
        uint32_t stack;
        uint16_t tile;
        /* The commands lie outside --from and --to. Their bucket exists only to take its share of samples. */
        uint16_t is_outside;
    } key;
    struct process_scan *process;
    struct device_timeline *timeline;

    /* There is an entry for the bucket's device, for its card and for each of its tiles. A card group without
     * samples needs none. */
    struct bucket_on_device *on_devices;
    unsigned device_count;

    bool selected;
    bool runs_unseen; /* Some of its launches have no times. */
    uint64_t ended;
    uint64_t stalls_covered_ns; /* Stalls were being sampled for this much of its time. */
    uint64_t mixed_stalls;      /* These samples were left out, as they may belong to unselected launches. */
    struct launch_stats stats;
    struct duration_class *classes; /* The first of them is class number `first_class`. */
    uint32_t first_class, class_count;
    uint64_t classed, classed_ns; /* These count the launches in all classes, and their time. */
    struct stride sampled_stride; /* It is the stride of the launches that have a sample, in any class. */
    uint64_t sampled_launches;
    uint64_t lone_launches;          /* No other command ran at any moment of these. */
    struct duration_class unclassed; /* It takes the samples whose launch has no duration. */
};

/* This is a command that has started on a device timeline. */
struct running_command {
    struct bucket_on_device *on_device;
    int64_t start_ns, end_ns;
    uint64_t ordinal;     /* It numbers the launches of a bucket, from 1. */
    uint32_t queue, kind; /* Both are copied from the command's interval. */
};

/* This is the launch that a streamer's row or a query measures. */
struct sampled_launch {
    struct launch_bucket *bucket;
    int64_t start_ns;
    uint64_t duration_ns;
    uint32_t queue;
    bool is_timed;
    uint64_t ordinal;
};

/* A sample is a copy of a streamer's row, a query or a record of stall samples. It lives until the sweep has
 * judged it. */
struct sample {
    struct process_scan *process;
    struct device_timeline *timeline;
    const struct recorded_group *group;
    int64_t start_ns, end_ns;
    const struct recorded_device *device;
    unsigned address_bits;     /* Only stall samples use it. */
    enum metric_source source; /* Only rows and queries use this member and the next two. */
    struct sampled_launch launch;
    enum overlap overlap;
    size_t size_bytes;
    _Alignas(double) uint8_t data[];
};

/* Unseen work is commands that the trace has no times for. They may run on this queue until `until_ns`. Queue
 * 0 stands for all queues of the process. */
struct unseen_work {
    const struct process_scan *process;
    uint32_t queue;
    int64_t until_ns;
};

/* A timeline is what the sweep knows about one card or tile. All processes of the group share it. */
struct device_timeline {
    const struct recorded_device *device; /* It is the device as one of the processes recorded it. */
    struct device_timeline *card;
    GPtrArray *tiles;
    unsigned index;
    bool was_busy;
    int64_t first_ns, busy_until_ns;

    /* These lists hold struct bucket_on_device. The windows have the time that buckets ran before `mark_ns`,
     * and `fresh` has the buckets that have run since. timeline_advance() moves the mark. */
    int64_t mark_ns;
    GPtrArray *fresh, *windows[WINDOW_COUNT];
    int64_t present_until_ns;
    struct launch_bucket *lone_bucket; /* Its launch is the latest command, and has been alone so far. */
    uint64_t present_ns;               /* Up to `present_until_ns`, commands ran for this long. */
    uint64_t present_before_ns[WINDOW_COUNT]; /* This much of that came before each window. */
    struct running_command *running;
    unsigned running_count, running_capacity;

    GPtrArray *open_samples; /* These rows and queries have started, and not yet ended. */
    int64_t deadline_ns;     /* The first of them ends then. */
    struct unseen_work unseen_work[2];
    double foreign_percent;   /* The tile has lately been this active while no recorded command ran. */
    int64_t foreign_until_ns; /* A program that is not recorded is taken to use the tile until then. */
    uint64_t late_ns;         /* The sweep missed this much time of commands that came too late. */

    int64_t stalls_start_ns, stalls_end_ns; /* The latest stall samples were taken in this interval. */
    GArray *candidates;                     /* These buckets may have caused them. */
    GPtrArray *earlier_buckets;             /* These were in the previous stall window. */
    int64_t first_row_ns, last_row_ns;
    uint64_t covered_ns;
    GHashTable *read_until; /* It maps a sensor's name to the time when any process last read it. */
    unsigned sensed;        /* It has a bit for each window for which the device has a sensor. */
};

/* This is what one process did on one device timeline. */
struct device_use {
    uint64_t launches, busy_ns, span_ns, covered_ns;
    bool has_queue, was_busy;
    int64_t span_from_ns, first_ns, last_ns; /* struct device_use_row explains these. */
    struct order_source rows, queries, stalls;
};

/* Each moment of a process has one cause. Where several apply, the first in this list wins: a thread that
 * waits while a kernel runs causes no idle time. */
enum time_cause {
    CAUSE_KERNEL,
    CAUSE_TRANSFER,
    CAUSE_PAUSE,
    CAUSE_PROFILER,
    CAUSE_COMPILING,
    CAUSE_ALLOCATING,
    CAUSE_LAUNCHING,
    CAUSE_WAITING,
    CAUSE_MPI,
    CAUSE_NONE,
    CAUSE_COUNT,
};

/* The time between processes is no part of any process. */
static const enum time_cause time_cause_of_idle[IDLE_CAUSE_COUNT] = {
    [IDLE_COPYING] = CAUSE_TRANSFER,      [IDLE_COMPILING] = CAUSE_COMPILING,
    [IDLE_ALLOCATING] = CAUSE_ALLOCATING, [IDLE_LAUNCHING] = CAUSE_LAUNCHING,
    [IDLE_WAITING] = CAUSE_WAITING,       [IDLE_OUTSIDE] = CAUSE_NONE,
    [IDLE_PROFILER] = CAUSE_PROFILER,     [IDLE_MPI] = CAUSE_MPI};

/* This divides a process's time, up to `cursor_ns`, among the causes. */
struct time_split {
    bool started;
    int64_t first_ns, cursor_ns;
    int64_t until_ns[CAUSE_NONE];
    int64_t host_until_ns; /* It is the latest end of a pause or a host span. */
    uint64_t spent_ns[CAUSE_COUNT];
    uint64_t gap_ns[CAUSE_COUNT]; /* This time follows the last command, and counts once another comes. */
};

/* An interval is late if it is read after the sweep has passed its start. Each kind is a loss of its own. */
enum late_kind {
    LATE_COMMAND,
    LATE_CAUSE,
    LATE_SAMPLE,
    LATE_COUNT,
};

struct pause {
    int64_t from_ns, until_ns;
};

/* This is the scan of one trace file, and so of one process. */
struct process_scan {
    struct card_group *card_group;
    struct recorded_file *file;
    bool wanted;     /* If it is not, the file is read only to tell whose samples are whose. */
    uint64_t run_ns; /* struct trace_entry explains it. */
    struct file_walk walk;
    GPtrArray *buckets;
    GHashTable *buckets_by_key;
    struct launch_bucket **latest_buckets; /* The index is a shape's id. */
    struct device_timeline **timelines;    /* The index is a device's id. */
    struct device_use *uses;               /* The index is that of a timeline. */
    struct order_source *queue_sources;    /* The index is a queue's id. */
    struct order_source cause_sources[CAUSE_COUNT];
    struct counter_plan **plans;      /* The index is a metric group's id. */
    struct kernel_addresses *codes;   /* The index is a kernel's id. */
    struct sensor_scan *sensor_scans; /* The index is a sensor's id. */
    struct call_row **calls;          /* A function's id leads to the row of its successful calls. */
    GHashTable *host_threads;         /* It holds the latest spans of each thread. */
    struct time_split split;
    struct idle_scan *idle;
    struct usage usage;
    int64_t latest_ns;
    uint64_t late[LATE_COUNT];
    GHashTable *query_pairs; /* Queries and queried launches wait here for each other. */
    size_t query_bytes;
    GArray *pauses;        /* It holds struct pause, and is NULL if there are none. */
    unsigned pauses_put;   /* This many pauses have been put into the order. */
    unsigned *pauses_seen; /* For each queue, this many ended before its latest submission. */
    bool *was_timed;       /* The index is a kernel's id. It is NULL without --time-one-in. */
    bool chose_queries;    /* The user said which launches to query. */
    uint32_t only_queue;   /* It is 0 if the process has several queues. */
    struct order_source unseen_source;
    const struct selection *selection; /* Under --step, each process has a time of its own. */
    struct pooling *pooling;           /* It is NULL if each range and size has buckets of its own. */
    struct step_scan *steps;           /* It is NULL if the process has none. */
};

/* Busy time is gathered here for as long as it falls into one bin of the trend, and then added at once. */
struct busy_batch {
    uint64_t first_ns, end_ns, bin_last_ns;
    uint64_t busy_ns, covered_ns;
};

struct card_group {
    struct reduction *reduction;
    struct symboliser *symboliser;      /* It is NULL if stacks are not needed. */
    struct symboliser *site_symboliser; /* It is NULL if the scan is not for sites. */
    gap_callback *on_gap;               /* If it is not NULL, it gets each gap of GAP_LISTED_NS or more. */
    void *gap_context;
    enum grouping by;
    const struct selection *selection;
    uint64_t origin_ns;
    GPtrArray *processes, *timelines;
    GPtrArray *unseen; /* These are the kernels' buckets that have `runs_unseen` set. */
    bool has_samples, has_counters, has_stalls;
    bool is_crowded;          /* The card had too many processes, and others are in another group. */
    GHashTable *owner_strata; /* It maps each struct owner_row to the strata that are added to it. */
    struct order order;
    size_t held_bytes; /* The samples that wait in the order take this much memory. */
    struct busy_batch batch;
    bool skips_steps;
    step_callback *on_step; /* If it is not NULL, the scan is only for the steps. */
    void *step_context;
    GHashTable *steps_rows; /* It maps the index of each file that has steps to its struct steps_row. */
};

/* The kind tells what an interval's `subject` is: a bucket, a process, a sample or a sensor. */
enum interval_kind {
    INTERVAL_COMMAND,
    INTERVAL_UNFINISHED, /* A command never ended, so it lasts from its submission to the process's end. */
    INTERVAL_OUTSIDE,    /* A command lies outside --from and --to, and counts only as a cause of samples. */
    INTERVAL_UNSEEN,     /* Commands without times may have run in this interval. */
    INTERVAL_COUNTERS,   /* The subject is a streamer's row or a query. */
    INTERVAL_STALLS,
    INTERVAL_READING,
    INTERVAL_STEP_EDGE, /* A range that is a step starts or ends. */
    INTERVAL_CAUSE,     /* A pause or a host span has this kind plus its enum time_cause. */
};

/* card_group.c scans the files of `entries`, and adds the results to the group's reduction. */
void card_group_scan(struct card_group *card_group, const GPtrArray *entries);

/* Cuts an interval down to its part between --from and --to, and returns the length of that. */
static inline uint64_t process_clip(const struct process_scan *process, int64_t *start_ns, int64_t *end_ns) {
    if (process->selection->has_from)
        *start_ns = MAX(*start_ns, process->selection->from_ns);
    if (process->selection->has_to)
        *end_ns = MIN(*end_ns, process->selection->to_ns);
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

/* intake.c takes a process's events as the walk over its file finds them. */
extern const struct visitor intake_visitor;
void intake_definitions(struct process_scan *process);

/* host_time.c adds up what the threads did inside Level Zero. */
void host_time_add(struct process_scan *process, uint64_t activity, uint64_t time_ns);
void host_time_take_span(void *context, const struct span_event *event);

/* buckets.c finds the bucket for a command, or makes it. */
void buckets_init(struct process_scan *process);
struct launch_bucket *buckets_find(struct process_scan *process, const struct bucket_key *key);
void bucket_free(struct launch_bucket *bucket);
void buckets_clear(struct process_scan *process);
void bucket_note_unseen(struct launch_bucket *bucket);
const struct counter_plan *process_plan(struct process_scan *process, const struct recorded_group *group);

/* unseen.c finds the times in which commands without times may have run. */
void unseen_init(struct process_scan *process);
bool unseen_is_paused(const struct process_scan *process, int64_t time_ns);
void unseen_put_pauses(struct process_scan *process, int64_t until_ns);

/* Only a process that has pauses needs this call. */
void unseen_note_launch(struct process_scan *process, const struct launch_event *event);

void unseen_note_untimed(const struct launch_bucket *bucket, const struct launch_event *event);

/* queries.c joins each query with its launch. queries_note_query() takes ownership of the sample. */
void queries_note_launch(struct launch_bucket *bucket, const struct launch_event *event, bool is_selected);
void queries_note_query(struct sample *query, const struct counters_event *event);
void queries_give_up(struct process_scan *process);

/* overlap.c finds what else ran during a row or a query. overlap_open_sample() takes ownership of the sample.
 */
void overlap_open_sample(struct sample *sample);
void overlap_note_command(struct device_timeline *timeline, const struct running_command *command);
void overlap_note_unseen(const struct interval *interval);
void overlap_close_samples(struct device_timeline *timeline, int64_t time_ns);

/* Gives a row or a query to its launch's bucket, or counts it there as dropped, and frees it. */
void sample_settle(struct sample *sample, enum sample_fault fault);

/* sampling.c finds the time that each valid sample stands for. sampling_finish() makes a bucket's strata, and
 * needs all buckets to have their final counts. */
void sampling_cover(struct launch_bucket *bucket, uint32_t index);
void stride_add(struct stride *stride, uint64_t ordinal);
void sampling_add(const struct sample *sample);
void sampling_note_row(const struct sampled_launch *launch, uint64_t row_ns, bool is_shared);
void sampling_finish(struct launch_bucket *bucket);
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

/* timelines.c keeps track of which buckets ran on each card and tile, in each window. */
void timelines_init(struct card_group *card_group);
void timelines_clear(struct card_group *card_group);
void timeline_note_command(struct bucket_on_device *on_device, const struct interval *command);

/* Brings the windows up to `time_ns`. */
void timeline_advance(struct device_timeline *timeline, int64_t time_ns);

/* Returns how long any command ran in a window, up to the mark. */
uint64_t timeline_busy_ns(const struct device_timeline *timeline, enum window_kind kind);
void timeline_empty_window(struct device_timeline *timeline, enum window_kind kind);

/* Tells whether so many commands came late that the sweep of this timeline cannot be trusted. */
bool timeline_missed_commands(const struct device_timeline *timeline);

/* Tells whether the two are the same device, or a card and one of its tiles. */
bool timelines_overlap(const struct device_timeline *a, const struct device_timeline *b);

/* time_split.c divides time into busy and idle. Under --from or --to, commands go to split_note_clipped(). */
void split_note_command(const struct interval *command);
void split_note_clipped(const struct interval *command);
void split_note_cause(struct process_scan *process, enum time_cause cause, int64_t start_ns, int64_t end_ns);
void split_finish(struct process_scan *process);
void split_flush_trend(struct card_group *card_group);

/* Gives the time of each cause up to a moment that the sweep has not passed. */
void split_spent_at(const struct process_scan *process, int64_t time_ns, uint64_t spent_ns[CAUSE_COUNT]);

/* Gives a part of the idle time to the calls that were only totalled. It needs the process's final span. */
void split_spread_totals(const struct process_scan *process, uint64_t idle_ns[IDLE_CAUSE_COUNT]);

/* attribution.c gives stall samples to kernels and to offsets in them. The sweep calls attribute_stalls() at
 * the end of the samples' interval, and that frees them. */
void codes_init(struct process_scan *process);
void codes_fold(struct process_scan *process);
void attribute_stalls(struct sample *stalls);
void attribute_imported_stalls(struct process_scan *process, const struct stalls_event *event);

/* telemetry.c turns the readings of sensors into series. */
void telemetry_init(struct process_scan *process);
void telemetry_put(struct process_scan *process, const struct reading_event *event);
void telemetry_take(const struct interval *reading);
void telemetry_fold(struct process_scan *process);

/* kernel_sensors.c gives kernels their part of a reading, which stands for the time since the one before.
 * kernel_sensors_finish() needs the bucket to have its final counts. */
struct kernel_reading {
    const struct device_timeline *timeline;
    enum window_kind window;
    double value;
    int64_t since_ns, time_ns;
    uint64_t busy_ns;
    unsigned steady_readings; /* This many in a row have had the value. */
};
void kernel_sensors_credit(const struct kernel_reading *reading);
void kernel_sensors_finish(struct launch_bucket *bucket);

/* fold.c adds a process's results to the reduction. fold_owners() follows the last process. */
void fold_process(struct process_scan *process);
void fold_owners(struct card_group *card_group);

/* Turns each bucket into a launch row, and frees it at once, so that the two never take memory together. */
void fold_launch_rows(struct process_scan *process);
