#include "report/scan/pooling.h"

/* A file is pooled only if it could have more buckets than this. */
#define BUCKETS_MAX 20000
/* A family of ranges, or a variant's sizes, are pooled only if they are more than this. */
#define RANGES_MAX 128
#define SIZES_MAX 64

struct pooled_range {
    const struct range_path *range, *stand_in;
    uint64_t timed_ns;
    GHashTable *untimed; /* It maps a bucket to the number of its commands that ended without times. */
};

struct pooled_size {
    const struct recorded_shape *stand_in;
    bool is_pooled;
    struct pooled_counts counts;
};

struct pooling {
    GHashTable *ranges; /* It maps a range_path to its struct pooled_range, and is NULL if none is pooled. */
    struct pooled_range *latest;
    struct pooled_size *sizes; /* The index is a shape's id. It is NULL if none is pooled. */
};

/* It stands for every range that --range leaves out. */
static const struct range_path unselected = {.name = "", .path = "", .family = &unselected};

static void pooled_range_free(void *data) {
    struct pooled_range *pooled = data;
    g_clear_pointer(&pooled->untimed, g_hash_table_unref);
    g_free(pooled);
}

static int compare_families(const void *left, const void *right) {
    const struct range_path *a = (*(struct pooled_range *const *)left)->range->family;
    const struct range_path *b = (*(struct pooled_range *const *)right)->range->family;
    return a->depth != b->depth ? (int)a->depth - (int)b->depth : (a > b) - (a < b);
}

static const struct range_path *parent_stand_in(GHashTable *ranges, const struct range_path *range) {
    const struct pooled_range *parent = g_hash_table_lookup(ranges, range->parent);
    return parent && parent->range->selected ? parent->stand_in : range->parent;
}

/* Each of 3,000 pooled steps may hold 12 numbered layers. Those are only 12 ranges, and keep their names. */
static void pool_family(struct traces *traces, GHashTable *ranges, struct pooled_range **members,
                        unsigned count) {
    g_autoptr(GHashTable) distinct = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < count; i++) {
        const struct range_path *range = members[i]->range;
        members[i]->stand_in = traces_range(traces, parent_stand_in(ranges, range), range->name);
        g_hash_table_add(distinct, (void *)members[i]->stand_in);
    }
    for (unsigned i = 0; i < count; i++) {
        const struct range_path *range = members[i]->range;
        if (g_hash_table_size(distinct) > RANGES_MAX)
            members[i]->stand_in = traces_range(traces, members[i]->stand_in->parent, range->family->name);
        traces_select_range(traces, members[i]->stand_in);
    }
}

static GHashTable *pool_ranges(const struct recorded_file *file) {
    if (file->ranges->len <= RANGES_MAX || (uint64_t)file->ranges->len * file->shapes->len <= BUCKETS_MAX)
        return NULL;
    GHashTable *ranges = g_hash_table_new_full(NULL, NULL, NULL, pooled_range_free);
    g_autoptr(GPtrArray) selected = g_ptr_array_new();
    EACH (const struct range_path, range, file->ranges) {
        if (!range || g_hash_table_contains(ranges, range))
            continue;
        struct pooled_range *pooled = g_memdup2(&(struct pooled_range){range, &unselected}, sizeof *pooled);
        g_hash_table_insert(ranges, (void *)range, pooled);
        if (range->selected)
            g_ptr_array_add(selected, pooled);
    }
    g_ptr_array_sort(selected, compare_families);
    struct pooled_range **all = (struct pooled_range **)selected->pdata;
    for (unsigned first = 0, end = 0; first < selected->len; first = end) {
        while (end < selected->len && all[end]->range->family == all[first]->range->family)
            end++;
        pool_family(file->traces, ranges, all + first, end - first);
    }
    return ranges;
}

static struct stratum stratum_of(const struct recorded_shape *shape) {
    const struct trace_shape *it = &shape->record;
    return stratum_for(0, 0, (uint64_t[]){it->groups_x, it->groups_y, it->groups_z},
                       (uint64_t[]){it->local_x, it->local_y, it->local_z}, it->slm_bytes);
}

struct ordered_size {
    uint64_t kernel, family, size_class, groups;
    const struct recorded_shape *shape;
};

static int compare_sizes(const void *left, const void *right) {
    const struct ordered_size *a = left, *b = right;
    const uint64_t keys[][2] = {{a->kernel, b->kernel}, {a->family, b->family}, {a->groups, b->groups}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

/* Sizes of one stratum differ by an eighth at most, and the middle one stands for them. */
static void pool_kernel(struct pooled_size *sizes, const struct ordered_size *all, unsigned count) {
    for (unsigned first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].family == all[first].family &&
               all[end].size_class == all[first].size_class)
            end++;
        for (unsigned i = first; end - first > 1 && i < end; i++)
            sizes[all[i].shape->record.id] = (struct pooled_size){all[(first + end) / 2].shape, true};
    }
}

