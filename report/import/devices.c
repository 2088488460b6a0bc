#include "report/import/devices.h"

#include "report/common/models.h"
#include "report/import/xves.h"

#include <string.h>

/* It describes PVC and all GPUs from Xe2 on. */
static const struct gpu_model wide_xves = {
    .xves_per_core = WIDE_XVES_PER_CORE, .threads_per_xve = 8, .lanes = 16, .slm_kib = 128};

static uint32_t id_of(unsigned device) {
    return 1 + device * (1 + IMPORT_MAX_TILES);
}

uint32_t import_devices_queue(const struct import_devices *devices, const struct row_of_table *row) {
    return row->track ? row->track->queue_id
                      : id_of(table_names_device(row->layout->kind) ? row->device : devices->first);
}

uint32_t import_devices_tile_id(const struct import_devices *devices, const struct row_of_table *row) {
    bool is_of_tile = devices->at[row->device].tile_count > 1 && row->of[ROLE_TILE] >= 0;
    return id_of(row->device) + (is_of_tile ? 1 + (unsigned)row->of[ROLE_TILE] : 0);
}

static int compare_tracks(const void *left, const void *right) {
    const struct import_track *a = *(void *const *)left, *b = *(void *const *)right;
    if (!a->device_number != !b->device_number)
        return a->device_number ? -1 : 1;
    if (a->device_handle != b->device_handle)
        return a->device_handle < b->device_handle ? -1 : 1;
    int order = g_strcmp0(a->queue_name, b->queue_name);
    return order ? order : (a->queue_handle > b->queue_handle) - (a->queue_handle < b->queue_handle);
}

/* Takes in the devices that tables number, and returns the tracks in the order of their devices. */
static GPtrArray *survey(struct import_devices *devices, const struct import_process *process,
                         unsigned *unnumbered_tiles) {
    GPtrArray *tracks = g_ptr_array_new();
    PROCESS_EACH_SOURCE(process, source) {
        for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
            const struct import_part *part = source_used_part(source, kind);
            for (unsigned number = 0; part && table_names_device(kind) && number < IMPORT_MAX_DEVICES;
                 number++) {
                struct import_device *device = &devices->at[number];
                device->is_used |= part->tile_counts[number] > 0;
                device->tile_count = MAX(device->tile_count, part->tile_counts[number]);
                device->tile_xves = MAX(device->tile_xves, part->xves);
            }
            if (part && !table_names_device(kind))
                *unnumbered_tiles = MAX(*unnumbered_tiles, part->tile_counts[0]);
            if (!part || !part->tracks)
                continue;
            GHashTableIter each;
            g_hash_table_iter_init(&each, part->tracks);
            for (void *track; g_hash_table_iter_next(&each, &track, NULL);)
                g_ptr_array_add(tracks, track);
        }
    }
    g_ptr_array_sort(tracks, compare_tracks);
    return tracks;
}

/* A handle does not say which of the numbered devices it is. The driver makes its devices in the order of
 * their numbers, so the handles take those in ascending order. Returns IMPORT_MAX_HANDLES if none is left. */
static unsigned number_for_handle(const struct import_devices *devices, const struct import_track *track) {
    for (unsigned number = 0; track->pci_address && number < IMPORT_MAX_HANDLES; number++)
        if (devices->at[number].pci_address == track->pci_address)
            return number;
    for (unsigned number = 0; number < IMPORT_MAX_DEVICES; number++)
        if (devices->at[number].is_used && !devices->at[number].has_track)
            return number;
    unsigned number = 0;
    while (number < IMPORT_MAX_HANDLES && devices->at[number].is_used)
        number++;
    return number;
}

static bool number_tracks(struct import_devices *devices, const GPtrArray *tracks, GError **error) {
    const struct import_track *previous = NULL;
    for (unsigned i = 0; i < tracks->len; i++) {
        struct import_track *track = tracks->pdata[i];
        if (!track->device_number)
            track->device_number = previous && previous->device_handle == track->device_handle
                                       ? previous->device_number
                                       : 1 + number_for_handle(devices, track);
        if (track->device_number > IMPORT_MAX_HANDLES) {
            g_set_error(error, IMPORT_ERROR, IMPORT_FAILED,
                        "a process is past the limit of %d devices. If the log is of many ranks, label its "
                        "lines, as `mpiexec -l` does",
                        IMPORT_MAX_HANDLES);
            return false;
        }
        struct import_device *device = &devices->at[track->device_number - 1];
        device->is_used = device->has_track = true;
        /* A tile that is named by itself is one of at least two. */
        device->tile_count =
            MAX(MAX(device->tile_count, track->tile_count), track->tile ? MAX(track->tile, 2) : 0);
        device->xves = MAX(device->xves, track->xves);
        device->name = device->name ? device->name : track->device_name;
        device->pci_address = device->pci_address ? device->pci_address : track->pci_address;
        previous = track;
    }
    return true;
}

