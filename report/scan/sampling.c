/* Gives each valid sample the time that it stands for, and makes a bucket's strata. The samples of one
 * duration class are taken in batches. A batch stands for the launches since the batch before it, and the
 * last one also for the rest. So the many samples of a program's first moments do not outvote the later ones.
 */
#include "report/scan/card_group.h"

/* Where samples come without a gap, a batch has those of at least this many launches. */
#define BATCH_MIN_LAUNCHES 16
/* A batch with this many launches, which stands for this many times as long as those before it, outweighs
 * them. */
#define OUTWEIGHING_LAUNCHES 4
#define OUTWEIGHING_FACTOR 10
#define COLD_LAUNCHES 2
#define NOISE_CLASSES 2

/* A series holds the samples of one metric group in one duration class. Its times are not on a clock: they
 * tell how long the class's launches had run in total. */
struct sample_series {
    struct sample_series *next;
    const char *group;
    struct launch_bucket *target; /* It is the bucket itself, or one tile's part of it. */
    /* These hold struct metric_sum, for the open batch, the last closed one, and all closed ones together. */
    GArray *batch, *previous, *weighed;
    uint64_t weighed_until_ns;
    uint64_t first_ns, last_ns; /* These are the totals at the batch's first and last sample. */
    double sampled_ns;
    uint64_t launches;
    int64_t launch_start_ns; /* It tells the latest sample's launch from the next one. */

    /* These members describe all batches together. */
    uint64_t all_launches, all_launches_ns;
    uint64_t bucket_last_ns; /* It is the whole bucket's total at the last sample. */
    struct stride stride;
};

static struct duration_class *class_for(struct launch_bucket *bucket, uint32_t index) {
    if (index - bucket->first_class >= bucket->class_count)
        sampling_cover(bucket, index);
    return &bucket->classes[index - bucket->first_class];
}

void sampling_cover(struct launch_bucket *bucket, uint32_t index) {
    uint32_t first = bucket->class_count ? MIN(bucket->first_class, index) : index;
    uint32_t end = MAX(bucket->first_class + bucket->class_count, index + 1);
    struct duration_class *classes = g_new0(struct duration_class, end - first);
    if (bucket->class_count)
        memcpy(classes + (bucket->first_class - first), bucket->classes,
               bucket->class_count * sizeof *classes);
    g_free(bucket->classes);
    bucket->classes = classes;
    bucket->first_class = first;
    bucket->class_count = end - first;
}

void stride_add(struct stride *stride, uint64_t ordinal) {
    uint64_t step =
        stride->last_ordinal ? MAX(ordinal, stride->last_ordinal) - MIN(ordinal, stride->last_ordinal) : 0;
    while (step) {
        uint64_t rest = stride->divisor % step;
        stride->divisor = step;
        step = rest;
    }
    stride->last_ordinal = ordinal;
}

static void close_batch(struct sample_series *series, uint64_t until_ns) {
    if (!series->launches)
        return;
    double time_ns = fmax((double)(until_ns - series->weighed_until_ns), series->sampled_ns);
    /* A program's first moments often differ from the rest, which is no sign that the rest varies. */
    bool outweighs = series->launches >= OUTWEIGHING_LAUNCHES &&
                     time_ns > OUTWEIGHING_FACTOR * (double)series->weighed_until_ns;
    if (series->batch)
        counters_weigh(series->batch, outweighs ? NULL : series->previous, series->sampled_ns,
                       (double)series->launches, time_ns);
    counters_merge(&series->weighed, series->batch, false);
    g_clear_pointer(&series->previous, g_array_unref);
    series->previous = g_steal_pointer(&series->batch);
    series->weighed_until_ns = until_ns;
    series->sampled_ns = 0;
    series->launches = 0;
}

static struct sample_series *series_for(struct duration_class *class, const char *group,
                                        struct launch_bucket *target) {
    struct sample_series **link = &class->series;
    while (*link && ((*link)->group != group || (*link)->target != target))
        link = &(*link)->next;
    if (!*link)
        *link = g_memdup2(&(struct sample_series){.group = group, .target = target}, sizeof **link);
    return *link;
}

static void add_to_series(struct duration_class *class, struct launch_bucket *target,
                          const struct sample *sample, unsigned tiles) {
    struct sample_series *series = series_for(class, sample->group->record.name, target);
    uint64_t now_ns = class->time_ns;
    if (!series->launches || series->launch_start_ns != sample->launch.start_ns) {
        if (now_ns / 2 > series->last_ns + sample->launch.duration_ns ||
            (now_ns / 2 >= series->first_ns && series->launches >= BATCH_MIN_LAUNCHES && now_ns))
            close_batch(series, series->last_ns);
        series->first_ns = series->launches++ ? series->first_ns : now_ns;
        series->launch_start_ns = sample->launch.start_ns;
        series->all_launches++;
        series->all_launches_ns += sample->launch.duration_ns;
        if (sample->launch.ordinal)
            stride_add(&series->stride, sample->launch.ordinal);
    }
    series->bucket_last_ns = sample->launch.bucket->classed_ns;
    series->last_ns = now_ns;
    series->sampled_ns +=
        counters_add(&series->batch, process_plan(sample->process, sample->group),
                     (const double *)sample->data, sample->source, tiles,
                     sample->source == METRIC_FROM_QUERY ? sample->launch.duration_ns
                                                         : (uint64_t)(sample->end_ns - sample->start_ns));
}

