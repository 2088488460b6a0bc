#include "report/read/recording.h"

#include "report/read/catalog.h"
#include "report/read/chunks.h"

#define GROUP_MAX_METRICS 4096
#define UUID_BYTES 16

static void *own(struct recording *recording, void *memory) {
    g_ptr_array_add(recording->owned, memory);
    return memory;
}

/* A decoded record points into its chunk, which the next one replaces. */
#define KEEP_NOTHING(field)
#define KEEP_TEXT(field) kept->field = traces_intern(recording->traces, kept->field);
#define KEEP_BYTES(field) \
    kept->field.data = own(recording, g_memdup2(kept->field.data, kept->field.size + 1));
#define KEEP_CASE(name, tag)                                                                                \
    case tag: {                                                                                             \
        struct trace_##name *kept = &record->name;                                                          \
        TRACE_FIELDS_##name(KEEP_NOTHING, KEEP_NOTHING, KEEP_NOTHING, KEEP_NOTHING, KEEP_TEXT, KEEP_BYTES); \
        append(&recording->lists[tag], kept, sizeof *kept);                                                 \
        break;                                                                                              \
    }

static void append(GArray **list, const void *record, unsigned size_bytes) {
    if (!*list)
        *list = g_array_new(false, false, size_bytes);
    g_array_append_vals(*list, record, 1);
}

static void keep(struct recording *recording, struct trace_record *record) {
    switch (record->tag) {
        TRACE_DEFINITIONS(KEEP_CASE)
    default:
        recording->chunks->unknown++;
    }
}

const void *recording_list(const struct recording *recording, unsigned tag, bool end) {
    GArray *list = recording->lists[tag];
    return !list ? NULL : list->data + (end ? (size_t)list->len * g_array_get_element_size(list) : 0);
}

/* Ids count up, so one far beyond the file's size is false, and would only cost memory. */
static bool admit(struct recording *recording, GPtrArray *table, uint64_t id, bool sound) {
    if (!sound || id == 0 || id > MIN(TRACE_ID_MAX, recording->chunks->size_bytes + 1024)) {
        recording->bad_records++;
        return false;
    }
    if (id >= table->len)
        g_ptr_array_set_size(table, (int)id + 1);
    return !table->pdata[id];
}

/* Enters a copy of the value, if it is `sound`. The first definition of an id stands. */
#define DEFINE(table, sound, type, ...)                    \
    if (admit(recording, recording->table, it->id, sound)) \
    recording->table->pdata[it->id] = own(recording, g_memdup2(&(type){*it, __VA_ARGS__}, sizeof(type)))

/* An import knows no UUID, and its devices go by name. */
static const char *uuid_text(struct recording *recording, const struct trace_device *device) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(device->uuid.size, UUID_BYTES); i++)
        g_string_append_printf(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
                               device->uuid.data[i]);
    if (!text->len)
        g_string_printf(text, "%.200s #%" G_GUINT64_FORMAT, device->name, device->id);
    return traces_intern(recording->traces, text->str);
}

static void resolve_devices(struct recording *recording) {
    RECORDING_EACH (recording, device, it)
        DEFINE(devices, true, struct recorded_device, uuid_text(recording, it));
    for (unsigned id = 0; id < recording->devices->len; id++) {
        struct recorded_device *device = recording->devices->pdata[id];
        if (!device)
            continue;
        tick_clock_init(&device->clock, device->record.timer_hz, device->record.kernel_timestamp_bits);
        struct recorded_device *parent = recording_find(recording->devices, device->record.parent);
        if (parent && !parent->record.parent && parent->child_count < RECORDING_MAX_TILES) {
            device->parent = parent;
            parent->child_count++;
        }
    }
    RECORDING_EACH (recording, clock, it) {
        struct recorded_device *device = recording_find(recording->devices, it->device);
        if (device)
            tick_clock_add_pair(&device->clock, recording_time_ns(recording, it->host_ns), it->device_ticks);
    }
    for (unsigned id = 0; id < recording->devices->len; id++)
        if (recording->devices->pdata[id])
            tick_clock_finish(&((struct recorded_device *)recording->devices->pdata[id])->clock);
    RECORDING_EACH (recording, queue, it) {
        struct recorded_device *device = recording_find(recording->devices, it->device);
        DEFINE(queues, device, struct recorded_queue, device);
    }
    RECORDING_EACH (recording, sensor, it) {
        struct recorded_device *device = recording_find(recording->devices, it->device);
        DEFINE(sensors, device, struct recorded_sensor, device);
    }
}

