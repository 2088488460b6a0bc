#include "report/import/devices.h"

#include "report/common/models.h"
#include "tracer/format/metric_names.h"

#include <math.h>

/* PVC and all GPUs from Xe2 on. */
static const struct gpu_model wide_xves = {
    .xves_per_core = 8, .threads_per_xve = 8, .lanes = 16, .slm_kib = 128};

static double known_value(const struct row_of_table *row, enum known_metric metric) {
    for (size_t i = 0; i < row->column_count; i++)
        if (known_metric_has_name(metric, row->columns[i].name))
            return row->values[i];
    return NAN;
}

/* A pipe's utilisation is its count over clocks and XVEs. Slice clocks mark PVC, and ALU2 marks Xe2. */
static unsigned count_xves(const struct row_of_table *row) {
    double percent = known_value(row, KNOWN_ALU1_PERCENT);
    if (!(percent >= 1))
        return 0;
    double clocks = known_value(row, KNOWN_SLICE_CLOCKS);
    if (isnan(clocks) && !isnan(known_value(row, KNOWN_ALU2_SLOTS)))
        clocks = row->of[ROLE_CLOCKS];
    double cores = 100 * known_value(row, KNOWN_ALU1_SLOTS) / (percent * clocks) / wide_xves.xves_per_core;
    bool is_exact = cores >= 1 && cores <= 1024 && fabs(cores - round(cores)) < 0.005 * cores;
    return is_exact ? (unsigned)round(cores) * wide_xves.xves_per_core : 0;
}

static bool names_device(const struct row_of_table *row) {
    return row->kind >= TABLE_INTERVALS;
}

static unsigned tile_of(const struct row_of_table *row) {
    return row->of[ROLE_TILE] > 0 ? (unsigned)fmin(row->of[ROLE_TILE], IMPORT_MAX_TILES) : 0;
}

bool import_devices_observe(struct import_devices *devices, const struct row_of_table *row, GError **error) {
    if (!names_device(row))
        return true;
    if (tile_of(row) >= IMPORT_MAX_TILES) {
        g_set_error(error, IMPORT_ERROR, 0, "SubDeviceId is past the limit of %d", IMPORT_MAX_TILES - 1);
        return false;
    }
    devices->tile_counts[row->device] = MAX(devices->tile_counts[row->device], tile_of(row) + 1);
    devices->first = devices->has_any ? MIN(devices->first, row->device) : row->device;
    devices->has_any = true;
    if (!devices->xves && row->of[ROLE_CLOCKS] > 0)
        devices->xves = count_xves(row);
    return true;
}

static uint32_t id_of(unsigned device) {
    return 1 + device * (1 + IMPORT_MAX_TILES);
}

uint32_t import_devices_id(const struct import_devices *devices, const struct row_of_table *row) {
    return id_of(names_device(row) ? row->device : devices->first);
}

uint32_t import_devices_tile_id(const struct import_devices *devices, const struct row_of_table *row) {
    return id_of(row->device) + (devices->tile_counts[row->device] > 1 ? 1 + tile_of(row) : 0);
}

static void write_device(struct trace_stream *definitions, struct trace_device device) {
    trace_write_device(definitions, &device);
    trace_write_clock(definitions, &(struct trace_clock){.device = device.id});
}

static struct trace_device describe_tile(const struct import_devices *devices, const char *name) {
    static const struct gpu_model unknown = {0};
    const struct gpu_model *model = gpu_model_find(0, name);
    if (!model)
        model = devices->xves ? &wide_xves : &unknown;
    return (struct trace_device){
        .name = name ? name : "Unnamed GPU",
        .tile = TRACE_UNKNOWN,
        .timer_hz = 1000000000,
        .kernel_timestamp_bits = 64,
        .timestamp_bits = 64,
        .xe_cores = devices->xves ? devices->xves / model->xves_per_core : model->xe_cores,
        .xves_per_core = model->xves_per_core,
        .threads_per_xve = model->threads_per_xve,
        .simd_width = model->lanes,
        .slm_bytes = model->slm_kib * 1024,
        .max_clock_mhz = model->clock_mhz,
    };
}

void import_devices_write(const struct import_devices *devices, const char *name,
                          struct trace_stream *definitions) {
    for (unsigned number = 0; number < IMPORT_MAX_DEVICES; number++) {
        unsigned tiles = devices->tile_counts[number];
        if (!tiles && number != devices->first)
            continue;
        struct trace_device tile = describe_tile(devices, name), card = tile;
        card.id = id_of(number);
        card.tile_count = tiles > 1 ? tiles : 0;
        card.xe_cores *= MAX(tiles, 1);
        write_device(definitions, card);
        trace_write_queue(definitions, &(struct trace_queue){.id = card.id, .device = card.id});
        tile.parent = card.id;
        for (tile.tile = 0; tile.tile < card.tile_count; tile.tile++) {
            tile.id = card.id + 1 + tile.tile;
            write_device(definitions, tile);
        }
    }
}
