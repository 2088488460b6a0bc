/* What is left of any number of trace files once their single events are gone: a few tables of rows. Rows
 * with one key merge exactly, so a reduction is the same in whatever order and grouping its files came. It is
 * what `zeprof merge` saves, and what an analysis is assembled from. One thread at a time.
 *
 * A row starts with its key, all in 8-byte members. Texts are interned by the traces. */
#pragma once

#include "report/model/trend.h"
#include "report/read/recorded_file.h"
#include "report/reduce/idle_rows.h"
#include "report/reduce/pooled_rows.h"
#include "report/reduce/sites.h"
#include "report/reduce/stats_merge.h"
#include "report/reduce/steps_row.h"

/* Launches that differ in nothing that a report can group or select by. */
struct launch_row {
    const struct symbol *symbol; /* NULL for a transfer */
    uint64_t code_hash;
    uint64_t groups[3], local[3], slm_bytes;
    const char *transfer;
    uint64_t pageable;
    const struct range_path *range;
    const char *stack; /* as stacks.h encodes it */
    const char *label; /* that Kokkos gave, or NULL */
    uint64_t tile;     /* 1 + index for one tile's part of the launches, else 0 */
    struct launch_stats stats;
};

/* A variant as one module had it, on one kind of device. */
struct variant_row {
    const struct symbol *symbol;
    uint64_t code_hash, binary_hash, debug_hash;
    uint64_t simd, registers, slm_bytes, spill_bytes, private_bytes, arguments, code_bytes;
    const char *device_name;
    uint64_t device_xe_cores;
    uint64_t timed_ns;
};

/* Where some processes found a kernel. Both texts are NULL if its first launch had no frame of the user's. */
struct kernel_place_row {
    const struct symbol *symbol;
    uint64_t is_body; /* Otherwise it was first submitted there. */
    const char *file;
    uint64_t line;
    const char *function;
    uint64_t processes;
};

/* Pages keep a row within a chunk of a summary. */
#define SITES_PAGE_BITS 14

struct sites_row {
    const struct symbol *symbol;
    uint64_t code_hash, page;
    struct sites sites;
};

/* A kernel's total time in each rank. */
struct ranks_row {
    const struct symbol *symbol;
    unsigned __int128 slowest; /* its time, then its rank inverted: the maximum picks the lowest of equals */
    struct histogram totals;
};

/* The selected kernels of one device, process or rank. */
struct owner_row {
    uint64_t grouping;
    const char *key;
    struct launch_stats stats;
};

struct range_row {
    const struct range_path *path;
    uint64_t count, host_ns;
    struct histogram durations;
};

struct call_row {
    const char *name;
    uint64_t result;
    uint64_t count, total_ns;
    struct histogram durations;
};

struct message_row {
    const char *text;
    uint64_t quiet;
};

/* When one process used one device. Times are since 1970, and take in the pauses before and after. */
struct device_use_row {
    const char *host, *uuid;
    uint64_t run_ns;   /* It is the same for all processes of one recording on the host. */
    uint64_t first_ns; /* Its first command started then. */
    uint64_t
        span_from_ns; /* The device's span has its time from then, which may be another's last command. */
    uint64_t last_ns;
};

/* The only row of its table. */
struct run_row {
    struct stall_counts unattributed, ambiguous;
    uint64_t mixed_stalls;
    uint64_t stall_reasons, features;
    uint64_t rows, covered_ns, coverable_ns;
    bool pinned;
    struct trend trend;
    struct trend steady_trend; /* It has the steady states that are too short for `trend` to show. */
};

/* Summaries hold these numbers. */
enum table_id {
    TABLE_RUN = 1,
    TABLE_PROCESSES, /* struct process */
    TABLE_DEVICES,   /* struct device */
    TABLE_LAUNCH_ROWS,
    TABLE_VARIANT_ROWS,
    TABLE_SITES,
    TABLE_RANKS,
    TABLE_OWNERS,
    TABLE_RANGES,
    TABLE_CALLS,
    TABLE_MEMORY,  /* struct memory_use */
    TABLE_SENSORS, /* struct sensor_series */
    TABLE_LOSSES,  /* struct loss */
    TABLE_MESSAGES,
    TABLE_DEVICE_USES,
    TABLE_STEPS,
    TABLE_STEP_KERNELS,
    TABLE_IDLE_SITES,
    TABLE_LONG_GAPS,
    TABLE_KERNEL_PLACES,
    TABLE_SOURCE_DIGESTS, /* struct source_digest */
    TABLE_POOLED_RANGES,
    TABLE_POOLED_SIZES,
    TABLE_END,
};

struct reduction *reduction_new(struct traces *traces);
void reduction_free(struct reduction *reduction);
struct traces *reduction_traces(const struct reduction *reduction);

/* Merges a copy of `row` into its table, and returns the table's row. */
void *reduction_add(struct reduction *reduction, enum table_id table, const void *row);

/* Frees one of the table's own rows. */
void reduction_remove(struct reduction *reduction, enum table_id table, const void *row);

/* Frees `from`. */
void reduction_merge(struct reduction *into, struct reduction *from);

/* A new list of the table's rows, ordered by key. */
GPtrArray *reduction_rows(const struct reduction *reduction, enum table_id table);

struct run_row *reduction_run(const struct reduction *reduction);
void reduction_lose(struct reduction *reduction, const char *what, const char *why, uint64_t count);
void reduction_warn(struct reduction *reduction, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Reports what was wrong with a file that has been read. */
void reduction_note_damage(struct reduction *reduction, const struct recorded_file *file);
