#include "report/read/demangle.h"

#include "tracer/format/symbol.h"

#include <glib.h>
#include <setjmp.h>
#include <stdbool.h>

/* __cxa_demangle() with its output handed over piece by piece. It allocates nothing, so it may be left by a
 * jump: a symbol of 300 bytes can stand for a name of terabytes. */
int __gcclibcxx_demangle_callback(const char *symbol, void (*take)(const char *, size_t, void *),
                                  void *context);

#define NAME_MAX_BYTES (256u << 10)

struct demangling {
    GString *name;
    jmp_buf give_up;
};

static void take_piece(const char *piece, size_t size_bytes, void *context) {
    struct demangling *demangling = context;
    if (g_string_append_len(demangling->name, piece, (gssize)size_bytes)->len > NAME_MAX_BYTES)
        longjmp(demangling->give_up, 1);
}

static bool demangle_into(GString *name, const char *symbol) {
    struct demangling demangling = {name};
    if (setjmp(demangling.give_up))
        return false;
    return __gcclibcxx_demangle_callback(symbol, take_piece, &demangling) == 0;
}

char *demangle(const char *symbol) {
    g_autoptr(GString) name = g_string_new(NULL);
    if (!g_str_has_prefix(symbol, "_Z") || !demangle_into(name, symbol))
        return g_strdup(symbol);
    return g_strdup(trace_symbol_name(name->str));
}
