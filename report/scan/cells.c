#include "report/scan/party.h"

static unsigned hash_key(const void *data) {
    const struct cell_key *key = data;
    uint64_t mixed = (uintptr_t)key->shape + 3 * (uintptr_t)key->device + 5 * (uintptr_t)key->kernel +
                     1021 * (uintptr_t)key->range + ((uint64_t)key->stack << 24) + key->tile;
    return (unsigned)(mixed * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct cell_key)) == 0;
}

static void cell_free(void *data) {
    struct cell *cell = data;
    tally_clear(&cell->tally);
    sampling_clear(cell);
    g_free(cell->seats);
    g_free(cell);
}

void cells_init(struct member_scan *member) {
    const struct recording *recording = member->recording;
    member->cells = g_ptr_array_new_with_free_func(cell_free);
    member->cells_by_key = g_hash_table_new(hash_key, equal_keys);
    member->latest_cells = g_new0(struct cell *, recording->shapes->len);
    member->queue_strands = g_new0(struct strand, recording->queues->len);
    member->plans = g_new0(struct counter_plan *, recording->groups->len);
    member->calls = g_new0(struct call_row *, recording->functions->len);
    member->stays = g_new0(struct stay, member->party->places->len);
}

void cells_clear(struct member_scan *member) {
    for (unsigned id = 0; id < member->recording->groups->len; id++)
        g_free(member->plans[id]);
    g_hash_table_unref(member->cells_by_key);
    g_ptr_array_unref(member->cells);
    g_free(member->latest_cells);
    g_free(member->queue_strands);
    g_free(member->plans);
    g_free(member->calls);
    g_free(member->stays);
    g_clear_pointer(&member->host_threads, g_hash_table_unref);
    g_free(member->was_timed);
    g_free(member->pauses_seen);
    g_clear_pointer(&member->pauses, g_array_unref);
    g_free(member->places);
}

static void take_seats(struct cell *cell) {
    struct place *place = cell->place;
    cell->seats = g_new(struct seat, 2 + place->tiles->len);
    cell->seats[cell->seat_count++] = (struct seat){cell, place, 1};
    if (place->card)
        cell->seats[cell->seat_count++] = (struct seat){cell, place->card, 1};
    EACH (struct place, tile, place->tiles)
        cell->seats[cell->seat_count++] = (struct seat){cell, tile, place->tiles->len};
}

struct cell *cells_find(struct member_scan *member, const struct cell_key *key) {
    struct cell *cell = g_hash_table_lookup(member->cells_by_key, key);
    if (cell)
        return cell;
    cell = g_new(struct cell, 1);
    *cell =
        (struct cell){*key, member, member->places[key->device->record.id],
                      .selected = !key->is_outside && (!key->kernel || key->kernel->selected) &&
                                  (key->range ? key->range->selected : !member->party->selection->ranges)};
    if (member->party->has_samples && !key->tile)
        take_seats(cell);
    g_ptr_array_add(member->cells, cell);
    g_hash_table_add(member->cells_by_key, cell);
    return cell;
}

void cell_note_unseen(struct cell *cell) {
    if (!cell->runs_unseen && cell->key.kernel)
        g_ptr_array_add(cell->member->party->unseen, cell);
    cell->runs_unseen = true;
}

const struct counter_plan *member_plan(struct member_scan *member, const struct recorded_group *group) {
    struct counter_plan **plan = &member->plans[group->record.id];
    return *plan ? *plan : (*plan = counter_plan_new(group));
}
