/* The releases of Intel's driver that the simulator can stand for, and what sets each apart. Constant data.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum release_choice {
    RELEASE_26_27,
    RELEASE_25_35,
    RELEASE_25_18,
    RELEASE_24_39,
    RELEASE_24_26,
};

/* The driver's source at each release's tag gives these. The function that shows a fact is named beside it.
 */
struct release {
    uint32_t build;
    uint32_t stated_api;      /* the minor version that zeDriverGetApiVersion gives */
    uint32_t table_api;       /* the last minor version whose entry points are in the tables */
    uint32_t enable_function; /* enum enable_function */
    bool lacks_ddi_handles;
    /* Which calls spin on a pending counter-based event with timestamps: the callers of
     * EventImp::synchronizeTimestampCompletionWithTimeout. */
    bool timestamp_query_spins, status_query_spins, wait_spins;
    bool lacks_stalls_on_xe;    /* IoctlHelperXe::isEuStallSupported */
    bool gives_metric_time_ns;  /* OaMetricGroupImp::getMetricTimestampsExp */
    bool lacks_metric_hz_on_xe; /* MetricOALinuxImp::getMetricsTimerResolution */
    bool hides_overflows;       /* OaMetricGroupImp::readIoStream */
    bool cannot_disable;        /* zetIntelDeviceDisableMetricsExp */
    bool multiplies_xves;       /* DeviceImp::getProperties */
    bool crashes_under_wsl;     /* createSysmanHwDeviceId */
    bool keeps_legacy_sysman;   /* zesInit never takes over: SysmanDriverImp::initialize */
    bool trusts_sysman_handles; /* SysmanDevice::fromHandle */
    bool omits_local_arguments; /* KernelImp::getProperties */
    bool lacks_sysman_uuids;    /* zesDriverGetDeviceByUuidExp */
    const char *const *by_name; /* what zeDriverGetExtensionFunctionAddress knows; NULL for everything */
};

extern const struct release releases[];