static const char *transfer_name(struct recording *recording, const struct trace_shape *shape) {
    static const char letters[] = {
        [TRACE_MEMORY_UNKNOWN] = '?', [TRACE_MEMORY_PAGEABLE] = 'H', [TRACE_MEMORY_HOST] = 'H',
        [TRACE_MEMORY_DEVICE] = 'D',  [TRACE_MEMORY_SHARED] = 'S',   [TRACE_MEMORY_IMAGE] = 'I'};
    if (shape->command != TRACE_COMMAND_COPY)
        return traces_intern(recording->traces, shape->command == TRACE_COMMAND_FILL       ? "fill"
                                                : shape->command == TRACE_COMMAND_PREFETCH ? "prefetch"
                                                                                           : "other");
    char name[] = {letters[shape->source_memory < sizeof letters ? shape->source_memory : 0], '2',
                   letters[shape->target_memory < sizeof letters ? shape->target_memory : 0], '\0'};
    return traces_intern(recording->traces, strchr(name, '?') ? "copy" : name);
}

static void resolve_shapes(struct recording *recording) {
    const struct selection *selection = traces_selection(recording->traces);
    /* A kernel is defined again when its binary is stored late, so the last record comes first here. */
    for (const struct trace_kernel *it = recording_list(recording, TRACE_TAG_kernel, true);
         it != recording_list(recording, TRACE_TAG_kernel, false);) {
        it--;
        const struct symbol *symbol = traces_symbol(recording->traces, it->symbol);
        DEFINE(kernels, true, struct recorded_kernel, symbol,
               selection_has_variant(selection, symbol->match, symbol->hash, it->code_hash));
    }
    RECORDING_EACH (recording, shape, it) {
        const struct recorded_kernel *kernel = recording_find(recording->kernels, it->kernel);
        bool pageable =
            it->source_memory == TRACE_MEMORY_PAGEABLE || it->target_memory == TRACE_MEMORY_PAGEABLE;
        if (it->command == TRACE_COMMAND_KERNEL) {
            DEFINE(shapes, kernel, struct recorded_shape, kernel);
        } else {
            DEFINE(shapes, true, struct recorded_shape, NULL, transfer_name(recording, it), pageable);
        }
    }
}

/* A group that lacks one of its metrics cannot be decoded. */
static void resolve_groups(struct recording *recording) {
    uint64_t unclaimed = recording->lists[TRACE_TAG_metric] ? recording->lists[TRACE_TAG_metric]->len : 0;
    RECORDING_EACH (recording, group, it) {
        bool sound = it->metric_count > 0 && it->metric_count <= MIN(unclaimed, GROUP_MAX_METRICS);
        unclaimed -= sound ? it->metric_count : 0;
        DEFINE(groups, sound, struct recorded_group,
               own(recording, g_new0(struct trace_metric, it->metric_count)));
    }
    RECORDING_EACH (recording, metric, it) {
        struct recorded_group *group = recording_find(recording->groups, it->group);
        if (group && it->index < group->record.metric_count && it->value_type <= TRACE_VALUE_FLOAT64)
            group->metrics[it->index] = *it;
    }
    for (unsigned id = 0; id < recording->groups->len; id++) {
        const struct recorded_group *group = recording->groups->pdata[id];
        for (uint64_t i = 0; group && i < group->record.metric_count; i++)
            if (!group->metrics[i].name)
                recording->groups->pdata[id] = NULL;
    }
}

static void resolve_host(struct recording *recording) {
    RECORDING_EACH (recording, range, it)
        if (admit(recording, recording->ranges, it->id, true))
            recording->ranges->pdata[it->id] = (void *)traces_range(
                recording->traces, recording_find(recording->ranges, it->parent), it->name);
    RECORDING_EACH (recording, stack, it)
        if (admit(recording, recording->stacks, it->id, true))
            recording->stacks->pdata[it->id] = (void *)it;
    RECORDING_EACH (recording, function, it)
        if (admit(recording, recording->functions, it->id, true))
            recording->functions->pdata[it->id] = (void *)it;
}

