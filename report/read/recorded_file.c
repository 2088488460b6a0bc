#include "report/read/recorded_file.h"

#include "report/read/catalog.h"
#include "report/read/chunks.h"

#define GROUP_MAX_METRICS 4096
#define UUID_BYTES 16

static void *own(struct recorded_file *file, void *memory) {
    g_ptr_array_add(file->owned, memory);
    return memory;
}

/* A decoded record points into its chunk, which the next one replaces. */
#define KEEP_NOTHING(field)
#define KEEP_TEXT(field) kept->field = traces_intern(file->traces, kept->field);
#define KEEP_BYTES(field) kept->field.data = own(file, g_memdup2(kept->field.data, kept->field.size + 1));
#define KEEP_CASE(name, tag)                                                                                \
    case tag: {                                                                                             \
        struct trace_##name *kept = &record->name;                                                          \
        TRACE_FIELDS_##name(KEEP_NOTHING, KEEP_NOTHING, KEEP_NOTHING, KEEP_NOTHING, KEEP_TEXT, KEEP_BYTES); \
        append(&file->lists[tag], kept, sizeof *kept);                                                      \
        break;                                                                                              \
    }

static void append(GArray **list, const void *record, unsigned size_bytes) {
    if (!*list)
        *list = g_array_new(false, false, size_bytes);
    g_array_append_vals(*list, record, 1);
}

static void keep(struct recorded_file *file, struct trace_record *record) {
    switch (record->tag) {
        TRACE_DEFINITIONS(KEEP_CASE)
    default:
        file->chunks->unknown++;
    }
}

const void *recorded_file_list(const struct recorded_file *file, unsigned tag, bool end) {
    GArray *list = file->lists[tag];
    return !list ? NULL : list->data + (end ? (size_t)list->len * g_array_get_element_size(list) : 0);
}

/* Ids count up, so one far beyond the file's size is false, and would only cost memory. */
static bool admit(struct recorded_file *file, GPtrArray *table, uint64_t id, bool sound) {
    if (!sound || id == 0 || id > MIN(TRACE_ID_MAX, file->chunks->size_bytes + 1024)) {
        file->bad_records++;
        return false;
    }
    if (id >= table->len)
        g_ptr_array_set_size(table, (int)id + 1);
    return !table->pdata[id];
}

/* Enters a copy of the value, if it is `sound`. The first definition of an id stands. */
#define DEFINE(table, sound, type, ...)          \
    if (admit(file, file->table, it->id, sound)) \
    file->table->pdata[it->id] = own(file, g_memdup2(&(type){*it, __VA_ARGS__}, sizeof(type)))

/* An import knows no UUID, and its devices go by name. Each rank numbers the devices that it sees in its own
 * way. */
static const char *uuid_text(struct recorded_file *file, const struct trace_device *device) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(device->uuid.size, UUID_BYTES); i++)
        g_string_append_printf(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
                               device->uuid.data[i]);
    if (!text->len)
        g_string_printf(text, "%.200s #%" G_GUINT64_FORMAT, device->name, device->id);
    if (!device->uuid.size && file->process.origin == TRACE_ORIGIN_IMPORTED &&
        file->process.rank != TRACE_UNKNOWN)
        g_string_append_printf(text, " of rank %" G_GUINT64_FORMAT, file->process.rank);
    return traces_intern(file->traces, text->str);
}

static void resolve_devices(struct recorded_file *file) {
    RECORDED_EACH (file, device, it)
        DEFINE(devices, true, struct recorded_device, uuid_text(file, it));
    for (unsigned id = 0; id < file->devices->len; id++) {
        struct recorded_device *device = file->devices->pdata[id];
        if (!device)
            continue;
        tick_clock_init(&device->clock, device->record.timer_hz, device->record.kernel_timestamp_bits);
        struct recorded_device *parent = recorded_file_find(file->devices, device->record.parent);
        if (parent && !parent->record.parent && parent->child_count < RECORDED_MAX_TILES) {
            device->parent = parent;
            parent->child_count++;
        }
    }
    RECORDED_EACH (file, clock, it) {
        struct recorded_device *device = recorded_file_find(file->devices, it->device);
        if (device)
            tick_clock_add_pair(&device->clock, recorded_file_time_ns(file, it->host_ns), it->device_ticks);
    }
    for (unsigned id = 0; id < file->devices->len; id++)
        if (file->devices->pdata[id])
            tick_clock_finish(&((struct recorded_device *)file->devices->pdata[id])->clock);
    RECORDED_EACH (file, queue, it) {
        struct recorded_device *device = recorded_file_find(file->devices, it->device);
        DEFINE(queues, device, struct recorded_queue, device);
    }
    RECORDED_EACH (file, sensor, it) {
        struct recorded_device *device = recorded_file_find(file->devices, it->device);
        DEFINE(sensors, device, struct recorded_sensor, device);
    }
}

