#include "report/analysis/figures.h"
#include "report/analysis/scan/party.h"

static inline struct cell *cell_of(struct member_scan *member, const struct recorded_device *device,
                                   const struct recorded_shape *shape, const struct range_path *range,
                                   uint32_t stack, uint32_t tile) {
    stack = member->party->symboliser ? stack : 0;
    struct cell **latest = &member->latest_cells[shape->record.id], *cell = *latest;
    if (cell && cell->key.device == device && cell->key.range == range && cell->key.stack == stack &&
        cell->key.tile == tile)
        return cell;
    return *latest = cells_find(member, &(struct cell_key){device, shape->kernel, shape, range, stack, tile});
}

static inline void count_launch(struct cell *cell, const struct launch_event *event) {
    struct tally *tally = &cell->tally;
    tally->launches++;
    tally->bytes += event->bytes;
    cell->ended += event->state != LAUNCH_UNFINISHED;
    if (event->state != LAUNCH_TIMED)
        return;
    histogram_add(&tally->durations, event->duration_ns);
    uint64_t delay_ns = (uint64_t)(event->start_ns - event->submit_ns);
    if (tally->delayed++ == 0 || delay_ns < tally->min_delay_ns)
        tally->min_delay_ns = delay_ns;
    tally->max_delay_ns = MAX(tally->max_delay_ns, delay_ns);
    tally->delay_ns += delay_ns;
    if (event->queried) {
        tally->queried++;
        tally->queried_ns += event->duration_ns;
    }
}

static inline void put(struct member_scan *member, struct strand *strand, enum interval_kind kind,
                       void *subject, int64_t start_ns, int64_t end_ns, int64_t submit_ns) {
    struct interval *interval = party_put(member, strand, kind, subject, start_ns);
    interval->end_ns = end_ns;
    interval->submit_ns = submit_ns;
}

static void take_launch(void *context, const struct launch_event *event) {
    struct member_scan *member = context;
    struct cell *cell =
        cell_of(member, event->queue->device, event->shape, event->range, event->stack, event->tile);
    bool counts = selection_has_time(member->party->selection, event->start_ns);
    if (counts)
        count_launch(cell, event);
    if (event->tile)
        return;
    struct strand *strand = &member->queue_strands[event->queue->record.id];
    if (event->state == LAUNCH_TIMED)
        put(member, strand, counts ? INTERVAL_COMMAND : INTERVAL_PRESENCE, cell, event->start_ns,
            event->start_ns + (int64_t)event->duration_ns, event->submit_ns);
    else if (event->state == LAUNCH_UNTIMED)
        cell_note_unseen(cell);
    else if (!member->recording->exited &&
             cell->seat_count) /* A hung kernel's samples tell where it hangs. */
        put(member, strand, INTERVAL_PRESENCE, cell, event->submit_ns,
            MAX(event->submit_ns, MAX(member->latest_ns, member->recording->end_ns)), 0);
}

static void add_host_time(struct member_scan *member, uint64_t activity, uint64_t time_ns) {
    uint64_t *total_ns = &member->usage.host_ns[activity];
    *total_ns = (*total_ns == TRACE_UNKNOWN ? 0 : *total_ns) + time_ns;
}

static void put_claim(struct member_scan *member, enum claim claim, int64_t start_ns, int64_t end_ns) {
    put(member, &member->claim_strands[claim], INTERVAL_CLAIM + claim, member, start_ns, end_ns, 0);
}

static void take_host_span(void *context, const struct span_event *event) {
    static const enum claim claims[] = {[TRACE_ACTIVITY_COMPILING] = CLAIM_COMPILING,
                                        [TRACE_ACTIVITY_WAITING] = CLAIM_WAITING,
                                        [TRACE_ACTIVITY_ALLOCATING] = CLAIM_ALLOCATING,
                                        [TRACE_ACTIVITY_LAUNCHING] = CLAIM_LAUNCHING};
    struct member_scan *member = context;
    int64_t start_ns = event->start_ns, end_ns = start_ns + (int64_t)event->duration_ns;
    uint64_t time_ns = party_clip(member->party, &start_ns, &end_ns);
    add_host_time(member, event->activity, time_ns);
    if (time_ns)
        put_claim(member, claims[event->activity], start_ns, end_ns);
}

