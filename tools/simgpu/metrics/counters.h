/* The values of counter metrics for a stretch of work: what the scenario gives, and for the rest something
 * believable that follows from it. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/base/machine.h"

#include <jansson.h>

/* An amount of work of one behaviour. Launches that lie partly outside count in part. */
struct usage {
    double busy_ns, clocks, launches, threads, groups;
};

/* A metric, prepared for evaluation. */
struct counter {
    uint64_t name_hash, utilisation_hash;
    const struct rule *rule, *utilisation_rule;
    bool is_percent;
};

struct usage usage_of(const struct activity *work, int64_t from_ns, int64_t to_ns);
void usage_add(struct usage *sum, struct usage more);

uint64_t counter_hash(const char *name);
struct counter counter_prepare(const char *name, bool is_percent);

/* A percentage, or a count for all of `usage`. */
double counter_value(const struct counter *counter, const struct product *product,
                     const struct behaviour *behaviour, const struct usage *usage);

double counters_active_percent(const struct behaviour *behaviour);
double counters_stall_percent(const struct behaviour *behaviour);
double counters_read_bytes(const struct behaviour *behaviour, const struct usage *usage);
double counters_write_bytes(const struct behaviour *behaviour, const struct usage *usage);

/* For the ledger: the main metrics, and those that the settings give. */
json_t *counters_describe(const struct product *product, const struct kernel_settings *settings,
                          const struct behaviour *behaviour, const struct usage *usage);
