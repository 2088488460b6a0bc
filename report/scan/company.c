/* Counters cover the whole tile, so the sweep finds out what ran during each row and each query. A sample
 * stays open at its place until the sweep has passed its end, and is judged then. */
#include "report/scan/party.h"

/* Only the windows of very short queried launches overlap, and far fewer than this. */
#define OPEN_MAX_SAMPLES 256
/* A program that was seen to use the tile is taken to go on for this long. */
#define STRAYS_STAY_NS 1000000000
/* A query with more idle time than this may have waited for the copy before its launch. */
#define OWN_COPY_IDLE_NS 20000

void sample_settle(struct sample *sample, enum sample_fault fault) {
    struct tally *tally = &sample->launch.cell->tally;
    if (fault == SAMPLE_VALID)
        sampling_add(sample);
    else
        (sample->source == METRIC_FROM_QUERY ? tally->dropped_queries : tally->dropped_rows)[fault]++;
    g_free(sample);
}

/* Taking the idle time out of a query may have made its values impossible. Company explains that better. */
static enum sample_fault judge(const struct sample *sample) {
    if (sample->company != COMPANY_NONE || sample->source == METRIC_FROM_STREAM)
        return validity_of_company(sample->company);
    return validity_of_values(member_plan(sample->member, sample->group), (const double *)sample->data);
}

/* A row in which no recorded command ran shows whether the tile has other users, such as a rank that is not
 * recorded. */
static void settle_idle_row(struct sample *row) {
    struct place *place = row->place;
    struct counter_sample counters =
        counters_describe(member_plan(row->member, row->group), (const double *)row->data);
    double percent = counters.clocks > 0 ? counters.active_percent + counters.stall_percent : 0;
    if (row->company == COMPANY_NONE && percent >= 0)
        place->stray_percent =
            validity_stray_percent(place->stray_percent, percent, (uint64_t)(row->end_ns - row->start_ns));
    if (validity_shows_strays(place->stray_percent) && row->company == COMPANY_NONE)
        place->strays_until_ns = row->end_ns + STRAYS_STAY_NS;
    g_free(row);
}

void company_close_samples(struct place *place, int64_t time_ns) {
    unsigned kept = 0;
    place->deadline_ns = INT64_MAX;
    EACH (struct sample, sample, place->open_samples) {
        if (sample->end_ns > time_ns) {
            place->deadline_ns = MIN(place->deadline_ns, sample->end_ns);
            place->open_samples->pdata[kept++] = sample;
        } else if (!sample->launch.cell) {
            settle_idle_row(sample);
        } else {
            sample_settle(sample, judge(sample));
        }
    }
    g_ptr_array_set_size(place->open_samples, (int)kept);
}

static bool is_own_queue(const struct sample *sample, const struct member_scan *member, uint32_t queue) {
    return sample->launch.cell && member == sample->launch.cell->member && queue == sample->launch.queue;
}

/* A query's Begin and End each wait for their queue, but not for a copy that the driver moved to a copy
 * engine. An unfinished command of the launch's own queue is taken to be waiting behind it, unless it is
 * another kernel and the launch is unfinished too. */
static bool keeps_company(const struct sample *sample, const struct presence *other) {
    const struct cell *cell = other->seat->cell;
    if (!is_own_queue(sample, cell->member, other->queue))
        return true;
    if (sample->source == METRIC_FROM_QUERY)
        return !cell->key.kernel && other->start_ns < sample->launch.start_ns &&
               sample->launch.start_ns - sample->start_ns > OWN_COPY_IDLE_NS;
    return (other->kind != INTERVAL_UNFINISHED || (!sample->launch.is_timed && cell != sample->launch.cell));
}

static void meet_command(struct sample *sample, const struct presence *command) {
    if (command->seat->cell == sample->launch.cell && command->start_ns == sample->launch.start_ns)
        sample->launch.ordinal = command->ordinal;
    if (command->end_ns > sample->start_ns && keeps_company(sample, command))
        sample->company = COMPANY_SEEN;
}

void company_note_command(struct place *place, const struct presence *command) {
    if (command->start_ns >= place->deadline_ns)
        company_close_samples(place, command->start_ns);
    EACH (struct sample, sample, place->open_samples)
        meet_command(sample, command);
}

static void meet_unseen(struct sample *sample, const struct unseen_work *work) {
    if (!work->member || work->until_ns <= sample->start_ns || sample->company != COMPANY_NONE)
        return;
    const struct recorded_queue *queue = recording_find(work->member->recording->queues, work->queue);
    if (!queue || !is_own_queue(sample, work->member, work->queue) ||
        (sample->source == METRIC_FROM_STREAM && !(queue->record.flags & TRACE_QUEUE_IN_ORDER)))
        sample->company = COMPANY_UNSEEN;
}

