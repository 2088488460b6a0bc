/* The trace files that one command reads, on one clock: nanoseconds from the start of the run, whichever host
 * took them. Opening reads little; visit.h and the analysis read the rest. Texts that they hand out live as
 * long as the traces. Any thread may call the functions that take an open `traces`. */
#pragma once

#include "report/read/selection.h"

/* The domain of every error about a trace. Messages are whole sentences for "zeprof: %s". */
#define TRACES_ERROR g_quark_from_static_string("zeprof-traces")

struct traces;

/* `paths` ends with NULL; each is a directory or a file. NULL or none means the newest trace in the current
 * directory. `selection` may be NULL, and must outlive the traces. A bad file among good ones is a warning of
 * the analysis, not an error. */
struct traces *traces_open(const char *const *paths, const struct selection *selection, GError **error);
void traces_close(struct traces *traces);
typedef struct traces traces_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(traces_handle, traces_close)

/* The paths as the user would type them, for headings. */
const char *traces_name(const struct traces *traces);
const struct selection *traces_selection(const struct traces *traces);

struct time_window {
    int64_t from_ns, to_ns;
};

/* Selects a time of its own in each wanted file, by its index. One window at least must not end before it
 * starts. traces_selection() then has the time from the first window to the last. No other thread may use the
 * traces meanwhile. */
void traces_narrow(struct traces *traces, const struct time_window *windows);
const struct selection *traces_file_selection(const struct traces *traces, unsigned index);

/* The start of the run, in nanoseconds since 1970; 0 or 1 for an import whose files do not tell it. */
int64_t traces_origin_ns(const struct traces *traces);

/* Whether a file comes from `zeprof merge`, and so has no single launches to visit. */
bool traces_have_summary(const struct traces *traces);

/* The module binary or debug ELF with this hash, checked against it. NULL if it is absent or damaged. */
GBytes *traces_binary(struct traces *traces, uint64_t hash);

/* One copy of each text, so that equal texts have equal addresses. */
const char *traces_intern(struct traces *traces, const char *text);

/* A kernel's name, once for all files. */
struct symbol {
    const char *mangled;
    const char *name; /* demangled */
    uint64_t hash;    /* its leading hex digits are the kernel's id */
    struct name_match match;
};
const struct symbol *traces_symbol(struct traces *traces, const char *mangled);

/* Adds a verdict to a symbol's, and returns whether that changed. No other thread may be reading the traces.
 */
bool traces_add_match(const struct symbol *symbol, struct name_match match);

/* A range within its parents, once for all files. */
struct range_path {
    const struct range_path *parent;
    const char *name;
    const char *path; /* "step/solve" */
    unsigned depth;   /* 0 at the top */
    bool selected;
    bool is_step; /* It matches --steps, and none of its parents does. */
    /* This is the range with N for each number in its path, as in "step N/solve". That may be itself. */
    const struct range_path *family;
};
const struct range_path *traces_range(struct traces *traces, const struct range_path *parent,
                                      const char *name);

/* Orders ranges depth first, and siblings by their names. */
int range_paths_compare(const struct range_path *a, const struct range_path *b,
                        int (*compare_names)(const char *, const char *));

/* Selects a range that stands for selected ones, whatever its own name. */
void traces_select_range(struct traces *traces, const struct range_path *range);
