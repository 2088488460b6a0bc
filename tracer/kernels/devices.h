/* Keeps the trace's clock pairs fresh for the devices that it defines. Any thread may call these. */
#pragma once

#include "tracer/kernels/kernels.h"

void devices_write_clocks(void);