/* Of two queues one at least is not a sample's own, so a place keeps only the two whose work lasts longest.
 */
static void note_unseen_at(struct place *place, struct unseen_work work, int64_t from_ns) {
    company_close_samples(place, from_ns);
    EACH (struct sample, sample, place->open_samples)
        meet_unseen(sample, &work);
    struct unseen_work *known = place->unseen_work, *slot = &known[known[1].until_ns < known[0].until_ns];
    for (int i = 0; i < 2; i++)
        slot = known[i].member == work.member && known[i].queue == work.queue ? &known[i] : slot;
    if (work.until_ns > slot->until_ns)
        *slot = work;
}

static void note_unseen_around(struct place *place, struct unseen_work work, int64_t from_ns) {
    note_unseen_at(place, work, from_ns);
    if (place->card)
        note_unseen_at(place->card, work, from_ns);
    EACH (struct place, tile, place->tiles)
        note_unseen_at(tile, work, from_ns);
}

void company_note_unseen(const struct interval *interval) {
    struct member_scan *member = interval->subject;
    const struct recorded_queue *queue = recording_find(member->recording->queues, interval->queue);
    struct unseen_work work = {member, interval->queue, interval->end_ns};
    if (queue) {
        note_unseen_around(member->places[queue->device->record.id], work, interval->start_ns);
        return;
    }
    EACH (struct place, place, member->party->places)
        if (member->stays[place->index].has_queue)
            note_unseen_around(place, work, interval->start_ns);
}

static bool holds_row(const struct presence *command, const struct sample *row) {
    int64_t margin_ns = (int64_t)validity_row_margin_ns((uint64_t)(row->end_ns - row->start_ns));
    return command->kind != INTERVAL_PRESENCE && command->seat->cell->key.kernel &&
           command->start_ns + margin_ns <= row->start_ns && row->end_ns + margin_ns <= command->end_ns;
}

/* Returns the launch that the row lies wholly inside, or NULL. A row is never divided among launches. */
static const struct presence *find_launch_of(struct sample *row) {
    const struct place *place = row->place;
    const struct presence *found = NULL;
    for (const struct presence *it = place->running; it < place->running + place->running_count; it++) {
        if (!holds_row(it, row))
            continue;
        if (!found || (found->kind == INTERVAL_UNFINISHED && it->kind == INTERVAL_COMMAND))
            found = it;
        else if (it->kind == INTERVAL_COMMAND)
            it->seat->cell->tally.dropped_rows[SAMPLE_SHARED]++;
    }
    if (found)
        row->launch = (struct sampled_launch){found->seat->cell,
                                              found->start_ns,
                                              (uint64_t)(found->end_ns - found->start_ns),
                                              found->queue,
                                              found->kind == INTERVAL_COMMAND,
                                              found->ordinal};
    return found;
}

void company_open_sample(struct sample *sample) {
    struct place *place = sample->place;
    const struct presence *own = NULL;
    company_close_samples(place, sample->start_ns);
    if (sample->source == METRIC_FROM_STREAM) {
        own = place->running_count ? find_launch_of(sample) : NULL;
        if (!own &&
            (place->present_until_ns > sample->start_ns || place->open_samples->len == OPEN_MAX_SAMPLES)) {
            g_free(sample);
            return;
        }
        enum sample_fault fault =
            validity_of_values(member_plan(sample->member, sample->group), (const double *)sample->data);
        if (own && fault != SAMPLE_VALID) {
            /* An unfinished launch may not have started yet, and an idle tile's clock stands still. */
            sample_settle(sample, sample->launch.is_timed ? fault : SAMPLE_UNCHECKED);
            return;
        }
    }
    for (unsigned i = 0; i < place->running_count; i++)
        if (&place->running[i] != own)
            meet_command(sample, &place->running[i]);
    meet_unseen(sample, &place->unseen_work[0]);
    meet_unseen(sample, &place->unseen_work[1]);
    if (sample->launch.cell && sample->company == COMPANY_NONE && sample->start_ns < place->strays_until_ns)
        sample->company = COMPANY_UNSEEN;
    if (place->open_samples->len == OPEN_MAX_SAMPLES) {
        sample_settle(sample, SAMPLE_UNCHECKED);
        return;
    }
    g_ptr_array_add(place->open_samples, sample);
    place->deadline_ns = MIN(place->deadline_ns, sample->end_ns);
}
