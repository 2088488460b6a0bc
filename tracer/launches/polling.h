/* How to ask about a counter-based event with timestamps. While one is pending, some calls spin for five
 * seconds (EventImp::synchronizeTimestampCompletionWithTimeout), and which calls do depends on the driver:
 *
 *   Release          zeEventQueryStatus   zeEventHostSynchronize, whatever its timeout
 *   before 25.09     returns              returns
 *   25.09 to 25.22   returns              spins
 *   25.27 to 26.22   spins                spins
 *   from 26.27       spins                returns
 *
 * A wait does worse on a GPU whose cache the driver has to flush for the host. Whatever its timeout, it
 * submits that flush, and once the event is signalled it waits for all that the engine has been given
 * (EventImp::isCacheFlushRequiredForHostSync). So there waits count as spinning with every release.
 */
#pragma once

#include "tracer/ze/device.h"

/* Those are the integrated GPUs, and the discrete ones before the Max series, which is version 12.60. */
static inline bool polling_flushes_cache(const struct ze_device *device) {
    const uint32_t max_series = 12u << 22 | 60u << 14;
    return device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED ||
           (device->ip_version > 0 && device->ip_version < max_series);
}

static inline bool polling_waits_spin(const struct ze_device *device) {
    return polling_flushes_cache(device) ||
           (ze_driver_is_before(device, DRIVER_26_27) && !ze_driver_is_before(device, DRIVER_25_09));
}

/* Where it is not, no command may be timed by such an event. */
static inline bool polling_is_possible(const struct ze_device *device) {
    return !polling_waits_spin(device) || ze_driver_is_before(device, DRIVER_25_27);
}
