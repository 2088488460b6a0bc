/* Start-up, exit and fork, and the driver handle's own functions. */
#include "tools/simgpu/driver.h"

#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/core/engine.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/metrics/metrics.h"
#include "tools/simgpu/sysman/sysman.h"

static const struct object_type driver_type = {"driver", sizeof(struct object)};
static struct object *driver;

static struct scenario *load_scenario(GError **error) {
    const char *path = g_getenv("SIMGPU_SCENARIO");
    g_autofree char *text = NULL;
    size_t size_bytes = 0;
    if (path && *path && !g_file_get_contents(path, &text, &size_bytes, error))
        return NULL;
    struct scenario *scenario = scenario_parse(text ?: "", size_bytes, g_getenv("SIMGPU_SET"), error);
    if (!scenario)
        g_prefix_error(error, "bad scenario%s%s: ", text ? " " : "", text ? path : "");
    return scenario;
}

/* A scenario that cannot be read is reported when the driver starts. */
const struct release *driver_release(void) {
    static struct release own;
    static const struct release *release;
    if (g_once_init_enter(&release)) {
        g_autoptr(GError) error = NULL;
        struct scenario *scenario = load_scenario(&error);
        own = scenario ? *scenario_release(scenario) : releases[RELEASE_26_27];
        if (scenario) {
            own.enable_function = scenario->cards[0].metrics.enable_function;
            scenario_free(scenario);
        }
        g_once_init_leave(&release, &own);
    }
    return release;
}

static void stop_kernels(void) {
    LOCK();
    engine_stop_running();
    opencl_stop();
}

static void start_child(void) {
    engine_reset();
    ledger_forget();
    metrics_after_fork();
    call_after_fork();
}

__attribute__((destructor)) static void end_process(void) {
    if (!driver)
        return;
    LOCK();
    metrics_end();
    ledger_add(NULL, NULL, "unfinished", (int64_t)engine_unfinished_kernels());
    ledger_close();
}

static bool set_up(GError **error) {
    const struct scenario *scenario = load_scenario(error);
    if (!scenario || !machine_open(g_getenv("SIMGPU_MACHINE"), error) ||
        !ledger_open(scenario->cards[0].instant ? NULL : g_getenv("SIMGPU_LEDGER"), scenario->ledger.detail,
                     error))
        return false;
    call_configure(scenario);
    object_dispatch = dispatch_tables();
    engine_reset();
    devices_create();
    driver = object_create(&driver_type);
    pthread_atfork(call_lock, call_unlock, start_child);
    return true;
}

