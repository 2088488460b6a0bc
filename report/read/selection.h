/* Which part of a trace the user asked about: --kernel, --exclude, --range, --from, --to and --step. Any
 * thread may read a selection once it is complete. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero selects everything. */
struct selection {
    GPtrArray *kernels, *excluded, *ranges; /* of patterns; an option may be repeated */
    int64_t from_ns, to_ns;                 /* from the start of the run */
    bool has_from, has_to;
    GPtrArray *step_ranges; /* of patterns: --steps, which says what a step is and selects nothing */
    /* --step. traces_narrow() turns it into a time for each file. */
    uint64_t first_step, last_step; /* from 1; 0 if none is given */
    bool steady_steps;
    uint64_t tail_bytes; /* if not 0, only this much of each file's end is searched for events and samples */
};

/* Adds a pattern, which for ranges can only be an extended regular expression, to one of the lists. */
bool selection_add(struct selection *selection, GPtrArray **list, const char *pattern, GError **error);

void selection_clear(struct selection *selection);

/* The verdict of the patterns on a kernel's demangled name, which is slow and the same for all variants. */
struct name_match {
    bool included, excluded;
};
struct name_match selection_match_name(const struct selection *selection, const char *name);

/* A kernel with all that a pattern may know it by. */
struct named_kernel {
    const char *name, *label;
    const GPtrArray *given_labels; /* It has those of Kokkos, and may be NULL. */
    const char *file;              /* This and the line are its place. It may be NULL. */
    unsigned line;
    struct name_match match;
};

/* Sets each kernel's `match` to the verdict on its label and its place. A pattern that is no kernel's label
 * selects those that could have had it among other kernels. */
void selection_match_labels(const struct selection *selection, struct named_kernel *kernels, size_t count);

/* Adds the verdict of the @ids. */
bool selection_has_variant(const struct selection *selection, struct name_match match, uint64_t symbol_hash,
                           uint64_t code_hash);

/* Whether --range names this range or path. A caller also selects whatever lies inside a selected range. */
bool selection_has_range(const struct selection *selection, const char *name, const char *path);

static inline bool selection_has_time(const struct selection *selection, int64_t time_ns) {
    return (!selection->has_from || time_ns >= selection->from_ns) &&
           (!selection->has_to || time_ns < selection->to_ns);
}

/* Whether --steps names this range or path. */
bool selection_names_step(const struct selection *selection, const char *name, const char *path);

static inline bool selection_has_steps(const struct selection *selection) {
    return selection->first_step || selection->steady_steps;
}

/* Whether anything but time is selected. */
static inline bool selection_has_patterns(const struct selection *selection) {
    return selection->kernels || selection->excluded || selection->ranges;
}
