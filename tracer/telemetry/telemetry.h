/* Samples the sensors of the devices in use through sysman, on a thread of its own.
 * This is all that a recording needs of telemetry/. Any thread may call these functions. */
#pragma once

#include "tracer/ze/device.h"

struct telemetry_options {
    uint64_t period_ns;
    bool enabled;
};

/* Once, first. Calls no driver and starts no thread. */
void telemetry_start(const struct telemetry_options *options);

/* Before the driver starts, if telemetry is wanted, and after ze_api_load(): a loader without zesInit can
 * only switch sysman on at that moment. */
void telemetry_before_driver(void);

/* Makes the program's own call of zesInit, which from Xe2 on ends sysman's legacy mode and voids its handles.
 * It may come before the recording begins. */
ze_result_t telemetry_pass_zes_init(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags,
                                    bool is_recording);

/* From launch_hooks.device_used, once the trace has the device's definition. While telemetry is enabled, the
 * first readings are taken before it returns. */
void telemetry_add_device(struct ze_device *device);

/* For pause, resume and a change of what is collected. Takes readings at the moment of change. */
void telemetry_enable(bool enabled);

/* At exit or exec, while the driver is alive: takes the last readings and ends the thread.
 * telemetry_enable(true) starts again, as after a failed exec. */
void telemetry_stop(void);
