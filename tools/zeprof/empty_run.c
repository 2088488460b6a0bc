#include "tools/zeprof/empty_run.h"

#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tracer/writer/log.h"

#include <string.h>

#define CLUES_SHOWN_OF_A_KIND 3
#define CLUES_READ_OF_A_KIND 1024
#define SELECTOR "ONEAPI_DEVICE_SELECTOR"
#define SYCL_REMEDY "to make SYCL use Level Zero: export " SELECTOR "=level_zero:gpu"

static const char *const remedies[CLUE_KINDS] = {
    [CLUE_NO_PRELOAD] =
        "to record it: add to the variable, as in LD_PRELOAD=\"$LD_PRELOAD other.so\", or move "
        "`zeprof --` right before that program",
    [CLUE_STATIC] = "to record it: link it dynamically",
    [CLUE_PRIVILEGED] = "to record what it starts: put zeprof after it, as in `sudo zeprof -- ./app`",
    [CLUE_OPENCL] = SYCL_REMEDY,
};

struct clue_box empty_run_watch(uint64_t origin, const char *program) {
    const struct clue_box box = clues_listen(origin);
    g_autofree char *path = g_find_program_in_path(program);
    clues_address_to(origin);
    if (path)
        clues_note_program(path);
    return box;
}

static char *describe(enum clue_kind kind, const struct clue *clue) {
    switch (kind) {
    case CLUE_NO_PRELOAD:
        return g_strdup_printf("\n%s started %s without libzeprof.so in LD_PRELOAD.", clue->sender,
                               clue->program);
    case CLUE_STATIC:
        return g_strdup_printf("\n%s is linked statically, so zeprof cannot be loaded into it.",
                               clue->program);
    case CLUE_PRIVILEGED:
        return g_strdup_printf(
            "\n%s is set-user-ID, set-group-ID or has capabilities, so it ignores LD_PRELOAD.",
            clue->program);
    default:
        return g_strdup_printf("\n%s used OpenCL, which zeprof does not record.", clue->sender);
    }
}

/* Each line starts with a line break. The text is empty if there are no clues. */
static char *read_clues(const struct clue_box *box) {
    GString *text = g_string_new(NULL);
    for (enum clue_kind kind = 0; kind < CLUE_KINDS; kind++) {
        unsigned shown = 0;
        struct clue clue;
        for (int i = 0;
             i < CLUES_READ_OF_A_KIND && shown < CLUES_SHOWN_OF_A_KIND && clues_receive(box, kind, &clue);
             i++) {
            g_autofree char *line = describe(kind, &clue);
            g_strdelimit(line + 1, "\n", '?');
            if (!strstr(text->str, line)) {
                g_string_append(text, line);
                shown++;
            }
        }
        if (shown)
            g_string_append_printf(text, "\n  %s", remedies[kind]);
        if (shown && kind == CLUE_OPENCL && g_getenv(SELECTOR))
            g_string_append_printf(text, " (it is now %s)", g_getenv(SELECTOR));
    }
    return g_string_free(text, false);
}

static void say(const char *summary, const char *clues) {
    TRACE_LOG("%s%s", summary, clues);
    cli_say("%s%s", summary, clues);
}

void empty_run_explain(const struct clue_box *box) {
    g_autofree char *clues = read_clues(box);
    struct failure_reason failure;
    if (gpus_probe_failure(&failure)) {
        g_autofree char *summary = g_strdup_printf("nothing used Level Zero, and nothing could: %s.\n  %s",
                                                   failure.cause, failure.remedy);
        say(summary, clues);
    } else if (*clues) {
        say("nothing was recorded, so there is no trace.", clues);
    } else {
        say("nothing used Level Zero, so there is no trace",
            "\n  if the program did use the GPU: zeprof sees neither OpenCL, nor a process that is linked "
            "statically or started without its LD_PRELOAD\n  " SYCL_REMEDY);
    }
}

void empty_run_show_clues(const struct clue_box *box) {
    g_autofree char *clues = read_clues(box);
    if (*clues)
        say("no rank has recorded anything so far.", clues);
}
