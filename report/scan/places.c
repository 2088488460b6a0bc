#include "report/scan/party.h"

/* No device runs as many commands at once. */
#define RUNNING_MAX 1024

static void place_free(void *data) {
    struct place *place = data;
    for (int kind = 0; kind < WINDOW_COUNT; kind++)
        g_ptr_array_unref(place->windows[kind]);
    g_ptr_array_unref(place->tiles);
    g_ptr_array_unref(place->fresh);
    g_ptr_array_unref(place->open_samples);
    g_clear_pointer(&place->candidates, g_array_unref);
    g_ptr_array_unref(place->earlier_seats);
    g_hash_table_unref(place->read_until);
    g_free(place->running);
    g_free(place);
}

static struct place *place_of(struct party *party, GHashTable *by_uuid,
                              const struct recorded_device *device) {
    struct place *place = g_hash_table_lookup(by_uuid, device->uuid);
    if (place) {
        place->device = device->parent ? device : place->device;
        return place;
    }
    place = g_new(struct place, 1);
    *place = (struct place){.device = device,
                            .tiles = g_ptr_array_new(),
                            .index = party->places->len,
                            .mark_ns = -TIME_MAX_NS,
                            .present_until_ns = -TIME_MAX_NS,
                            .open_samples = g_ptr_array_new(),
                            .deadline_ns = INT64_MAX,
                            .strays_until_ns = INT64_MIN,
                            .unseen_work = {{.until_ns = INT64_MIN}, {.until_ns = INT64_MIN}},
                            .fresh = g_ptr_array_new(),
                            .earlier_seats = g_ptr_array_new(),
                            .first_row_ns = INT64_MAX,
                            .last_row_ns = INT64_MIN,
                            .read_until = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (int kind = 0; kind < WINDOW_COUNT; kind++)
        place->windows[kind] = g_ptr_array_new();
    g_ptr_array_add(party->places, place);
    g_hash_table_insert(by_uuid, (char *)device->uuid, place);
    return place;
}

void places_init(struct party *party) {
    g_autoptr(GHashTable) by_uuid = g_hash_table_new(NULL, NULL);
    party->places = g_ptr_array_new_with_free_func(place_free);
    EACH (struct member_scan, member, party->members) {
        member->places = g_new0(struct place *, member->recording->devices->len);
        EACH (const struct recorded_device, device, member->recording->devices)
            if (device)
                member->places[device->record.id] = place_of(party, by_uuid, device);
    }
    EACH (struct place, place, party->places) {
        struct place *card =
            place->device->parent ? g_hash_table_lookup(by_uuid, place->device->parent->uuid) : NULL;
        if (card && card != place && card->tiles->len < RECORDING_MAX_TILES) {
            place->card = card;
            g_ptr_array_add(card->tiles, place);
        }
    }
}

void places_clear(struct party *party) {
    g_ptr_array_unref(party->places);
}

bool place_missed_commands(const struct place *place) {
    return place->was_busy && place->late_ns > (uint64_t)(place->busy_until_ns - place->first_ns) / 100;
}

bool places_overlap(const struct place *a, const struct place *b) {
    return a == b || a->card == b || b->card == a;
}

static void add_fresh(struct seat *seat, uint64_t time_ns) {
    if (!seat->fresh_ns)
        g_ptr_array_add(seat->place->fresh, seat);
    seat->fresh_ns += time_ns;
}

static void forget_ended(struct place *place, int64_t time_ns) {
    unsigned kept = 0;
    for (unsigned i = 0; i < place->running_count; i++)
        if (place->running[i].end_ns > time_ns)
            place->running[kept++] = place->running[i];
    place->running_count = kept;
}

/* A command counts as fresh in full when it starts. Here the part that lies ahead is held back. */
void place_advance(struct place *place, int64_t time_ns) {
    time_ns = place->mark_ns = MAX(place->mark_ns, time_ns);
    forget_ended(place, time_ns);
    for (unsigned i = 0; i < place->running_count; i++) {
        struct seat *seat = place->running[i].seat;
        seat->fresh_ns -= MIN(seat->fresh_ns, (uint64_t)(place->running[i].end_ns - time_ns));
    }
    EACH (struct seat, seat, place->fresh) {
        for (int kind = 0; kind < WINDOW_COUNT && seat->fresh_ns; kind++) {
            if (!seat->window_ns[kind])
                g_ptr_array_add(place->windows[kind], seat);
            seat->window_ns[kind] += seat->fresh_ns;
        }
        seat->fresh_ns = 0;
    }
    g_ptr_array_set_size(place->fresh, 0);
    for (unsigned i = 0; i < place->running_count; i++)
        add_fresh(place->running[i].seat, (uint64_t)(place->running[i].end_ns - time_ns));
}

/* How long any command ran in a window, up to the mark. */
uint64_t place_busy_ns(const struct place *place, enum window_kind kind) {
    return place->present_ns - (uint64_t)MAX(place->present_until_ns - place->mark_ns, 0) -
           place->present_before_ns[kind];
}

void place_empty_window(struct place *place, enum window_kind kind) {
    place->present_before_ns[kind] += place_busy_ns(place, kind);
    EACH (struct seat, seat, place->windows[kind])
        seat->window_ns[kind] = 0;
    g_ptr_array_set_size(place->windows[kind], 0);
}

static bool make_running_room(struct place *place, int64_t time_ns) {
    forget_ended(place, time_ns);
    if (place->running_count * 2 >= place->running_capacity && place->running_capacity < RUNNING_MAX) {
        place->running_capacity = MAX(2 * place->running_capacity, 8);
        place->running = g_renew(struct presence, place->running, place->running_capacity);
    }
    return place->running_count < place->running_capacity;
}

void place_note_command(struct seat *seat, const struct interval *command) {
    struct place *place = seat->place;
    struct presence presence = {seat,           command->start_ns, command->end_ns, seat->cell->classed + 1,
                                command->queue, command->kind};
    if (place->open_samples->len)
        company_note_command(place, &presence);
    int64_t start_ns = MAX(command->start_ns, place->mark_ns);
    if (presence.end_ns < start_ns)
        return;
    seat->end_ns = MAX(seat->end_ns, presence.end_ns);
    if (presence.end_ns > place->present_until_ns) {
        place->present_ns += (uint64_t)(presence.end_ns - MAX(start_ns, place->present_until_ns));
        place->present_until_ns = presence.end_ns;
    }
    add_fresh(seat, (uint64_t)MAX(presence.end_ns - start_ns, 1));
    if (place->running_count && place->running[place->running_count - 1].end_ns <= start_ns)
        place->running_count--;
    if (place->running_count < place->running_capacity || make_running_room(place, start_ns))
        place->running[place->running_count++] = presence;
}