static const char *transfer_name(struct recorded_file *file, const struct trace_shape *shape) {
    static const char letters[] = {
        [TRACE_MEMORY_UNKNOWN] = '?', [TRACE_MEMORY_PAGEABLE] = 'H', [TRACE_MEMORY_HOST] = 'H',
        [TRACE_MEMORY_DEVICE] = 'D',  [TRACE_MEMORY_SHARED] = 'S',   [TRACE_MEMORY_IMAGE] = 'I'};
    if (shape->command != TRACE_COMMAND_COPY)
        return traces_intern(file->traces, shape->command == TRACE_COMMAND_FILL       ? "fill"
                                           : shape->command == TRACE_COMMAND_PREFETCH ? "prefetch"
                                                                                      : "other");
    char name[] = {letters[shape->source_memory < sizeof letters ? shape->source_memory : 0], '2',
                   letters[shape->target_memory < sizeof letters ? shape->target_memory : 0], '\0'};
    return traces_intern(file->traces, strchr(name, '?') ? "copy" : name);
}

static void resolve_shapes(struct recorded_file *file) {
    const struct selection *selection = traces_selection(file->traces);
    /* A kernel is defined again when its binary is stored late, so the last record comes first here. */
    for (const struct trace_kernel *it = recorded_file_list(file, TRACE_TAG_kernel, true);
         it != recorded_file_list(file, TRACE_TAG_kernel, false);) {
        it--;
        const struct symbol *symbol = traces_symbol(file->traces, it->symbol);
        DEFINE(kernels, true, struct recorded_kernel, symbol,
               selection_has_variant(selection, symbol->match, symbol->hash, it->code_hash));
    }
    RECORDED_EACH (file, shape, it) {
        const struct recorded_kernel *kernel = recorded_file_find(file->kernels, it->kernel);
        bool pageable =
            it->source_memory == TRACE_MEMORY_PAGEABLE || it->target_memory == TRACE_MEMORY_PAGEABLE;
        if (it->command == TRACE_COMMAND_KERNEL) {
            DEFINE(shapes, kernel, struct recorded_shape, kernel);
        } else {
            DEFINE(shapes, true, struct recorded_shape, NULL, transfer_name(file, it), pageable);
        }
    }
}

/* A group that lacks one of its metrics cannot be decoded. */
static void resolve_groups(struct recorded_file *file) {
    uint64_t unclaimed = file->lists[TRACE_TAG_metric] ? file->lists[TRACE_TAG_metric]->len : 0;
    RECORDED_EACH (file, group, it) {
        bool sound = it->metric_count > 0 && it->metric_count <= MIN(unclaimed, GROUP_MAX_METRICS);
        unclaimed -= sound ? it->metric_count : 0;
        DEFINE(groups, sound, struct recorded_group,
               own(file, g_new0(struct trace_metric, it->metric_count)));
    }
    RECORDED_EACH (file, metric, it) {
        struct recorded_group *group = recorded_file_find(file->groups, it->group);
        if (group && it->index < group->record.metric_count && it->value_type <= TRACE_VALUE_FLOAT64)
            group->metrics[it->index] = *it;
    }
    for (unsigned id = 0; id < file->groups->len; id++) {
        const struct recorded_group *group = file->groups->pdata[id];
        for (uint64_t i = 0; group && i < group->record.metric_count; i++)
            if (!group->metrics[i].name)
                file->groups->pdata[id] = NULL;
    }
}

static void resolve_host(struct recorded_file *file) {
    RECORDED_EACH (file, range, it)
        if (admit(file, file->ranges, it->id, true))
            file->ranges->pdata[it->id] =
                (void *)traces_range(file->traces, recorded_file_find(file->ranges, it->parent), it->name);
    RECORDED_EACH (file, stack, it)
        if (admit(file, file->stacks, it->id, true))
            file->stacks->pdata[it->id] = (void *)it;
    RECORDED_EACH (file, function, it)
        if (admit(file, file->functions, it->id, true))
            file->functions->pdata[it->id] = (void *)it;
}

