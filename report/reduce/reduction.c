#include "report/read/chunks.h"
#include "report/reduce/layout.h"
#include "tracer/format/file.h"

#include <stdarg.h>
#include <string.h>

struct node {
    const struct layout *layout;
    _Alignas(max_align_t) char row[];
};

struct reduction {
    struct traces *traces;
    GHashTable *tables[TABLE_END];
    struct run_row *run;
};

static unsigned hash_node(const void *key) {
    const struct node *node = key;
    return (unsigned)trace_hash(node->row, node->layout->key_bytes);
}

static gboolean equal_nodes(const void *left, const void *right) {
    const struct node *a = left, *b = right;
    return memcmp(a->row, b->row, a->layout->key_bytes) == 0;
}

static void node_free(void *data) {
    struct node *node = data;
    layout_clear_row(node->layout, node->row);
    g_free(node);
}

struct reduction *reduction_new(struct traces *traces) {
    struct reduction *reduction = g_new0(struct reduction, 1);
    reduction->traces = traces;
    for (int table = TABLE_RUN; table < TABLE_END; table++)
        reduction->tables[table] = g_hash_table_new_full(hash_node, equal_nodes, node_free, NULL);
    reduction->run = reduction_add(reduction, TABLE_RUN, &(struct run_row){0});
    return reduction;
}

void reduction_free(struct reduction *reduction) {
    for (int table = TABLE_RUN; table < TABLE_END; table++)
        g_hash_table_unref(reduction->tables[table]);
    g_free(reduction);
}

struct traces *reduction_traces(const struct reduction *reduction) {
    return reduction->traces;
}

struct run_row *reduction_run(const struct reduction *reduction) {
    return reduction->run;
}

static int compare_pointers(enum member_kind kind, const void *a, const void *b) {
    if (a == b || !a || !b)
        return (a != NULL) - (b != NULL);
    if (kind == MEMBER_RANGE)
        return range_paths_compare(a, b, strcmp);
    if (kind == MEMBER_TEXT)
        return strcmp(a, b);
    const struct symbol *first = a, *second = b;
    return first->hash != second->hash ? (first->hash > second->hash) - (first->hash < second->hash)
                                       : strcmp(first->mangled, second->mangled);
}

static void merge_words(const struct member *member, uint64_t *into, const uint64_t *from) {
    for (size_t i = 0; i < member->size_bytes / sizeof *into; i++)
        into[i] = member->kind == MEMBER_SUM   ? into[i] + from[i]
                  : member->kind == MEMBER_MAX ? MAX(into[i], from[i])
                                               : into[i] | from[i];
}

static void merge_member(const struct member *member, void *into, const void *from, bool is_first) {
    switch (member->kind) {
    case MEMBER_TEXT:
    case MEMBER_SYMBOL:
    case MEMBER_RANGE:
        if (compare_pointers(member->kind, *(void **)into, *(void *const *)from) < 0)
            *(void **)into = *(void *const *)from;
        break;
    case MEMBER_FLAG:
        *(bool *)into |= *(const bool *)from;
        break;
    case MEMBER_WIDE_SUM:
        *(exact_sum *)into += *(const exact_sum *)from;
        break;
    case MEMBER_WIDE_MAX:
        *(exact_sum *)into = MAX(*(exact_sum *)into, *(const exact_sum *)from);
        break;
    case MEMBER_LOWEST:
    case MEMBER_HIGHEST:
        *(double *)into = (member->kind == MEMBER_LOWEST ? fmin : fmax)(is_first ? NAN : *(double *)into,
                                                                        *(const double *)from);
        break;
    case MEMBER_HISTOGRAM:
        histogram_merge(into, from);
        break;
    case MEMBER_STATS:
        launch_stats_merge(into, from);
        break;
    case MEMBER_SITES:
        sites_merge(into, from);
        break;
    case MEMBER_TREND:
        trend_merge(into, from);
        break;
    case MEMBER_STRATA:
        break;
    default:
        merge_words(member, into, from);
    }
}

static void merge_row(struct node *node, const char *row, bool is_first) {
    for (const struct member *member = node->layout->members; member->kind; member++)
        if (member->offset >= node->layout->key_bytes)
            merge_member(member, node->row + member->offset, row + member->offset, is_first);
}

/* reduction_rows() leaves out the rows past a table's limit. This frees them once there are many. */
static void trim_table(struct reduction *reduction, enum table_id table) {
    unsigned rows_max = table_layouts[table].rows_max;
    if (!rows_max || g_hash_table_size(reduction->tables[table]) < 4 * rows_max)
        return;
    g_autoptr(GPtrArray) kept = reduction_rows(reduction, table);
    GHashTableIter nodes;
    g_hash_table_iter_init(&nodes, reduction->tables[table]);
    for (void *node; g_hash_table_iter_next(&nodes, &node, NULL);)
        if (!g_ptr_array_find(kept, ((struct node *)node)->row, NULL))
            g_hash_table_iter_remove(&nodes);
}

