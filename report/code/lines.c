#include "report/code/lines.h"

#include "report/code/zebin.h"
#include "report/model/place.h"

#include <dwarf.h>
#include <glib.h>
#include <limits.h>
#include <string.h>

/* Template libraries nest a few dozen scopes deep. */
#define SCOPE_MAX_DEPTH 256

struct line_table {
    size_t slot_count;
    const struct source_line **slots; /* one per CODE_SLOT_BYTES of code */
    GPtrArray *places;
};

struct inlined_call {
    Dwarf_Die scope;
    const struct source_line *call;
};

/* The function that holds this line of a library is called only from that line of the user's, or from others
 * too if it is NULL. */
struct library_line {
    const struct source_line *line, *user;
};

struct dwarf_reader {
    struct line_table *table;
    Dwarf_Addr base;
    const char *directory;
    Dwarf_Files *files;
    size_t file_count;
    GArray *calls;                      /* struct inlined_call */
    GHashTable *known_files;            /* libdw's name -> a place with no line */
    const struct source_line **callers; /* per slot: the innermost inlined call that holds it */
    uint64_t slots_left;                /* bounds the work on ranges that overlap, as no compiler's do */
};

static struct source_line *keep(struct line_table *table, struct source_line place) {
    struct source_line *kept = g_memdup2(&place, sizeof place);
    g_ptr_array_add(table->places, kept);
    return kept;
}

/* libdw has put the unit's directory before most names, but not before one in a relative include folder. */
static const char *full_path(const char *name, const char *directory) {
    bool is_placed = g_path_is_absolute(name) || directory;
    g_autofree char *path = is_placed ? g_canonicalize_filename(name, directory ? directory : "/") : NULL;
    return g_intern_string(path ? path : name);
}

static struct source_line *new_place(struct dwarf_reader *reader, const char *name, unsigned line,
                                     const struct source_line *inlined_at) {
    if (!name || !line || strnlen(name, PATH_MAX) == PATH_MAX)
        return NULL;
    const struct source_line *file = g_hash_table_lookup(reader->known_files, name);
    if (!file) {
        const char *path = full_path(name, reader->directory);
        bool in_library = !place_is_users(&(struct place){.file = path});
        file = keep(reader->table, (struct source_line){.file = path, .in_library = in_library});
        g_hash_table_insert(reader->known_files, (void *)name, (void *)file);
    }
    return keep(reader->table, (struct source_line){file->file, line, file->in_library, inlined_at});
}

static size_t slot_of(const struct dwarf_reader *reader, Dwarf_Addr address) {
    return MIN((address - reader->base) / CODE_SLOT_BYTES, reader->table->slot_count);
}

static Dwarf_Word number_of(Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(scope, name, &attribute), &value) ? 0 : value;
}

/* Inner calls come later and overwrite their part. */
static const struct source_line *mark_inlined_call(struct dwarf_reader *reader, Dwarf_Die *scope,
                                                   const struct source_line *outer) {
    Dwarf_Word file = number_of(scope, DW_AT_call_file);
    const char *name = file < reader->file_count ? dwarf_filesrc(reader->files, file, NULL, NULL) : NULL;
    struct source_line *call = new_place(reader, name, number_of(scope, DW_AT_call_line), outer);
    if (!call)
        return outer;
    const char *callee = dwarf_diename(scope);
    call->callee = callee && strnlen(callee, PATH_MAX) < PATH_MAX ? g_intern_string(callee) : NULL;
    g_array_append_vals(reader->calls, &(struct inlined_call){*scope, call}, 1);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; reader->slots_left && (at = dwarf_ranges(scope, at, &base, &start, &end)) > 0;) {
        reader->slots_left--;
        for (size_t slot = slot_of(reader, start); slot < slot_of(reader, end) && reader->slots_left;
             slot++) {
            reader->callers[slot] = call;
            reader->slots_left--;
        }
    }
    return call;
}

static void walk_scopes(struct dwarf_reader *reader, Dwarf_Die *parent, const struct source_line *call,
                        unsigned depth) {
    Dwarf_Die scope;
    if (depth > SCOPE_MAX_DEPTH || dwarf_child(parent, &scope))
        return;
    do {
        int tag = dwarf_tag(&scope);
        if (tag == DW_TAG_inlined_subroutine)
            walk_scopes(reader, &scope, mark_inlined_call(reader, &scope, call), depth + 1);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace)
            walk_scopes(reader, &scope, call, depth + 1);
    } while (reader->slots_left && --reader->slots_left && !dwarf_siblingof(&scope, &scope));
}

/* A row lasts until the next one. Code that a row with no line covers still belongs to its inlined call. */
static void place_row(struct dwarf_reader *reader, Dwarf_Line *row, Dwarf_Line *next) {
    Dwarf_Addr start, end;
    bool ends_sequence;
    int line, column;
    if (dwarf_lineaddr(row, &start) || dwarf_lineaddr(next, &end) || dwarf_lineno(row, &line) ||
        dwarf_lineendsequence(row, &ends_sequence) || ends_sequence)
        return;
    struct source_line *place = NULL;
    const struct source_line *caller = NULL;
    for (size_t slot = slot_of(reader, start); slot < slot_of(reader, end); slot++) {
        if (!place || reader->callers[slot] != caller) {
            caller = reader->callers[slot];
            place = new_place(reader, dwarf_linesrc(row, NULL, NULL), MAX(line, 0), caller);
            if (place && !dwarf_linecol(row, &column))
                place->column = column;
        }
        reader->table->slots[slot] = place ? place : caller;
    }
}

