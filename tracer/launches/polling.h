/* How to ask about a counter-based event with timestamps. While one is pending, some calls spin for five
 * seconds (EventImp::synchronizeTimestampCompletionWithTimeout), and which calls do depends on the driver:
 *
 *   Release          zeEventQueryStatus   zeEventHostSynchronize, whatever its timeout
 *   before 25.09     returns              returns
 *   25.09 to 25.22   returns              spins
 *   25.27 to 26.22   spins                spins
 *   from 26.27       spins                returns
 */
#pragma once

#include "tracer/ze/device.h"

static inline bool polling_waits_spin(const struct ze_device *device) {
    return ze_driver_is_before(device, DRIVER_26_27) && !ze_driver_is_before(device, DRIVER_25_09);
}

/* Where it is not, no command may be timed by such an event. */
static inline bool polling_is_possible(const struct ze_device *device) {
    return !polling_waits_spin(device) || ze_driver_is_before(device, DRIVER_25_27);
}
