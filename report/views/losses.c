#include "report/views/losses.h"

#include "report/common/units.h"

#include <string.h>

#define OUT_OF_ORDER "they were written too far out of order"
#define TOO_LOW "Counts and times may be too low."
#define FEWER_SAMPLES "Kernels' counters rest on fewer samples."
#define FEWER_STALLS "The shares of stalls rest on fewer samples."
#define PARTIAL "Any part of the report may be incomplete."

struct loss_wording {
    const char *what;       /* as it is stored */
    const char *one, *many; /* # stands for the count */
    const char *effect;     /* or NULL if the cause says it */
    const char *why;        /* replaces the stored cause, or NULL */
    bool names_users_text;  /* the cause holds a path or a host's name, and so stays as it is */
};

/* clang-format off */
static const struct loss_wording wordings[] = {
    {"launches", "1 launch", "# launches", TOO_LOW},
    {"commands", "1 command", "# commands", TOO_LOW},
    {"commands of regular lists", "1 command of a regular list", "# commands of regular lists", TOO_LOW},
    {"executions of lists", "1 execution of a list", "# executions of lists", TOO_LOW},
    {"visits of lists and graphs", "1 copy of a list or graph", "# copies of lists and graphs", TOO_LOW},
    {"launch times", "1 launch time", "# launch times", TOO_LOW},
    {"command times", "the duration of 1 command", "the durations of # commands",
     "Total times rest on the commands that were timed."},
    {"times per tile", "1 time on a tile", "# times on tiles", "The figures for each tile are incomplete."},
    {"launch sizes", "1 launch size", "# launch sizes", "Such launches are counted and timed without a size."},
    {"timeline entries (totals stay exact)", "1 entry of the timeline", "# entries of the timeline",
     "Totals stay exact."},
    {"clock pairs", "1 reading of the GPU's clock", "# readings of the GPU's clock",
     "GPU times and host times may line up less exactly."},
    {"kernel binaries", "1 kernel binary", "# kernel binaries", "Assembly and source lines may be missing."},

    {"commands' places in time", "the start time of 1 command", "the start times of # commands",
     "The table is complete, but busy time and counters are not known if such commands took long.", OUT_OF_ORDER},
    {"host spans' places in time", "the start time of 1 host call", "the start times of # host calls",
     "Idle time may have the wrong cause.", OUT_OF_ORDER},
    {"samples' places in time", "the time of 1 sample", "the times of # samples",
     "Such a sample may count for the wrong kernel, or for none.", OUT_OF_ORDER},

    {"queries", "1 counter query", "# counter queries", FEWER_SAMPLES},
    {"counter rows", "1 counter row", "# counter rows", FEWER_SAMPLES},
    {"batches of counter rows", "1 batch of counter rows", "# batches of counter rows", FEWER_SAMPLES},
    {"stall samples", "1 stall sample", "# stall samples", FEWER_STALLS},
    {"batches of stall samples", "1 batch of stall samples", "# batches of stall samples", FEWER_STALLS},
    {"sensor readings", "1 sensor reading", "# sensor readings",
     "Power, clocks and temperatures rest on fewer readings."},

    {"API calls", "1 Level Zero call", "# Level Zero calls", "The timeline of calls is incomplete."},
    {"allocations", "1 allocation", "# allocations", "The memory figures may be too low."},
    {"allocations on the timeline", "1 allocation", "# allocations", "The timeline of memory use is incomplete."},
    {"ranges", "1 range", "# ranges"},
    {"ranges of launches", "the range or stack of 1 launch", "the ranges or stacks of # launches",
     "Such launches count for their kernels, under no range and no stack."},
    {"kernels of launches", "the kernel of 1 launch", "the kernels of # launches",
     "Such launches count under \"(other kernels)\"."},
    {"range times", "1 start or end of a range", "# starts or ends of ranges",
     "The host times of ranges are incomplete."},
    {"call stacks", "1 call stack", "# call stacks", "Such launches appear under \"(no stack)\"."},
    {"Python frames of call stacks", "the Python frames of 1 call stack", "the Python frames of # call stacks",
     "Such a stack shows the interpreter's own functions."},
    {"outer frames of call stacks", "the outer frames of 1 call stack", "the outer frames of # call stacks",
     "Such a stack does not begin at main."},

    {"warnings", "1 warning", "# warnings"},
    {"names and totals", "1 name or total", "# names and totals", PARTIAL},
    {"records", "1 record of the trace", "# records of the trace", PARTIAL},
    {"chunks", "1 chunk of a trace file", "# chunks of trace files", PARTIAL},
    {"bytes", "1 byte of the trace", "# bytes of the trace", PARTIAL},
    {"ends of trace files", "the end of 1 trace file", "the ends of # trace files", .names_users_text = true},
    {"imported rows", "1 imported row", "# imported rows", "The figures come from the other rows.",
     .names_users_text = true},
};

/* A stored cause speaks of several things. These are the words for one, the longer phrases first. */
static const char *const singulars[][2] = {
    {"they were", "it was"}, {"they are", "it is"}, {"they have", "it has"}, {"they refer", "it refers"},
    {"they copy", "it copies"}, {"their submissions are", "its submission is"},
    {"they", "it"}, {"their", "its"}, {"(?<!many of )them", "it"},
};
/* clang-format on */

static char *replace(const char *text, const char *pattern, const char *replacement) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
}

static char *in_singular(const char *why) {
    char *text = g_strdup(why);
    for (size_t i = 0; i < G_N_ELEMENTS(singulars); i++) {
        g_autofree char *before = text, *words = g_strconcat("\\b", singulars[i][0], "\\b", NULL);
        text = replace(before, words, singulars[i][1]);
    }
    return text;
}

static const struct loss_wording *wording_of(const char *what) {
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        if (strcmp(wordings[i].what, what) == 0)
            return &wordings[i];
    return NULL;
}

char *loss_text(const struct loss *loss) {
    const struct loss_wording *wording = wording_of(loss->what);
    if (!wording) /* A newer zeprof wrote it. */
        return g_strdup_printf("%s %s: %s.", format_count(loss->count).text, loss->what, loss->why);
    bool is_one = loss->count == 1;
    const char *why = wording->why ? wording->why : loss->why;
    g_autofree char *thing =
        replace(is_one ? wording->one : wording->many, "#", format_count(loss->count).text);
    g_autofree char *cause = is_one && !wording->names_users_text ? in_singular(why) : g_strdup(why);
    return g_strconcat(thing, ": ", cause, wording->effect ? ". " : ".", wording->effect, NULL);
}
