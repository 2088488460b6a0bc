#include "tools/simgpu/metrics/metrics.h"
#include "tools/simgpu/core/extensions.h"
ze_result_t metrics_enable_everywhere(void) {
    return ZE_RESULT_SUCCESS;
}
void metrics_after_fork(void) {
}
void metrics_end(void) {
}
ze_result_t zetDeviceEnableMetricsExp(zet_device_handle_t hDevice) {
    return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
}
ze_result_t zetDeviceDisableMetricsExp(zet_device_handle_t hDevice) {
    return ZE_RESULT_SUCCESS;
}
ze_result_t zetIntelDeviceEnableMetricsExp(zet_device_handle_t device) {
    return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
}
ze_result_t zetIntelDeviceDisableMetricsExp(zet_device_handle_t device) {
    return ZE_RESULT_SUCCESS;
}
