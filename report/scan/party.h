/* The scan of one party: the files whose processes shared a card. Its members are read side by side. What
 * needs no order is added up at once; the rest is put in order of time and swept, which finds busy and idle
 * time and tells which kernel a sample belongs to. A party belongs to one thread.
 *
 * Every result goes to one member, so that those who were not asked for can be left out. */
#pragma once

#include "report/assemble/stacks.h"
#include "report/read/walk.h"
#include "report/reduce/validity.h"
#include "report/scan/order.h"
#include "report/scan/scan.h"

/* Each kind of sample looks back on its own window of time. */
enum window_kind {
    WINDOW_STALLS,
    WINDOW_ENERGY,
    WINDOW_THROTTLE,
    WINDOW_CLOCK,
    WINDOW_COUNT,
};

/* A cell as seen from one place. */
struct seat {
    struct cell *cell;
    struct place *place;
    unsigned tiles;    /* how many places like this one the cell's launches span */
    uint64_t fresh_ns; /* that it ran since the place's mark */
    uint64_t window_ns[WINDOW_COUNT];
    int64_t end_ns;
};

/* The greatest number that divides the distances between some of a cell's launches. All zero is none. */
struct stride {
    uint64_t last_ordinal, divisor;
};

/* A cell's launches of nearly one duration, as far as the sweep has come. */
struct duration_class {
    uint64_t launches, time_ns;
    struct stride stride;
    bool in_step; /* its samples may all come from one place in the program's loop */
    struct sample_series *series;
};

/* One member's commands that differ in nothing but their times. */
struct cell {
    struct cell_key {
        const struct recorded_device *device;
        const struct recorded_kernel *kernel;
        const struct recorded_shape *shape; /* NULL for an import's stall samples */
        const struct range_path *range;
        uint32_t stack;
        uint16_t tile;
        uint16_t is_outside; /* of --from and --to, so that it only takes its part of the samples */
    } key;
    struct member_scan *member;
    struct place *place;
    struct seat *seats; /* at its place, its card and its tiles; none if the party has no samples */
    unsigned seat_count;
    bool selected;
    bool runs_unseen; /* some of its launches have no times */
    uint64_t ended;
    uint64_t stalls_covered_ns; /* its time in intervals of stall samples */
    uint64_t mixed_stalls; /* its samples that were left out, as they may be those of unselected launches */
    struct tally tally;
    struct duration_class *classes; /* from `first_class` on */
    uint32_t first_class, class_count;
    uint64_t classed, classed_ns; /* all launches in those, and their time */
    struct stride sampled_stride; /* of the launches that have a sample, in any class */
    uint64_t sampled_launches;
    struct duration_class unclassed; /* for samples whose launch has no duration */
};

/* A command at a place. */
struct presence {
    struct seat *seat;
    int64_t start_ns, end_ns;
    uint64_t ordinal;     /* among its cell's launches, from 1 */
    uint32_t queue, kind; /* as in its interval */
};

/* The launch that a row or a query measures. */
struct sampled_launch {
    struct cell *cell;
    int64_t start_ns;
    uint64_t duration_ns;
    uint32_t queue;
    bool is_timed;
    uint64_t ordinal;
};

/* A row, a query or a record of stall samples, copied while it waits for its turn. */
struct sample {
    struct member_scan *member;
    struct place *place;
    const struct recorded_group *group;
    int64_t start_ns, end_ns;
    const struct recorded_device *device;
    unsigned address_bits;     /* of stall samples */
    enum metric_source source; /* this and the next two: of a row or a query */
    struct sampled_launch launch;
    enum company company;
    size_t size_bytes;
    _Alignas(double) uint8_t data[];
};

/* Commands without times may run on one queue until then. Queue 0 stands for all of the member's. */
struct unseen_work {
    const struct member_scan *member;
    uint32_t queue;
    int64_t until_ns;
};

/* A device or a tile, as all members share it. */
struct place {
    const struct recorded_device *device; /* one member's view of it */
    struct place *card;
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
    struct presence *running;
    unsigned running_count, running_capacity;

    GPtrArray *open_samples; /* the rows and queries that the sweep is inside */
    int64_t deadline_ns;     /* when the first of those ends */
    struct unseen_work unseen_work[2];
    double stray_percent;    /* how active the tile has lately been while no recorded command ran */
    int64_t strays_until_ns; /* until then, a program that is not recorded is taken to use it */
    uint64_t late_ns;        /* of commands, which the sweep had passed when they came */

    int64_t stalls_start_ns, stalls_end_ns; /* of the latest stall samples */
    GArray *candidates;                     /* for those */
    GPtrArray *earlier_seats;               /* of the stall window before */
    int64_t first_row_ns, last_row_ns;
    uint64_t covered_ns;
    GHashTable *read_until; /* a sensor's name to when any member last read it */
    unsigned sensed;        /* a bit for each window that a sensor of its own fills */
};

