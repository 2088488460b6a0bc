#include "report/model/figures.h"
#include "report/scan/pooling.h"
#include "report/scan/steps/steps.h"

static inline struct launch_bucket *bucket_of(struct process_scan *process,
                                              const struct recorded_device *device,
                                              const struct recorded_shape *shape,
                                              const struct range_path *range, uint32_t stack, uint32_t tile) {
    stack = process->card_group->symboliser ? stack : 0;
    if (process->pooling) {
        shape = pooling_shape(process->pooling, shape);
        range = pooling_range(process->pooling, range);
    }
    struct launch_bucket **latest = &process->latest_buckets[shape->record.id], *bucket = *latest;
    if (bucket && bucket->key.device == device && bucket->key.range == range && bucket->key.stack == stack &&
        bucket->key.tile == tile)
        return bucket;
    return *latest = buckets_find(
               process, &(struct bucket_key){device, shape->kernel, shape, range, stack, (uint16_t)tile});
}

static inline void count_launch(struct launch_bucket *bucket, const struct launch_event *event) {
    struct launch_stats *stats = &bucket->stats;
    stats->launches++;
    stats->bytes += event->bytes;
    bucket->ended += event->state != LAUNCH_UNFINISHED;
    if (event->state != LAUNCH_TIMED)
        return;
    histogram_add(&stats->durations, event->duration_ns);
    uint64_t delay_ns = (uint64_t)(event->start_ns - event->submit_ns);
    if (stats->delayed++ == 0 || delay_ns < stats->min_delay_ns)
        stats->min_delay_ns = delay_ns;
    stats->max_delay_ns = MAX(stats->max_delay_ns, delay_ns);
    stats->delay_ns += delay_ns;
    if (event->queried) {
        stats->queried++;
        stats->queried_ns += event->duration_ns;
    }
}

static inline void put_command(struct launch_bucket *bucket, const struct launch_event *event,
                               enum interval_kind kind, int64_t end_ns) {
    struct process_scan *process = bucket->process;
    const struct order *order = &process->card_group->order;
    if (order_has_passed(order, event->start_ns))
        bucket->timeline->late_ns += (uint64_t)(MIN(end_ns, order->taken_ns) - event->start_ns);
    struct interval *interval = card_group_put(process, &process->queue_sources[event->queue->record.id],
                                               kind, bucket, event->start_ns);
    interval->end_ns = end_ns;
    interval->submit_ns = event->submit_ns;
    interval->is_small = event->bytes && event->bytes <= SITE_SMALL_COPY_BYTES;
    interval->thread = event->thread;
    interval->queue = (uint32_t)event->queue->record.id;
}

static bool is_import(const struct process_scan *process) {
    return process->file->process.origin == TRACE_ORIGIN_IMPORTED;
}

/* --time-one-in times a kernel's first launch and the queried ones by rule, and the others at random. */
static void note_timed_by_rule(struct launch_bucket *bucket, const struct launch_event *event) {
    bool *was_timed = &bucket->process->was_timed[bucket->key.kernel->record.id];
    if (!*was_timed || event->queried) {
        bucket->stats.timed_by_rule++;
        bucket->stats.timed_by_rule_ns += event->duration_ns;
    }
    *was_timed = true;
}

__attribute__((flatten)) static void take_launch(void *context, const struct launch_event *event) {
    struct process_scan *process = context;
    struct launch_bucket *bucket =
        bucket_of(process, event->queue->device, event->shape, event->range, event->stack, event->tile);
    bool counts = selection_has_time(process->selection, event->start_ns);
    if (counts)
        count_launch(bucket, event);
    if (event->tile)
        return;
    if (process->pooling && counts)
        pooling_count(bucket, event->range, event->shape,
                      (struct pooled_counts){1, event->state != LAUNCH_UNFINISHED,
                                             event->state == LAUNCH_TIMED, event->duration_ns});
    if (!counts) {
        struct bucket_key key = bucket->key;
        key.is_outside = true;
        bucket = buckets_find(process, &key);
    }
    if (event->state == LAUNCH_TIMED) {
        put_command(bucket, event, counts ? INTERVAL_COMMAND : INTERVAL_OUTSIDE,
                    event->start_ns + (int64_t)event->duration_ns);
        if (event->queried && process->wanted && !is_import(process))
            queries_note_launch(bucket, event, counts);
        if (process->was_timed && bucket->key.kernel)
            note_timed_by_rule(bucket, event);
        if (process->pauses)
            unseen_note_launch(process, event);
    } else if (event->state == LAUNCH_UNTIMED) {
        bucket_note_unseen(bucket);
        unseen_note_untimed(bucket, event);
    } else if (!process->file->exited && bucket->device_count) {
        /* A hung kernel's samples tell where it hangs. */
        put_command(bucket, event, INTERVAL_UNFINISHED,
                    MAX(event->submit_ns, MAX(process->latest_ns, process->file->end_ns)));
    }
}

