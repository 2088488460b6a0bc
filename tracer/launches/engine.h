/* Where a list or a queue does its work. Never changes once it is filled in. */
#pragma once

#include "tracer/launches/timers.h"

struct engine {
    ze_context_handle_t context;
    struct ze_device *device;
    struct timer_pool *timers;
    uint32_t ordinal;
};
