#pragma once
#include "tools/simgpu/core/device.h"
ze_result_t metrics_enable_everywhere(void);
void metrics_after_fork(void);
void metrics_end(void);
