#include "report/import/chrome_pytorch.h"

#include <string.h>

#define STEP_NAME "ProfilerStep"

enum pytorch_category {
    PYTORCH_KERNEL,
    PYTORCH_COPY,
    PYTORCH_FILL,
    PYTORCH_RUNTIME,
    PYTORCH_DRIVER,
    PYTORCH_ANNOTATION,
    PYTORCH_CUDA,
    PYTORCH_NONE,
};

static enum pytorch_category category_of(const char *text) {
    static const char *const names[PYTORCH_NONE] = {
        "kernel", "gpu_memcpy", "gpu_memset", "xpu_runtime", "xpu_driver", "user_annotation", "cuda_runtime"};
    enum pytorch_category category = 0;
    while (category < PYTORCH_NONE && g_ascii_strcasecmp(text, names[category]))
        category++;
    return category;
}

bool pytorch_has_category(const char *category) {
    return category_of(category) != PYTORCH_NONE;
}

/* A copy is named like "Memcpy M2D (Host (User Allocated) -> Device)", with the letters of unitrace. */
static struct import_label *command_label(struct import_store *store, const struct chrome_event *event,
                                          enum pytorch_category category, GError **error) {
    if (category != PYTORCH_COPY)
        return store_label(store, category == PYTORCH_FILL ? "zeCommandListAppendMemoryFill" : event->name,
                           error);
    char name[] = "zeCommandListAppendMemoryCopy(?2?)";
    const char *direction = event->name + (g_str_has_prefix(event->name, "Memcpy ") ? strlen("Memcpy ") : 0);
    if (direction[0] && direction[1] == '2' && direction[2])
        memcpy(strchr(name, '?'), direction, 3);
    return store_label(store, name, error);
}

static bool take_command(struct import_store *store, struct import_source *source,
                         const struct chrome_event *event, enum pytorch_category category,
                         struct timed_event timed, GError **error) {
    timed.kind = TIMED_COMMAND;
    timed.thread = 0;
    timed.value = event->bytes;
    if (!(timed.label = command_label(store, event, category, error)) ||
        !(timed.track = store_track(store, source, TABLE_JSON_TIMELINE, event->pid, event->tid, error)))
        return false;
    timed.track->device_number = event->pid < IMPORT_MAX_DEVICES ? 1 + (unsigned)event->pid : 0;
    return store_add_command(store, source, TABLE_JSON_TIMELINE, timed, 0, error);
}

static bool take_call(struct import_store *store, struct import_source *source,
                      const struct chrome_event *event, struct timed_event timed, GError **error) {
    struct timed_event submission = {
        .kind = TIMED_SUBMISSION, .time_ns = timed.time_ns, .id = timed.id, .thread = timed.thread};
    timed.kind = TIMED_CALL;
    return (timed.label = store_label(store, event->name, error)) &&
           store_add_event(store, source, TABLE_JSON_CALLS, timed, error) &&
           (!timed.id || store_add_event(store, source, TABLE_JSON_MARKS, submission, error));
}

/* PyTorch numbers its steps, as in "ProfilerStep#12". Under one name they are a range that repeats. */
static bool take_range(struct import_store *store, struct import_source *source,
                       const struct chrome_event *event, struct timed_event timed, GError **error) {
    timed.kind = TIMED_RANGE;
    timed.label =
        store_range_label(store, g_str_has_prefix(event->name, STEP_NAME "#") ? STEP_NAME : event->name);
    source->lost_ranges += !timed.label;
    return !timed.label || store_add_event(store, source, TABLE_JSON_MARKS, timed, error);
}

bool pytorch_events_take(struct file_reading *reading, struct pytorch_events *events,
                         const struct chrome_event *event, GError **error) {
    enum pytorch_category category = category_of(event->category);
    if (category == PYTORCH_CUDA || (event->traits & TRAIT_GRID && !(event->traits & TRAIT_XPU_QUEUE))) {
        g_set_error(
            error, IMPORT_ERROR, IMPORT_FAILED,
            "this is PyTorch's trace of a CUDA or ROCm GPU. zeprof reads only profiles of Intel GPUs");
        return false;
    }
    if (!events->source &&
        !(events->source = store_add_source(reading->store, reading->path, reading->identity, error)))
        return false;
    struct timed_event timed = {.time_ns = event->time_ns,
                                .duration_ns = (uint64_t)event->duration_ns,
                                .id = event->launch_id,
                                .thread = (uint32_t)event->tid};
    if (category <= PYTORCH_FILL)
        return take_command(reading->store, events->source, event, category, timed, error);
    events->pid = event->pid;
    return category == PYTORCH_ANNOTATION ? take_range(reading->store, events->source, event, timed, error)
                                          : take_call(reading->store, events->source, event, timed, error);
}

static uint64_t whole_member(const json_t *object, const char *key, int64_t limit) {
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);
    return json_is_integer(value) && number >= 0 && number <= limit ? (uint64_t)number : TRACE_UNKNOWN;
}

static void describe_device(struct import_store *store, struct import_track *track, const json_t *devices) {
    for (size_t i = 0; i < MIN(json_array_size(devices), IMPORT_MAX_HANDLES); i++) {
        const json_t *device = json_array_get(devices, i);
        const char *name = json_string_value(json_object_get(device, "name"));
        uint64_t xves = whole_member(device, "maxComputeUnits", UINT16_MAX);
        if (whole_member(device, "id", INT32_MAX) != track->device_handle)
            continue;
        track->device_name = name ? store_text(store, name) : NULL;
        track->xves = xves == TRACE_UNKNOWN ? 0 : (unsigned)xves;
    }
}

void pytorch_events_finish(struct file_reading *reading, const struct pytorch_events *events,
                           const json_t *root) {
    struct import_source *source = events->source;
    if (!source)
        return;
    const json_t *job = json_object_get(root, "distributedInfo");
    const char *host = json_string_value(json_object_get(root, "host_name"));
    uint64_t base_ns = whole_member(root, "baseTimeNanoseconds", IMPORT_TIME_MAX_NS);
    source->identity =
        (struct process_identity){whole_member(job, "rank", INT32_MAX),
                                  events->pid && events->pid <= INT32_MAX ? events->pid : TRACE_UNKNOWN,
                                  host ? store_text(reading->store, host) : NULL};
    source->world_size = whole_member(job, "world_size", INT32_MAX);
    source->base_ns = base_ns == TRACE_UNKNOWN ? 0 : (int64_t)base_ns;
    source->has_some_calls = true;
    struct import_part *part = source->parts[TABLE_JSON_TIMELINE];
    GHashTableIter tracks;
    if (part)
        g_hash_table_iter_init(&tracks, part->tracks);
    for (void *track; part && g_hash_table_iter_next(&tracks, &track, NULL);)
        describe_device(reading->store, track, json_object_get(root, "deviceProperties"));
}