void sampling_add(const struct sample *sample) {
    struct launch_bucket *bucket = sample->launch.bucket;
    const struct recorded_device *device = sample->device, *own = bucket->key.device;
    bool is_part = device->parent && device->parent->uuid == own->uuid && device->uuid != own->uuid;
    unsigned tiles = is_part ? MAX(bucket->timeline->tiles->len, 1) : 1;
    struct duration_class *class = sample->launch.is_timed
                                       ? class_for(bucket, stratum_duration_class(sample->launch.duration_ns))
                                       : &bucket->unclassed;
    add_to_series(class, bucket, sample, tiles);
    if (sample->launch.ordinal && sample->launch.ordinal != bucket->sampled_stride.last_ordinal) {
        stride_add(&bucket->sampled_stride, sample->launch.ordinal);
        bucket->sampled_launches++;
    }
    if (tiles > 1 && device->record.tile < RECORDED_MAX_TILES) {
        struct bucket_key key = bucket->key;
        key.tile = (uint16_t)device->record.tile + 1;
        add_to_series(class, buckets_find(bucket->process, &key), sample, 1);
    }
}

void sampling_note_row(const struct sampled_launch *launch, uint64_t row_ns, bool is_shared) {
    if (!launch->is_timed)
        return;
    struct duration_class *class = class_for(launch->bucket, stratum_duration_class(launch->duration_ns));
    if (!class->company)
        class->company = g_new0(struct row_company, 1);
    double *by_turn = is_shared ? class->company->shared_ns : class->company->lone_ns;
    by_turn[launch->ordinal % COMPANY_TURNS] += (double)row_ns;
}

static struct stratum stratum_of(const struct launch_bucket *bucket, uint64_t duration_class) {
    const struct trace_shape *shape =
        bucket->key.shape ? &bucket->key.shape->record : &(struct trace_shape){.slm_bytes = TRACE_UNKNOWN};
    struct stratum stratum =
        stratum_for(bucket->key.kernel->symbol->hash, bucket->key.kernel->record.code_hash,
                    (uint64_t[]){shape->groups_x, shape->groups_y, shape->groups_z},
                    (uint64_t[]){shape->local_x, shape->local_y, shape->local_z}, shape->slm_bytes);
    stratum.duration_class = duration_class;
    return stratum;
}

/* Returns the share of a class's time that these samples do not stand for. A class with few launches says
 * little about when they ran, so the whole bucket must agree that the samples came early. */
static double share_beyond(const struct launch_bucket *bucket, const struct duration_class *class,
                           const struct sample_series *series) {
    if (class->in_step)
        return 1 - fmin((double)series->all_launches_ns / (double)class->time_ns, 1);
    double share = validity_share_out_of_reach(series->last_ns, class->time_ns);
    /* The first launches of a kernel may differ from all others, so one of them stands for only one more. */
    if (series->all_launches == 1 && series->last_ns == series->all_launches_ns &&
        series->stride.last_ordinal <= COLD_LAUNCHES)
        return fmax(1 - 2 * (double)series->last_ns / (double)class->time_ns, 0);
    return fmin(share, validity_share_out_of_reach(series->bucket_last_ns, bucket->classed_ns));
}

/* Noise deals one kind of launch out to several classes, so a class is judged with its neighbours. */
static double share_in_company(const struct launch_bucket *bucket, uint32_t at) {
    struct row_company company = {0};
    struct company_counts counts = {0, bucket->lone_launches, bucket->sampled_launches};
    for (uint32_t i = at - MIN(at, NOISE_CLASSES); i <= at + NOISE_CLASSES && i < bucket->class_count; i++) {
        const struct duration_class *class = &bucket->classes[i];
        counts.launches += class->launches;
        for (unsigned turn = 0; class->company && turn < COMPANY_TURNS; turn++) {
            company.lone_ns[turn] += class->company->lone_ns[turn];
            company.shared_ns[turn] += class->company->shared_ns[turn];
        }
    }
    return validity_share_in_company(&company, &counts);
}

/* Adds a class of `bucket` to the strata of `target`. Launches without times make it `scale` times as large.
 */
