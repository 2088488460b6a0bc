/* A collector for Intel's ITT calls: tasks become ranges, and pause and resume act as zeprof's own.
 * The ITT code inside a program opens the library that INTEL_LIBITTNOTIFY64 names, and looks these functions
 * up in it; those that it does not find do nothing. */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <pthread.h>
#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define DOMAIN_SLOTS 32

/* The layouts of __itt_domain, __itt_string_handle and __itt_id, which ITT's macros read in the program. */
struct itt_domain {
    volatile int enabled;
    const char *name;
    void *wide_name;
    int slot; /* ITT leaves this member to the collector. It is an index into open_tasks. */
    void *reserved_pointer, *next;
};

struct itt_string {
    const char *text;
    void *wide_text;
    int reserved;
    void *reserved_pointer, *next;
};

struct itt_id {
    uint64_t parts[3];
};

/* ITT never frees a handle, and gives the same one for the same name. */
struct handles {
    struct itt_domain domain;
    struct itt_string string;
    UT_hash_handle hh;
    char name[];
};

const char *__itt_api_version(void);
struct itt_domain *__itt_domain_create(const char *name);
struct itt_string *__itt_string_handle_create(const char *name);
void __itt_task_begin(const struct itt_domain *domain, struct itt_id task, struct itt_id parent,
                      const struct itt_string *name);
void __itt_task_end(const struct itt_domain *domain);
void __itt_pause(void);
void __itt_resume(void);
void __itt_detach(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handles *table;
static unsigned domain_count;

/* The tasks that this thread has begun and not ended, for each domain. Domains past the last slot share. */
static _Thread_local unsigned open_tasks[DOMAIN_SLOTS];

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void release_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void guard_forks(void) {
    pthread_atfork(take_lock, release_lock, release_lock);
}

/* oneTBB marks each of its own tasks, millions of them, and none is a phase of the program. */
static bool is_tbb_domain(const char *name) {
    return strcmp(name, "tbb") == 0 || strncmp(name, "tbb.", strlen("tbb.")) == 0;
}

static struct handles *add(const char *name, size_t length) {
    struct handles *handles = calloc(1, sizeof *handles + length + 1);
    if (!handles)
        return NULL;
    memcpy(handles->name, name, length);
    handles->domain = (struct itt_domain){.enabled = !is_tbb_domain(name), .name = handles->name};
    handles->string.text = handles->name;
    HASH_ADD(hh, table, name, length, handles);
    if (handles->hh.tbl)
        return handles;
    free(handles);
    return NULL;
}

static struct handles *handles_named(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static struct handles unnamed = {.domain = {.enabled = true, .name = ""}, .string = {.text = ""}};
    if (!name)
        return &unnamed;
    pthread_once(&once, guard_forks);
    size_t length = strlen(name);
    struct handles *handles;
    take_lock();
    HASH_FIND(hh, table, name, length, handles);
    if (!handles)
        handles = add(name, length);
    release_lock();
    return handles ? handles : &unnamed;
}

/* Its presence tells ITT to look each function up by name. */
EXPORTED const char *__itt_api_version(void) {
    return "zeprof " ZEPROF_VERSION;
}

EXPORTED struct itt_domain *__itt_domain_create(const char *name) {
    struct itt_domain *domain = &handles_named(name)->domain;
    take_lock();
    if (!domain->slot)
        domain->slot = (int)(1 + domain_count++ % (DOMAIN_SLOTS - 1));
    release_lock();
    return domain;
}

EXPORTED struct itt_string *__itt_string_handle_create(const char *name) {
    return &handles_named(name)->string;
}

/* ITT makes the domains that a program creates before a collector is loaded, and leaves their slot at 0. */
static unsigned *open_tasks_of(const struct itt_domain *domain) {
    return &open_tasks[domain ? (unsigned)domain->slot % DOMAIN_SLOTS : 0];
}

EXPORTED void __itt_task_begin(const struct itt_domain *domain, struct itt_id task, struct itt_id parent,
                               const struct itt_string *name) {
    ++*open_tasks_of(domain);
    run_push_range(name ? name->text : NULL);
}

/* oneDNN ends a task for each of its internal primitives, but begins none for them (primitive_task_start).
 * Such an end must not close a range of somebody else's. */
EXPORTED void __itt_task_end(const struct itt_domain *domain) {
    unsigned *open = open_tasks_of(domain);
    if (!*open)
        return;
    --*open;
    run_pop_range();
}

EXPORTED void __itt_pause(void) {
    run_set_paused(true);
}

EXPORTED void __itt_resume(void) {
    run_set_paused(false);
}

EXPORTED void __itt_detach(void) {
    run_set_paused(true);
}
