/* Which files must be read side by side: those whose processes were on one card at one time. The outcome
 * depends on the folder alone, not on which of its files were asked for. */
#include "report/read/catalog.h"

#include <string.h>

/* The party that has a card, and when its last member ends. */
struct claim {
    unsigned member;
    uint64_t until_ns;
};

struct member {
    unsigned leader; /* a step towards the party's first member */
    unsigned size;
    GPtrArray *party;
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

static unsigned leader_of(const struct member *members, unsigned index) {
    while (members[index].leader != index)
        index = members[index].leader;
    return index;
}

static bool unite(struct member *members, unsigned a, unsigned b) {
    a = leader_of(members, a);
    b = leader_of(members, b);
    if (a == b)
        return true;
    if (members[a].size + members[b].size > PARTY_MAX_FILES)
        return false;
    members[MIN(a, b)].size = members[a].size + members[b].size;
    members[MAX(a, b)].leader = MIN(a, b);
    return true;
}

static void claim_cards(struct catalog *catalog, GHashTable *claims, struct member *members,
                        struct trace_entry **entries, unsigned index) {
    struct trace_entry *entry = entries[index];
    for (unsigned i = 0; i < entry->cards->len; i++) {
        struct claim *claim = g_hash_table_lookup(claims, entry->cards->pdata[i]);
        if (!claim)
            g_hash_table_insert(claims, entry->cards->pdata[i], claim = g_new0(struct claim, 1));
        if (claim->until_ns > entry->start_ns && !unite(members, claim->member, index))
            catalog->crowded = entry->is_crowded = entries[claim->member]->is_crowded = true;
        *claim = (struct claim){index, MAX(claim->until_ns, entry->end_ns)};
    }
}

/* `entries` are those of one host, by start. */
static void form_on_host(struct catalog *catalog, struct trace_entry **entries, unsigned count) {
    g_autoptr(GHashTable) claims = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree struct member *members = g_new(struct member, count);
    for (unsigned i = 0; i < count; i++) {
        /* The wall clock is slewed, so each process saw another offset. The raw clock is what they share. */
        entries[i]->epoch_offset_ns = entries[0]->epoch_offset_ns;
        entries[i]->run_ns = entries[0]->start_ns + entries[0]->epoch_offset_ns;
        members[i] = (struct member){i, 1};
        claim_cards(catalog, claims, members, entries, i);
    }
    for (unsigned i = 0; i < count; i++) {
        struct member *leader = &members[leader_of(members, i)];
        if (entries[i]->wanted && !leader->party)
            g_ptr_array_add(catalog->parties, leader->party = g_ptr_array_new());
    }
    for (unsigned i = 0; i < count; i++) {
        GPtrArray *party = members[leader_of(members, i)].party;
        if (party)
            g_ptr_array_add(party, entries[i]);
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

void catalog_form_parties(struct catalog *catalog) {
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
