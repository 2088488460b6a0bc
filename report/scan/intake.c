#include "report/reduce/figures.h"
#include "report/scan/party.h"

static inline struct cell *cell_of(struct member_scan *member, const struct recorded_device *device,
                                   const struct recorded_shape *shape, const struct range_path *range,
                                   uint32_t stack, uint32_t tile) {
    stack = member->party->symboliser ? stack : 0;
    struct cell **latest = &member->latest_cells[shape->record.id], *cell = *latest;
    if (cell && cell->key.device == device && cell->key.range == range && cell->key.stack == stack &&
        cell->key.tile == tile)
        return cell;
    return *latest = cells_find(
               member, &(struct cell_key){device, shape->kernel, shape, range, stack, (uint16_t)tile});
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

static inline void put_command(struct cell *cell, const struct launch_event *event, enum interval_kind kind,
                               int64_t end_ns) {
    struct member_scan *member = cell->member;
    const struct order *order = &member->party->order;
    if (order_has_passed(order, event->start_ns))
        cell->place->late_ns += (uint64_t)(MIN(end_ns, order->taken_ns) - event->start_ns);
    struct interval *interval =
        party_put(member, &member->queue_strands[event->queue->record.id], kind, cell, event->start_ns);
    interval->end_ns = end_ns;
    interval->submit_ns = event->submit_ns;
    interval->queue = (uint32_t)event->queue->record.id;
}

static bool is_import(const struct member_scan *member) {
    return member->recording->process.origin == TRACE_ORIGIN_IMPORTED;
}

/* --time-one-in times a kernel's first launch and the queried ones by rule, and the others at random. */
static void note_timed_by_rule(struct cell *cell, const struct launch_event *event) {
    bool *was_timed = &cell->member->was_timed[cell->key.kernel->record.id];
    if (!*was_timed || event->queried) {
        cell->tally.timed_by_rule++;
        cell->tally.timed_by_rule_ns += event->duration_ns;
    }
    *was_timed = true;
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
    if (!counts) {
        struct cell_key key = cell->key;
        key.is_outside = true;
        cell = cells_find(member, &key);
    }
    if (event->state == LAUNCH_TIMED) {
        put_command(cell, event, counts ? INTERVAL_COMMAND : INTERVAL_PRESENCE,
                    event->start_ns + (int64_t)event->duration_ns);
        if (event->queried && member->wanted && !is_import(member))
            queries_note_launch(cell, event, counts);
        if (member->was_timed && cell->key.kernel)
            note_timed_by_rule(cell, event);
        if (member->pauses)
            unseen_note_launch(member, event);
    } else if (event->state == LAUNCH_UNTIMED) {
        cell_note_unseen(cell);
        unseen_note_untimed(cell, event);
    } else if (!member->recording->exited && cell->seat_count) {
        /* A hung kernel's samples tell where it hangs. */
        put_command(cell, event, INTERVAL_UNFINISHED,
                    MAX(event->submit_ns, MAX(member->latest_ns, member->recording->end_ns)));
    }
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

static struct sample *sample_new(struct member_scan *member, const struct recorded_device *device,
                                 const struct recorded_group *group, int64_t start_ns, uint64_t duration_ns,
                                 struct trace_bytes data) {
    struct sample *sample = g_malloc(sizeof *sample + data.size);
    *sample = (struct sample){member,
                              member->places[device->record.id],
                              group,
                              start_ns,
                              start_ns + (int64_t)duration_ns,
                              device,
                              .size_bytes = data.size};
    memcpy(sample->data, data.data, data.size);
    member->latest_ns = MAX(member->latest_ns, sample->end_ns);
    return sample;
}

static bool middle_is_selected(const struct member_scan *member, int64_t start_ns, uint64_t duration_ns) {
    return selection_has_time(member->party->selection, start_ns + (int64_t)(duration_ns / 2));
}

static struct sample *counters_new(struct member_scan *member, const struct counters_event *event,
                                   enum metric_source source) {
    struct trace_bytes values = {(const uint8_t *)event->values,
                                 event->group->record.metric_count * sizeof(double)};
    struct sample *sample =
        sample_new(member, event->device, event->group, event->start_ns, event->duration_ns, values);
    sample->source = source;
    sample->launch.start_ns = event->start_ns;
    return sample;
}

/* The other tool has said whose a sample is, and its files do not show what else ran. */
static void settle_imported(struct sample *sample) {
    sample_settle(
        sample, validity_of_values(member_plan(sample->member, sample->group), (const double *)sample->data));
}

static void take_query(void *context, const struct counters_event *event) {
    struct member_scan *member = context;
    bool is_selected = selection_has_time(member->party->selection, event->start_ns);
    if (!member->wanted || !event->shape->kernel || (is_import(member) && !is_selected))
        return;
    reduction_run(member->party->reduction)->features |= is_selected ? TRACE_FEATURE_QUERY : 0;
    struct sample *query = counters_new(member, event, METRIC_FROM_QUERY);
    query->launch.cell = cell_of(member, event->queue->device, event->shape, event->range, event->stack, 0);
    if (is_import(member))
        settle_imported(query);
    else
        queries_note_query(query, event);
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
    /* The clock of an idle tile may stand still. */
    bool is_possible = validity_of_values(plan, values) == SAMPLE_VALID || !(figures[TREND_ACTIVE] > 0);
    for (enum trend_series series = 0; is_possible && series < TREND_SERIES_COUNT; series++)
        trend_add(&run->trend, series, party->origin_ns + (uint64_t)row->start_ns,
                  party->origin_ns + (uint64_t)row->end_ns, figures[series]);
    run->rows++;
    run->features |= TRACE_FEATURE_STREAM;
}

static void take_row(void *context, const struct counters_event *event) {
    struct member_scan *member = context;
    if (!middle_is_selected(member, event->start_ns, event->duration_ns))
        return;
    struct sample *row = counters_new(member, event, METRIC_FROM_STREAM);
    const struct counter_plan *plan = member_plan(member, event->group);
    struct place *place = row->place;
    if (member->wanted)
        add_row_to_trend(row, plan, event->values);
    place->first_row_ns = MIN(place->first_row_ns, row->start_ns);
    place->last_row_ns = MAX(place->last_row_ns, row->end_ns);
    if (!unseen_is_paused(member, row->start_ns + (int64_t)(event->duration_ns / 2))) {
        place->covered_ns += event->duration_ns;
        member->stays[place->index].covered_ns += event->duration_ns;
    }
    if (event->shape) {
        row->launch.cell = cell_of(member, event->device, event->shape, NULL, 0, 0);
        settle_imported(row);
        return;
    }
    member->party->held_bytes += row->size_bytes;
    party_put(member, &member->stays[place->index].rows, INTERVAL_COUNTERS, row, row->start_ns);
}

static void take_stalls(void *context, const struct stalls_event *event) {
    struct member_scan *member = context;
    if (event->kernel) {
        attribute_imported_stalls(member, event);
        return;
    }
    struct sample *stalls =
        sample_new(member, event->device, event->group, event->start_ns, event->duration_ns, event->rows);
    stalls->address_bits = event->address_bits;
    member->party->held_bytes += stalls->size_bytes;
    party_put(member, &member->stays[stalls->place->index].stalls, INTERVAL_STALLS, stalls, stalls->end_ns);
}

static void take_reading(void *context, const struct reading_event *event) {
    gauges_put(context, event);
}

const struct visitor intake_visitor = {.launch = take_launch,
                                       .tile_part = take_launch,
                                       .host_span = host_time_take_span,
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

/* Totals have no times, so they cannot be placed between --from and --to. */
void intake_definitions(struct member_scan *member) {
    const struct recording *recording = member->recording;
    struct party *party = member->party;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        member->usage.host_ns[activity] = TRACE_UNKNOWN;
    if (recording->process.origin == TRACE_ORIGIN_RECORDED) {
        host_time_add(member, TRACE_ACTIVITY_COMPILING, 0);
        host_time_add(member, TRACE_ACTIVITY_WAITING, 0);
        host_time_add(member, TRACE_ACTIVITY_PROFILER, 0);
    }
    /* A trace of the first release has no query count, and may have had one. */
    RECORDING_EACH (recording, collecting, it) {
        member->chose_queries |= it->query_count != 0;
        if (it->time_one_in > 1 && !member->was_timed)
            member->was_timed = g_new0(bool, recording->kernels->len);
    }
    for (int claim = 0; claim < CLAIM_NONE; claim++)
        member->split.until_ns[claim] = INT64_MIN;
    member->split.host_until_ns = INT64_MIN;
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
            host_time_add(member, it->activity, it->total_ns);
    RECORDING_EACH (recording, api_totals, it) {
        const struct trace_function *function = recording_find(recording->functions, it->function);
        if (function && member->wanted)
            reduction_add(party->reduction, TABLE_CALLS,
                          &(struct call_row){function->name, it->result, it->count, it->total_ns});
    }
}
