/* The tracing layer keeps a thread-local object for each thread that has called it, and a list of them all.
 * This file decides when those objects are destroyed. Any thread may call its functions. */
#include "preload/bootstrap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);

DEFINE_NEXT(__cxa_thread_atexit_impl)
DEFINE_NEXT(pthread_create)

enum object_state {
    OBJECT_FREE,
    OBJECT_CHANGING,
    OBJECT_LIVE,
    OBJECT_LEFT_BEHIND
};

/* Entries are reused and never freed, so the list of them all needs no lock that a fork could catch. */
struct layer_object {
    _Atomic enum object_state state;
    void (*destructor)(void *);
    void *object;
    struct layer_object *next_of_thread, *next;
};

static struct layer_object *_Atomic objects;
static _Atomic bool any_left_behind;
static pthread_key_t thread_key;
static bool has_thread_key;

static bool change_from(struct layer_object *entry, enum object_state state) {
    return atomic_compare_exchange_strong(&entry->state, &state, OBJECT_CHANGING);
}

static void destroy(struct layer_object *entry, enum object_state state) {
    if (!change_from(entry, state))
        return;
    entry->destructor(entry->object);
    entry->state = OBJECT_FREE;
}

static void destroy_at_thread_end(void *first) {
    for (struct layer_object *entry = first, *next; entry; entry = next) {
        next = entry->next_of_thread;
        destroy(entry, OBJECT_LIVE);
    }
}

static void mark_left_behind(void) {
    for (struct layer_object *entry = objects; entry; entry = entry->next)
        if (entry->state == OBJECT_LIVE)
            entry->state = OBJECT_LEFT_BEHIND;
    for (struct layer_object *own = pthread_getspecific(thread_key); own; own = own->next_of_thread)
        own->state = OBJECT_LIVE;
    any_left_behind = true;
}

static void prepare_once(void) {
    has_thread_key = pthread_key_create(&thread_key, destroy_at_thread_end) == 0 &&
                     pthread_atfork(NULL, NULL, mark_left_behind) == 0;
}

static struct layer_object *take_entry(void) {
    for (struct layer_object *entry = objects; entry; entry = entry->next)
        if (change_from(entry, OBJECT_FREE))
            return entry;
    struct layer_object *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct layer_object){OBJECT_CHANGING, .next = objects};
    while (!atomic_compare_exchange_weak(&objects, &entry->next, entry))
        continue;
    return entry;
}

static bool defer_to_thread_end(void (*destructor)(void *), void *object) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
    struct layer_object *entry = has_thread_key ? take_entry() : NULL;
    if (!entry)
        return false;
    entry->destructor = destructor;
    entry->object = object;
    entry->next_of_thread = pthread_getspecific(thread_key);
    const bool is_deferred = pthread_setspecific(thread_key, entry) == 0;
    entry->state = is_deferred ? OBJECT_LIVE : OBJECT_FREE;
    return is_deferred;
}

/* exit() begins by destroying the thread's C++ thread-local objects, and without its own the tracing layer
 * makes no more callbacks on that thread. We would miss what atexit handlers and static destructors launch,
 * and go on using what they destroy. A key's destructor runs when a thread ends, but not in exit(). */
EXPORTED int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library) {
    if (bootstrap_in_tracing_layer(library) && defer_to_thread_end(destructor, object))
        return 0;
    return next___cxa_thread_atexit_impl()(destructor, object, library);
}

/* A forked child's new thread frees the storage of a thread that the fork left behind, and the layer would
 * write to it at exit. The destructors take a lock of the layer's, so a child that starts no thread, such as
 * one that only calls exec, does not run them. */
EXPORTED BEFORE_SANITIZERS int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                              void *(*run)(void *), void *argument) {
    if (any_left_behind && atomic_exchange(&any_left_behind, false))
        for (struct layer_object *entry = objects; entry; entry = entry->next)
            destroy(entry, OBJECT_LEFT_BEHIND);
    return next_pthread_create()(thread, attributes, run, argument);
}
