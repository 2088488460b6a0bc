#include "report/read/traces.h"

#include "report/read/catalog.h"
#include "report/read/demangle.h"
#include "tracer/format/file.h"
#include "tracer/format/symbol.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* A path repeats all of its parents, so these bound what a chain of ranges costs. */
#define RANGE_MAX_DEPTH 256
#define RANGE_PATH_MAX_BYTES 4096
#define IDENTIFIER_MIN_BYTES 8

struct traces {
    char *name;
    const struct selection *selection;
    struct selection *narrowed; /* one for each wanted file, and then one for all; or NULL */
    struct file_catalog catalog;
    GRecMutex lock; /* over the rest */
    GHashTable *texts, *symbols, *ranges;
};

static unsigned hash_text(const void *text) {
    return (unsigned)trace_hash(text, strlen(text));
}

static unsigned hash_range(const void *key) {
    const struct range_path *range = key;
    return g_direct_hash(range->parent) * 31 + g_direct_hash(range->name);
}

static gboolean equal_ranges(const void *left, const void *right) {
    const struct range_path *a = left, *b = right;
    return a->parent == b->parent && a->name == b->name;
}

/* Each core keeps a card group of files open. */
static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct traces *traces_open_files(const GPtrArray *files, const struct selection *selection) {
    static const struct selection everything;
    struct traces *traces = g_new0(struct traces, 1);
    traces->selection = selection ? selection : &everything;
    g_rec_mutex_init(&traces->lock);
    traces->texts = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
    traces->symbols = g_hash_table_new_full(hash_text, g_str_equal, NULL, g_free);
    traces->ranges = g_hash_table_new_full(hash_range, equal_ranges, g_free, NULL);
    allow_many_files();
    catalog_fill(&traces->catalog, traces, files);
    return traces;
}

struct traces *traces_open(const char *const *paths, const struct selection *selection, GError **error) {
    g_autofree char *newest = NULL;
    if ((!paths || !*paths) && !(newest = catalog_find_newest(error)))
        return NULL;
    const char *newest_only[] = {newest, NULL};
    paths = newest ? newest_only : paths;
    g_autoptr(GPtrArray) files = catalog_list_files(paths, error);
    if (!files)
        return NULL;

    g_autoptr(traces_handle) traces = traces_open_files(files, selection);
    unsigned more = g_strv_length((char **)paths) - 1;
    traces->name = more ? g_strdup_printf("%s and %u more", paths[0], more) : g_strdup(paths[0]);
    if (traces->catalog.readable)
        return g_steal_pointer(&traces);
    const struct trace_entry *first = traces->catalog.entries->pdata[0];
    g_set_error(error, TRACES_ERROR, 0, "%s%s", first->problem,
                files->len > 1 ? "; no other file can be read either" : "");
    return NULL;
}

void traces_close(struct traces *traces) {
    if (!traces)
        return;
    catalog_clear(&traces->catalog);
    g_hash_table_unref(traces->ranges);
    g_hash_table_unref(traces->symbols);
    g_hash_table_unref(traces->texts);
    g_rec_mutex_clear(&traces->lock);
    g_free(traces->narrowed);
    g_free(traces->name);
    g_free(traces);
}

const char *traces_name(const struct traces *traces) {
    return traces->name;
}

const struct selection *traces_selection(const struct traces *traces) {
    return traces->selection;
}

void traces_narrow(struct traces *traces, const struct time_window *windows) {
    unsigned count = traces->catalog.readable;
    struct selection all = *traces->selection, *narrowed = g_new(struct selection, count + 1);
    all.has_from = all.has_to = true;
    all.from_ns = INT64_MAX;
    all.to_ns = INT64_MIN;
    for (unsigned i = 0; i < count; i++) {
        all.from_ns = MIN(all.from_ns, windows[i].from_ns);
        all.to_ns = MAX(all.to_ns, windows[i].to_ns);
    }
    for (unsigned i = 0; i < count; i++) {
        bool is_empty = windows[i].from_ns > windows[i].to_ns;
        narrowed[i] = all;
        narrowed[i].from_ns = is_empty ? all.from_ns : windows[i].from_ns;
        narrowed[i].to_ns = is_empty ? all.from_ns : windows[i].to_ns;
    }
    narrowed[count] = all;
    g_free(traces->narrowed);
    traces->narrowed = narrowed;
    traces->selection = &narrowed[count];
}

const struct selection *traces_file_selection(const struct traces *traces, unsigned index) {
    return traces->narrowed ? &traces->narrowed[index] : traces->selection;
}

const struct file_catalog *traces_catalog(const struct traces *traces) {
    return &traces->catalog;
}

int64_t traces_origin_ns(const struct traces *traces) {
    return traces->catalog.origin_ns;
}

bool traces_have_summary(const struct traces *traces) {
    for (unsigned i = 0; i < traces->catalog.entries->len; i++) {
        const struct trace_entry *entry = traces->catalog.entries->pdata[i];
        if (entry->wanted && entry->is_summary)
            return true;
    }
    return false;
}

