#include "report/scan/card_group.h"

static unsigned hash_key(const void *data) {
    const struct bucket_key *key = data;
    uint64_t mixed = (uintptr_t)key->shape + 3 * (uintptr_t)key->device + 5 * (uintptr_t)key->kernel +
                     1021 * (uintptr_t)key->range + ((uint64_t)key->stack << 24) + key->tile;
    return (unsigned)(mixed * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct bucket_key)) == 0;
}

void bucket_free(struct launch_bucket *bucket) {
    launch_stats_clear(&bucket->stats);
    sampling_clear(bucket);
    g_free(bucket->on_devices);
    g_free(bucket);
}

void buckets_init(struct process_scan *process) {
    const struct recorded_file *file = process->file;
    process->buckets = g_ptr_array_new();
    process->buckets_by_key = g_hash_table_new(hash_key, equal_keys);
    process->latest_buckets = g_new0(struct launch_bucket *, file->shapes->len);
    process->queue_sources = g_new0(struct order_source, file->queues->len);
    process->plans = g_new0(struct counter_plan *, file->groups->len);
    process->calls = g_new0(struct call_row *, file->functions->len);
    process->uses = g_new0(struct device_use, process->card_group->timelines->len);
}

void buckets_clear(struct process_scan *process) {
    for (unsigned id = 0; id < process->file->groups->len; id++)
        g_free(process->plans[id]);
    g_hash_table_unref(process->buckets_by_key);
    EACH (struct launch_bucket, bucket, process->buckets)
        bucket_free(bucket);
    g_ptr_array_unref(process->buckets);
    g_free(process->latest_buckets);
    g_free(process->queue_sources);
    g_free(process->plans);
    g_free(process->calls);
    g_free(process->uses);
    g_clear_pointer(&process->host_threads, g_hash_table_unref);
    g_free(process->was_timed);
    g_free(process->pauses_seen);
    g_clear_pointer(&process->pauses, g_array_unref);
    g_free(process->timelines);
}

static void add_to_devices(struct launch_bucket *bucket) {
    struct device_timeline *timeline = bucket->timeline;
    bucket->on_devices = g_new(struct bucket_on_device, 1 + (timeline->card != NULL) + timeline->tiles->len);
    bucket->on_devices[bucket->device_count++] = (struct bucket_on_device){bucket, timeline, 1};
    if (timeline->card)
        bucket->on_devices[bucket->device_count++] = (struct bucket_on_device){bucket, timeline->card, 1};
    EACH (struct device_timeline, tile, timeline->tiles)
        bucket->on_devices[bucket->device_count++] =
            (struct bucket_on_device){bucket, tile, timeline->tiles->len};
}

struct launch_bucket *buckets_find(struct process_scan *process, const struct bucket_key *key) {
    struct launch_bucket *bucket = g_hash_table_lookup(process->buckets_by_key, key);
    if (bucket)
        return bucket;
    bucket = g_new(struct launch_bucket, 1);
    *bucket = (struct launch_bucket){
        *key, process, process->timelines[key->device->record.id],
        .selected = !key->is_outside && (!key->kernel || key->kernel->selected) &&
                    (key->range ? key->range->selected : !process->card_group->selection->ranges)};
    if (process->card_group->has_samples && !key->tile)
        add_to_devices(bucket);
    g_ptr_array_add(process->buckets, bucket);
    g_hash_table_add(process->buckets_by_key, bucket);
    return bucket;
}

void bucket_note_unseen(struct launch_bucket *bucket) {
    if (!bucket->runs_unseen && bucket->key.kernel)
        g_ptr_array_add(bucket->process->card_group->unseen, bucket);
    bucket->runs_unseen = true;
}

const struct counter_plan *process_plan(struct process_scan *process, const struct recorded_group *group) {
    struct counter_plan **plan = &process->plans[group->record.id];
    return *plan ? *plan : (*plan = counter_plan_new(group));
}
