#include "tracer/host/ranges.h"

#include "tracer/base/pause.h"
#include "tracer/host/state.h"
#include "tracer/writer/trace.h"

#include <pthread.h>
#include <uthash.h>

#define NAME_MAX_BYTES 4096
/* Some 100,000 ranges with names of usual length. */
#define TABLE_MAX_BYTES (16u << 20)
#define EARLY_SWITCHES_MAX 1024

/* One path of names. It lives as long as the process. */
struct range {
    uint32_t id;
    struct range *parent, *children; /* an outermost range has no parent */
    struct range *next;              /* all ranges, oldest first */
    UT_hash_handle hh;
    char name[];
};

struct early_switches {
    unsigned count;
    uint64_t lost;
    struct trace_range_switch switches[EARLY_SWITCHES_MAX];
};

static _Thread_local struct {
    struct range *range; /* NULL for none */
    unsigned lost_depth; /* pushes that got no range of their own */
    bool is_silent;      /* it has switched during a pause, and the trace has it outside all ranges */
    struct early_switches *early;
} thread;

static void define(const struct range *range) {
    trace_define_range(&(struct trace_range){
        .id = range->id, .parent = range->parent ? range->parent->id : 0, .name = range->name});
}

static struct range **children_of(struct range *parent) {
    return parent ? &parent->children : &host_inherited.ranges.outermost;
}

static struct range *add(struct range *parent, const char *name, size_t length) {
    struct range **siblings = children_of(parent);
    bool has_room = host_inherited.ranges.table_bytes < TABLE_MAX_BYTES && !trace_full_since_ns();
    struct range *range = has_room ? calloc(1, sizeof *range + length + 1) : NULL;
    if (range) {
        memcpy(range->name, name, length);
        HASH_ADD(hh, *siblings, name, length, range);
    }
    if (!range || !range->hh.tbl) {
        free(range);
        return NULL;
    }
    /* A first child brings a hash table with it. */
    host_inherited.ranges.table_bytes += sizeof *range + length + (*siblings == range ? 640 : 0);
    range->id = host_inherited.ranges.newest ? host_inherited.ranges.newest->id + 1 : 1;
    range->parent = parent;
    *(host_inherited.ranges.newest ? &host_inherited.ranges.newest->next : &host_inherited.ranges.oldest) =
        range;
    host_inherited.ranges.newest = range;
    if (host_state.ranges.is_open)
        define(range);
    return range;
}

static struct range *find_or_add(struct range *parent, const char *name) {
    size_t length = strnlen(name, NAME_MAX_BYTES);
    struct range *range;
    pthread_mutex_lock(&host_inherited.ranges.lock);
    HASH_FIND(hh, *children_of(parent), name, length, range);
    if (!range)
        range = add(parent, name, length);
    pthread_mutex_unlock(&host_inherited.ranges.lock);
    return range;
}

static uint32_t current_id(void) {
    return thread.range ? thread.range->id : 0;
}

static void write_switch(uint64_t time_ns, uint64_t id) {
    if (!trace_write_range_switch(trace_events(),
                                  &(struct trace_range_switch){.time_ns = time_ns, .range = id}))
        trace_count_loss("range times", trace_drop_reason(), 1);
}

static void drop_early_switches(void *early) {
    thread.early = NULL;
    pthread_setspecific(host_inherited.ranges.early_key, NULL);
    free(early);
}

static void create_early_key(void) {
    host_inherited.ranges.has_early_key =
        pthread_key_create(&host_inherited.ranges.early_key, drop_early_switches) == 0;
}

static void remember_switch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_early_key);
    if (!thread.early && host_inherited.ranges.has_early_key &&
        (thread.early = calloc(1, sizeof *thread.early)))
        pthread_setspecific(host_inherited.ranges.early_key, thread.early);
    struct early_switches *early = thread.early;
    if (!early)
        return;
    /* The newest replaces the last, so that the thread is in the right range afterwards. */
    early->lost += early->count == EARLY_SWITCHES_MAX;
    early->count += early->count < EARLY_SWITCHES_MAX;
    early->switches[early->count - 1] =
        (struct trace_range_switch){.time_ns = trace_now_ns(), .range = current_id()};
}

void ranges_catch_up(void) {
    struct early_switches *early = thread.early;
    if (!early || !host_state.ranges.is_open)
        return;
    for (unsigned i = 0; i < early->count; i++)
        write_switch(early->switches[i].time_ns, early->switches[i].range);
    if (early->lost)
        trace_count_loss("range times", "over 1,024 came before Level Zero started", early->lost);
    drop_early_switches(early);
}

static uint32_t switch_to(struct range *range) {
    ranges_catch_up();
    /* A paused server may switch ranges for days, and must not fill the trace with that. */
    bool paused = host_state.ranges.is_open && pause_covers(PAUSE_RECORDS);
    if (paused != thread.is_silent)
        write_switch(paused ? host_state.ranges.paused_ns : host_state.ranges.resumed_ns,
                     paused ? 0 : current_id());
    thread.is_silent = paused;
    thread.range = range;
    if (!host_state.ranges.is_open)
        remember_switch();
    else if (!paused)
        write_switch(trace_now_ns(), current_id());
    return current_id();
}

uint32_t ranges_push(const char *name) {
    struct range *range = thread.lost_depth ? NULL : find_or_add(thread.range, name ? name : "");
    if (range)
        return switch_to(range);
    thread.lost_depth++;
    trace_count_loss(
        "ranges",
        trace_full_since_ns()
            ? "the trace had no room for their names; their launches belong to the range around them"
            : "no memory for more distinct ones; their launches belong to the range around them",
        1);
    return current_id();
}

uint32_t ranges_pop(void) {
    if (thread.lost_depth)
        thread.lost_depth--;
    else if (thread.range)
        switch_to(thread.range->parent);
    return current_id();
}

void ranges_note_pause(bool paused) {
    if (paused != pause_covers(PAUSE_RECORDS) || !host_state.ranges.is_open)
        *(paused ? &host_state.ranges.paused_ns : &host_state.ranges.resumed_ns) = trace_now_ns();
}

void ranges_open(void) {
    if (host_state.ranges.is_open)
        return;
    pthread_mutex_lock(&host_inherited.ranges.lock);
    for (const struct range *range = host_inherited.ranges.oldest; range; range = range->next)
        define(range);
    host_state.ranges.is_open = true;
    pthread_mutex_unlock(&host_inherited.ranges.lock);
}

void ranges_before_fork(void) {
    pthread_mutex_lock(&host_inherited.ranges.lock);
}

void ranges_resume_parent(void) {
    pthread_mutex_unlock(&host_inherited.ranges.lock);
}

void ranges_resume_child(void) {
    pthread_mutex_unlock(&host_inherited.ranges.lock);
    thread.is_silent = false;
    if (thread.early)
        drop_early_switches(thread.early);
    if (thread.range)
        remember_switch();
}
