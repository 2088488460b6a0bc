#include "tracer/kernels/devices.h"

#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/clock_pair.h"
#include "tracer/ze/tile_lock.h"

static void write_clock(const struct ze_device *device) {
    struct clock_pair pair;
    if (clock_pair_best(device, &pair))
        trace_define_clock(&(struct trace_clock){
            .device = device->id, .host_ns = pair.host_ns, .device_ticks = pair.device_ticks});
    else
        trace_count_loss("clock pairs", "the driver would not read the device's clock", 1);
}

static uint64_t tile_of(const struct ze_device *device) {
    if (device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE)
        return device->properties.subdeviceId;
    if (device->parent)
        return device->tile_index;
    return tile_place(device) > 0 ? tile_place(device) - 1 : TRACE_UNKNOWN;
}

static void define_once(const struct ze_device *device) {
    if (atomic_exchange(&kernels_state.defined_devices[device->id], true))
        return;
    const ze_device_properties_t *properties = &device->properties;
    trace_define_device(&(struct trace_device){
        .id = device->id,
        .name = properties->name,
        .uuid = {properties->uuid.id, sizeof properties->uuid.id},
        .parent = device->parent ? device->parent->id : 0,
        .tile = tile_of(device),
        .tile_count = device->tile_count,
        .pci_address = device->pci_address,
        .pci_device_id = properties->deviceId,
        .ip_version = device->ip_version,
        .timer_hz = properties->timerResolution,
        .kernel_timestamp_bits = properties->kernelTimestampValidBits,
        .timestamp_bits = properties->timestampValidBits,
        .xe_cores = device->xe_cores,
        .xves_per_core = properties->numEUsPerSubslice,
        .threads_per_xve = properties->numThreadsPerEU,
        .simd_width = properties->physicalEUSimdWidth,
        .slm_bytes = device->slm_bytes,
        .max_clock_mhz = properties->coreClockRate,
        .memory_bytes = device->memory_bytes,
        .integrated = (properties->flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0,
        .driver_version = device->driver_version,
        .compute_engines = device->compute_engines,
    });
    write_clock(device);
}

void kernels_define_device(const struct ze_device *device) {
    if (!device || kernels_state.defined_devices[device->id])
        return;
    const struct ze_device *root = device->parent ? device->parent : device;
    define_once(root);
    for (uint32_t i = 0; i < root->tile_count; i++)
        define_once(root->tiles[i]);
}

void devices_write_clocks(void) {
    for (uint32_t id = 1; id <= ze_device_count(); id++)
        if (kernels_state.defined_devices[id])
            write_clock(ze_device_by_id(id));
}
