/* The rows of a reduction that hold idle sites and the longest gaps. */
#pragma once

#include "report/model/idle_sites.h"

/* This is struct place in the form of a key. */
struct place_key {
    const char *file;
    uint64_t line;
    const char *function;
};

struct idle_site_key {
    uint64_t cause; /* In a gap's row, it is TRACE_UNKNOWN if the trace says nothing about the host. */
    const char *call;
    struct place_key place, until;
    uint64_t traits;
};

struct idle_site_row {
    struct idle_site_key key;
    uint64_t sums[SITE_SUM_COUNT];
};

/* The table keeps only its first LONGEST_GAPS_MAX rows, which are the same in any order of merging. */
struct long_gap_row {
    uint64_t shortness; /* It is the duration with its bits inverted, so that the longest gap comes first. */
    uint64_t start_ns;  /* It counts from 1970. */
    const char *host;
    uint64_t pid, rank;
    struct idle_site_key site;
    uint64_t part_ns, asleep_ns;
};

/* The cause must be valid. The sums are left at 0. */
struct idle_site idle_site_from(const struct idle_site_key *key);

/* `origin_ns` is the start of the run, since 1970. */
struct long_gap long_gap_from(const struct long_gap_row *row, uint64_t origin_ns);