static void take_call(void *context, const struct span_event *event) {
    struct member_scan *member = context;
    if (!member->wanted || !selection_has_time(member->party->selection, event->start_ns))
        return;
    struct call_row *row = event->result ? NULL : member->calls[event->function];
    if (!row)
        row = reduction_add(member->party->reduction, TABLE_CALLS,
                            &(struct call_row){event->name, event->result});
    if (!event->result)
        member->calls[event->function] = row;
    row->count++;
    row->total_ns += event->duration_ns;
    histogram_add(&row->durations, event->duration_ns);
}

static void take_range(void *context, const struct span_event *event) {
    struct member_scan *member = context;
    int64_t start_ns = event->start_ns, end_ns = start_ns + (int64_t)event->duration_ns;
    uint64_t time_ns = party_clip(member->party, &start_ns, &end_ns);
    if (member->wanted && end_ns >= start_ns)
        reduction_add(member->party->reduction, TABLE_RANGES, &(struct range_row){event->range, 1, time_ns});
}

static void take_query(void *context, const struct counters_event *event) {
    struct member_scan *member = context;
    if (!member->wanted || !selection_has_time(member->party->selection, event->start_ns))
        return;
    const struct counter_plan *plan = member_plan(member, event->group);
    struct cell *cell = cell_of(member, event->queue->device, event->shape, event->range, event->stack, 0);
    cell_add_counters(cell, event->device, plan, event->values, METRIC_FROM_QUERY);
    member->query_flaws |= cell->selected ? counters_find_flaws(plan, event->values) : 0;
    reduction_run(member->party->reduction)->features |= TRACE_FEATURE_QUERY;
}

/* Returns NULL if the middle of the sample is not selected. */
static struct sample *sample_new(struct member_scan *member, const struct recorded_device *device,
                                 const struct recorded_group *group, int64_t start_ns, uint64_t duration_ns,
                                 struct trace_bytes data) {
    if (!selection_has_time(member->party->selection, start_ns + (int64_t)(duration_ns / 2)))
        return NULL;
    struct sample *sample = g_malloc(sizeof *sample + data.size);
    *sample = (struct sample){member,   member->places[device->record.id], group,
                              start_ns, start_ns + (int64_t)duration_ns,   .size_bytes = data.size};
    memcpy(sample->data, data.data, data.size);
    member->latest_ns = MAX(member->latest_ns, sample->end_ns);
    return sample;
}

static void add_row_to_trend(const struct sample *row, const struct counter_plan *plan,
                             const double *values) {
    const struct party *party = row->member->party;
    struct run_row *run = reduction_run(party->reduction);
    double bytes =
        counters_figure(plan, values, FIGURE_READ_GBPS) + counters_figure(plan, values, FIGURE_WRITE_GBPS);
    const double figures[TREND_SERIES_COUNT] = {
        [TREND_BUSY] = NAN,
        [TREND_ACTIVE] = counters_figure(plan, values, FIGURE_ACTIVE),
        [TREND_STALL] = counters_figure(plan, values, FIGURE_STALL),
        [TREND_OCCUPANCY] = counters_figure(plan, values, FIGURE_OCCUPANCY),
        [TREND_MEMORY_GBPS] = bytes / (double)(row->end_ns - row->start_ns)};
    for (enum trend_series series = 0; series < TREND_SERIES_COUNT; series++)
        trend_add(&run->trend, series, party->origin_ns + (uint64_t)row->start_ns,
                  party->origin_ns + (uint64_t)row->end_ns, figures[series]);
    run->rows++;
    run->features |= TRACE_FEATURE_STREAM;
}

static void take_row(void *context, const struct counters_event *event) {
    struct member_scan *member = context;
    struct trace_bytes values = {(const uint8_t *)event->values,
                                 event->group->record.metric_count * sizeof(double)};
    struct sample *row =
        sample_new(member, event->device, event->group, event->start_ns, event->duration_ns, values);
    if (!row)
        return;
    const struct counter_plan *plan = member_plan(member, event->group);
    struct place *place = row->place;
    if (member->wanted)
        add_row_to_trend(row, plan, event->values);
    place->first_row_ns = MIN(place->first_row_ns, row->start_ns);
    place->last_row_ns = MAX(place->last_row_ns, row->end_ns);
    place->covered_ns += event->duration_ns;
    member->stays[place->index].covered_ns += event->duration_ns;
    if (event->shape) {
        cell_add_counters(cell_of(member, event->device, event->shape, NULL, 0, 0), event->device, plan,
                          event->values, METRIC_FROM_STREAM);
        g_free(row);
        return;
    }
    member->party->held_bytes += row->size_bytes;
    put(member, &member->stays[place->index].rows, INTERVAL_ROW, row, row->start_ns, row->end_ns, 0);
}