static void take_call(void *context, const struct span_event *event) {
    struct process_scan *process = context;
    if (!process->wanted || !selection_has_time(process->selection, event->start_ns))
        return;
    struct call_row *row = event->result ? NULL : process->calls[event->function];
    if (!row)
        row = reduction_add(process->card_group->reduction, TABLE_CALLS,
                            &(struct call_row){event->name, event->result});
    if (!event->result)
        process->calls[event->function] = row;
    row->count++;
    row->total_ns += event->duration_ns;
    histogram_add(&row->durations, event->duration_ns);
}

static void take_range(void *context, const struct span_event *event) {
    struct process_scan *process = context;
    int64_t start_ns = event->start_ns, end_ns = start_ns + (int64_t)event->duration_ns;
    uint64_t time_ns = process_clip(process, &start_ns, &end_ns);
    if (!process->wanted || end_ns < start_ns)
        return;
    struct range_row *row = reduction_add(process->card_group->reduction, TABLE_RANGES,
                                          &(struct range_row){event->range, 1, time_ns});
    if (time_ns == event->duration_ns)
        histogram_add(&row->durations, time_ns);
}

static struct sample *sample_new(struct process_scan *process, const struct recorded_device *device,
                                 const struct recorded_group *group, int64_t start_ns, uint64_t duration_ns,
                                 struct trace_bytes data) {
    struct sample *sample = g_malloc(sizeof *sample + data.size);
    *sample = (struct sample){process,
                              process->timelines[device->record.id],
                              group,
                              start_ns,
                              start_ns + (int64_t)duration_ns,
                              device,
                              .size_bytes = data.size};
    memcpy(sample->data, data.data, data.size);
    process->latest_ns = MAX(process->latest_ns, sample->end_ns);
    return sample;
}

static bool middle_is_selected(const struct process_scan *process, int64_t start_ns, uint64_t duration_ns) {
    return selection_has_time(process->selection, start_ns + (int64_t)(duration_ns / 2));
}

static struct sample *counters_new(struct process_scan *process, const struct counters_event *event,
                                   enum metric_source source) {
    struct trace_bytes values = {(const uint8_t *)event->values,
                                 event->group->record.metric_count * sizeof(double)};
    struct sample *sample =
        sample_new(process, event->device, event->group, event->start_ns, event->duration_ns, values);
    sample->source = source;
    sample->launch.start_ns = event->start_ns;
    return sample;
}

/* The tool that wrote an import has already said which kernel a sample belongs to. Its files do not show what
 * else ran, so only the values can be checked. */
static void settle_imported(struct sample *sample) {
    sample_settle(sample, validity_of_values(process_plan(sample->process, sample->group),
                                             (const double *)sample->data));
}

static void take_query(void *context, const struct counters_event *event) {
    struct process_scan *process = context;
    bool is_selected = selection_has_time(process->selection, event->start_ns);
    if (!process->wanted || !event->shape->kernel || (is_import(process) && !is_selected))
        return;
    reduction_run(process->card_group->reduction)->features |= is_selected ? TRACE_FEATURE_QUERY : 0;
    struct sample *query = counters_new(process, event, METRIC_FROM_QUERY);
    query->launch.bucket =
        bucket_of(process, event->queue->device, event->shape, event->range, event->stack, 0);
    if (is_import(process))
        settle_imported(query);
    else
        queries_note_query(query, event);
}

static void add_row_to_trend(const struct sample *row, const struct counter_plan *plan,
                             const double *values) {
    const struct card_group *card_group = row->process->card_group;
    struct run_row *run = reduction_run(card_group->reduction);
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
        trend_add(&run->trend, series, card_group->origin_ns + (uint64_t)row->start_ns,
                  card_group->origin_ns + (uint64_t)row->end_ns, figures[series]);
    run->rows++;
    run->features |= TRACE_FEATURE_STREAM;
}

static void take_row(void *context, const struct counters_event *event) {
    struct process_scan *process = context;
    if (!middle_is_selected(process, event->start_ns, event->duration_ns))
        return;
    struct sample *row = counters_new(process, event, METRIC_FROM_STREAM);
    const struct counter_plan *plan = process_plan(process, event->group);
    struct device_timeline *timeline = row->timeline;
    if (process->wanted)
        add_row_to_trend(row, plan, event->values);
    timeline->first_row_ns = MIN(timeline->first_row_ns, row->start_ns);
    timeline->last_row_ns = MAX(timeline->last_row_ns, row->end_ns);
    if (!unseen_is_paused(process, row->start_ns + (int64_t)(event->duration_ns / 2))) {
        timeline->covered_ns += event->duration_ns;
        process->uses[timeline->index].covered_ns += event->duration_ns;
    }
    if (event->shape) {
        row->launch.bucket = bucket_of(process, event->device, event->shape, NULL, 0, 0);
        settle_imported(row);
        return;
    }
    process->card_group->held_bytes += row->size_bytes;
    card_group_put(process, &process->uses[timeline->index].rows, INTERVAL_COUNTERS, row, row->start_ns);
}

