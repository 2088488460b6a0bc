/* Charges each gap of a process to the calls that caused it. It follows time_split.c, which gives each moment
 * its cause. Only the thread that scans the process calls these functions. */
#pragma once

#include "report/reduce/idle_rows.h"
#include "report/scan/order.h"

struct process_scan;

/* This is a site as one trace file knows it. Its numbers are ids of records, or 0 for what is not known. */
struct site_ids {
    uint64_t stack : 22, until_stack : 22, function : 12;
    uint64_t cause : 4, traits : 4; /* They are an enum idle_cause and bits of enum site_trait. */
};

struct gap_part {
    struct site_ids site;
    uint64_t idle_ns;
    bool is_asleep;
};

/* It leaves `process->idle` NULL if the scan does not need this process's sites. */
void idle_sites_init(struct process_scan *process);

/* Call each of these once the time split has reached the start of the interval. */
void idle_sites_note_call(struct process_scan *process, const struct interval *span);
void idle_sites_note_command(struct process_scan *process, const struct interval *command);

/* Returns the longest part of the gap before the latest command. Its `idle_ns` is 0 if there was no gap. */
struct gap_part idle_sites_latest_gap(const struct process_scan *process);

/* Returns the texts and places of a site, which are interned. */
struct idle_site_key idle_sites_describe(struct process_scan *process, struct site_ids site);

/* Adds the process's sites and longest gaps to the reduction. Its usage must be complete. */
void idle_sites_fold(struct process_scan *process);
void idle_sites_clear(struct process_scan *process);
