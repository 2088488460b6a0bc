/* What the files of the stand-in share. Everything here is called with xe_lock held, unless it says
 * otherwise. Functions that answer an ioctl return a negative errno on failure. */
#pragma once

#include "tests/xe/stand_in.h"

#include <drm/drm.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define POINTER(address) ((void *)(uintptr_t)(address))
#define LATER(a_ns, b_ns) ((a_ns) > (b_ns) ? (a_ns) : (b_ns))
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_HZ 19200000
#define CORE_MHZ 2400
#define LATE_NS 4000000 /* how long a thread that loses its core stays away */
#define TILES_MAX 2
#define RENDER_NODE "/dev/dri/renderD128"

/* Puts a function in the place of another library's. */
#define EXPORT_AS(function, symbol)                         \
    __typeof__(function) exported_##symbol __asm__(#symbol) \
        __attribute__((alias(#function), visibility("default")))

/* interpose.c: the way in. */

extern pthread_mutex_t xe_lock;
/* A test bed that runs out of memory, or is set up wrongly, has nothing to fall back on. */
_Noreturn void xe_fail(const char *why);
void *xe_allocate(size_t size_bytes);
/* The number in an environment variable. */
uint64_t xe_setting(const char *name, uint64_t otherwise);
/* Makes the calling thread wait, while the GPU and the other threads go on. */
void xe_sleep(uint64_t duration_ns);

/* xe.c and i915.c: the ioctls of each kernel driver. */

struct stream;
struct kernel_driver {
    const char *name;
    int (*answer)(uint32_t request, void *argument);
    int (*control)(struct stream *stream, uint32_t request, void *argument);
    ssize_t (*read)(struct stream *stream, char *target, size_t room);
    const char *stream_names[2]; /* what /proc calls each kind of stream */
};
extern const struct kernel_driver xe_driver, intel_i915_driver, linux_i915_driver;

/* gpu.c: which GPU this is, and its clock. */

struct gpu_model {
    const char *name;
    uint32_t pci_id, revision, ip_major, ip_minor;
    uint32_t slices, xe_cores, engines_per_core, memory_type, clock_bits;
    bool renders, integrated;
    uint32_t timestamp_bytes;
    uint32_t walker_descriptor;    /* the dword at which COMPUTE_WALKER's interface descriptor starts */
    uint32_t report_bytes;         /* of its counters; 0 if the stand-in has none for this GPU */
    uint32_t counter_hz;           /* the clock of those reports */
    const char *stall_reasons[11]; /* in the order of a record's counters */
};
const struct gpu_model *gpu_model(void);
const struct kernel_driver *gpu_driver(void);
/* The bits of a GPU address. Above them, it may or may not repeat the highest. */
uint64_t gpu_address_mask(void);
uint32_t gpu_tiles(void);
/* A bit for each Xe-core of a tile. */
uint64_t gpu_cores(void);
/* Fills in the firmware's table, and returns its size. */
size_t gpu_describe_hardware(void *reply);
uint64_t clock_ns(void);
uint64_t clock_ticks(uint64_t time_ns);
/* Reads the GPU's clock together with one of the host's. */
uint64_t clock_pair(clockid_t host_clock, uint64_t *host_ns);

/* sysfs.c: the device's files, answered from memory. These are called without xe_lock. */

/* Returns false if the path is none of the device's files. `serial` differs for each life of the file. */
bool sysfs_text(const char *path, char text[static 64], uint64_t *serial);
/* The folder on disk that stands for `path`, which for most is the path itself. */
const char *sysfs_folder(const char *path);
/* Returns 0 if the path is none of the device's links. */
ssize_t sysfs_link(const char *path, char *target, size_t room);

/* memory.c: buffer objects in one sparse file, and the GPU's address spaces. */

/* The file, which is also what the driver maps. */
int memory_file(void);
/* A batch, by its queue and its place among that queue's batches. Zeros stand for none. */
struct batch_number {
    uint32_t queue;
    uint64_t number;
};
struct buffer {
    char *host;
    uint64_t size_bytes;
    struct batch_number last_use;
};
/* The buffer lies in the file, unless `host` gives memory of the process. */
int memory_create(uint64_t size_bytes, void *host, uint32_t *handle);
uint64_t memory_offset(uint32_t handle);
/* NULL if there is none. */
struct buffer *memory_buffer(uint32_t handle);
int memory_close(struct drm_gem_close *request);
/* Sharing works within one process. */
int memory_export(struct drm_prime_handle *request);
int memory_import(struct drm_prime_handle *request);
int memory_create_space(uint32_t *space);
/* Replaces whatever lies at these addresses with `host`, or with nothing if that is NULL. */
int memory_bind(uint32_t space, uint64_t address, uint64_t size_bytes, void *host);
/* NULL, and a complaint in the ledger, where the GPU would take a page fault. */
void *memory_at(uint32_t space, uint64_t address);
uint64_t memory_read(uint32_t space, uint64_t address, size_t size_bytes);
void memory_write(uint32_t space, uint64_t address, uint64_t value, size_t size_bytes);

/* loads.c: what each kernel does to the GPU. */

enum rate {
    RATE_ACTIVE, /* these four are percentages */
    RATE_STALL,
    RATE_OCCUPANCY,
    RATE_ALU0,
    RATE_READ, /* these two are bytes per nanosecond */
    RATE_WRITE,
    RATE_COUNT
};
struct load {
    uint64_t duration_ns;
    double rates[RATE_COUNT];
};
struct load load_of(const char *kernel, uint64_t groups);

/* kernels.c: launches by name. */

struct launch {
    const struct kernel *kernel; /* NULL for the driver's own */
    uint32_t queue, tile;
    bool repeated;      /* whether another tile runs the first part of the same launch */
    bool follows_stall; /* whether the streamer was told to wait for the kernel before it */
    uint64_t groups, start_ns, end_ns;
    struct load load;
};
/* Takes the place and the earliest start from `launch`, and fills in the rest. */
void launch_begin(struct launch *launch, uint64_t entry);
void launch_end(const struct launch *launch);

/* batch.c: one queue's command streamer. It keeps its own time, which lags behind the host's until somebody
 * runs it. So kernels take the same time, and follow one another as closely, however busy the host is. */

struct streamer {
    uint32_t queue, space, tile;
    uint64_t next, return_to; /* GPU addresses; `next` is 0 between batches */
    uint64_t instruction_base, argument_base;
    uint64_t time_ns, submitted_ns;
    bool in_kernel, skips_jumps, has_scheduler;
    struct launch launch;
    uint64_t launch_signal; /* where the last kernel reported its end */
    bool has_stalled;       /* since that kernel */
    uint32_t registers[1024];
};
/* Runs until the batch ends, or waits for memory or for a kernel that ends after `horizon_ns`. Returns
 * whether anything happened. */
bool streamer_run(struct streamer *streamer, uint64_t horizon_ns);

/* queues.c: submitted batches, and waiting for them. */

int queue_create(uint32_t space, uint32_t tile, uint32_t *id);
/* The fence is a GPU address that gets its value when the batch has ended, or 0. */
int queue_submit(uint32_t id, uint64_t address, uint64_t fence_address, uint64_t fence_value);
/* Brings all queues up to the present. */
void queues_advance(void);
/* Waits until the condition holds. A negative timeout has no end. */
int queues_wait(bool (*condition)(const void *request), const void *request, int64_t timeout_ns);
struct batch_number queue_next_batch(uint32_t id);
int queues_wait_for_batch(struct batch_number batch, int64_t timeout_ns);

/* timestamps.c: does the work of one of the driver's own kernels, if these are its arguments. */

void timestamps_run_builtin(uint32_t space, const uint64_t *arguments, size_t count);

/* card.c: what all processes on one GPU share. The functions of the files below take its lock themselves. */

enum stream_kind {
    STREAM_COUNTERS,
    STREAM_STALLS,
    STREAM_KINDS
};
struct stream {
    enum stream_kind kind;
    uint32_t tile, record_bytes, size_bytes, head, tail;
    uint32_t polled_tail; /* a reader gets no further than this, the tail when Linux last looked */
    uint64_t poll_ns, polls;
    bool enabled, overflowed;
};

enum counter {
    COUNTER_BUSY = RATE_COUNT, /* those before it are the sums of the rates over time */
    COUNTER_LAUNCHES,
    COUNTER_COUNT
};
struct counter_unit {
    struct {
        uint64_t end_ns;
        double rates[RATE_COUNT];
    } running[64];
    uint32_t running_count;
    double totals[COUNTER_COUNT];
    uint64_t counted_ns; /* what has happened until then is in the totals */
    uint64_t period_ticks, timer_ticks, report_ticks;
    struct configuration {
        char uuid[37];
        uint32_t id, registers;
        uint64_t serial;
    } configuration;
    uint64_t configured_ns; /* the counters stand still until then */
};

struct card {
    pthread_mutex_t lock;
    uint32_t number; /* for its PCI address */
    struct configuration configurations[256];
    uint64_t configurations_added;
    struct counter_unit units[TILES_MAX];
    struct stream streams[TILES_MAX][STREAM_KINDS];
};
struct card *card_lock(void);
void card_unlock(void);
/* Opens the card's file of this name, and creates it if need be. If `alias` is given, it opens the file under
 * that name too, for reading. A card that is not shared gets a new file each time. */
int card_file(const char *name, const char *alias, int *alias_descriptor);

/* streams.c: the rings through which counters and stall samples reach one process at a time. */

/* How often Linux looks for new records, unless it is told otherwise. */
#define POLL_NS 5000000

/* Returns a descriptor, which a child process inherits, for an empty stream that is not enabled. */
int stream_open(enum stream_kind kind, uint32_t tile, uint32_t record_bytes, uint32_t size_bytes,
                uint64_t poll_ns);
/* NULL unless the descriptor is a stream's. This needs no lock. */
struct stream *stream_of(int descriptor);
void stream_enable(struct stream *stream, bool enabled);
/* Returns true once after each overflow. */
bool stream_overflowed(struct stream *stream);
/* Takes whole records, and returns their size. */
size_t stream_take(struct stream *stream, char *target, size_t room);
/* The caller of these two holds the card's lock. */
bool stream_is_live(struct stream *stream);
bool stream_append(struct stream *stream, const void *record, uint64_t time_ns);

/* configurations.c: the sets of registers that the metrics libraries give to the kernel. */

int configuration_add(const char uuid[static 36], uint32_t registers);
int configuration_remove(uint64_t id);
/* The result's id is 0 if there is none. */
struct configuration configuration_by_id(uint64_t id);
struct configuration configuration_by_uuid(const char *uuid);

/* counters.c: each tile's counters, and the stream of their reports. */

int counters_open(uint32_t tile, uint64_t configuration, uint64_t period_exponent, uint64_t size_bytes);
/* Returns the id that it replaces. */
int counters_configure(uint32_t tile, uint64_t id);
/* The same, but a new configuration is in force only after the kernels that are running, and nobody waits. */
int counters_configure_when_idle(uint32_t tile, uint64_t id);
/* Waits for as long as Linux takes to program the counters. */
void counters_settle(uint32_t tile);
/* Writes the timer's reports that are due. */
void counters_catch_up(uint32_t tile);
/* Counts a launch from its start, which is put off if that time has been reported already. */
void counters_add_launch(struct launch *launch);
/* These return false if the register is not one of the counters'. They may advance the streamer's time. */
bool counters_read_register(struct streamer *streamer, uint32_t offset, uint32_t *value);
bool counters_write_register(struct streamer *streamer, uint32_t offset, uint32_t value);

/* reports.c: how the counters lie in a report. */

#define REPORT_BYTES_MAX 576
enum report_reason {
    REPORT_TIMER = 1,
    REPORT_TRIGGER = 64
};
void report_fill(void *report, const struct counter_unit *unit, uint64_t ticks, enum report_reason reason,
                 uint32_t context);

/* stalls.c: stall samples. */

int stalls_open(uint32_t tile, uint64_t poll_ns);
void stalls_sample(uint32_t tile, const char *kernel, uint64_t address);
/* Writes the records that XE_STALL_RATE makes due, and returns their size. It needs the card's lock. */
size_t stalls_flood(uint32_t tile, char *target, size_t room);
