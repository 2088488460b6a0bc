/* zeprof ctl capture: resumes a running job for a while, pauses it, and reports on that time.
 *
 * The time is taken from the `collecting` records that the processes write when they obey. Our own clock
 * would not do: a trace's clock is not steered by NTP, and so drifts from the wall clock by seconds in a day.
 */
#include "tools/zeprof/cli.h"
#include "tools/zeprof/ctl.h"
#include "tools/zeprof/report.h"
#include "tracer/session/control.h"
#include "tracer/session/steering.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define LOOK_PERIOD_US 100000

struct captured_time {
    GHashTable *earlier_changes; /* It maps a file's path to the number of its `collecting` records. */
    int64_t from_ns, to_ns;
};

static unsigned count_changes(const struct recorded_file *file) {
    const GArray *changes = file->lists[TRACE_TAG_collecting];
    return changes ? changes->len : 0;
}

static void note_earlier_changes(const struct recorded_file *file, void *context) {
    struct captured_time *captured = context;
    g_hash_table_insert(captured->earlier_changes, g_strdup(file->path),
                        GUINT_TO_POINTER(count_changes(file)));
}

static void widen_to_file(const struct recorded_file *file, void *context) {
    struct captured_time *captured = context;
    unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(captured->earlier_changes, file->path)),
             index = 0;
    const struct trace_collecting *first = NULL, *last = NULL;
    RECORDED_EACH (file, collecting, it) {
        if (index++ < earlier)
            continue;
        /* A process that started during the capture has no mark of its beginning. */
        if (it->capture == TRACE_CAPTURE_BEGINS || (!first && it->features))
            first = it;
        last = it;
    }
    if (!first)
        return;
    captured->from_ns = MIN(captured->from_ns, recorded_file_time_ns(file, first->time_ns));
    /* A process that ended during the capture never paused. */
    captured->to_ns = MAX(captured->to_ns, MAX(recorded_file_time_ns(file, last->time_ns), file->end_ns));
}

static bool has_live_process(const char *directory) {
    return control_check(directory, 0, &(int){0}) != CONTROL_NONE_BEHIND;
}

/* Returns early at one of the blocked signals, or when the job has ended. */
static void wait_out(const char *directory, uint64_t duration_ns, const sigset_t *endings, bool was_live) {
    int64_t end_us = g_get_monotonic_time() + (int64_t)(duration_ns / 1000);
    for (int64_t left_us; (left_us = end_us - g_get_monotonic_time()) > 0;) {
        if (sigtimedwait(endings, NULL, &(struct timespec){.tv_nsec = MIN(left_us, LOOK_PERIOD_US) * 1000}) >
            0)
            return;
        if (was_live && !has_live_process(directory)) {
            cli_say("the job has ended during the capture");
            return;
        }
    }
}

static bool collect_for(const struct ctl_request *request, uint64_t duration_ns) {
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);
    /* The job pauses by itself after this long, in case this command is killed. */
    uint64_t limit_ns = duration_ns + MIN(request->timeout_ns, UINT64_MAX / 4);
    g_autofree char *begin = g_strdup_printf(STEERING_CAPTURE " %" PRIu64, limit_ns);
    bool was_live = has_live_process(request->directory);
    bool has_begun = ctl_send(request->directory, begin, request->timeout_ns);
    if (has_begun)
        wait_out(request->directory, duration_ns, &endings, was_live);
    else
        control_send(request->directory, STEERING_CAPTURE_END, &(uint64_t){0});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return has_begun && ctl_send(request->directory, STEERING_CAPTURE_END, request->timeout_ns);
}

static char *time_argument(int64_t time_us) {
    return g_strdup_printf("%" PRId64 ".%06" PRId64 "s", time_us / 1000000, time_us % 1000000);
}

static int report_on(const struct ctl_request *request, const struct captured_time *captured) {
    g_autofree char *from = time_argument(MAX(captured->from_ns, 0) / 1000);
    g_autofree char *to = time_argument(MAX(captured->to_ns, 0) / 1000 + 1);
    g_autofree char *quoted = g_shell_quote(request->directory);
    cli_say("the job is paused\n  to read this capture again: zeprof report %s --from %s --to %s", quoted,
            from, to);
    const char *words[12] = {"report", "--from", from, "--to", to};
    int count = 5;
    if (request->format) {
        words[count++] = "--format";
        words[count++] = request->format;
    }
    if (request->output) {
        words[count++] = "--output";
        words[count++] = request->output;
    }
    words[count++] = "--";
    words[count++] = request->directory;
    return report_command.run(count, (char **)words);
}

int ctl_capture(const struct ctl_request *request, uint64_t duration_ns) {
    cli_choice("--format", request->format, report_format_names);
    g_autoptr(GHashTable) earlier_changes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct captured_time captured = {earlier_changes, INT64_MAX, INT64_MIN};
    ctl_visit_files(request->directory, note_earlier_changes, &captured);
    if (!collect_for(request, MIN(duration_ns, UINT64_MAX / 4)))
        return EXIT_FAILURE;
    ctl_visit_files(request->directory, widen_to_file, &captured);
    if (captured.from_ns > captured.to_ns)
        return cli_fail("nothing was captured: no process of this run used Level Zero in that time\n"
                        "  zeprof cannot attach to a process that was started without it");
    return report_on(request, &captured);
}
