/* The loader's functions, found at run time so that one binary serves every loader: ze.zeEventCreate(...).
 * The table is filled once, and any thread may then call through it. */
#pragma once

#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>
#include <stdbool.h>

/* clang-format off */
#define ZE_CORE_FUNCTIONS(X) \
    X(zeInit) X(zeInitDrivers) X(zeDriverGet) X(zeDriverGetApiVersion) X(zeDriverGetProperties) \
    X(zeDriverGetExtensionProperties) X(zeDriverGetExtensionFunctionAddress) \
    X(zeDeviceGet) X(zeDeviceGetRootDevice) X(zeDeviceGetSubDevices) \
    X(zeDeviceGetProperties) X(zeDeviceGetComputeProperties) \
    X(zeDeviceGetMemoryProperties) X(zeDeviceGetCommandQueueGroupProperties) X(zeDevicePciGetPropertiesExt) \
    X(zeDeviceGetGlobalTimestamps) X(zeDeviceGetStatus) X(zeContextCreate) X(zeContextDestroy) \
    X(zeCommandQueueCreate) X(zeCommandQueueDestroy) X(zeCommandQueueExecuteCommandLists) \
    X(zeFenceCreate) X(zeFenceDestroy) \
    X(zeCommandQueueSynchronize) X(zeCommandListCreate) X(zeCommandListCreateImmediate) \
    X(zeCommandListDestroy) X(zeCommandListClose) X(zeCommandListReset) X(zeCommandListHostSynchronize) \
    X(zeCommandListAppendBarrier) X(zeCommandListAppendSignalEvent) X(zeCommandListAppendWaitOnEvents) \
    X(zeCommandListAppendMemoryRangesBarrier) \
    X(zeCommandListAppendEventReset) X(zeCommandListAppendQueryKernelTimestamps) \
    X(zeCommandListAppendLaunchKernel) X(zeCommandListAppendMemoryCopy) X(zeCommandListAppendMemoryFill) \
    X(zeCommandListAppendWriteGlobalTimestamp) X(zeCommandListIsGraphCaptureEnabledExt) \
    X(zeCommandListGetGraphExt) X(zeCommandListImmediateAppendCommandListsExp) X(zeEventPoolCreate) X(zeEventPoolDestroy) X(zeEventCreate) \
    X(zeEventDestroy) X(zeEventHostSynchronize) X(zeEventHostReset) X(zeEventHostSignal) X(zeEventQueryStatus) \
    X(zeEventQueryKernelTimestamp) X(zeEventQueryTimestampsExp) X(zeEventQueryKernelTimestampsExt) \
    X(zeEventGetCounterBasedFlags) \
    X(zeMemAllocHost) X(zeMemAllocDevice) X(zeMemAllocShared) X(zeMemFree) X(zeMemGetAllocProperties) \
    X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleGetNativeBinary) X(zeKernelCreate) X(zeKernelDestroy) \
    X(zeKernelGetName) X(zeKernelGetProperties) X(zeKernelGetBinaryExp) X(zeKernelSetGroupSize) \
    X(zeKernelSetArgumentValue)

#define ZE_TOOLS_FUNCTIONS(X) \
    X(zetModuleGetDebugInfo) X(zetDeviceEnableMetricsExp) X(zetDeviceDisableMetricsExp) \
    X(zetMetricGroupGet) X(zetMetricGroupGetProperties) X(zetMetricGet) X(zetMetricGetProperties) \
    X(zetMetricGroupCalculateMetricValues) X(zetMetricGroupCalculateMultipleMetricValuesExp) \
    X(zetMetricGroupGetGlobalTimestampsExp) X(zetContextActivateMetricGroups) X(zetMetricStreamerOpen) \
    X(zetMetricStreamerReadData) X(zetMetricStreamerClose) X(zetMetricQueryPoolCreate) \
    X(zetMetricQueryPoolDestroy) X(zetMetricQueryCreate) X(zetMetricQueryDestroy) X(zetMetricQueryReset) \
    X(zetMetricQueryGetData) X(zetCommandListAppendMetricQueryBegin) X(zetCommandListAppendMetricQueryEnd) \
    X(zetCommandListAppendMetricMemoryBarrier)

#define ZE_SYSMAN_FUNCTIONS(X) \
    X(zesInit) X(zesDriverGet) X(zesDeviceGet) X(zesDriverGetDeviceByUuidExp) X(zesDeviceGetProperties) \
    X(zesDeviceProcessesGetState) X(zesDevicePciGetProperties) X(zesDevicePciGetState) \
    X(zesDeviceEnumFrequencyDomains) X(zesFrequencyGetProperties) X(zesFrequencyGetState) \
    X(zesFrequencyGetRange) X(zesFrequencySetRange) X(zesDeviceEnumPowerDomains) X(zesPowerGetProperties) \
    X(zesPowerGetEnergyCounter) X(zesPowerGetLimits) X(zesPowerGetLimitsExt) \
    X(zesDeviceEnumPerformanceFactorDomains) X(zesPerformanceFactorGetProperties) \
    X(zesPerformanceFactorGetConfig) X(zesDeviceEnumTemperatureSensors) X(zesTemperatureGetProperties) \
    X(zesTemperatureGetState) X(zesDeviceEnumEngineGroups) X(zesEngineGetProperties) \
    X(zesEngineGetActivity) X(zesDeviceEnumMemoryModules) X(zesMemoryGetProperties) X(zesMemoryGetState) \
    X(zesMemoryGetBandwidth) X(zesDeviceEnumRasErrorSets) X(zesRasGetProperties) X(zesRasGetState)
/* clang-format on */

#define ZE_FUNCTIONS(X) ZE_CORE_FUNCTIONS(X) ZE_TOOLS_FUNCTIONS(X) ZE_SYSMAN_FUNCTIONS(X)
#define ZE_FUNCTION_MEMBER(name) __typeof__(name) *name;

/* No member is NULL: one that the loader lacks returns ZE_RESULT_ERROR_UNSUPPORTED_FEATURE. */
extern struct ze_api { ZE_FUNCTIONS(ZE_FUNCTION_MEMBER) } ze;

/* Fills the table from the process's loader, opening it if need be. Initialises no driver. False if there is
 * no loader; dlerror() says why. */
bool ze_api_load(void);

/* Any other export of the loader or of the libraries that it needs, or NULL. */
void *ze_api_symbol(const char *name);

/* A function straight from the driver, or NULL. It is never traced, and takes translated handles. */
void *ze_extension(ze_driver_handle_t driver, const char *name);

/* The kinds of zel_handle_type_t that extension functions take. */
enum ze_handle_kind {
    ZE_HANDLE_DRIVER = 0,
    ZE_HANDLE_DEVICE = 1,
    ZE_HANDLE_CONTEXT = 2,
    ZE_HANDLE_COMMAND_LIST = 4,
    ZE_HANDLE_EVENT = 7,
    ZE_HANDLE_KERNEL = 11,
};

/* The driver's own handle behind one of the loader's. */
void *ze_translate(enum ze_handle_kind kind, void *handle);

/* "ZE_RESULT_ERROR_DEVICE_LOST", or the code in hexadecimal; valid until the thread's next call. */
const char *ze_result_name(ze_result_t result);

/* The structure of this type in a pNext chain, or NULL. */
static inline const void *ze_chained(const void *chain, ze_structure_type_t type) {
    const ze_base_desc_t *link = chain;
    while (link && link->stype != type)
        link = link->pNext;
    return link;
}
