/* The library's only exports: the functions through which the loader fills its dispatch tables. */
#include "tools/simgpu/driver.h"

/* An older loader's table is shorter, so nothing past its version may be written. An older driver leaves
 * holes in a newer loader's. */
#define F(prefix, name, since)                                                   \
    if (MIN(ZE_MINOR_VERSION(version), driver_release()->table_api) + 1 > since) \
        pDdiTable->pfn##name = prefix##name;

#define TABLE(api, Name, name, fields)                                                \
    ze_result_t api##Get##Name##ProcAddrTable(ze_api_version_t version,               \
                                              api##_##name##_dditable_t *pDdiTable) { \
        fields return ZE_RESULT_SUCCESS;                                              \
    }
#include "tools/simgpu/dispatch.inc"
#undef TABLE

ze_handle_t dispatch_tables(void) {
    static ze_dditable_driver_t ze = {ZE_API_VERSION_CURRENT, true};
    static zet_dditable_driver_t zet = {ZE_API_VERSION_CURRENT, true};
    static zes_dditable_driver_t zes = {ZE_API_VERSION_CURRENT, true};
    static zer_dditable_driver_t zer = {ZE_API_VERSION_CURRENT, false};
#define TABLE(api, Name, name, fields)             \
    static api##_##name##_dditable_t api##_##name; \
    api##Get##Name##ProcAddrTable(ZE_API_VERSION_CURRENT, api.Name = &api##_##name);
#include "tools/simgpu/dispatch.inc"
    return (ze_handle_t){&ze, &zet, &zes, &zer};
}
