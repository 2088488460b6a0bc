/* Where in the program the GPU's idle time comes from. A gap is a time in which a process has nothing
 * running. Each part of a gap is charged to the call that the host was in, or to the two calls that it was
 * between. */
#pragma once

#include "report/model/analysis.h"

/* Host code between two calls counts as long from this time on. Less is the runtime's own work. */
#define SITE_HOST_CODE_NS 50000u
/* A copy of this size or less takes about as long as an empty one. */
#define SITE_SMALL_COPY_BYTES (64u << 10)
#define LONGEST_GAPS_MAX 20
/* The exports have each gap of this length or more. */
#define GAP_LISTED_NS 100000u

/* Summaries hold these numbers. */
enum site_trait {
    SITE_REPEATED = 1, /* The call builds a module that was built before. */
    SITE_SMALL = 2,    /* It makes small copies. */
    SITE_PAGEABLE = 4, /* It makes larger copies of pageable memory. */
};

/* Summaries hold these numbers. Where stacks were sampled, each sum is scaled from the sample. */
enum site_sum {
    SITE_GAPS, /* This many gaps have a part at the site, and those parts take SITE_IDLE_NS. */
    SITE_IDLE_NS,
    SITE_LONG_GAPS, /* These parts are long host code, which ran before the next command was submitted. */
    SITE_LONG_NS,
    SITE_ASLEEP_NS, /* This much of the idle time is in gaps, or parts, that were mostly a wait for input. */
    SITE_CALLS,     /* For a launch or a copy, these two count its commands, and their time on the device. */
    SITE_CALL_NS,
    SITE_INNER_CALLS, /* These allocations or frees came between the first command and the last. */
    /* Waking, launching and the short steps between calls are the price of any gap, wherever they are
     * charged. These two count that price for the gaps that would not be there without this call. */
    SITE_CAUSED_GAPS,
    SITE_CAUSED_NS,
    SITE_KERNELS, /* This many kernels ran before the gaps that a wait caused, each since the previous. */
    SITE_SUM_COUNT,
};

struct idle_site {
    enum idle_cause cause;
    const char *call;   /* It is a function such as "zeEventHostSynchronize", or NULL. */
    struct place place; /* For IDLE_OUTSIDE, this and `call` are the last call before the host code. */
    struct place until; /* For IDLE_OUTSIDE, it is the first call after. */
    unsigned traits;
    uint64_t sums[SITE_SUM_COUNT];
};

struct long_gap {
    int64_t start_ns; /* It counts from the start of the run, as --from does. */
    uint64_t duration_ns;
    const char *host;
    uint64_t pid, rank;    /* The rank may be unknown. */
    bool has_cause;        /* An import may say nothing about the host. */
    struct idle_site site; /* The gap's longest part is charged to it. Its sums are those of that part. */
};

typedef void gap_callback(void *context, const struct long_gap *gap);

/* Returns "model.cpp:19", or "model.cpp:19 to model.cpp:25" for host code, or NULL if no place is known. Free
 * the result with g_free(). */
char *idle_site_where(const struct idle_site *site);

/* Returns what the host was doing, such as "waking from a wait" or "host code". */
const char *idle_site_activity(const struct idle_site *site);

/* Returns the time, summed over processes, of the gaps in which the host mostly waited for input. */
uint64_t idle_sites_asleep_ns(const struct analysis *analysis);
