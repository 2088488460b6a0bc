/* The settings of launches/, which the child of a fork inherits. Any thread reads them. */
#pragma once

#include "tracer/base/pause.h"
#include "tracer/launches/hooks.h"
#include "tracer/launches/launches.h"
#include "tracer/writer/trace.h"

STATE_EXTERN struct launch_settings {
    _Atomic bool samples;          /* see launches_set_sampling() */
    _Atomic bool upgrades_stopped; /* see pools_stop_upgrading() */
    uint32_t time_one_in;
    const struct launch_hooks *_Atomic hooks;
    uint32_t (*_Atomic current_stack)(void);
} launch_settings;

/* The stack that the calling thread is submitting from, or 0. */
static inline uint32_t launch_settings_stack(void) {
    uint32_t (*current_stack)(void) = launch_settings.current_stack;
    return current_stack ? current_stack() : 0;
}

/* What is lost when a command is counted but has no times. */
#define LOST_TIMES "command times"
#define WHY_NO_MEMORY "there was no memory to follow them"
#define WHY_DEVICE_LOST "the device was lost"
#define WHY_NO_TIMER "no event was left to time them"
#define WHY_MUTABLE_SIGNAL "their signal event is mutable, and could not be read"
