/* What a program can ask about a device. */
#include "tools/simgpu/core/device.h"
#include "tools/simgpu/core/engine.h"

/* Replaces all of a property structure but its head. */
#define ANSWER(properties, ...)                               \
    *(properties) = (__typeof__(*(properties))) {             \
        (properties)->stype, (properties)->pNext, __VA_ARGS__ \
    }

ze_result_t zeDeviceGet(ze_driver_handle_t hDriver, uint32_t *pCount, ze_device_handle_t *phDevices) {
    ENTER();
    for (uint32_t i = call_enumerate(pCount, phDevices, visible_devices->len); i-- > 0;)
        phDevices[i] = visible_devices->pdata[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t hDevice, uint32_t *pCount,
                                  ze_device_handle_t *phSubdevices) {
    ENTER();
    FIND(device, hDevice);
    uint32_t available = device->tile_count > 1 ? device->tile_count : 0;
    for (uint32_t i = call_enumerate(pCount, phSubdevices, available); i-- > 0;)
        phSubdevices[i] = (void *)device->card->tiles[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetRootDevice(ze_device_handle_t hDevice, ze_device_handle_t *phRootDevice) {
    ENTER();
    FIND(device, hDevice);
    *phRootDevice = device->is_subdevice ? (void *)device->card->whole : NULL;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice, ze_device_properties_t *pDeviceProperties) {
    ENTER();
    FIND(device, hDevice);
    const struct release *release = scenario_release(sim.scenario);
    ze_device_properties_t *properties = pDeviceProperties;
    device_describe(device, properties);
    /* hwloc leaves both stype and pNext uninitialised. */
    bool has_chain = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES ||
                     properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    const void *chain = has_chain ? properties->pNext : NULL;
    ze_device_ip_version_ext_t *ip = call_extension(chain, ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT);
    if (ip)
        ip->ipVersion = device->card->product->ip_version;
    ze_eu_count_ext_t *xves = call_extension(chain, ZE_STRUCTURE_TYPE_EU_COUNT_EXT);
    if (xves)
        xves->numTotalEUs = properties->numSlices * properties->numSubslicesPerSlice * XVES_PER_CORE *
                            (release->multiplies_xves ? properties->numSlices / device->tile_count : 1);
    ze_device_luid_ext_properties_t *luid =
        call_extension(chain, ZE_STRUCTURE_TYPE_DEVICE_LUID_EXT_PROPERTIES);
    if (luid && device->card->settings->kernel_driver != KERNEL_DRIVER_WSL)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (luid)
        ANSWER(luid, .luid = {{0x5a, device->card->number}}, .nodeMask = 1);
    ze_mutable_command_list_exp_properties_t *mutation =
        call_extension(chain, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_PROPERTIES);
    if (mutation && release->table_api > 12)
        ANSWER(mutation, .mutableCommandFlags = ZE_MUTABLE_COMMAND_EXP_FLAG_GRAPH_ARGUMENTS - 1);
    ze_record_replay_graph_ext_properties_t *graphs =
        call_extension(chain, ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_PROPERTIES);
    if (graphs && release->table_api > 12)
        graphs->graphFlags = ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_IMMUTABLE_GRAPH;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t hDevice,
                                         ze_device_compute_properties_t *pComputeProperties) {
    ENTER();
    ANSWER(pComputeProperties, .maxTotalGroupSize = MAX_GROUP_SIZE, .maxGroupSizeX = MAX_GROUP_SIZE,
           .maxGroupSizeY = MAX_GROUP_SIZE, .maxGroupSizeZ = MAX_GROUP_SIZE, .maxGroupCountX = UINT32_MAX,
           .maxGroupCountY = UINT32_MAX, .maxGroupCountZ = UINT32_MAX, .maxSharedLocalMemory = MAX_SLM_BYTES,
           .numSubGroupSizes = 2, .subGroupSizes = {16, 32});
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t hDevice,
                                        ze_device_module_properties_t *pModuleProperties) {
    ENTER();
    ze_device_fp_flags_t ieee = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_FMA |
                                ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
    ANSWER(pModuleProperties, .spirvVersionSupported = ZE_MAKE_VERSION(1, 5),
           .flags =
               ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
           .fp16flags = ieee, .fp32flags = ieee, .fp64flags = ieee, .maxArgumentsSize = 2048,
           .printfBufferSize = 4 << 20);
    return ZE_RESULT_SUCCESS;
}

ze_result_t
zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                       ze_command_queue_group_properties_t *pCommandQueueGroupProperties) {
    ENTER();
    FIND(device, hDevice);
    ze_command_queue_group_property_flags_t compute =
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    for (uint32_t i = call_enumerate(pCount, pCommandQueueGroupProperties, device_engine_groups(device));
         i-- > 0;)
        ANSWER(&pCommandQueueGroupProperties[i],
               .flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY | (i ? 0 : compute),
               .maxMemoryFillPatternSize = i ? 1 : SIZE_MAX, .numQueues = device_engines(device, i));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                        ze_device_memory_properties_t *pMemProperties) {
    ENTER();
    FIND(device, hDevice);
    if (!call_enumerate(pCount, pMemProperties, 1))
        return ZE_RESULT_SUCCESS;
    const struct product *product = device->card->product;
    ANSWER(pMemProperties, .maxClockRate = product->memory_mhz, .maxBusWidth = product->memory_bus_bits,
           .totalSize = product->memory_bytes * device->tile_count);
    g_strlcpy(pMemProperties->name, product->xe2 ? "DDR" : "HBM", sizeof pMemProperties->name);
    ze_device_memory_ext_properties_t *more =
        call_extension(pMemProperties->pNext, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES);
    uint32_t peak_gbps = product->peak_gbps * device->tile_count;
    if (more)
        ANSWER(more, .type = product->xe2 ? ZE_DEVICE_MEMORY_EXT_TYPE_GDDR6 : ZE_DEVICE_MEMORY_EXT_TYPE_HBM2,
               .physicalSize = pMemProperties->totalSize, .readBandwidth = peak_gbps,
               .writeBandwidth = peak_gbps, .bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t hDevice,
                                              ze_device_memory_access_properties_t *pMemAccessProperties) {
    ENTER();
    ze_memory_access_cap_flags_t access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    ANSWER(pMemAccessProperties, .hostAllocCapabilities = access, .deviceAllocCapabilities = access,
           .sharedSingleDeviceAllocCapabilities = access);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                       ze_device_cache_properties_t *pCacheProperties) {
    ENTER();
    FIND(device, hDevice);
    if (call_enumerate(pCount, pCacheProperties, 1))
        ANSWER(pCacheProperties, .cacheSize = device->card->product->cache_bytes * device->tile_count);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetImageProperties(ze_device_handle_t hDevice,
                                       ze_device_image_properties_t *pImageProperties) {
    ENTER();
    ANSWER(pImageProperties, .maxImageDims1D = 16384, .maxImageDims2D = 16384, .maxImageDims3D = 2048);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t hDevice, ze_device_handle_t hPeerDevice,
                                  ze_bool_t *value) {
    ENTER();
    *value = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t hDevice, ze_device_handle_t hPeerDevice,
                                     ze_device_p2p_properties_t *pP2PProperties) {
    ENTER();
    pP2PProperties->flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t hDevice) {
    ENTER();
    return sim.device_lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

/* A Max runs on i915, where the host's clock is read afterwards, and the thread may lose its core meanwhile.
 */
static int64_t host_clock_lateness_ns(const struct card *card, int64_t now_ns) {
    enum {
        LATE_EVERY = 5,
        LATE_NS = 200000,
        THIRD_OF_A_SECOND_NS = 333333333
    };
    static _Atomic unsigned readings;
    static _Atomic int64_t first_ns;
    if (!first_ns)
        first_ns = now_ns;
    if (card->settings->late_clock_ns && (now_ns - first_ns) / THIRD_OF_A_SECOND_NS % 3 == 1)
        return card->settings->late_clock_ns;
    return !card->product->xe2 && !sim.instant && ++readings % LATE_EVERY == 0 ? LATE_NS : 0;
}

/* Like Intel's driver, this extends the ticks across wraps, beyond the valid bits. That driver has no lock
 * here: a call that another overtakes can return its own first host time with ticks that are far ahead. */
ze_result_t zeDeviceGetGlobalTimestamps(ze_device_handle_t hDevice, uint64_t *hostTimestamp,
                                        uint64_t *deviceTimestamp) {
    ENTER_HOT();
    FIND(device, hDevice);
    if (sim.device_lost)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    const int64_t overtaken_error_ns = 1000000000;
    struct card *card = device->card;
    const unsigned readings = card->clock_readings;
    const int64_t now_ns = clock_now_ns(), late_ns = host_clock_lateness_ns(card, now_ns);
    if (late_ns)
        call_sleep(late_ns);
    const bool is_overtaken = card->clock_readings++ != readings;
    *deviceTimestamp = clock_ticks(&card->clock, is_overtaken ? now_ns + overtaken_error_ns : now_ns);
    *hostTimestamp = late_ns && !is_overtaken ? clock_now_ns() : now_ns;
    return ZE_RESULT_SUCCESS;
}

/* unitrace leaves stype and pNext uninitialised here. */
ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t hDevice, ze_pci_ext_properties_t *pPciProperties) {
    ENTER();
    FIND(device, hDevice);
    pPciProperties->address = device->card->pci;
    pPciProperties->maxSpeed = device_link(device);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceSynchronize(ze_device_handle_t hDevice) {
    ENTER();
    FIND(device, hDevice);
    return engine_drain(device);
}
