#include "tracer/format/demangle.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* libiberty.h would otherwise declare a basename() of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Symbols of oneDPL reach a few kilobytes, and so do their names. */
#define SYMBOL_MAX_BYTES (32u << 10)
#define NAME_MAX_BYTES (256u << 10)
/* The demangler keeps its tables on the stack. Those of a symbol this short fit the stack of any thread. */
#define SHORT_SYMBOL_BYTES 128

struct demangling {
    const char *symbol;
    char *name;
    size_t length, capacity;
    bool succeeded;
    jmp_buf give_up;
};

/* A symbol of 300 bytes can stand for a name of terabytes. The demangler allocates nothing, so it may be left
 * by a jump. */
static void take_piece(const char *piece, size_t size_bytes, void *context) {
    struct demangling *demangling = context;
    size_t length = demangling->length + size_bytes;
    if (length >= demangling->capacity) {
        char *grown = length > NAME_MAX_BYTES ? NULL : realloc(demangling->name, 2 * length + 1);
        if (!grown)
            longjmp(demangling->give_up, 1);
        demangling->name = grown;
        demangling->capacity = 2 * length + 1;
    }
    memcpy(demangling->name + demangling->length, piece, size_bytes);
    demangling->name[demangling->length = length] = '\0';
}

/* With its own limit on recursion, the demangler would refuse every symbol of over 1,024 bytes. */
static void *run_demangler(void *context) {
    struct demangling *demangling = context;
    if (!setjmp(demangling->give_up))
        demangling->succeeded = cplus_demangle_v3_callback(
            demangling->symbol, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, take_piece, demangling);
    return NULL;
}

/* One table has an entry for each pair of a template and a reference, and either may be counted twice. */
static size_t stack_bytes_for(const char *symbol) {
    size_t templates = 0, references = 0;
    for (const char *at = symbol; *at; at++) {
        templates += *at == 'I';
        references += *at == 'R' || *at == 'O';
    }
    return (2u << 20) + 1024 * strlen(symbol) + 64 * templates * references;
}

/* The thread takes none of the profiled program's signals. */
static void run_on_large_stack(struct demangling *demangling) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = !pthread_attr_setstacksize(&attributes, stack_bytes_for(demangling->symbol)) &&
                   !pthread_create(&thread, &attributes, run_demangler, demangling);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_join(thread, NULL);
}

char *demangle_symbol(const char *symbol) {
    size_t length = strlen(symbol);
    if (strncmp(symbol, "_Z", 2) != 0 || length > SYMBOL_MAX_BYTES)
        return NULL;
    struct demangling demangling = {symbol};
    if (length <= SHORT_SYMBOL_BYTES)
        run_demangler(&demangling);
    else
        run_on_large_stack(&demangling);
    if (!demangling.succeeded || !demangling.name) {
        free(demangling.name);
        return NULL;
    }
    static const char prefix[] = "typeinfo name for ";
    if (strncmp(demangling.name, prefix, strlen(prefix)) == 0)
        memmove(demangling.name, demangling.name + strlen(prefix), demangling.length + 1 - strlen(prefix));
    return demangling.name;
}
