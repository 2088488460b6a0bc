/* Counter-based events that the program creates without a pool.
 *
 * Intel's driver gives such an event one packet of timestamps, however many tiles its device has. A kernel
 * can signal it, but under implicit scaling a barrier or a plain signal aborts the process
 * (CommandListCoreFamily::estimateEventPostSync), so it cannot be swapped. The program therefore gets an
 * event from a counter-based pool in its place, which has a packet for each tile and is otherwise the same.
 * Any thread may call these functions. */
#pragma once

#include "tracer/ze/callbacks.h"

/* The driver has just created `*event`, which this may replace. */
void counter_event_created(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_event_counter_based_desc_t *description, ze_event_handle_t *event);

void counter_events_register(const struct ze_tracer *tracer);
void counter_events_end_context(ze_context_handle_t context);
