#include "report/views/text/running.h"

#include "report/assemble/labels.h"
#include "report/read/visit.h"
#include "report/views/text/parts.h"

/* A busy program always has commands in flight, so only those that have waited this long are worth a line. */
#define LONG_NS 500000000
#define NAMED_MAX 4

struct long_command {
    const struct symbol *symbol; /* NULL for a copy */
    const char *transfer;
    int64_t time_ns; /* since its submission, or its duration if it has ended */
};

struct long_commands {
    int64_t from_ns, now_ns;
    bool is_alive;
    GHashTable *oldest; /* by queue of the present file: the struct launch_event that has waited longest */
    GArray *running, *ended;
    uint64_t waiting;
};

static struct long_command describe(const struct launch_event *event, int64_t time_ns) {
    return (struct long_command){event->shape->kernel ? event->shape->kernel->symbol : NULL,
                                 event->shape->transfer, time_ns};
}

static void begin_file(void *context, const struct recorded_file *file) {
    ((struct long_commands *)context)->is_alive = !file->exited && !file->died;
}

static void take_launch(void *context, const struct launch_event *event) {
    struct long_commands *commands = context;
    if (event->state == LAUNCH_TIMED && event->start_ns < commands->from_ns &&
        event->start_ns + (int64_t)event->duration_ns > commands->from_ns &&
        (int64_t)event->duration_ns >= MIN(LONG_NS, commands->now_ns - commands->from_ns)) {
        struct long_command command = describe(event, (int64_t)event->duration_ns);
        g_array_append_val(commands->ended, command);
    }
    if (event->state != LAUNCH_UNFINISHED || !commands->is_alive)
        return;
    const struct launch_event *oldest = g_hash_table_lookup(commands->oldest, event->queue);
    commands->waiting += oldest != NULL;
    if (!oldest || event->sequence < oldest->sequence)
        g_hash_table_insert(commands->oldest, (void *)event->queue, g_memdup2(event, sizeof *event));
}

static void end_file(void *context, const struct recorded_file *file) {
    struct long_commands *commands = context;
    GHashTableIter each;
    g_hash_table_iter_init(&each, commands->oldest);
    for (const struct launch_event *event; g_hash_table_iter_next(&each, NULL, (void **)&event);) {
        struct long_command command = describe(event, commands->now_ns - event->submit_ns);
        g_array_append_val(commands->running, command);
    }
    g_hash_table_remove_all(commands->oldest);
}

static int compare_commands(const void *left, const void *right) {
    const struct long_command *a = left, *b = right;
    return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static void add_commands(GString *text, GArray *commands, const char *before_time, const char *after_time) {
    g_array_sort(commands, compare_commands);
    for (unsigned i = 0; i < MIN(commands->len, NAMED_MAX); i++) {
        const struct long_command *command = &g_array_index(commands, struct long_command, i);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        g_ptr_array_add(names, (char *)(command->symbol ? command->symbol->name : command->transfer));
        g_autoptr(GPtrArray) labels = labels_make(names, NULL);
        add_item(text, "; ", "%s, %s %s%s", (const char *)labels->pdata[0], before_time,
                 format_ns((double)command->time_ns).text, after_time);
    }
    if (commands->len > NAMED_MAX)
        add_item(text, "; ", "%u more", commands->len - NAMED_MAX);
    if (text->len)
        g_string_append_c(text, '.');
}

bool print_running(FILE *out, struct traces *traces, int64_t from_ns, int64_t now_ns, bool shows_all) {
    g_autoptr(GHashTable) oldest = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) running = g_array_new(false, false, sizeof(struct long_command));
    g_autoptr(GArray) ended = g_array_new(false, false, sizeof(struct long_command));
    struct long_commands commands = {from_ns, now_ns, .oldest = oldest, running, ended};
    traces_visit(traces, &(struct visitor){.begin = begin_file, .launch = take_launch, .end = end_file},
                 &commands, NULL);
    bool is_long = shows_all;
    for (unsigned i = 0; i < running->len; i++)
        is_long |= g_array_index(running, struct long_command, i).time_ns >= LONG_NS;
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_long)
        add_commands(text, running, "submitted", " ago");
    if (text->len && commands.waiting)
        add_item(text, " ", "%s more %s submitted later.", format_count(commands.waiting).text,
                 commands.waiting == 1 ? "was" : "were");
    bool has_any = text->len || ended->len;
    print_line(out, "Running", text);
    add_commands(text, ended, "which took", "");
    print_line(out, "Ended", text);
    return has_any;
}