/* What one member did at one place. */
struct stay {
    uint64_t launches, busy_ns, span_ns, covered_ns;
    bool has_queue, was_busy;
    int64_t span_from_ns, first_ns, last_ns; /* as in struct visit_row */
    struct strand rows, queries, stalls;
};

/* What can fill a process's time, the strongest claim first. */
enum claim {
    CLAIM_KERNEL,
    CLAIM_TRANSFER,
    CLAIM_PAUSE,
    CLAIM_PROFILER,
    CLAIM_COMPILING,
    CLAIM_ALLOCATING,
    CLAIM_LAUNCHING,
    CLAIM_WAITING,
    CLAIM_NONE,
    CLAIM_COUNT,
};

struct time_split {
    bool started;
    int64_t first_ns, cursor_ns;
    int64_t until_ns[CLAIM_NONE];
    int64_t host_until_ns; /* the latest end of a pause or a host span */
    uint64_t spent_ns[CLAIM_COUNT];
    uint64_t gap_ns[CLAIM_COUNT]; /* since the last command; it counts once another follows */
};

/* What can come after the sweep has passed its start. */
enum latecomer {
    LATE_COMMAND,
    LATE_CLAIM,
    LATE_SAMPLE,
    LATE_COUNT,
};

struct pause {
    int64_t from_ns, until_ns;
};

struct member_scan {
    struct party *party;
    struct recording *recording;
    bool wanted;
    uint64_t run_ns; /* as in its entry */
    struct walk walk;
    GPtrArray *cells;
    GHashTable *cells_by_key;
    struct cell **latest_cells;   /* by shape */
    struct place **places;        /* by device */
    struct stay *stays;           /* by the place's index */
    struct strand *queue_strands; /* by queue */
    struct strand claim_strands[CLAIM_COUNT];
    struct counter_plan **plans; /* by group */
    struct code *codes;          /* by kernel */
    struct gauge *gauges;        /* by sensor */
    struct call_row **calls;     /* by function: its row of successes */
    GHashTable *host_threads;    /* the latest spans of each */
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
    struct strand unseen_strand;
};

/* Busy time for the trend, gathered while it stays within one bin. */
struct busy_batch {
    uint64_t first_ns, end_ns, bin_last_ns;
    uint64_t busy_ns, covered_ns;
};

struct party {
    struct reduction *reduction;
    struct symboliser *symboliser; /* NULL if stacks are not needed */
    enum grouping by;
    const struct selection *selection;
    uint64_t origin_ns;
    GPtrArray *members, *places;
    GPtrArray *unseen; /* cells that `runs_unseen` */
    bool has_samples, has_counters, has_stalls;
    bool is_crowded;          /* other processes on its card are read apart */
    GHashTable *owner_strata; /* for each struct owner_row, the strata that the members add to it */
    struct order order;
    size_t held_bytes; /* of samples in the order */
    struct busy_batch batch;
};

/* An interval's subject is a cell, a member, a sample or a gauge. */
enum interval_kind {
    INTERVAL_COMMAND,
    INTERVAL_UNFINISHED, /* from a submission to the end of its process */
    INTERVAL_PRESENCE,   /* a command outside --from and --to, which counts only as the source of samples */
    INTERVAL_UNSEEN,     /* a time in which commands without times may have run */
    INTERVAL_COUNTERS,   /* a row or a query */
    INTERVAL_STALLS,
    INTERVAL_READING,
    INTERVAL_CLAIM, /* plus its enum claim */
};

/* party.c */
void party_scan(struct party *party, const GPtrArray *entries);

/* The part of an interval between --from and --to. */
static inline uint64_t party_clip(const struct party *party, int64_t *start_ns, int64_t *end_ns) {
    if (party->selection->has_from)
        *start_ns = MAX(*start_ns, party->selection->from_ns);
    if (party->selection->has_to)
        *end_ns = MIN(*end_ns, party->selection->to_ns);
    return *end_ns > *start_ns ? (uint64_t)(*end_ns - *start_ns) : 0;
}

/* Queues an interval for the sweep, and returns it to be filled in at once. */
static inline struct interval *party_put(struct member_scan *member, struct strand *strand,
                                         enum interval_kind kind, void *subject, int64_t start_ns) {
    struct order *order = &member->party->order;
    if (order_has_passed(order, start_ns))
        member->late[kind <= INTERVAL_PRESENCE ? LATE_COMMAND
                     : kind < INTERVAL_CLAIM   ? LATE_SAMPLE
                                               : LATE_CLAIM]++;
    struct interval *interval = order_put(order, strand, start_ns);
    interval->subject = subject;
    interval->kind = kind;
    return interval;
}