static void resolve_life(struct recording *recording) {
    const char *none = traces_intern(recording->traces, "");
    recording->process = (struct trace_process){.host = none,
                                                .command = none,
                                                .tool_version = none,
                                                .recorded_ranks = none,
                                                .recorded_local_ranks = none,
                                                .rank = TRACE_UNKNOWN,
                                                .local_rank = TRACE_UNKNOWN,
                                                .world_size = TRACE_UNKNOWN};
    recording->end_ns = INT64_MIN;
    RECORDING_EACH (recording, process, it) {
        recording->process = *it;
        recording->start_ns = recording_time_ns(recording, it->start_ns);
    }
    RECORDING_EACH (recording, death, it) {
        recording->died = true;
        recording->death = *it;
        recording->end_ns = recording_time_ns(recording, it->last_seen_ns);
    }
    RECORDING_EACH (recording, exit, it) {
        recording->exited = true;
        recording->end_ns = recording_time_ns(recording, it->time_ns);
    }
}

#define TABLES(recording)                                                                            \
    {                                                                                                \
        &(recording)->devices, &(recording)->queues, &(recording)->kernels, &(recording)->shapes,    \
            &(recording)->groups, &(recording)->sensors, &(recording)->ranges, &(recording)->stacks, \
            &(recording)->functions                                                                  \
    }

struct recording *recording_load(struct traces *traces, const struct trace_entry *entry, GError **error) {
    uint64_t tail_bytes = traces_selection(traces)->tail_bytes;
    struct chunks *chunks = chunks_open(entry->path, tail_bytes ? tail_bytes : UINT64_MAX, error);
    if (!chunks)
        return NULL;
    struct recording *recording = g_new(struct recording, 1);
    *recording = (struct recording){
        .traces = traces,
        .path = entry->path,
        .index = entry->index,
        .offset_ns = (int64_t)(entry->epoch_offset_ns - (uint64_t)traces_origin_ns(traces)),
        .chunks = chunks,
        .owned = g_ptr_array_new_with_free_func(g_free)};
    GPtrArray **tables[] = TABLES(recording);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_ptr_array_new();
    for (unsigned i = 0; i < chunks->index->len; i++) {
        const struct chunk *chunk = &g_array_index(chunks->index, struct chunk, i);
        if (chunk->kind != TRACE_CHUNK_DEFINITIONS)
            continue;
        struct trace_decoder decoder = chunks_read(chunks, chunk);
        for (struct trace_record record; trace_decode(&decoder, &record);)
            keep(recording, &record);
        chunks->damaged += decoder.cursor.broken;
    }
    resolve_life(recording);
    resolve_devices(recording);
    resolve_shapes(recording);
    resolve_groups(recording);
    resolve_host(recording);
    return recording;
}

uint64_t recording_time_without(const struct recording *recording, uint64_t features, int64_t from_ns,
                                int64_t to_ns) {
    uint64_t total_ns = 0;
    RECORDING_EACH (recording, collecting, it) {
        int64_t start_ns = MAX(recording_time_ns(recording, it->time_ns), from_ns);
        int64_t end_ns = it + 1 == it_end ? to_ns : MIN(recording_time_ns(recording, it[1].time_ns), to_ns);
        if (!(it->features & features) && end_ns > start_ns)
            total_ns += (uint64_t)(end_ns - start_ns);
    }
    return to_ns > from_ns ? MIN(total_ns, (uint64_t)(to_ns - from_ns)) : 0;
}

void recording_free(struct recording *recording) {
    for (unsigned id = 0; id < recording->devices->len; id++)
        if (recording->devices->pdata[id])
            tick_clock_clear(&((struct recorded_device *)recording->devices->pdata[id])->clock);
    GPtrArray **tables[] = TABLES(recording);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_ptr_array_unref(*tables[i]);
    for (size_t tag = 0; tag < G_N_ELEMENTS(recording->lists); tag++)
        g_clear_pointer(&recording->lists[tag], g_array_unref);
    g_ptr_array_unref(recording->owned);
    chunks_close(recording->chunks);
    g_free(recording);
}