void *reduction_add(struct reduction *reduction, enum table_id table, const void *row) {
    const struct layout *layout = &table_layouts[table];
    trim_table(reduction, table);
    struct node *key = g_alloca(sizeof *key + LAYOUT_KEY_MAX_BYTES);
    key->layout = layout;
    memcpy(key->row, row, layout->key_bytes);
    struct node *node = g_hash_table_lookup(reduction->tables[table], key);
    bool is_first = !node;
    if (is_first) {
        node = g_malloc0(sizeof *node + layout->size_bytes);
        memcpy(node, key, sizeof *key + layout->key_bytes);
        g_hash_table_add(reduction->tables[table], node);
    }
    merge_row(node, row, is_first);
    return node->row;
}

void reduction_remove(struct reduction *reduction, enum table_id table, const void *row) {
    g_hash_table_remove(reduction->tables[table], (const char *)row - offsetof(struct node, row));
}

void reduction_merge(struct reduction *into, struct reduction *from) {
    for (int table = TABLE_RUN; table < TABLE_END; table++) {
        GHashTableIter nodes;
        g_hash_table_iter_init(&nodes, from->tables[table]);
        for (void *node; g_hash_table_iter_next(&nodes, &node, NULL);) {
            struct node *known = g_hash_table_lookup(into->tables[table], node);
            if (known) {
                merge_row(known, ((struct node *)node)->row, false);
            } else {
                g_hash_table_iter_steal(&nodes);
                g_hash_table_add(into->tables[table], node);
            }
        }
    }
    reduction_free(from);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct layout *layout = context;
    for (const struct member *member = layout->members; member->kind && member->offset < layout->key_bytes;
         member++) {
        const void *a = *(char *const *)left + member->offset, *b = *(char *const *)right + member->offset;
        int order = 0;
        if (member->kind <= MEMBER_RANGE)
            order = compare_pointers(member->kind, *(void *const *)a, *(void *const *)b);
        for (size_t i = 0; member->kind > MEMBER_RANGE && !order && i < member->size_bytes / sizeof(uint64_t);
             i++) {
            uint64_t first = ((const uint64_t *)a)[i], second = ((const uint64_t *)b)[i];
            order = (first > second) - (first < second);
        }
        if (order)
            return order;
    }
    return 0;
}

GPtrArray *reduction_rows(const struct reduction *reduction, enum table_id table) {
    GPtrArray *rows = g_ptr_array_sized_new(g_hash_table_size(reduction->tables[table]));
    GHashTableIter nodes;
    g_hash_table_iter_init(&nodes, reduction->tables[table]);
    for (void *node; g_hash_table_iter_next(&nodes, &node, NULL);)
        g_ptr_array_add(rows, ((struct node *)node)->row);
    g_ptr_array_sort_with_data(rows, compare_rows, (void *)&table_layouts[table]);
    if (table_layouts[table].rows_max)
        g_ptr_array_set_size(rows, (int)MIN(rows->len, table_layouts[table].rows_max));
    return rows;
}

void reduction_lose(struct reduction *reduction, const char *what, const char *why, uint64_t count) {
    if (count)
        reduction_add(reduction, TABLE_LOSSES,
                      &(struct loss){traces_intern(reduction->traces, what),
                                     traces_intern(reduction->traces, why), count});
}

void reduction_warn(struct reduction *reduction, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reduction_add(reduction, TABLE_MESSAGES, &(struct message_row){traces_intern(reduction->traces, text)});
}

void reduction_note_damage(struct reduction *reduction, const struct recorded_file *file) {
    const struct chunks *chunks = file->chunks;
    const char *name = basename(file->path);
    if (chunks->damaged)
        reduction_warn(reduction,
                       "%s is damaged. The report is partial: what the damaged chunks held is missing.",
                       name);
    if (chunks->cut_bytes)
        reduction_warn(reduction, "%s is cut off, or still being written. The report is partial.", name);
    reduction_lose(reduction, "chunks", "they are damaged", chunks->damaged);
    reduction_lose(reduction, "bytes", "the file is cut off inside a chunk", chunks->cut_bytes);
    reduction_lose(reduction, "records", "a newer zeprof wrote them", chunks->unknown);
    reduction_lose(reduction, "records", "what they refer to is missing from the file", file->bad_records);
    reduction_lose(reduction, "launch times", "their submissions are missing from the file", file->orphans);
}