GBytes *catalog_read_binary(const char *folder, uint64_t hash) {
    g_autofree char *path = g_strdup_printf("%s/" TRACE_BINARY_FOLDER "/" TRACE_BINARY_NAME_FORMAT, folder,
                                            (unsigned long long)hash);
    g_autofree char *data = NULL;
    size_t size_bytes;
    struct stat status;
    bool is_sound = hash && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                    status.st_size <= TRACE_BINARY_MAX_BYTES &&
                    g_file_get_contents(path, &data, &size_bytes, NULL) &&
                    trace_hash(data, size_bytes) == hash;
    return is_sound ? g_bytes_new_take(g_steal_pointer(&data), size_bytes) : NULL;
}

GBytes *traces_binary(struct traces *traces, uint64_t hash) {
    GBytes *binary = NULL;
    for (unsigned i = 0; !binary && i < traces->catalog.folders->len; i++)
        binary = catalog_read_binary(traces->catalog.folders->pdata[i], hash);
    return binary;
}

const char *traces_intern(struct traces *traces, const char *text) {
    g_rec_mutex_lock(&traces->lock);
    char *copy = g_hash_table_lookup(traces->texts, text);
    if (!copy)
        g_hash_table_add(traces->texts, copy = g_strdup(text));
    g_rec_mutex_unlock(&traces->lock);
    return copy;
}

const struct symbol *traces_symbol(struct traces *traces, const char *mangled) {
    g_rec_mutex_lock(&traces->lock);
    struct symbol *symbol = g_hash_table_lookup(traces->symbols, mangled);
    if (!symbol) {
        g_autofree char *name = demangle(mangled);
        symbol = g_new(struct symbol, 1);
        *symbol = (struct symbol){traces_intern(traces, mangled), traces_intern(traces, name),
                                  trace_symbol_id(mangled), selection_match_name(traces->selection, name)};
        g_hash_table_insert(traces->symbols, (char *)symbol->mangled, symbol);
    }
    g_rec_mutex_unlock(&traces->lock);
    return symbol;
}

/* Returns the length of an address, a hash or a UUID at the start of a word, or else 0. */
static size_t identifier_length(const char *word) {
    size_t length = g_ascii_isxdigit(*word) ? strspn(word, "0123456789abcdefABCDEFx-") : 0;
    return length >= IDENTIFIER_MIN_BYTES && strcspn(word, "0123456789") < length &&
                   !g_ascii_isalpha(word[length])
               ? length
               : 0;
}

/* A digit before a letter is part of a word, as in "conv2d". */
static char *without_numbers(const char *name) {
    GString *text = g_string_new(NULL);
    while (*name) {
        size_t digits = text->len && g_ascii_isalnum(text->str[text->len - 1]) ? 0 : identifier_length(name);
        digits = digits ? digits : strspn(name, "0123456789");
        if (digits && name[digits] == '.' && g_ascii_isdigit(name[digits + 1]))
            digits += 1 + strspn(name + digits + 1, "0123456789");
        if (digits && !g_ascii_isalpha(name[digits]))
            g_string_append_c(text, 'N');
        else
            g_string_append_len(text, name, (gssize)MAX(digits, 1));
        name += MAX(digits, 1);
    }
    return g_string_free(text, false);
}

static bool lies_in_step(const struct range_path *range) {
    while (range && !range->is_step)
        range = range->parent;
    return range;
}

bool traces_add_match(const struct symbol *symbol, struct name_match match) {
    struct name_match *own = &((struct symbol *)symbol)->match, before = *own;
    own->included |= match.included;
    own->excluded |= match.excluded;
    return own->included != before.included || own->excluded != before.excluded;
}

const struct range_path *traces_range(struct traces *traces, const struct range_path *parent,
                                      const char *name) {
    if (parent && parent->depth + 1 == RANGE_MAX_DEPTH)
        return parent;
    g_rec_mutex_lock(&traces->lock);
    struct range_path key = {.parent = parent, .name = traces_intern(traces, name)};
    struct range_path *range = g_hash_table_lookup(traces->ranges, &key);
    if (!range) {
        g_autofree char *path =
            parent ? g_strdup_printf("%.*s/%s", RANGE_PATH_MAX_BYTES, parent->path, name) : g_strdup(name);
        key.path = traces_intern(traces, path);
        key.depth = parent ? parent->depth + 1 : 0;
        key.selected = (parent && parent->selected) || selection_has_range(traces->selection, name, path);
        key.is_step = selection_names_step(traces->selection, name, path) && !lies_in_step(parent);
        g_hash_table_add(traces->ranges, range = g_memdup2(&key, sizeof key));
        g_autofree char *plain = without_numbers(name);
        range->family = range;
        range->family = traces_range(traces, parent ? parent->family : NULL, plain);
    }
    g_rec_mutex_unlock(&traces->lock);
    return range;
}

void traces_select_range(struct traces *traces, const struct range_path *range) {
    g_rec_mutex_lock(&traces->lock);
    if (!range->selected)
        ((struct range_path *)g_hash_table_lookup(traces->ranges, range))->selected = true;
    g_rec_mutex_unlock(&traces->lock);
}

int range_paths_compare(const struct range_path *a, const struct range_path *b,
                        int (*compare_names)(const char *, const char *)) {
    int by_depth = (a->depth > b->depth) - (a->depth < b->depth);
    while (a->depth > b->depth)
        a = a->parent;
    while (b->depth > a->depth)
        b = b->parent;
    while (a->parent != b->parent) {
        a = a->parent;
        b = b->parent;
    }
    return a == b ? by_depth : compare_names(a->name, b->name);
}
