/* Watches Intel's driver for what batch buffers do not show: the names of kernels, where timestamps are to
 * go, and who asks about an event that is still pending. The loader takes this library for the driver, and
 * finds all its other functions in the real driver, which it links. Results are passed on unchanged. */
#include "tests/xe/stand_in.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <level_zero/ze_ddi.h>
#include <string.h>

#define DRIVER(function) \
    ((__typeof__(&(function)))dlsym(dlopen("libze_intel_gpu.so.1", RTLD_LAZY | RTLD_NOLOAD), #function))

static ze_kernel_dditable_t real_kernel;
static ze_command_list_dditable_t real_list;
static ze_event_dditable_t real_event;

static ze_result_t get_base_address(ze_kernel_handle_t kernel, uint64_t *address) {
    ze_driver_handle_t driver = NULL;
    __typeof__(&get_base_address) function = NULL;
    DRIVER(zeDriverGet)(&(uint32_t){1}, &driver);
    DRIVER(zeDriverGetExtensionFunctionAddress)(driver, "zexKernelGetBaseAddress", (void **)&function);
    return function ? function(kernel, address) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *description,
                                 ze_kernel_handle_t *kernel) {
    ze_result_t result = real_kernel.pfnCreate(module, description, kernel);
    uint64_t address = 0;
    size_t size_bytes = 0;
    if (result == ZE_RESULT_SUCCESS && get_base_address(*kernel, &address) == ZE_RESULT_SUCCESS &&
        DRIVER(zeKernelGetBinaryExp)(*kernel, &size_bytes, NULL) == ZE_RESULT_SUCCESS)
        xe_name_kernel(description->pKernelName, address, size_bytes);
    return result;
}

static ze_result_t append_timestamp_query(ze_command_list_handle_t list, uint32_t count,
                                          ze_event_handle_t *events, void *results, const size_t *offsets,
                                          ze_event_handle_t signal, uint32_t wait_count,
                                          ze_event_handle_t *waits) {
    /* Offsets are followed only where they put the results one after another. */
    uint32_t packed = 0;
    while (packed < count && (!offsets || offsets[packed] == packed * sizeof(ze_kernel_timestamp_result_t)))
        packed++;
    if (packed == count)
        xe_expect_timestamps(results, count);
    return real_list.pfnAppendQueryKernelTimestamps(list, count, events, results, offsets, signal, wait_count,
                                                    waits);
}

/* The nearest library or program on the stack that is not the loader, a layer or this one. */
static const char *find_caller(void) {
    void *frames[16];
    int count = backtrace(frames, sizeof frames / sizeof *frames);
    for (int i = 0; i < count; i++) {
        Dl_info place;
        const char *name = dladdr(frames[i], &place) ? basename(place.dli_fname) : "";
        if (strncmp(name, "libze_", 6) != 0 && strncmp(name, "libxe_", 6) != 0)
            return name;
    }
    return "";
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *target, const void *source,
                               size_t size_bytes, ze_event_handle_t signal, uint32_t wait_count,
                               ze_event_handle_t *waits) {
    if (size_bytes == sizeof(ze_kernel_timestamp_result_t) && strcmp(find_caller(), "libzeprof.so") == 0)
        xe_expect_copy(target, source);
    return real_list.pfnAppendMemoryCopy(list, target, source, size_bytes, signal, wait_count, waits);
}

static void note_if_pending(ze_event_handle_t event, const char *function) {
    if (real_event.pfnHostSynchronize(event, 0) == ZE_RESULT_NOT_READY)
        xe_ledger("blocked", "\"function\": \"%s\", \"caller\": \"%s\"", function, find_caller());
}

/* An older driver does not tell, and is not watched for what depends on it. */
static bool tells_counter_based(void) {
    return real_event.pfnGetCounterBasedFlags;
}

static bool is_counter_based(ze_event_handle_t event) {
    ze_event_counter_based_flags_t flags = 0;
    return real_event.pfnGetCounterBasedFlags(event, &flags) != ZE_RESULT_SUCCESS || flags != 0;
}

static ze_result_t query_status(ze_event_handle_t event) {
    if (is_counter_based(event))
        note_if_pending(event, "zeEventQueryStatus");
    return real_event.pfnQueryStatus(event);
}

static ze_result_t query_timestamp(ze_event_handle_t event, ze_kernel_timestamp_result_t *timestamp) {
    note_if_pending(event, "zeEventQueryKernelTimestamp");
    return real_event.pfnQueryKernelTimestamp(event, timestamp);
}

/* Any wait acts on the failed assertions of all kernels, so only a counter-based event is polled by one. */
static ze_result_t synchronize(ze_event_handle_t event, uint64_t timeout_ns) {
    if (timeout_ns > 0 || !is_counter_based(event))
        note_if_pending(event, "zeEventHostSynchronize");
    return real_event.pfnHostSynchronize(event, timeout_ns);
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t version, ze_kernel_dditable_t *table) {
    ze_result_t result = DRIVER(zeGetKernelProcAddrTable)(version, table);
    real_kernel = *table;
    table->pfnCreate = create_kernel;
    return result;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t *table) {
    ze_result_t result = DRIVER(zeGetCommandListProcAddrTable)(version, table);
    real_list = *table;
    table->pfnAppendQueryKernelTimestamps = append_timestamp_query;
    table->pfnAppendMemoryCopy = append_copy;
    return result;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t version, ze_event_dditable_t *table) {
    ze_result_t result = DRIVER(zeGetEventProcAddrTable)(version, table);
    real_event = *table;
    if (!tells_counter_based())
        return result;
    table->pfnQueryStatus = query_status;
    table->pfnQueryKernelTimestamp = query_timestamp;
    table->pfnHostSynchronize = synchronize;
    return result;
}
