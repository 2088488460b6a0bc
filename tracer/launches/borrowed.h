/* Reads the times of an event that is borrowed from the program, without ever blocking on it. */
#pragma once

#include "tracer/launches/queue.h"

/* An event has a packet of times for each tile. */
#define PACKETS_MAX 8

/* NOT_READY while the event is unsignalled, or still shows its old times. */
ze_result_t borrowed_read(ze_event_handle_t event, const struct ze_device *device,
                          const struct borrowing *borrowing, bool known_finished,
                          ze_kernel_timestamp_data_t *times);
