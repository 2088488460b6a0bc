/* Which files must be read side by side: those whose processes were on one card at one time. The outcome
 * depends on the folder alone, not on which of its files were asked for. */
#include "report/read/catalog.h"

#include <string.h>

/* The card group that has a card, and when its last member ends. */
struct card_holder {
    unsigned entry_index;
    uint64_t until_ns;
};

struct group_link {
    unsigned leader; /* a step towards the card group's first member */
    unsigned size;
    GPtrArray *card_group;
};

static int compare_hosts(const struct trace_entry *a, const struct trace_entry *b) {
    int order = strcmp(a->folder, b->folder);
    order = order ? order : strcmp(a->host, b->host);
    return order ? order : (a->pass > b->pass) - (a->pass < b->pass);
}

static int compare_entries(const void *left, const void *right) {
    const struct trace_entry *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare_hosts(a, b);
    order = order ? order : (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
    return order ? order : strcmp(basename(a->path), basename(b->path));
}

static unsigned leader_of(const struct group_link *links, unsigned index) {
    while (links[index].leader != index)
        index = links[index].leader;
    return index;
}

static bool unite(struct group_link *links, unsigned a, unsigned b) {
    a = leader_of(links, a);
    b = leader_of(links, b);
    if (a == b)
        return true;
    if (links[a].size + links[b].size > CARD_GROUP_MAX_FILES)
        return false;
    links[MIN(a, b)].size = links[a].size + links[b].size;
    links[MAX(a, b)].leader = MIN(a, b);
    return true;
}

static void join_by_cards(struct file_catalog *catalog, GHashTable *holders, struct group_link *links,
                          struct trace_entry **entries, unsigned index) {
    struct trace_entry *entry = entries[index];
    for (unsigned i = 0; i < entry->cards->len; i++) {
        struct card_holder *holder = g_hash_table_lookup(holders, entry->cards->pdata[i]);
        if (!holder)
            g_hash_table_insert(holders, entry->cards->pdata[i], holder = g_new0(struct card_holder, 1));
        if (holder->until_ns > entry->start_ns && !unite(links, holder->entry_index, index))
            catalog->crowded = entry->is_crowded = entries[holder->entry_index]->is_crowded = true;
        *holder = (struct card_holder){index, MAX(holder->until_ns, entry->end_ns)};
    }
}

/* `entries` are those of one host, by start. */
static void form_on_host(struct file_catalog *catalog, struct trace_entry **entries, unsigned count) {
    g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree struct group_link *links = g_new(struct group_link, count);
    for (unsigned i = 0; i < count; i++) {
        /* The wall clock is slewed, so each process saw another offset. The raw clock is what they share. */
        entries[i]->epoch_offset_ns = entries[0]->epoch_offset_ns;
        entries[i]->run_ns = entries[0]->start_ns + entries[0]->epoch_offset_ns;
        links[i] = (struct group_link){i, 1};
        join_by_cards(catalog, holders, links, entries, i);
    }
    for (unsigned i = 0; i < count; i++) {
        struct group_link *leader = &links[leader_of(links, i)];
        if (entries[i]->wanted && !leader->card_group)
            g_ptr_array_add(catalog->card_groups, leader->card_group = g_ptr_array_new());
    }
    for (unsigned i = 0; i < count; i++) {
        GPtrArray *card_group = links[leader_of(links, i)].card_group;
        if (card_group)
            g_ptr_array_add(card_group, entries[i]);
    }
}

/* A file that lost its process record has no start, and counts only if all are like it. */
static int64_t find_origin_ns(const GPtrArray *entries) {
    uint64_t origin_ns = UINT64_MAX;
    for (unsigned i = 0; i < entries->len; i++) {
        const struct trace_entry *entry = entries->pdata[i];
        if (entry->wanted && entry->start_ns + entry->epoch_offset_ns != 0)
            origin_ns = MIN(origin_ns, entry->start_ns + entry->epoch_offset_ns);
    }
    return origin_ns < UINT64_C(1) << 62 ? (int64_t)origin_ns : 0;
}

void catalog_form_card_groups(struct file_catalog *catalog) {
    g_autoptr(GPtrArray) readable = g_ptr_array_new();
    for (unsigned i = 0; i < catalog->entries->len; i++)
        if (!((struct trace_entry *)catalog->entries->pdata[i])->problem)
            g_ptr_array_add(readable, catalog->entries->pdata[i]);
    g_ptr_array_sort(readable, compare_entries);
    struct trace_entry **entries = (struct trace_entry **)readable->pdata;
    for (unsigned first = 0, end = 0; first < readable->len; first = end) {
        while (end < readable->len && compare_hosts(entries[first], entries[end]) == 0)
            end++;
        form_on_host(catalog, entries + first, end - first);
    }
    catalog->origin_ns = find_origin_ns(readable);
}
