#include "report/scan/card_group.h"

/* No device runs as many commands at once. */
#define RUNNING_MAX 1024

static void timeline_free(void *data) {
    struct device_timeline *timeline = data;
    for (int kind = 0; kind < WINDOW_COUNT; kind++)
        g_ptr_array_unref(timeline->windows[kind]);
    g_ptr_array_unref(timeline->tiles);
    g_ptr_array_unref(timeline->fresh);
    g_ptr_array_unref(timeline->open_samples);
    g_clear_pointer(&timeline->candidates, g_array_unref);
    g_ptr_array_unref(timeline->earlier_buckets);
    g_hash_table_unref(timeline->read_until);
    g_free(timeline->running);
    g_free(timeline);
}

static struct device_timeline *timeline_of(struct card_group *card_group, GHashTable *by_uuid,
                                           const struct recorded_device *device) {
    struct device_timeline *timeline = g_hash_table_lookup(by_uuid, device->uuid);
    if (timeline) {
        timeline->device = device->parent ? device : timeline->device;
        return timeline;
    }
    timeline = g_new(struct device_timeline, 1);
    *timeline = (struct device_timeline){.device = device,
                                         .tiles = g_ptr_array_new(),
                                         .index = card_group->timelines->len,
                                         .mark_ns = -TIME_MAX_NS,
                                         .present_until_ns = -TIME_MAX_NS,
                                         .open_samples = g_ptr_array_new(),
                                         .deadline_ns = INT64_MAX,
                                         .foreign_until_ns = INT64_MIN,
                                         .unseen_work = {{.until_ns = INT64_MIN}, {.until_ns = INT64_MIN}},
                                         .fresh = g_ptr_array_new(),
                                         .earlier_buckets = g_ptr_array_new(),
                                         .first_row_ns = INT64_MAX,
                                         .last_row_ns = INT64_MIN,
                                         .read_until = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (int kind = 0; kind < WINDOW_COUNT; kind++)
        timeline->windows[kind] = g_ptr_array_new();
    g_ptr_array_add(card_group->timelines, timeline);
    g_hash_table_insert(by_uuid, (char *)device->uuid, timeline);
    return timeline;
}

void timelines_init(struct card_group *card_group) {
    g_autoptr(GHashTable) by_uuid = g_hash_table_new(NULL, NULL);
    card_group->timelines = g_ptr_array_new_with_free_func(timeline_free);
    EACH (struct process_scan, process, card_group->processes) {
        process->timelines = g_new0(struct device_timeline *, process->file->devices->len);
        EACH (const struct recorded_device, device, process->file->devices)
            if (device)
                process->timelines[device->record.id] = timeline_of(card_group, by_uuid, device);
    }
    EACH (struct device_timeline, timeline, card_group->timelines) {
        struct device_timeline *card =
            timeline->device->parent ? g_hash_table_lookup(by_uuid, timeline->device->parent->uuid) : NULL;
        if (card && card != timeline && card->tiles->len < RECORDED_MAX_TILES) {
            timeline->card = card;
            g_ptr_array_add(card->tiles, timeline);
        }
    }
}

void timelines_clear(struct card_group *card_group) {
    g_ptr_array_unref(card_group->timelines);
}

bool timeline_missed_commands(const struct device_timeline *timeline) {
    return timeline->was_busy &&
           timeline->late_ns > (uint64_t)(timeline->busy_until_ns - timeline->first_ns) / 100;
}

bool timelines_overlap(const struct device_timeline *a, const struct device_timeline *b) {
    return a == b || a->card == b || b->card == a;
}

static void add_fresh(struct bucket_on_device *on_device, uint64_t time_ns) {
    if (!on_device->fresh_ns)
        g_ptr_array_add(on_device->timeline->fresh, on_device);
    on_device->fresh_ns += time_ns;
}

static void forget_ended(struct device_timeline *timeline, int64_t time_ns) {
    unsigned kept = 0;
    for (unsigned i = 0; i < timeline->running_count; i++)
        if (timeline->running[i].end_ns > time_ns)
            timeline->running[kept++] = timeline->running[i];
    timeline->running_count = kept;
}

/* A command's whole duration is added to `fresh_ns` when it starts. The part that lies after `time_ns` is
 * held back here, and stays fresh. */
void timeline_advance(struct device_timeline *timeline, int64_t time_ns) {
    time_ns = timeline->mark_ns = MAX(timeline->mark_ns, time_ns);
    forget_ended(timeline, time_ns);
    for (unsigned i = 0; i < timeline->running_count; i++) {
        struct bucket_on_device *on_device = timeline->running[i].on_device;
        on_device->fresh_ns -= MIN(on_device->fresh_ns, (uint64_t)(timeline->running[i].end_ns - time_ns));
    }
    EACH (struct bucket_on_device, on_device, timeline->fresh) {
        for (int kind = 0; kind < WINDOW_COUNT && on_device->fresh_ns; kind++) {
            if (!on_device->window_ns[kind])
                g_ptr_array_add(timeline->windows[kind], on_device);
            on_device->window_ns[kind] += on_device->fresh_ns;
        }
        on_device->fresh_ns = 0;
    }
    g_ptr_array_set_size(timeline->fresh, 0);
    for (unsigned i = 0; i < timeline->running_count; i++)
        add_fresh(timeline->running[i].on_device, (uint64_t)(timeline->running[i].end_ns - time_ns));
}

uint64_t timeline_busy_ns(const struct device_timeline *timeline, enum window_kind kind) {
    return timeline->present_ns - (uint64_t)MAX(timeline->present_until_ns - timeline->mark_ns, 0) -
           timeline->present_before_ns[kind];
}

void timeline_empty_window(struct device_timeline *timeline, enum window_kind kind) {
    timeline->present_before_ns[kind] += timeline_busy_ns(timeline, kind);
    EACH (struct bucket_on_device, on_device, timeline->windows[kind])
        on_device->window_ns[kind] = 0;
    g_ptr_array_set_size(timeline->windows[kind], 0);
}

static bool make_running_room(struct device_timeline *timeline, int64_t time_ns) {
    forget_ended(timeline, time_ns);
    if (timeline->running_count * 2 >= timeline->running_capacity &&
        timeline->running_capacity < RUNNING_MAX) {
        timeline->running_capacity = MAX(2 * timeline->running_capacity, 8);
        timeline->running = g_renew(struct running_command, timeline->running, timeline->running_capacity);
    }
    return timeline->running_count < timeline->running_capacity;
}

/* A launch that starts on an idle tile counts as alone until another command starts before its end. */
static void count_lone_launch(struct device_timeline *timeline, struct launch_bucket *bucket,
                              int64_t start_ns) {
    bool is_alone = start_ns >= timeline->present_until_ns;
    if (is_alone)
        bucket->lone_launches++;
    else if (timeline->lone_bucket)
        timeline->lone_bucket->lone_launches--;
    timeline->lone_bucket = is_alone ? bucket : NULL;
}

void timeline_note_command(struct bucket_on_device *on_device, const struct interval *command) {
    struct device_timeline *timeline = on_device->timeline;
    struct running_command running = {on_device,       command->start_ns,
                                      command->end_ns, on_device->bucket->classed + 1,
                                      command->queue,  command->kind};
    if (timeline->open_samples->len)
        overlap_note_command(timeline, &running);
    int64_t start_ns = MAX(command->start_ns, timeline->mark_ns);
    if (running.end_ns < start_ns)
        return;
    on_device->end_ns = MAX(on_device->end_ns, running.end_ns);
    count_lone_launch(timeline, on_device->bucket, command->start_ns);
    if (running.end_ns > timeline->present_until_ns) {
        timeline->present_ns += (uint64_t)(running.end_ns - MAX(start_ns, timeline->present_until_ns));
        timeline->present_until_ns = running.end_ns;
    }
    add_fresh(on_device, (uint64_t)MAX(running.end_ns - start_ns, 1));
    if (timeline->running_count && timeline->running[timeline->running_count - 1].end_ns <= start_ns)
        timeline->running_count--;
    if (timeline->running_count < timeline->running_capacity || make_running_room(timeline, start_ns))
        timeline->running[timeline->running_count++] = running;
}
