/* Chooses the launches that get a metric query, and begins those queries. It runs on the program's threads.
 */
#pragma once

#include "tracer/metrics/device_counters.h"

/* Begins a query if the launch should have one, which may take a hand-over. */
struct query *query_choice_begin(struct device_counters *counters, const struct launch_site *site,
                                 unsigned features);
