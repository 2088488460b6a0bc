#include "tracer/host/ranges.h"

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
    struct range *parent, *children;
    struct range *next; /* all ranges, oldest first */
    UT_hash_handle hh;
    char name[];
};

struct early_switches {
    unsigned count;
    uint64_t lost;
    struct trace_range_switch switches[EARLY_SWITCHES_MAX];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range root, *newest = &root;
static size_t table_bytes;

static _Atomic bool is_open, is_paused;
static _Atomic uint64_t paused_ns, resumed_ns;

static _Thread_local struct {
    struct range *range; /* NULL for none */
    unsigned lost_depth; /* pushes that got no range of their own */
    bool is_silent;      /* it has switched during a pause, and the trace has it outside all ranges */
    struct early_switches *early;
} thread;

static pthread_key_t early_key;
static bool has_early_key;

static void define(const struct range *range) {
    trace_define_range(
        &(struct trace_range){.id = range->id, .parent = range->parent->id, .name = range->name});
}

static struct range *add(struct range *parent, const char *name, size_t length) {
    struct range *range = table_bytes < TABLE_MAX_BYTES ? calloc(1, sizeof *range + length + 1) : NULL;
    if (range) {
        memcpy(range->name, name, length);
        HASH_ADD(hh, parent->children, name, length, range);
    }
    if (!range || !range->hh.tbl) {
        free(range);
        return NULL;
    }
    /* A first child brings a hash table with it. */
    table_bytes += sizeof *range + length + (parent->children == range ? 640 : 0);
    range->id = newest->id + 1;
    range->parent = parent;
    newest->next = range;
    newest = range;
    if (is_open)
        define(range);
    return range;
}

static struct range *find_or_add(struct range *parent, const char *name) {
    size_t length = strnlen(name, NAME_MAX_BYTES);
    struct range *range;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, parent->children, name, length, range);
    if (!range)
        range = add(parent, name, length);
    pthread_mutex_unlock(&lock);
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
    pthread_setspecific(early_key, NULL);
    free(early);
}

static void create_early_key(void) {
    has_early_key = pthread_key_create(&early_key, drop_early_switches) == 0;
}

static void remember_switch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_early_key);
    if (!thread.early && has_early_key && (thread.early = calloc(1, sizeof *thread.early)))
        pthread_setspecific(early_key, thread.early);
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
    if (!early || !is_open)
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
    bool paused = is_open && is_paused;
    if (paused != thread.is_silent)
        write_switch(paused ? paused_ns : resumed_ns, paused ? 0 : current_id());
    thread.is_silent = paused;
    thread.range = range == &root ? NULL : range;
    if (!is_open)
        remember_switch();
    else if (!paused)
        write_switch(trace_now_ns(), current_id());
    return current_id();
}

uint32_t ranges_push(const char *name) {
    struct range *range =
        thread.lost_depth ? NULL : find_or_add(thread.range ? thread.range : &root, name ? name : "");
    if (range)
        return switch_to(range);
    thread.lost_depth++;
    trace_count_loss("ranges",
                     "no memory for more distinct ones; their launches belong to the range around them", 1);
    return current_id();
}

uint32_t ranges_pop(void) {
    if (thread.lost_depth)
        thread.lost_depth--;
    else if (thread.range)
        switch_to(thread.range->parent);
    return current_id();
}

void ranges_collect(bool paused) {
    if (paused != is_paused || !is_open)
        *(paused ? &paused_ns : &resumed_ns) = trace_now_ns();
    is_paused = paused;
    if (is_open)
        return;
    pthread_mutex_lock(&lock);
    for (const struct range *range = root.next; range; range = range->next)
        define(range);
    is_open = true;
    pthread_mutex_unlock(&lock);
}

void ranges_before_fork(void) {
    pthread_mutex_lock(&lock);
}

void ranges_after_fork(bool in_child) {
    pthread_mutex_unlock(&lock);
    if (!in_child)
        return;
    is_open = false;
    thread.is_silent = false;
    if (thread.early)
        drop_early_switches(thread.early);
    if (thread.range)
        remember_switch();
}