static void add_stratum(const struct launch_bucket *bucket, struct launch_bucket *target,
                        struct duration_class *class, uint64_t index, double scale) {
    struct stratum stratum = stratum_of(target, index);
    double sampled_ns = 0, beyond = index == STRATUM_ANY_DURATION ? 0 : 1;
    for (struct sample_series *series = class->series; series; series = series->next) {
        if (series->target != target || timeline_missed_commands(bucket->timeline))
            continue;
        beyond = beyond > 0 ? fmin(beyond, share_beyond(bucket, class, series)) : 0;
        sampled_ns += series->sampled_ns;
        close_batch(series, class->time_ns);
        counters_merge(&stratum.sums, series->weighed, false);
    }
    if (index != STRATUM_ANY_DURATION)
        beyond = fmax(beyond, share_in_company(bucket, (uint32_t)index - bucket->first_class));
    stratum.launches = count_from((double)class->launches * scale);
    stratum.time_ns = count_from(class->launches ? (double)class->time_ns * scale : sampled_ns);
    if (stratum.sums) {
        stratum.sampled_ns = stratum.time_ns;
        stratum.distant_ns = count_from(beyond * (double)stratum.time_ns);
        stratum.is_chosen = bucket->process->chose_queries;
    }
    if (stratum.time_ns)
        strata_add(&target->stats.strata, &stratum, false);
    g_clear_pointer(&stratum.sums, g_array_unref);
}

/* The sweep puts launches into classes only if the card group has counters. Samples from another pass or host
 * may still stand for these launches, so the classes are made from the histogram. */
static void class_by_histogram(struct launch_bucket *bucket) {
    const struct histogram *durations = &bucket->stats.durations;
    for (uint32_t i = 0; i < durations->length; i++) {
        if (!durations->buckets[i])
            continue;
        struct duration_class *class = class_for(bucket, (durations->first + i) >> STRATUM_CLASS_SHIFT);
        class->launches += durations->buckets[i];
        class->time_ns += durations->buckets[i] * CLAMP(histogram_bucket_ns(durations->first + i),
                                                        durations->min_ns, durations->max_ns);
    }
}

static bool is_in_step(const struct launch_bucket *bucket, const struct duration_class *class) {
    bool in_step = class->series != NULL;
    for (const struct sample_series *series = class->series; series; series = series->next)
        in_step &=
            validity_in_step(series->all_launches, series->stride.divisor, class->stride.divisor) ||
            validity_in_step(bucket->sampled_launches, bucket->sampled_stride.divisor, class->stride.divisor);
    return in_step;
}

/* Marks the classes whose samples keep step with the program's loop. Noise puts a few of the same samples
 * into neighbouring classes, so those are marked too. */
static void find_classes_in_step(struct launch_bucket *bucket) {
    for (uint32_t i = 0; i < bucket->class_count; i++) {
        if (!is_in_step(bucket, &bucket->classes[i]))
            continue;
        bucket->classes[i].in_step = true;
        for (int way = -1; way <= 1; way += 2)
            for (uint32_t at = i + (uint32_t)way;
                 at < bucket->class_count && bucket->classes[at].launches &&
                 bucket->classes[at].launches <= bucket->classes[at - (uint32_t)way].launches;
                 at += (uint32_t)way)
                bucket->classes[at].in_step = true;
    }
}

static void add_strata(struct launch_bucket *bucket, struct launch_bucket *target) {
    uint64_t total_ns = launch_stats_scaled_ns(&bucket->stats), classed_ns = 0;
    find_classes_in_step(bucket);
    for (uint32_t i = 0; i < bucket->class_count; i++)
        classed_ns += bucket->classes[i].time_ns;
    for (uint32_t i = 0; classed_ns && i < bucket->class_count; i++)
        add_stratum(bucket, target, &bucket->classes[i], bucket->first_class + i,
                    (double)total_ns / (double)classed_ns);
    if (classed_ns)
        return;
    bucket->unclassed.time_ns = total_ns;
    bucket->unclassed.launches = total_ns ? bucket->stats.launches - bucket->stats.unfinished : 0;
    add_stratum(bucket, target, &bucket->unclassed, STRATUM_ANY_DURATION, 1);
}

void sampling_finish(struct launch_bucket *bucket) {
    if (!bucket->key.kernel)
        return;
    struct launch_bucket *whole = bucket;
    if (bucket->key.tile) {
        struct bucket_key key = bucket->key;
        key.tile = 0;
        whole = g_hash_table_lookup(bucket->process->buckets_by_key, &key);
    }
    if (whole && !whole->class_count && bucket->process->file->process.origin != TRACE_ORIGIN_IMPORTED)
        class_by_histogram(whole);
    if (whole)
        add_strata(whole, bucket);
}

static void clear_class(struct duration_class *class) {
    g_clear_pointer(&class->company, g_free);
    for (struct sample_series *series; (series = class->series); g_free(series)) {
        class->series = series->next;
        g_clear_pointer(&series->weighed, g_array_unref);
        g_clear_pointer(&series->batch, g_array_unref);
        g_clear_pointer(&series->previous, g_array_unref);
    }
}

void sampling_clear(struct launch_bucket *bucket) {
    for (uint32_t i = 0; i < bucket->class_count; i++)
        clear_class(&bucket->classes[i]);
    clear_class(&bucket->unclassed);
    g_clear_pointer(&bucket->classes, g_free);
}
