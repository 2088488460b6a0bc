/* A parsed scenario; docs/simulator.md explains each key. It never changes, so any thread may read it. */
#pragma once

#include "tools/simgpu/base/catalogue.h"
#include "tools/simgpu/base/release.h"

#include <glib.h>

enum {
    MAX_DRIVERS = 2,
    MAX_CARDS_PER_DRIVER = 6,
    MAX_CARDS = MAX_DRIVERS * MAX_CARDS_PER_DRIVER,
    MAX_TILES = 2,
    MAX_STALL_SITES = 40,
    MAX_GIVEN_METRICS = 32,
};

enum enable_function {
    ENABLE_STANDARD,
    ENABLE_INTEL,
    ENABLE_NONE,
};

enum simulated_kernel_driver {
    KERNEL_DRIVER_XE,
    KERNEL_DRIVER_I915,
    KERNEL_DRIVER_WSL,
};

/* Bits of `denied` and `missing`. */
enum sysman_source {
    SOURCE_INIT,
    SOURCE_FREQUENCY,
    SOURCE_SET_FREQUENCY,
    SOURCE_POWER,
    SOURCE_LIMITS,
    SOURCE_PERFORMANCE,
    SOURCE_TEMPERATURE,
    SOURCE_ENGINES,
    SOURCE_MEMORY,
    SOURCE_BANDWIDTH,
    SOURCE_RAS,
    SOURCE_PROCESSES,
    SOURCE_PCI,
};

enum ledger_detail {
    DETAIL_TOTALS,
    DETAIL_COMMANDS,
    DETAIL_SUBMISSIONS,
};

/* What concerns the whole driver (count, seed, instant...) is taken from the first card. */
struct card_settings {
    uint32_t product, count, tiles, seed, pci_domain;
    uint32_t driver, kernel_driver; /* enum release_choice, enum simulated_kernel_driver */
    uint32_t clock_bits, global_clock_bits, clock_hz;
    double clock_start_ticks, drift_ppm, wander_ppm;
    int64_t late_clock_ns, submit_latency_ns, build_ns, alloc_ns, launch_ns, copy_latency_ns;
    double link_gbps, pageable_gbps, memory_gbps;
    bool overlap, ddi_handles, execute, compile, instant;
    struct {
        uint32_t enable_function, max_notify_reports, overflow_every, context_switch_every;
        uint32_t query_error_every, query_lost_every, query_late_every;
        int64_t config_ns, query_open_ns, query_slack_ns, query_timer_ns;
        bool library, stalls, permission, held, enumeration_fails, endless, query_counts_everything;
    } metrics;
    struct {
        uint32_t denied, missing;
        double idle_power_w, energy_start_j, ras_errors_per_s;
    } sysman;
    struct {
        bool timestamps, runtime_enable, immediate_queries, handover, stalls_beside_queries, bytes;
        bool stall_addresses, stream_timestamps, row_ends, clock_skew, query_times, query_cost, handover_cost;
        bool refusals, descriptors, tiles, composite_queries, sensors;
    } broken;
};

#define ANY_OFFSET UINT32_MAX

struct stall_sites {
    uint32_t count;
    struct stall_site {
        uint32_t reason, offset;
        float weight;
    } items[MAX_STALL_SITES];
};

struct kernel_settings {
    int64_t duration_ns, duration_per_group_ns;
    uint32_t warm_up_launches, warm_up_items;
    double noise_percent, power_w, read_gbps, write_gbps, read_peak_percent, write_peak_percent;
    uint32_t simd, registers, slm_bytes, spill_bytes, private_bytes, code_bytes, frequency_mhz;
    uint32_t throttle; /* zes_freq_throttle_reason_flags_t */
    bool hang;
    const char *printf_line;
    struct stall_sites stalls;
    uint32_t metric_count;
    struct {
        const char *name;
        double value;
    } metrics[MAX_GIVEN_METRICS];
};

struct fault_settings {
    const char *name, *function, *caller;
    uint32_t nth, count, result;
    bool lose_device;
};

struct ledger_settings {
    uint32_t detail;
    bool calls;
    const char *watch;
};

struct scenario {
    struct card_settings cards[MAX_CARDS];
    struct ledger_settings ledger;
    GArray *faults; /* struct fault_settings */
    GKeyFile *file;
    GStringChunk *texts;
};

/* `overrides` is NULL or lines of GROUP.KEY=VALUE. */
struct scenario *scenario_parse(const char *text, size_t size_bytes, const char *overrides, GError **error);
void scenario_free(struct scenario *scenario);

/* The struct kernel_settings that successive launches of `name` take in turn. One caller at a time. */
GArray *scenario_kernel(const struct scenario *scenario, const char *name);

static inline const struct release *scenario_release(const struct scenario *scenario) {
    return &releases[scenario->cards[0].driver];
}

bool scenario_has_printf(const struct scenario *scenario);
