/* Cuts the commands of one process into steps as the sweep meets them, and adds the steps up. The memory that
 * this takes does not follow their number. */
#pragma once

#include "report/model/steps.h"
#include "report/scan/card_group.h"
#include "report/scan/idle_sites.h"
#include "report/scan/steps/loop.h"

/* A step remembers the sites of a few gaps, of those that are long enough always to have a call stack. */
#define STEP_GAPS_MAX 4
#define STEP_GAP_MIN_NS 200000

struct step_gap {
    struct site_ids site;
    uint64_t idle_ns;
};

/* This is a moment, with the time that the process had spent on each cause by then. */
struct step_edge {
    int64_t time_ns;
    uint64_t spent_ns[CAUSE_COUNT];
};

/* These are launches of one kernel in one step. A step may have several parts for a kernel. */
struct step_part {
    uint32_t kernel; /* It is the kernel's id. */
    uint32_t launches;
    uint64_t time_ns;
};

struct step_record {
    uint64_t index;
    struct step_edge start, end;
    const struct range_path *range;
    struct step_part *parts;
    uint32_t part_count, part_capacity;
    struct step_gap gaps[STEP_GAPS_MAX];
    uint32_t gap_count;
    bool lacks_gap; /* It is the last of a loop of kernels, and so ends with its last kernel. */
    bool is_partial;
};

struct step_slot {
    uint64_t index; /* The kernel last ran in the step with this index. */
    uint32_t part;
    uint64_t launches, time_ns; /* These are sums over the steady state. */
};

struct step_scan {
    struct process_scan *process;
    struct main_loop loop;
    struct step_slot *slots; /* The index is a kernel's id. */
    uint64_t begun;          /* This many steps have begun. */
    int64_t busy_until_ns;   /* It is the latest end of the process's commands so far. */

    /* A loop of kernels has one open step. */
    struct step_record open;
    uint64_t history; /* It has the latest tokens, as a gram. */
    uint32_t marks, late_openers;
    bool has_ended;

    struct step_instances *instances; /* A loop of ranges has several. */

    /* The first steps wait in `held` until it is clear which are warm-up. */
    GArray *held;
    size_t held_parts;
    uint64_t warm_up;
    bool has_pauses, is_selective;
    /* While `is_routine` is set, a step that is not the slowest so far only adds its kernels and its
     * duration. The idle time of all such steps since `routine_start` is added at once. */
    bool is_routine;
    struct step_edge routine_start;
    struct steps_row row;
    struct step_record slowest;
    GHashTable *site_totals; /* It is a set of struct step_gap, with the sums of the steady steps. */
    const struct range_path *usual_range; /* A majority vote finds its family. */
    uint64_t range_votes;
    bool ranges_differ;
};

/* steps.c. A process has no step_scan if it has no loop, or is not wanted. */
void steps_init(struct process_scan *process);
void steps_finish(struct process_scan *process);
void steps_clear(struct process_scan *process);

/* The sweep calls this after it has given the time before the command to its causes. */
void steps_note_command(struct step_scan *scan, const struct interval *command);

void step_record_grow(struct step_scan *scan, struct step_record *record);

static inline void step_record_add(struct step_scan *scan, struct step_record *record,
                                   const struct recorded_kernel *kernel, uint64_t time_ns) {
    struct step_slot *slot = &scan->slots[kernel->record.id];
    if (slot->index != record->index) {
        if (record->part_count == record->part_capacity)
            step_record_grow(scan, record);
        slot->index = record->index;
        slot->part = record->part_count++;
        record->parts[slot->part] = (struct step_part){(uint32_t)kernel->record.id, 1, time_ns};
        return;
    }
    record->parts[slot->part].launches++;
    record->parts[slot->part].time_ns += time_ns;
}

/* Notes the longest part of the gap before the latest command, or `most_ns` of it if that is less. */
void step_record_add_gap(struct step_scan *scan, struct step_record *record, int64_t most_ns);

/* Leaves one part for each kernel. */
void step_record_compact(struct step_scan *scan, struct step_record *record);

/* instances.c makes a step of each instance of the loop's ranges. */
struct step_instances *instances_new(void);
void instances_note_switch(void *process, uint32_t id, const struct range_path *range, int64_t time_ns);
void instances_note_edge(const struct interval *edge);
void instances_note_command(struct step_scan *scan, const struct interval *command);
void instances_note_early_cause(struct step_scan *scan, const struct interval *cause);
void instances_finish(struct step_scan *scan);

/* totals.c takes each finished step, in the order of their indexes. It copies what it keeps. */
void step_totals_add(struct step_scan *scan, const struct step_record *record);

/* Ends the routine at the start of the open step, or begins one there if the steps allow it. */
void step_totals_end_routine(struct step_scan *scan);
void step_totals_begin_routine(struct step_scan *scan);

static inline void step_totals_add_kernels(struct step_scan *scan, const struct step_record *record) {
    for (const struct step_part *part = record->parts; part < record->parts + record->part_count; part++) {
        scan->slots[part->kernel].launches += part->launches;
        scan->slots[part->kernel].time_ns += part->time_ns;
    }
}

/* Decides which steps are warm-up, if that is still open. */
void step_totals_flush(struct step_scan *scan);

/* Adds the process's steps to the reduction. It needs the process's final usage. */
void step_totals_fold(struct step_scan *scan);
