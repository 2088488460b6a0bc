#include "tools/simgpu/base/release.h"

#include "tools/simgpu/base/scenario.h"

#define NAMES_OF_24_26                                                                                 \
    "zexDriverImportExternalPointer", "zexDriverReleaseImportedPointer",                               \
        "zexDriverGetHostPointerBaseAddress", "zexKernelGetBaseAddress", "zexCounterBasedEventCreate", \
        "zexEventGetDeviceAddress"
#define NAMES_OF_24_39 NAMES_OF_24_26, "zeIntelKernelGetBinaryExp"
#define NAMES_OF_25_18                                                                 \
    NAMES_OF_24_39, "zexCounterBasedEventCreate2", "zexCounterBasedEventGetIpcHandle", \
        "zexCounterBasedEventOpenIpcHandle", "zexCounterBasedEventCloseIpcHandle"
#define NAMES_OF_EARLY_GRAPHS                                                                         \
    "zeGraphCreateExp", "zeCommandListBeginGraphCaptureExp", "zeCommandListBeginCaptureIntoGraphExp", \
        "zeCommandListEndGraphCaptureExp", "zeCommandListInstantiateGraphExp",                        \
        "zeCommandListAppendGraphExp", "zeGraphDestroyExp", "zeExecutableGraphDestroyExp",            \
        "zeCommandListIsGraphCaptureEnabledExp", "zeGraphIsEmptyExp"

#define AS_IN_25_18 .lacks_ddi_handles = true, .lacks_stalls_on_xe = true, .gives_metric_time_ns = true
#define AS_IN_24_39                                                                             \
    AS_IN_25_18, .table_api = 9, .enable_function = ENABLE_NONE, .lacks_metric_hz_on_xe = true, \
                 .hides_overflows = true, .multiplies_xves = true, .crashes_under_wsl = true,   \
                 .keeps_legacy_sysman = true, .trusts_sysman_handles = true

const struct release releases[] = {
    [RELEASE_26_27] = {.build = 39122,
                       .stated_api = ZE_MINOR_VERSION(ZE_API_VERSION_CURRENT),
                       .table_api = ZE_MINOR_VERSION(ZE_API_VERSION_CURRENT),
                       .enable_function = ENABLE_STANDARD,
                       .timestamp_query_spins = true,
                       .status_query_spins = true},
    [RELEASE_25_35] = {.build = 35096,
                       .stated_api = 13,
                       .table_api = 13,
                       .enable_function = ENABLE_STANDARD,
                       .timestamp_query_spins = true,
                       .status_query_spins = true,
                       .wait_spins = true,
                       .gives_metric_time_ns = true,
                       .by_name = (const char *const[]){NAMES_OF_25_18, NAMES_OF_EARLY_GRAPHS, NULL}},
    [RELEASE_25_18] = {.build = 33578,
                       .stated_api = 6,
                       .table_api = 12,
                       .enable_function = ENABLE_INTEL,
                       .cannot_disable = true,
                       .timestamp_query_spins = true,
                       .wait_spins = true,
                       AS_IN_25_18,
                       .by_name = (const char *const[]){NAMES_OF_25_18, NULL}},
    [RELEASE_24_39] = {.build = 31294,
                       .stated_api = 6,
                       AS_IN_24_39,
                       .by_name = (const char *const[]){NAMES_OF_24_39, NULL}},
    [RELEASE_24_26] = {.build = 30049,
                       .stated_api = 3,
                       AS_IN_24_39,
                       .omits_local_arguments = true,
                       .lacks_sysman_uuids = true,
                       .by_name = (const char *const[]){NAMES_OF_24_26, NULL}},
};
