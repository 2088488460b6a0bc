/* Signals the program's event after a command that was given a timer in its place. */
#pragma once

#include "tracer/launches/lists.h"

/* For the appending thread. `wants_host_times` says that the program may ask the event for host times. */
void forward_signal(const struct list *list, ze_event_handle_t signal, bool wants_host_times);
