/* Metric groups and their values as the trace keeps them. One thread at a time for each group. */
#pragma once

#include "tracer/metrics/group.h"
#include "tracer/writer/trace.h"

/* Room for the values of any group. */
#define STORE_VALUES_MAX_BYTES TRACE_RECORD_MAX_BYTES

/* Gives the group its trace_id and writes its definition, unless that is done. The stall group's leaves the
 * address out. */
void store_define_group(struct group *group, const struct ze_device *tile, enum trace_sampling sampling,
                        uint64_t period_ns);

/* Encodes one row into `buffer`. */
struct trace_bytes store_values(const struct group *group, const zet_typed_value_t *row, uint8_t *buffer);