static void take_stalls(void *context, const struct stalls_event *event) {
    struct process_scan *process = context;
    if (event->kernel) {
        attribute_imported_stalls(process, event);
        return;
    }
    struct sample *stalls =
        sample_new(process, event->device, event->group, event->start_ns, event->duration_ns, event->rows);
    stalls->address_bits = event->address_bits;
    process->card_group->held_bytes += stalls->size_bytes;
    card_group_put(process, &process->uses[stalls->timeline->index].stalls, INTERVAL_STALLS, stalls,
                   stalls->end_ns);
}

static void take_reading(void *context, const struct reading_event *event) {
    telemetry_put(context, event);
}

const struct visitor intake_visitor = {.launch = take_launch,
                                       .tile_part = take_launch,
                                       .host_span = host_time_take_span,
                                       .call = take_call,
                                       .range = take_range,
                                       .range_switch = instances_note_switch,
                                       .row = take_row,
                                       .query = take_query,
                                       .stalls = take_stalls,
                                       .reading = take_reading};

static void take_totals(struct process_scan *process, const struct trace_totals *totals) {
    struct recorded_file *file = process->file;
    const struct recorded_queue *queue = recorded_file_find(file->queues, totals->queue);
    const struct recorded_shape *shape = recorded_file_find(file->shapes, totals->shape);
    if (!queue || !shape) {
        file->bad_records++;
        return;
    }
    struct launch_bucket *bucket =
        bucket_of(process, queue->device, shape, recorded_file_find(file->ranges, totals->range),
                  (uint32_t)totals->stack, 0);
    const struct tick_clock *clock = &queue->device->clock;
    struct launch_stats stats = {.launches = totals->submitted, .bytes = shape->kernel ? 0 : totals->bytes};
    if (totals->timed && clock->tick_ns > 0) {
        stats.timed = totals->timed;
        stats.timed_ns = tick_clock_duration_ns(clock, totals->total_ticks);
        stats.min_ns = tick_clock_duration_ns(clock, totals->min_ticks);
        stats.max_ns = tick_clock_duration_ns(clock, totals->max_ticks);
    }
    launch_stats_merge_counts(&bucket->stats, &stats);
    if (process->pooling)
        pooling_count(bucket, recorded_file_find(file->ranges, totals->range), shape,
                      (struct pooled_counts){totals->submitted, totals->ended, stats.timed, stats.timed_ns});
    bucket->ended += totals->ended;
    bucket_note_unseen(bucket);
}

/* Totals have no times, so they cannot be placed between --from and --to. */
void intake_definitions(struct process_scan *process) {
    const struct recorded_file *file = process->file;
    struct card_group *card_group = process->card_group;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        process->usage.host_ns[activity] = TRACE_UNKNOWN;
    if (file->process.origin == TRACE_ORIGIN_RECORDED) {
        host_time_add(process, TRACE_ACTIVITY_COMPILING, 0);
        host_time_add(process, TRACE_ACTIVITY_WAITING, 0);
        host_time_add(process, TRACE_ACTIVITY_PROFILER, 0);
    }
    /* A trace of the first release has no query count, and may have had one. */
    RECORDED_EACH (file, collecting, it) {
        process->chose_queries |= it->query_count != 0;
        if (it->time_one_in > 1 && !process->was_timed)
            process->was_timed = g_new0(bool, file->kernels->len);
    }
    for (int cause = 0; cause < CAUSE_NONE; cause++)
        process->split.until_ns[cause] = INT64_MIN;
    process->split.host_until_ns = INT64_MIN;
    if (process->selection->has_from || process->selection->has_to) {
        if (process->wanted && file->lists[TRACE_TAG_totals])
            reduction_warn(card_group->reduction,
                           "--from and --to leave out the launches that were only counted.");
        return;
    }
    RECORDED_EACH (file, totals, it)
        take_totals(process, it);
    RECORDED_EACH (file, host_totals, it)
        if (it->activity < ACTIVITY_COUNT)
            host_time_add(process, it->activity, it->total_ns);
    RECORDED_EACH (file, api_totals, it) {
        const struct trace_function *function = recorded_file_find(file->functions, it->function);
        if (function && process->wanted)
            reduction_add(card_group->reduction, TABLE_CALLS,
                          &(struct call_row){function->name, it->result, it->count, it->total_ns});
    }
}