ze_result_t driver_start(void) {
    static bool tried;
    g_autoptr(GError) error = NULL;
    if (!tried && !set_up(&error))
        g_printerr("simgpu: %s\n", error->message);
    tried = true;
    return driver && visible_devices->len ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

static ze_result_t start_core(void) {
    static bool tried;
    static ze_result_t result;
    if (tried)
        return result;
    tried = true;
    if (g_strcmp0(g_getenv("ZET_ENABLE_METRICS"), "1") == 0)
        result = metrics_enable_everywhere();
    if (g_strcmp0(g_getenv("ZES_ENABLE_SYSMAN"), "1") == 0)
        sysman_start_legacy();
    if (sim.scenario->cards[0].execute && !sim.instant)
        opencl_start();
    atexit(stop_kernels);
    return result;
}

ze_result_t zeInit(ze_init_flags_t flags) {
    LOCK();
    if (flags && !(flags & ZE_INIT_FLAG_GPU_ONLY))
        return ZE_RESULT_ERROR_UNINITIALIZED;
    TRY(driver_start());
    ENTER();
    return start_core();
}

static ze_result_t list_drivers(uint32_t *count, ze_driver_handle_t *handles) {
    if (call_enumerate(count, handles, 1))
        *handles = (void *)driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeInitDrivers(uint32_t *pCount, ze_driver_handle_t *phDrivers, ze_init_driver_type_desc_t *desc) {
    LOCK();
    if (!(desc->flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU))
        return ZE_RESULT_ERROR_UNINITIALIZED;
    TRY(driver_start());
    ENTER();
    TRY(start_core());
    return list_drivers(pCount, phDrivers);
}

ze_result_t zeDriverGet(uint32_t *pCount, ze_driver_handle_t *phDrivers) {
    ENTER();
    TRY(driver_start());
    TRY(start_core());
    return list_drivers(pCount, phDrivers);
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t hDriver, ze_api_version_t *version) {
    ENTER();
    *version = ZE_MAKE_VERSION(1, driver_release()->stated_api);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t hDriver, ze_driver_properties_t *pDriverProperties) {
    ENTER();
    pDriverProperties->uuid = (ze_driver_uuid_t){{'s', 'i', 'm', driver_number}};
    pDriverProperties->driverVersion = 0x01030000 + driver_release()->build;
    ze_driver_ddi_handles_ext_properties_t *handles =
        call_extension(pDriverProperties->pNext, ZE_STRUCTURE_TYPE_DRIVER_DDI_HANDLES_EXT_PROPERTIES);
    if (handles)
        handles->flags =
            sim.scenario->cards[0].ddi_handles ? ZE_DRIVER_DDI_HANDLE_EXT_FLAG_DDI_HANDLE_EXT_SUPPORTED : 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetIpcProperties(ze_driver_handle_t hDriver, ze_driver_ipc_properties_t *pIpcProperties) {
    ENTER();
    pIpcProperties->flags = ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetLastErrorDescription(ze_driver_handle_t hDriver, const char **ppString) {
    ENTER();
    *ppString = "";
    return ZE_RESULT_SUCCESS;
}

static enum enable_function enable_function(void) {
    return ((struct card *)all_cards->pdata[0])->settings->metrics.enable_function;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t hDriver, uint32_t *pCount,
                                           ze_driver_extension_properties_t *pExtensionProperties) {
    const uint32_t api = driver_release()->table_api;
    const struct {
        const char *name;
        bool is_offered;
        uint32_t minor_version;
    } extensions[] = {
        {ZE_DRIVER_DDI_HANDLES_EXT_NAME, !driver_release()->lacks_ddi_handles},
        {ZE_GLOBAL_OFFSET_EXP_NAME, true},
        {ZE_EVENT_QUERY_TIMESTAMPS_EXP_NAME, true},
        {ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_NAME, true},
        {ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME, true},
        {ZE_EU_COUNT_EXT_NAME, true},
        {ZE_PCI_PROPERTIES_EXT_NAME, true},
        {ZE_MEMORY_FREE_POLICIES_EXT_NAME, true},
        {ZE_DEVICE_IP_VERSION_EXT_NAME, true},
        {ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME, true},
        {ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, api >= 12},
        {ZE_MUTABLE_COMMAND_LIST_EXP_NAME, api > 12, 1},
        {ZE_GET_KERNEL_BINARY_EXP_NAME, api >= 12},
        {ZE_RECORD_REPLAY_GRAPH_EXT_NAME, api > 12},
        {"ZEX_counter_based_event", api >= 12},
        {ZET_METRICS_RUNTIME_ENABLE_DISABLE_EXP_NAME, enable_function() == ENABLE_STANDARD},
    };
    ENTER();
    ze_driver_extension_properties_t offered[G_N_ELEMENTS(extensions)] = {0};
    uint32_t available = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        if (!extensions[i].is_offered)
            continue;
        g_strlcpy(offered[available].name, extensions[i].name, sizeof offered->name);
        offered[available++].version = ZE_MAKE_VERSION(1, extensions[i].minor_version);
    }
    for (uint32_t i = call_enumerate(pCount, pExtensionProperties, available); i-- > 0;)
        pExtensionProperties[i] = offered[i];
    return ZE_RESULT_SUCCESS;
}

/* Like Intel's, this writes no NUL. */
static ze_result_t zeIntelGetDriverVersionString(ze_driver_handle_t hDriver, char *text, size_t *length) {
    ENTER();
    g_autofree char *version =
        g_strdup_printf("1.%u.%u", driver_release()->stated_api, driver_release()->build);
    for (size_t i = 0; i < *length && version[i]; i++)
        text[i] = version[i];
    *length = *length ?: strlen(version);
    return ZE_RESULT_SUCCESS;
}

struct named_function {
    const char *name;
    void *function;
};

#define NAMED(function) \
    { #function, function }

static const struct named_function named_functions[] = {
    NAMED(zexDriverImportExternalPointer),
    NAMED(zexDriverReleaseImportedPointer),
    NAMED(zexDriverGetHostPointerBaseAddress),
    NAMED(zexKernelGetBaseAddress),
    {"zeIntelKernelGetBinaryExp", zeKernelGetBinaryExp},
    NAMED(zexCounterBasedEventCreate),
    NAMED(zexCounterBasedEventCreate2),
    NAMED(zexEventGetDeviceAddress),
    {"zexCounterBasedEventGetIpcHandle", zeEventCounterBasedGetIpcHandle},
    {"zexCounterBasedEventOpenIpcHandle", zeEventCounterBasedOpenIpcHandle},
    {"zexCounterBasedEventCloseIpcHandle", zeEventCounterBasedCloseIpcHandle},
    NAMED(zeEventGetCounterBasedFlags),
    NAMED(zexCommandListAppendMemoryCopyWithParameters),
    {"zexCommandListAppendMemoryFillWithParameters", zeCommandListAppendMemoryFillWithParameters},
    NAMED(zeCommandListAppendHostFunction),
    NAMED(zeCommandQueueGetOrdinal),
    NAMED(zeCommandQueueGetIndex),
    NAMED(zeCommandQueueGetFlags),
    NAMED(zeCommandQueueGetMode),
    NAMED(zeCommandQueueGetPriority),
    NAMED(zeCommandListGetDeviceHandle),
    NAMED(zeCommandListGetContextHandle),
    NAMED(zeCommandListGetOrdinal),
    NAMED(zeCommandListGetFlags),
    NAMED(zeCommandListImmediateGetIndex),
    NAMED(zeCommandListImmediateGetFlags),
    NAMED(zeCommandListImmediateGetMode),
    NAMED(zeCommandListImmediateGetPriority),
    NAMED(zeCommandListIsImmediate),
    NAMED(zeCommandListIsMutableExp),
    NAMED(zeGraphCreateExp),
    {"zeCommandListBeginGraphCaptureExp", zeCommandListBeginGraphCaptureExt},
    {"zeCommandListBeginCaptureIntoGraphExp", zeCommandListBeginCaptureIntoGraphExt},
    NAMED(zeCommandListEndGraphCaptureExp),
    NAMED(zeCommandListInstantiateGraphExp),
    {"zeCommandListAppendGraphExp", zeCommandListAppendGraphExt},
    {"zeGraphDestroyExp", zeGraphDestroyExt},
    {"zeExecutableGraphDestroyExp", zeExecutableGraphDestroyExt},
    NAMED(zeCommandListIsGraphCaptureEnabledExp),
    NAMED(zeGraphIsEmptyExp),
    {"zeCommandListGetGraphExp", zeCommandListGetGraphExt},
    {"zeGraphSetDestructionCallbackExp", zeGraphSetDestructionCallbackExt},
    NAMED(zeExecutableGraphGetSourceGraphExt),
    NAMED(zeGraphGetPrimaryCommandListExt),
    NAMED(zeCommandListVisitExt),
    NAMED(zeGraphVisitExt),
    NAMED(zexCommandListGetVariable),
    NAMED(zexVariableSetValue),
    NAMED(zexCommandListAppendVariableLaunchKernel),
    {NULL},
};

static const struct named_function enable_functions[][3] = {
    [ENABLE_STANDARD] = {NAMED(zetDeviceEnableMetricsExp), NAMED(zetDeviceDisableMetricsExp)},
    [ENABLE_INTEL] = {NAMED(zetIntelDeviceEnableMetricsExp), NAMED(zetIntelDeviceDisableMetricsExp)},
    [ENABLE_NONE] = {{NULL}},
};

static void *look_up(const struct named_function *functions, const char *name) {
    while (functions->name && !g_str_equal(functions->name, name))
        functions++;
    return functions->function;
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t hDriver, const char *name,
                                                void **ppFunctionAddress) {
    ENTER();
    const char *const *known = driver_release()->by_name;
    *ppFunctionAddress = !known || g_strv_contains(known, name) ? look_up(named_functions, name) : NULL;
    if (g_str_equal(name, "zeIntelGetDriverVersionString"))
        *ppFunctionAddress = zeIntelGetDriverVersionString;
    *ppFunctionAddress = *ppFunctionAddress ?: look_up(enable_functions[enable_function()], name);
    return *ppFunctionAddress ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}
