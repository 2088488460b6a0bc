#include "preload/layer_lifetime.h"

#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);

DEFINE_NEXT(__cxa_thread_atexit_impl)

static _Atomic uintptr_t layer_start, layer_end;

/* The layer's one destructor frees what every traced call uses, while other threads may still be making such
 * calls. It also writes to the storage of threads that a fork has left behind. The dynamic linker takes the
 * number of destructors from the library's dynamic section, which it has made read-only up to `fixed_end`. */
static void cancel_destructors(const struct link_map *layer, uintptr_t fixed_end) {
    const uintptr_t page_bytes = (uintptr_t)getpagesize();
    for (ElfW(Dyn) *entry = layer->l_ld; entry->d_tag != DT_NULL; entry++) {
        char *page = (char *)&entry->d_un - (uintptr_t)&entry->d_un % page_bytes;
        if (entry->d_tag != DT_FINI_ARRAYSZ || mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0)
            continue;
        entry->d_un.d_val = 0;
        if ((uintptr_t)page + page_bytes <= fixed_end)
            mprotect(page, page_bytes, PROT_READ);
    }
}

static int keep_if_layer(struct dl_phdr_info *object, size_t size_bytes, void *layer) {
    if (object->dlpi_addr != ((const struct link_map *)layer)->l_addr)
        return 0;
    uintptr_t fixed_end = 0;
    layer_start = object->dlpi_addr;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD)
            layer_end = object->dlpi_addr + part->p_vaddr + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO)
            fixed_end = object->dlpi_addr + part->p_vaddr + part->p_memsz;
    }
    cancel_destructors(layer, fixed_end);
    return 1;
}

void layer_keep(struct link_map *layer) {
    /* Threads that end after the loader has gone still run a destructor of the layer's. */
    dlopen(layer->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    dl_iterate_phdr(keep_if_layer, layer);
}

struct deferred {
    void (*destructor)(void *);
    void *object;
    struct deferred *next;
};

static pthread_key_t deferred_key;
static bool has_deferred_key;

/* The destructors of the program's keys may still make calls, so this waits for the next round of them. */
static void run_deferred(void *list) {
    static _Thread_local bool has_waited;
    if (!has_waited) {
        has_waited = true;
        if (pthread_setspecific(deferred_key, list) == 0)
            return;
    }
    run_keep_to_layer();
    for (struct deferred *deferred = list, *next; deferred; deferred = next) {
        next = deferred->next;
        deferred->destructor(deferred->object);
        free(deferred);
    }
}

static void create_deferred_key(void) {
    has_deferred_key = pthread_key_create(&deferred_key, run_deferred) == 0;
}

static bool defer_to_thread_end(void (*destructor)(void *), void *object) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_deferred_key);
    struct deferred *deferred = has_deferred_key ? malloc(sizeof *deferred) : NULL;
    if (!deferred)
        return false;
    *deferred = (struct deferred){destructor, object, pthread_getspecific(deferred_key)};
    if (pthread_setspecific(deferred_key, deferred) == 0)
        return true;
    free(deferred);
    return false;
}

/* exit() begins by destroying the thread's C++ thread-local objects, and without its own the tracing layer
 * makes no more callbacks on that thread. We would miss what atexit handlers and static destructors launch,
 * and go on using what they destroy. A key's destructor runs when a thread ends, but not in exit(). */
EXPORTED int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library) {
    if ((uintptr_t)library < layer_end && (uintptr_t)library >= layer_start) {
        if (defer_to_thread_end(destructor, object))
            return 0;
        run_keep_to_layer();
    }
    return next___cxa_thread_atexit_impl()(destructor, object, library);
}