static void write_record(struct trace_stream *definitions, struct trace_device device) {
    trace_write_device(definitions, &device);
    trace_write_clock(definitions, &(struct trace_clock){.device = device.id});
}

static struct trace_device describe_tile(const struct import_device *device) {
    static const struct gpu_model unknown = {0};
    const struct gpu_model *model = gpu_model_find(0, device->name);
    if (!model)
        model = device->tile_xves ? &wide_xves : &unknown;
    unsigned xves = device->tile_xves ? device->tile_xves : device->xves / MAX(device->tile_count, 1);
    return (struct trace_device){
        .name = device->name ? device->name : "Unnamed GPU",
        .pci_address = device->pci_address,
        .tile = TRACE_UNKNOWN,
        .timer_hz = 1000000000,
        .kernel_timestamp_bits = 64,
        .timestamp_bits = 64,
        .xe_cores = xves && model->xves_per_core ? xves / model->xves_per_core : model->xe_cores,
        .xves_per_core = model->xves_per_core,
        .threads_per_xve = model->threads_per_xve,
        .simd_width = model->lanes,
        .slm_bytes = model->slm_kib * 1024,
        .max_clock_mhz = model->clock_mhz,
    };
}

static void write_device(const struct import_device *device, uint32_t id, struct trace_stream *definitions) {
    struct trace_device tile = describe_tile(device), card = tile;
    card.id = id;
    card.tile_count = device->tile_count > 1 ? device->tile_count : 0;
    card.xe_cores *= MAX(device->tile_count, 1);
    write_record(definitions, card);
    trace_write_queue(definitions, &(struct trace_queue){.id = card.id, .device = card.id});
    tile.parent = card.id;
    for (tile.tile = 0; tile.tile < card.tile_count; tile.tile++) {
        tile.id = card.id + 1 + tile.tile;
        write_record(definitions, tile);
    }
}

/* Tracks of one name are one queue. */
static void write_queues(struct import_devices *devices, const GPtrArray *tracks,
                         struct trace_stream *definitions) {
    const struct import_track *previous = NULL;
    for (unsigned i = 0; i < tracks->len; previous = tracks->pdata[i++]) {
        struct import_track *track = tracks->pdata[i];
        bool is_new = !previous || previous->device_handle != track->device_handle ||
                      previous->device_number != track->device_number ||
                      previous->queue_name != track->queue_name ||
                      (!track->queue_name && previous->queue_handle != track->queue_handle);
        track->queue_id = devices->last_queue += is_new;
        bool is_copy_only = track->queue_name && strstr(track->queue_name, "Copy Engine");
        if (is_new)
            trace_write_queue(definitions,
                              &(struct trace_queue){.id = track->queue_id,
                                                    .device = id_of(track->device_number - 1) + track->tile,
                                                    .flags = is_copy_only ? TRACE_QUEUE_COPY_ONLY : 0});
    }
}

struct import_devices *import_devices_write(const struct import_process *process, const char *name,
                                            struct trace_stream *definitions, GError **error) {
    g_autofree struct import_devices *devices = g_new0(struct import_devices, 1);
    unsigned unnumbered_tiles = 0;
    g_autoptr(GPtrArray) tracks = survey(devices, process, &unnumbered_tiles);
    if (!number_tracks(devices, tracks, error))
        return NULL;
    while (devices->first < IMPORT_MAX_DEVICES && !devices->at[devices->first].is_used)
        devices->first++;
    devices->first %= IMPORT_MAX_DEVICES;
    struct import_device *first = &devices->at[devices->first];
    first->is_used = true;
    first->tile_count = MAX(first->tile_count, unnumbered_tiles);
    for (unsigned number = 0; number < IMPORT_MAX_HANDLES; number++) {
        struct import_device *device = &devices->at[number];
        if (!device->is_used)
            continue;
        device->name = name ? name : device->name;
        write_device(device, devices->last_queue = id_of(number), definitions);
    }
    write_queues(devices, tracks, definitions);
    return g_steal_pointer(&devices);
}