/* intake.c: takes a member's events as its walk finds them. */
extern const struct visitor intake_visitor;
void intake_definitions(struct member_scan *member);

/* host_time.c: what the threads did inside Level Zero. */
void host_time_add(struct member_scan *member, uint64_t activity, uint64_t time_ns);
void host_time_take_span(void *member, const struct span_event *event);

/* cells.c */
void cells_init(struct member_scan *member);
struct cell *cells_find(struct member_scan *member, const struct cell_key *key);
void cells_clear(struct member_scan *member);
void cell_note_unseen(struct cell *cell);
const struct counter_plan *member_plan(struct member_scan *member, const struct recorded_group *group);

/* unseen.c: when commands without times may have run. */
void unseen_init(struct member_scan *member);
bool unseen_is_paused(const struct member_scan *member, int64_t time_ns);
void unseen_put_pauses(struct member_scan *member, int64_t until_ns);
void unseen_note_launch(struct member_scan *member, const struct launch_event *event); /* if it has pauses */
void unseen_note_untimed(const struct cell *cell, const struct launch_event *event);

/* queries.c: queries and their launches. */
void queries_note_launch(struct cell *cell, const struct launch_event *event, bool is_selected);
void queries_note_query(struct sample *query, const struct counters_event *event); /* takes the sample */
void queries_give_up(struct member_scan *member);

/* company.c: what else ran during a row or a query. */
void company_open_sample(struct sample *sample); /* takes the sample */
void company_note_command(struct place *place, const struct presence *command);
void company_note_unseen(const struct interval *interval);
void company_close_samples(struct place *place, int64_t time_ns);

/* Gives a row or a query to its launch's cell, or counts it there as dropped, and frees it. */
void sample_settle(struct sample *sample, enum sample_fault fault);

/* sampling.c: the time that each valid sample stands for. */
void sampling_cover(struct cell *cell, uint32_t duration_class);
void stride_add(struct stride *stride, uint64_t ordinal);
void sampling_add(const struct sample *sample);
void sampling_finish(struct cell *cell); /* makes its strata, once all cells have their counts */
void sampling_clear(struct cell *cell);

static inline void sampling_note_launch(struct cell *cell, uint64_t duration_ns) {
    uint32_t index = stratum_duration_class(duration_ns);
    if (index - cell->first_class >= cell->class_count)
        sampling_cover(cell, index);
    struct duration_class *class = &cell->classes[index - cell->first_class];
    class->launches++;
    class->time_ns += duration_ns;
    cell->classed++;
    cell->classed_ns += duration_ns;
    if (class->stride.divisor != 1)
        stride_add(&class->stride, cell->classed);
}

/* places.c: who ran where, in each window. */
void places_init(struct party *party);
void places_clear(struct party *party);
void place_note_command(struct seat *seat, const struct interval *command);

/* Brings the windows up to `time_ns`. */
void place_advance(struct place *place, int64_t time_ns);
uint64_t place_busy_ns(const struct place *place, enum window_kind kind);
void place_empty_window(struct place *place, enum window_kind kind);
bool place_missed_commands(
    const struct place *place); /* so many came late that its sweep is not to be trusted */
bool places_overlap(const struct place *a, const struct place *b);

/* time_split.c: busy and idle time. */
void split_note_command(const struct interval *command);
void split_note_clipped(const struct interval *command); /* under --from or --to */
void split_note_claim(struct member_scan *member, enum claim claim, int64_t start_ns, int64_t end_ns);
void split_finish(struct member_scan *member);
void split_flush_trend(struct party *party);

/* attribution.c: stall samples to kernels and offsets. */
void codes_init(struct member_scan *member);
void codes_fold(struct member_scan *member);
void attribute_stalls(struct sample *stalls); /* at the end of their interval; frees them */
void attribute_imported_stalls(struct member_scan *member, const struct stalls_event *event);

/* gauges.c: telemetry. */
void gauges_init(struct member_scan *member);
void gauges_put(struct member_scan *member, const struct reading_event *event);
void gauges_take(const struct interval *reading);
void gauges_fold(struct member_scan *member);

/* kernel_sensors.c: the part that kernels have in a reading, which stands for the time since the last one. */
struct kernel_reading {
    const struct place *place;
    enum window_kind window;
    double value;
    int64_t since_ns, time_ns;
    uint64_t busy_ns;
    unsigned steady_readings; /* This many in a row have had the value. */
};
void kernel_sensors_credit(const struct kernel_reading *reading);
void kernel_sensors_finish(struct cell *cell); /* once it has its counts */

/* fold.c: a member's results into the reduction. */
void fold_member(struct member_scan *member);
void fold_owners(struct party *party); /* after all members */
