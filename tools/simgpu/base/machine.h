/* What the processes of one simulated machine share: a mapped file with each tile's recent work, its
 * cumulative counters and its frequency range, and the locks on its streams. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/base/scenario.h"

#include <sys/types.h>

/* How a kernel loads a tile. It holds no pointers, since other processes' streams read it. */
struct behaviour {
    double power_w, read_gbps, write_gbps;
    uint32_t throttle, metric_count;
    struct {
        uint64_t name_hash;
        double value;
    } metrics[MAX_GIVEN_METRICS];
    struct stall_sites stalls; /* the weights add up to 1 */
};

/* One command's time on one tile. */
struct activity {
    int64_t start_ns, end_ns;
    int64_t latest_end_ns; /* of this and all earlier activity, so that a search knows where to stop */
    uint64_t address;
    float launches; /* a half where two tiles share the launch */
    float threads, groups;
    float read_bytes, write_bytes;
    uint32_t behaviour; /* 0 for a transfer */
    uint16_t mhz;
    bool copy_engine;
};

/* Since the machine started, and up to the moment of asking. */
struct tile_totals {
    double extra_energy_j; /* above the idle power */
    double read_bytes, write_bytes;
    int64_t compute_ns, copy_ns, busy_ns;
    /* At that moment: */
    double extra_power_w;
    uint32_t mhz, throttle; /* both 0 when no kernel runs */
};

struct machine_client {
    pid_t pid;
    uint32_t tile;
    uint64_t memory_bytes;
};

struct frequency_range {
    double min_mhz, max_mhz; /* 0 until set */
};

enum stream_source {
    STREAM_COUNTERS,
    STREAM_STALLS,
};

/* Tiles are numbered card * MAX_TILES + tile. With a NULL path the machine is this process's own. */
bool machine_open(const char *path, GError **error);
int64_t machine_epoch_ns(void);
uint32_t machine_pci_domain(void);

/* Equal behaviours get the same number, never 0. */
uint32_t machine_intern(const struct behaviour *behaviour);
const struct behaviour *machine_behaviour(uint32_t number);

/* Records work on `count` tiles from `first_tile` on. The work is delayed if someone has already looked at
 * those tiles past its start, so that nobody's view of the past changes. Returns the delay. */
int64_t machine_run(uint32_t first_tile, struct activity *work, uint32_t count, double idle_power_w);

/* Appends to `found` the struct activity that overlaps the interval. False if some is already forgotten. */
bool machine_history(uint32_t tile, int64_t from_ns, int64_t to_ns, GArray *found);

struct tile_totals machine_totals(uint32_t tile, int64_t now_ns, double idle_power_w);

struct frequency_range machine_range(uint32_t tile);
void machine_set_range(uint32_t tile, struct frequency_range range);
uint32_t machine_clamp_mhz(uint32_t tile, uint32_t mhz);

/* Notes that this process uses the tile, and changes the memory that it holds there. */
void machine_use(uint32_t tile, int64_t more_bytes);

/* The struct machine_client of all live processes. */
GArray *machine_clients(void);

/* A descriptor that holds the stream, or -1 if another does. Like xe's, it lacks close-on-exec, and the
 * stream stays taken until every process has closed its copy. */
int machine_take_stream(uint32_t tile, enum stream_source source);
void machine_release_stream(uint32_t tile, enum stream_source source, int fd);