static void resolve_life(struct recorded_file *file) {
    const char *none = traces_intern(file->traces, "");
    file->process = (struct trace_process){.host = none,
                                           .command = none,
                                           .tool_version = none,
                                           .recorded_ranks = none,
                                           .recorded_local_ranks = none,
                                           .rank = TRACE_UNKNOWN,
                                           .local_rank = TRACE_UNKNOWN,
                                           .world_size = TRACE_UNKNOWN};
    file->end_ns = INT64_MIN;
    RECORDED_EACH (file, process, it) {
        file->process = *it;
        file->start_ns = recorded_file_time_ns(file, it->start_ns);
    }
    RECORDED_EACH (file, death, it) {
        file->died = true;
        file->death = *it;
        file->end_ns = recorded_file_time_ns(file, it->last_seen_ns);
    }
    RECORDED_EACH (file, exit, it) {
        file->exited = true;
        file->end_ns = recorded_file_time_ns(file, it->time_ns);
    }
}

#define TABLES(file)                                                                           \
    {                                                                                          \
        &(file)->devices, &(file)->queues, &(file)->kernels, &(file)->shapes, &(file)->groups, \
            &(file)->sensors, &(file)->ranges, &(file)->stacks, &(file)->functions             \
    }

struct recorded_file *recorded_file_load(struct traces *traces, const struct trace_entry *entry,
                                         GError **error) {
    uint64_t tail_bytes = traces_selection(traces)->tail_bytes;
    struct chunks *chunks = chunks_open(entry->path, tail_bytes ? tail_bytes : UINT64_MAX, error);
    if (!chunks)
        return NULL;
    struct recorded_file *file = g_new(struct recorded_file, 1);
    *file = (struct recorded_file){.traces = traces,
                                   .path = entry->path,
                                   .index = entry->index,
                                   .offset_ns =
                                       (int64_t)(entry->epoch_offset_ns - (uint64_t)traces_origin_ns(traces)),
                                   .chunks = chunks,
                                   .owned = g_ptr_array_new_with_free_func(g_free)};
    GPtrArray **tables[] = TABLES(file);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_ptr_array_new();
    for (unsigned i = 0; i < chunks->index->len; i++) {
        const struct chunk *chunk = &g_array_index(chunks->index, struct chunk, i);
        if (chunk->kind != TRACE_CHUNK_DEFINITIONS)
            continue;
        struct trace_decoder decoder = chunks_read(chunks, chunk);
        for (struct trace_record record; trace_decode(&decoder, &record);)
            keep(file, &record);
        chunks->damaged += decoder.cursor.broken;
    }
    resolve_life(file);
    resolve_devices(file);
    resolve_shapes(file);
    /* The tables have copies of these records, of which there may be very many. */
    g_clear_pointer(&file->lists[TRACE_TAG_kernel], g_array_unref);
    g_clear_pointer(&file->lists[TRACE_TAG_shape], g_array_unref);
    resolve_groups(file);
    resolve_host(file);
    return file;
}

uint64_t recorded_file_time_without(const struct recorded_file *file, uint64_t features, int64_t from_ns,
                                    int64_t to_ns) {
    uint64_t total_ns = 0;
    RECORDED_EACH (file, collecting, it) {
        int64_t start_ns = MAX(recorded_file_time_ns(file, it->time_ns), from_ns);
        int64_t end_ns = it + 1 == it_end ? to_ns : MIN(recorded_file_time_ns(file, it[1].time_ns), to_ns);
        if (!(it->features & features) && end_ns > start_ns)
            total_ns += (uint64_t)(end_ns - start_ns);
    }
    return to_ns > from_ns ? MIN(total_ns, (uint64_t)(to_ns - from_ns)) : 0;
}

bool recorded_file_covers_selection(const struct recorded_file *file) {
    const struct selection *selection = traces_selection(file->traces);
    bool is_covered = false;
    RECORDED_EACH (file, collecting, it)
        if (it->capture == TRACE_CAPTURE_ENDS)
            is_covered = true;
        else if (it->features && recorded_file_time_ns(file, it->time_ns) < selection->to_ns)
            is_covered = false;
    return selection->has_to && is_covered;
}

void recorded_file_free(struct recorded_file *file) {
    for (unsigned id = 0; id < file->devices->len; id++)
        if (file->devices->pdata[id])
            tick_clock_clear(&((struct recorded_device *)file->devices->pdata[id])->clock);
    GPtrArray **tables[] = TABLES(file);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_ptr_array_unref(*tables[i]);
    for (size_t tag = 0; tag < G_N_ELEMENTS(file->lists); tag++)
        g_clear_pointer(&file->lists[tag], g_array_unref);
    g_ptr_array_unref(file->owned);
    chunks_close(file->chunks);
    g_free(file);
}