static int compare_lines(const struct source_line *left, const struct source_line *right) {
    if (left->file != right->file)
        return (uintptr_t)left->file < (uintptr_t)right->file ? -1 : 1;
    return (left->line > right->line) - (left->line < right->line);
}

static int compare_library_lines(const void *a, const void *b) {
    return compare_lines(((const struct library_line *)a)->line, ((const struct library_line *)b)->line);
}

/* Each inlined call tells of two lines: its own, and the first of the function that it calls. */
static GArray *list_library_lines(struct dwarf_reader *reader) {
    GArray *list = g_array_new(false, false, sizeof(struct library_line));
    for (unsigned i = 0; i < reader->calls->len; i++) {
        struct inlined_call *call = &g_array_index(reader->calls, struct inlined_call, i);
        const struct source_line *user = place_of_user(call->call);
        int line = 0;
        dwarf_decl_line(&call->scope, &line);
        struct library_line both[] = {{call->call, user->in_library ? NULL : user},
                                      {new_place(reader, dwarf_decl_file(&call->scope), MAX(line, 0), NULL),
                                       user->in_library ? NULL : user}};
        g_array_append_vals(list, both, both[1].line ? 2 : 1);
    }
    g_array_sort(list, compare_library_lines);
    struct library_line *lines = (struct library_line *)list->data;
    unsigned count = 0;
    for (unsigned i = 0; i < list->len; i++) {
        struct library_line *last = count ? &lines[count - 1] : NULL;
        if (!last || compare_library_lines(last, &lines[i]))
            lines[count++] = lines[i];
        else if (last->user && (!lines[i].user || compare_lines(last->user, lines[i].user)))
            last->user = NULL;
    }
    return g_array_set_size(list, count);
}

/* A line is in the same function as the last of those lines before it in its file. */
static void find_only_callers(struct dwarf_reader *reader) {
    g_autoptr(GArray) list = NULL;
    for (size_t slot = 0; slot < reader->table->slot_count; slot++) {
        struct source_line *place = (struct source_line *)reader->table->slots[slot];
        if (!place || (slot && place == reader->table->slots[slot - 1]) || !place_of_user(place)->in_library)
            continue;
        list = list ? list : list_library_lines(reader);
        const struct library_line *lines = (const struct library_line *)list->data;
        unsigned low = 0, high = list->len;
        while (low < high) {
            unsigned middle = (low + high) / 2;
            if (compare_lines(lines[middle].line, place) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (low && lines[low - 1].line->file == place->file)
            place->only_caller = lines[low - 1].user;
    }
}

struct line_table *line_table_read(Dwarf_Die *unit, size_t code_bytes) {
    Dwarf_Lines *rows;
    size_t row_count;
    struct dwarf_reader reader = {0};
    if (dwarf_getsrclines(unit, &rows, &row_count) || row_count < 2 ||
        dwarf_getsrcfiles(unit, &reader.files, &reader.file_count))
        return NULL;

    struct line_table *table = reader.table = g_new0(struct line_table, 1);
    table->slot_count = code_bytes / CODE_SLOT_BYTES;
    table->slots = g_new0(const struct source_line *, table->slot_count);
    table->places = g_ptr_array_new_with_free_func(g_free);

    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (directory && g_path_is_absolute(directory) && strnlen(directory, PATH_MAX) < PATH_MAX)
        reader.directory = directory;
    if (dwarf_lowpc(unit, &reader.base))
        reader.base = 0;
    reader.calls = g_array_new(false, false, sizeof(struct inlined_call));
    reader.known_files = g_hash_table_new(NULL, NULL);
    reader.callers = g_new0(const struct source_line *, table->slot_count);
    reader.slots_left = SCOPE_MAX_DEPTH * (table->slot_count + 4096);

    walk_scopes(&reader, unit, NULL, 0);
    for (size_t i = 0; i + 1 < row_count; i++)
        place_row(&reader, dwarf_onesrcline(rows, i), dwarf_onesrcline(rows, i + 1));
    find_only_callers(&reader);
    g_array_unref(reader.calls);
    g_free(reader.callers);
    g_hash_table_unref(reader.known_files);
    return table;
}

void line_table_free(struct line_table *table) {
    if (!table)
        return;
    g_ptr_array_unref(table->places);
    g_free(table->slots);
    g_free(table);
}

const struct source_line *line_table_find(const struct line_table *table, uint64_t offset) {
    return table && offset / CODE_SLOT_BYTES < table->slot_count ? table->slots[offset / CODE_SLOT_BYTES]
                                                                 : NULL;
}

const struct source_line *place_of_user(const struct source_line *place) {
    for (const struct source_line *outer = place; outer; outer = outer->inlined_at)
        if (!outer->in_library)
            return outer;
    return place && place->only_caller ? place->only_caller : place;
}