static void take_stalls(void *context, const struct stalls_event *event) {
    struct member_scan *member = context;
    if (event->kernel) {
        attribute_imported_stalls(member, event);
        return;
    }
    struct sample *stalls =
        sample_new(member, event->device, event->group, event->start_ns, event->duration_ns, event->rows);
    if (!stalls)
        return;
    stalls->address_bits = event->address_bits;
    member->party->held_bytes += stalls->size_bytes;
    put(member, &member->stays[stalls->place->index].stalls, INTERVAL_STALLS, stalls, stalls->end_ns,
        stalls->end_ns, 0);
}

static void take_reading(void *context, const struct reading_event *event) {
    gauges_put(context, event);
}

const struct visitor intake_visitor = {.launch = take_launch,
                                       .tile_part = take_launch,
                                       .host_span = take_host_span,
                                       .call = take_call,
                                       .range = take_range,
                                       .row = take_row,
                                       .query = take_query,
                                       .stalls = take_stalls,
                                       .reading = take_reading};

static void take_totals(struct member_scan *member, const struct trace_totals *totals) {
    struct recording *recording = member->recording;
    const struct recorded_queue *queue = recording_find(recording->queues, totals->queue);
    const struct recorded_shape *shape = recording_find(recording->shapes, totals->shape);
    if (!queue || !shape) {
        recording->bad_records++;
        return;
    }
    struct cell *cell = cell_of(member, queue->device, shape,
                                recording_find(recording->ranges, totals->range), (uint32_t)totals->stack, 0);
    const struct tick_clock *clock = &queue->device->clock;
    struct tally tally = {.launches = totals->submitted, .bytes = shape->kernel ? 0 : totals->bytes};
    if (totals->timed && clock->tick_ns > 0) {
        tally.timed = totals->timed;
        tally.timed_ns = tick_clock_duration_ns(clock, totals->total_ticks);
        tally.min_ns = tick_clock_duration_ns(clock, totals->min_ticks);
        tally.max_ns = tick_clock_duration_ns(clock, totals->max_ticks);
    }
    tally_merge_counts(&cell->tally, &tally);
    cell->ended += totals->ended;
    cell_note_unseen(cell);
}

static void put_pauses(struct member_scan *member) {
    bool paused = false;
    int64_t since_ns = 0;
    RECORDING_EACH (member->recording, collecting, it) {
        int64_t time_ns = recording_time_ns(member->recording, it->time_ns);
        if (paused)
            put_claim(member, CLAIM_PAUSE, since_ns, time_ns);
        paused = !it->features;
        since_ns = time_ns;
    }
    if (paused)
        put_claim(member, CLAIM_PAUSE, since_ns, TIME_MAX_NS);
}

/* Totals have no times, so they cannot be placed between --from and --to. */
void intake_definitions(struct member_scan *member) {
    const struct recording *recording = member->recording;
    struct party *party = member->party;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        member->usage.host_ns[activity] = TRACE_UNKNOWN;
    if (recording->process.origin == TRACE_ORIGIN_RECORDED) {
        add_host_time(member, TRACE_ACTIVITY_COMPILING, 0);
        add_host_time(member, TRACE_ACTIVITY_WAITING, 0);
    }
    for (int claim = 0; claim < CLAIM_NONE; claim++)
        member->split.until_ns[claim] = INT64_MIN;
    member->split.host_until_ns = INT64_MIN;
    put_pauses(member);
    if (party->selection->has_from || party->selection->has_to) {
        if (member->wanted && recording->lists[TRACE_TAG_totals])
            reduction_warn(party->reduction,
                           "--from and --to leave out the launches that were only counted.");
        return;
    }
    RECORDING_EACH (recording, totals, it)
        take_totals(member, it);
    RECORDING_EACH (recording, host_totals, it)
        if (it->activity < ACTIVITY_COUNT)
            add_host_time(member, it->activity, it->total_ns);
    RECORDING_EACH (recording, api_totals, it) {
        const struct trace_function *function = recording_find(recording->functions, it->function);
        if (function && member->wanted)
            reduction_add(party->reduction, TABLE_CALLS,
                          &(struct call_row){function->name, it->result, it->count, it->total_ns});
    }
}
