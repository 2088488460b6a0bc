/* Finds the main loop of one process, before the scan. It works on an excerpt of the file, so its cost is
 * bounded. The result is a rule by which the scan then cuts all commands into steps. One thread at a time. */
#pragma once

#include "report/read/recorded_file.h"

/* A gram is a run of up to this many tokens, 16 bits each, with the latest in the lowest bits. */
#define GRAM_MAX_TOKENS 4

static inline uint64_t gram_mask(unsigned tokens) {
    return UINT64_MAX >> 16 * (GRAM_MAX_TOKENS - tokens);
}

enum loop_kind {
    LOOP_NONE,
    LOOP_OF_KERNELS,
    LOOP_OF_RANGES,
};

/* A token stands for a kernel, whatever its variant and size. */
struct main_loop {
    enum loop_kind kind;
    uint16_t *tokens; /* The index is a kernel's id. */

    /* Each instance of this family is a step. It is NULL if --steps chooses the ranges. */
    const struct range_path *family;

    /* The rest describes a loop of kernels. A step is complete once it has shown the marker `marks` times,
     * and after that `late_openers` launches of the opener. The next launch of the opener starts a new step.
     */
    uint64_t marker, marker_mask;
    uint16_t opener;
    uint32_t marks, late_openers;
    bool has_thread; /* Otherwise the launches of all threads count. */
    uint32_t thread;
    int64_t first_ns, last_ns; /* The loop's first and last kernel start then; the extremes if not known. */
    uint64_t launches;         /* A typical step has this many. */
    uint64_t count;            /* This is an estimate of the number of steps. */
    uint64_t identity;         /* It is the same for processes that run the same loop. */
};

void main_loop_find(struct main_loop *loop, struct recorded_file *file);
void main_loop_clear(struct main_loop *loop);

/* The rest is for the files that find the loop. */

struct excerpt_launch {
    int64_t submit_ns, start_ns;
    uint64_t duration_ns, sequence;
    const struct range_path *range;
    uint32_t thread, queue;
    uint16_t token;
    uint8_t part; /* A long file is read in a few separate parts. */
    bool is_wait; /* It is no launch, but a wait or a copy to the host, which a program also waits for. */
};

struct excerpt {
    GArray *launches;      /* It holds struct excerpt_launch, in the order of submission. */
    GHashTable *instances; /* It maps a family of ranges to how often they were entered. */
    GArray *hashes;        /* It has the hash of each token's symbol. */
    unsigned parts;
    double share; /* This much of the file was read, from 0 to 1. */
};

/* excerpt.c */
void excerpt_read(struct excerpt *excerpt, struct recorded_file *file, uint16_t *tokens);
void excerpt_clear(struct excerpt *excerpt);

/* The kernels that one thread, or all threads, submitted. Each sum has an entry more than there are kernels,
 * and adds up those before its index. */
struct kernel_sequence {
    const struct excerpt *excerpt;
    uint32_t length;
    const struct excerpt_launch **launches;
    uint16_t *tokens;
    uint64_t *hash_sums, *time_sums_ns;
    uint32_t *wait_sums; /* It counts the kernels that directly follow a wait. */
};

/* A candidate is a gram that may occur once in each step. A turn reaches from one occurrence to the next, and
 * is regular if it launches what most turns do. Positions are those of the gram's last token. */
struct loop_candidate {
    uint64_t gram;
    unsigned tokens;
    uint32_t count, first, last;
    uint32_t turns, regular, waited; /* The last counts the regular turns that hold a wait. */
    uint32_t regular_from, regular_until;
    uint32_t example, length; /* A regular turn starts there, and is this long. */
    uint64_t regular_launches, regular_ns;
    bool is_loose; /* Its turns have only a part of their launches in common. */
    uint64_t signature;
    uint32_t votes;
};

/* candidates.c returns a new array of the struct loop_candidate that mark a loop. */
GArray *loop_candidates_find(const struct kernel_sequence *sequence);

/* nesting.c returns the candidate that marks the main loop, or NULL. */
const struct loop_candidate *loop_candidates_choose(const struct kernel_sequence *sequence,
                                                    GArray *candidates);

/* phase.c finds where in its turn a step begins, and fills in the rule. */
void loop_from_candidate(struct main_loop *loop, const struct kernel_sequence *sequence,
                         const struct loop_candidate *candidate);

/* families.c returns the family of ranges that makes the steps, or NULL. `detected` may be LOOP_NONE. */
const struct range_path *loop_family_choose(const struct excerpt *excerpt, const struct main_loop *detected);

/* A loop is the main one only if it has this share of the launches, or that of the kernels' time. */
#define LOOP_MIN_LAUNCH_SHARE 0.25
#define LOOP_MIN_TIME_SHARE 0.5
#define LOOP_MIN_STEPS 3
