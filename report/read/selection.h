/* Which part of a trace the user asked about: --kernel, --exclude, --range, --from and --to. Any thread may
 * read a selection once its options are parsed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero selects everything. */
struct selection {
    GPtrArray *kernels, *excluded, *ranges; /* of patterns; an option may be repeated */
    int64_t from_ns, to_ns;                 /* from the start of the run */
    bool has_from, has_to;
};

/* For g_option_context_add_group(). A bad pattern or time fails the parse with a message. */
GOptionGroup *selection_option_group(struct selection *selection);

/* What the option `name` ("--kernel") does with `value`. */
bool selection_set(struct selection *selection, const char *name, const char *value, GError **error);

void selection_clear(struct selection *selection);

/* The verdict of the patterns on a kernel's demangled name, which is slow and the same for all variants. */
struct name_match {
    bool included, excluded;
};
struct name_match selection_match_name(const struct selection *selection, const char *name);

/* Adds the verdict of the @ids. */
bool selection_has_variant(const struct selection *selection, struct name_match match, uint64_t symbol_hash,
                           uint64_t code_hash);

/* Whether --range names this range or path. A caller also selects whatever lies inside a selected range. */
bool selection_has_range(const struct selection *selection, const char *name, const char *path);

static inline bool selection_has_time(const struct selection *selection, int64_t time_ns) {
    return (!selection->has_from || time_ns >= selection->from_ns) &&
           (!selection->has_to || time_ns < selection->to_ns);
}

/* Whether anything but time is selected. */
static inline bool selection_has_patterns(const struct selection *selection) {
    return selection->kernels || selection->excluded || selection->ranges;
}
