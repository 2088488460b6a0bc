#include "report/scan/party.h"

#include "report/read/catalog.h"
#include "report/read/chunks.h"
#include "report/reduce/summary.h"

/* How far out of order a file may be before its intervals come too late to count in full: far more than a
 * writer's ring holds back at the launch rates of a real GPU. */
#define HELD_MAX_INTERVALS 100000
#define HELD_MAX_BYTES (32u << 20)

static inline void sweep_one(struct party *party) {
    const struct interval *interval = order_take(&party->order);
    if (interval->kind <= INTERVAL_PRESENCE) {
        struct cell *cell = interval->subject;
        if (party->selection->has_from || party->selection->has_to)
            split_note_clipped(interval);
        else if (interval->kind == INTERVAL_COMMAND)
            split_note_command(interval);
        for (unsigned i = 0; i < cell->seat_count; i++)
            place_note_command(&cell->seats[i], interval);
        if (party->has_counters && interval->kind == INTERVAL_COMMAND && cell->key.kernel)
            sampling_note_launch(cell, (uint64_t)(interval->end_ns - interval->start_ns));
    } else if (interval->kind >= INTERVAL_CLAIM) {
        split_note_claim(interval->subject, interval->kind - INTERVAL_CLAIM, interval->start_ns,
                         interval->end_ns);
    } else if (interval->kind == INTERVAL_READING) {
        gauges_take(interval);
    } else if (interval->kind == INTERVAL_UNSEEN) {
        company_note_unseen(interval);
    } else {
        struct sample *sample = interval->subject;
        party->held_bytes -= sample->size_bytes;
        (interval->kind == INTERVAL_COUNTERS ? company_open_sample : attribute_stalls)(sample);
    }
}

static struct member_scan *furthest_behind(const struct party *party) {
    struct member_scan *behind = NULL;
    int64_t least_ns = INT64_MAX;
    EACH (struct member_scan, member, party->members) {
        int64_t progress_ns = walk_progress_ns(&member->walk);
        if (progress_ns < least_ns) {
            least_ns = progress_ns;
            behind = member;
        }
    }
    return behind;
}

__attribute__((flatten)) static void read_side_by_side(struct party *party) {
    for (struct member_scan *member; (member = furthest_behind(party));) {
        walk_step(&member->walk);
        unseen_put_pauses(member, member->walk.latest_ns);
        while (party->order.count > HELD_MAX_INTERVALS || party->held_bytes > HELD_MAX_BYTES)
            sweep_one(party);
    }
    EACH (struct member_scan, member, party->members) {
        member->latest_ns = MAX(member->latest_ns, member->walk.latest_ns);
        walk_finish(&member->walk);
        unseen_put_pauses(member, INT64_MAX);
        queries_give_up(member);
    }
    while (party->order.count)
        sweep_one(party);
    EACH (struct place, place, party->places)
        company_close_samples(place, INT64_MAX);
    split_flush_trend(party);
}

static bool has_samples(const struct recording *recording) {
    for (unsigned i = 0; i < recording->chunks->index->len; i++)
        if (g_array_index(recording->chunks->index, struct chunk, i).kind == TRACE_CHUNK_SAMPLES)
            return true;
    return false;
}

static bool has_group(const struct recording *recording, bool for_stalls) {
    RECORDING_EACH (recording, group, it)
        if ((it->sampling == TRACE_SAMPLING_STALLS) == for_stalls)
            return recording->process.origin != TRACE_ORIGIN_IMPORTED;
    return false;
}

static void admit(struct party *party, const struct trace_entry *entry) {
    g_autoptr(GError) error = NULL;
    struct recording *recording = recording_load(reduction_traces(party->reduction), entry, &error);
    if (!recording) {
        if (entry->wanted)
            reduction_warn(party->reduction, "%s. The report is partial.", error->message);
    } else if (recording->lists[TRACE_TAG_summary]) {
        if (entry->wanted)
            summary_load(party->reduction, recording);
        recording_free(recording);
    } else {
        struct member_scan *member = g_new(struct member_scan, 1);
        *member = (struct member_scan){party, recording, entry->wanted, entry->run_ns,
                                       .latest_ns = recording->start_ns};
        party->is_crowded |= entry->is_crowded;
        party->has_samples |= has_samples(recording);
        party->has_counters |= has_group(recording, false);
        party->has_stalls |= has_group(recording, true);
        g_ptr_array_add(party->members, member);
    }
}

void party_scan(struct party *party, const GPtrArray *entries) {
    party->members = g_ptr_array_new_with_free_func(g_free);
    party->unseen = g_ptr_array_new();
    EACH (const struct trace_entry, entry, entries)
        admit(party, entry);
    places_init(party);
    EACH (struct member_scan, member, party->members) {
        cells_init(member);
        codes_init(member);
        gauges_init(member);
        unseen_init(member);
        intake_definitions(member);
        walk_init(&member->walk, member->recording, &intake_visitor, member);
    }
    read_side_by_side(party);
    EACH (struct member_scan, member, party->members) {
        codes_fold(member);
        gauges_fold(member);
        if (member->wanted)
            fold_member(member);
    }
    fold_owners(party);
    EACH (struct member_scan, member, party->members) {
        cells_clear(member);
        recording_free(member->recording);
    }
    places_clear(party);
    order_clear(&party->order);
    g_ptr_array_unref(party->unseen);
    g_ptr_array_unref(party->members);
}