static struct pooled_size *pool_sizes(const struct recorded_file *file, enum grouping by) {
    if (file->shapes->len <= BUCKETS_MAX || file->shapes->len <= file->kernels->len + SIZES_MAX)
        return NULL;
    g_autoptr(GArray) ordered = g_array_new(false, false, sizeof(struct ordered_size));
    uint64_t selected = 0;
    EACH (const struct recorded_shape, shape, file->shapes) {
        if (!shape || !shape->kernel)
            continue;
        const struct trace_shape *it = &shape->record;
        struct stratum stratum = stratum_of(shape);
        struct ordered_size size = {it->kernel, stratum.family, stratum.size_class,
                                    it->groups_x * MAX(it->groups_y, 1) * MAX(it->groups_z, 1), shape};
        g_array_append_val(ordered, size);
        selected += shape->kernel->selected;
    }
    bool keeps_selected = selected <= BUCKETS_MAX || by == BY_SHAPE || by == FOR_SUMMARY;
    g_array_sort(ordered, compare_sizes);
    const struct ordered_size *all = (const void *)ordered->data;
    struct pooled_size *sizes = g_new0(struct pooled_size, file->shapes->len);
    for (unsigned first = 0, end = 0; first < ordered->len; first = end) {
        bool has_labels = false;
        for (; end < ordered->len && all[end].kernel == all[first].kernel; end++)
            has_labels |= *all[end].shape->record.label != '\0';
        if (end - first > SIZES_MAX && !has_labels && !(keeps_selected && all[first].shape->kernel->selected))
            pool_kernel(sizes, all + first, end - first);
    }
    return sizes;
}

void pooling_init(struct process_scan *process) {
    struct pooling pooling = {pool_ranges(process->file), NULL,
                              pool_sizes(process->file, process->card_group->by)};
    process->pooling = pooling.ranges || pooling.sizes ? g_memdup2(&pooling, sizeof pooling) : NULL;
}

static struct pooled_range *find_range(struct pooling *pooling, const struct range_path *range) {
    if (!pooling->ranges || !range)
        return NULL;
    if (!pooling->latest || pooling->latest->range != range)
        pooling->latest = g_hash_table_lookup(pooling->ranges, range);
    return pooling->latest;
}

const struct range_path *pooling_range(struct pooling *pooling, const struct range_path *range) {
    const struct pooled_range *pooled = find_range(pooling, range);
    return pooled ? pooled->stand_in : range;
}

const struct recorded_shape *pooling_shape(const struct pooling *pooling,
                                           const struct recorded_shape *shape) {
    const struct pooled_size *size = pooling->sizes ? &pooling->sizes[shape->record.id] : NULL;
    return size && size->is_pooled ? size->stand_in : shape;
}

void pooling_count(struct launch_bucket *bucket, const struct range_path *range,
                   const struct recorded_shape *shape, struct pooled_counts counts) {
    struct pooling *pooling = bucket->process->pooling;
    if (!bucket->selected)
        return;
    if (pooling->sizes)
        pooled_counts_add(&pooling->sizes[shape->record.id].counts, &counts);
    struct pooled_range *pooled = find_range(pooling, range);
    if (!pooled)
        return;
    pooled->timed_ns += counts.timed_ns;
    if (counts.finished <= counts.timed)
        return;
    if (!pooled->untimed)
        pooled->untimed = g_hash_table_new(NULL, NULL);
    size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(pooled->untimed, bucket));
    g_hash_table_insert(pooled->untimed, bucket, GSIZE_TO_POINTER(before + counts.finished - counts.timed));
}

/* A command without times is taken to last as long as the others of its bucket. */
static uint64_t untimed_ns(GHashTable *untimed) {
    double total_ns = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, untimed);
    for (void *bucket, *count; g_hash_table_iter_next(&each, &bucket, &count);)
        total_ns += fmax(launch_stats_mean_ns(&((struct launch_bucket *)bucket)->stats), 0) *
                    (double)GPOINTER_TO_SIZE(count);
    return count_from(total_ns);
}

static void fold_ranges(struct process_scan *process) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, process->pooling->ranges);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct pooled_range *pooled = value;
        uint64_t gpu_ns = pooled->timed_ns + (pooled->untimed ? untimed_ns(pooled->untimed) : 0);
        if (pooled->range->selected && pooled->stand_in != pooled->range)
            reduction_add(process->card_group->reduction, TABLE_POOLED_RANGES,
                          &(struct pooled_range_row){pooled->range, pooled->stand_in, gpu_ns});
    }
}

static void fold_sizes(struct process_scan *process) {
    EACH (const struct recorded_shape, shape, process->file->shapes) {
        const struct pooled_size *size = shape ? &process->pooling->sizes[shape->record.id] : NULL;
        if (!size || !size->is_pooled || !size->counts.launches)
            continue;
        const struct trace_shape *it = &shape->record, *stand_in = &size->stand_in->record;
        reduction_add(process->card_group->reduction, TABLE_POOLED_SIZES,
                      &(struct pooled_size_row){shape->kernel->symbol,
                                                shape->kernel->record.code_hash,
                                                {stand_in->groups_x, stand_in->groups_y, stand_in->groups_z},
                                                {it->local_x, it->local_y, it->local_z},
                                                it->slm_bytes,
                                                {{it->groups_x, it->groups_y, it->groups_z}, size->counts}});
    }
}

void pooling_fold(struct process_scan *process) {
    if (process->pooling && process->pooling->ranges)
        fold_ranges(process);
    if (process->pooling && process->pooling->sizes)
        fold_sizes(process);
}

void pooling_clear(struct process_scan *process) {
    if (!process->pooling)
        return;
    g_clear_pointer(&process->pooling->ranges, g_hash_table_unref);
    g_free(process->pooling->sizes);
    g_clear_pointer(&process->pooling, g_free);
}
