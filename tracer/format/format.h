/* The trace format, whole. docs/trace-format.md explains it field by field.
 *
 * A trace is a directory: one file of checksummed chunks per process, and binaries/ with each kernel binary
 * once, named by its hash. Integers on disk are little-endian. The format only grows: a record gains fields
 * at its end, and readers skip records and fields that they do not know. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_VERSION 1
#define TRACE_FILE_MAGIC "ZEPROF\r\n"
#define TRACE_FILE_SUFFIX ".zpt"
#define TRACE_BINARY_FOLDER "binaries"
#define TRACE_BINARY_NAME_FORMAT "%016llx.bin"
#define TRACE_CHUNK_MAGIC 0x4b4e48c3u

/* Limits, all far above real use. Writers keep to them and readers refuse what is past them. */
#define TRACE_CHUNK_MAX_BYTES (4u << 20)
#define TRACE_TEXT_MAX_BYTES (256u << 10)
#define TRACE_BINARY_MAX_BYTES (512u << 20)
#define TRACE_ID_MAX (1u << 22)
/* For records outside definition chunks, which must fit one block of the ring. */
#define TRACE_RECORD_MAX_BYTES (12u << 10)

struct trace_file_header {
    char magic[8];
    uint32_t version;
    uint32_t version_inverted; /* tells a damaged version from a newer one */
};
static_assert(sizeof(struct trace_file_header) == 16, "the file header is fixed");

/* Readers take the kinds in separate passes, so a definition may follow its first use in the file. */
enum trace_chunk_kind {
    TRACE_CHUNK_DEFINITIONS = 1, /* what other records refer to, and totals; never dropped for room */
    TRACE_CHUNK_EVENTS = 2,      /* what one thread did or saw */
    TRACE_CHUNK_SAMPLES = 3,     /* counters, stalls and telemetry */
};

struct trace_chunk_header {
    uint32_t magic;
    uint32_t checksum;        /* low half of XXH3-64 of the payload, seeded with the two words below */
    uint32_t size_bytes;      /* of the payload */
    uint32_t kind_and_thread; /* kind << 24 | the writing thread's id, which Linux keeps below 2^22 */
};
static_assert(sizeof(struct trace_chunk_header) == 16, "the chunk header is fixed");

/* Records. The first byte is a tag:
 *   0x00       the bases of the deltas, as varints in the order of TRACE_BASES
 *   0x01-0x3f  a record of the table below: a varint length, then its fields
 *   0x40-0x7f  an end, with flags in the low bits
 *   0x80-0xff  a submission, with flags in the low bits
 *
 * Host times are CLOCK_MONOTONIC_RAW nanoseconds. Ids belong to one file, count up from 1, and 0 is none. */
#define TRACE_TAG_BASES 0x00
#define TRACE_TAG_END 0x40
#define TRACE_TAG_SUBMIT 0x80

/* A command was handed to a queue. Its fields follow in the order of the flags, then the time as a delta. */
enum trace_submit_flag {
    TRACE_SUBMIT_QUEUE = 1,   /* queue, sequence delta; else the last submission's queue, next sequence */
    TRACE_SUBMIT_SHAPE = 2,   /* shape; else as before */
    TRACE_SUBMIT_CONTEXT = 4, /* range, stack; else as before */
    TRACE_SUBMIT_BYTES = 8,   /* bytes; else as before */
    TRACE_SUBMIT_QUERIED = 16,
};

struct trace_submit {
    uint32_t queue;
    uint32_t shape;
    uint64_t sequence; /* counts the queue's submissions; with `queue`, it names the command */
    uint64_t time_ns;  /* taken before the driver sees the command */
    uint64_t bytes;    /* of a copy or fill */
    uint32_t range;
    uint32_t stack;
    bool queried;
};

/* A submitted command finished. Its fields follow in the order of the flags, then, unless it is untimed, the
 * start as a delta from the previous end and the length in ticks. */
enum trace_end_flag {
    TRACE_END_QUEUE = 1,    /* queue, sequence delta; else the last end's queue, next sequence */
    TRACE_END_SEEN = 2,     /* seen_ns as a delta */
    TRACE_END_TILE = 4,     /* tile */
    TRACE_END_UNTIMED = 8,  /* it finished, but its times could not be read */
    TRACE_END_REFUSED = 16, /* the driver refused it, so its submission does not count; also untimed */
};

struct trace_end {
    uint32_t queue;
    uint32_t tile; /* 0 for the command itself; 1 + index for one tile's part, written before the command's */
    uint64_t sequence;
    uint64_t start_ticks, end_ticks; /* raw global ticks: only the device's kernel_timestamp_bits count */
    uint64_t
        seen_ns; /* when it was found finished, if over a second after submission: places wraps; else 0 */
    bool untimed, refused;
};

/* Field kinds of the table:
 *   U  unsigned varint
 *   O  optional: TRACE_UNKNOWN in memory is 0 on disk, any other value is stored plus one
 *   D  host time, as a zigzag delta from the chunk's previous time
 *   R  real: 8 bytes, IEEE 754
 *   T  text: varint length, bytes, NUL. Any bytes; not necessarily UTF-8. NULL is written as ""
 *   B  bytes: varint length, bytes
 * A field missing from the end of a record reads as 0, unknown or empty. Later additions cannot use D: a
 * reader that skipped them would lose the base. */
#define TRACE_UNKNOWN UINT64_MAX

struct trace_bytes {
    const uint8_t *data;
    size_t size;
};

/* What a shape does on the device. */
enum trace_command {
    TRACE_COMMAND_KERNEL,
    TRACE_COMMAND_COPY,
    TRACE_COMMAND_FILL,
    TRACE_COMMAND_PREFETCH,
};

enum trace_memory {
    TRACE_MEMORY_UNKNOWN,
    TRACE_MEMORY_PAGEABLE, /* host memory that the driver did not allocate or import */
    TRACE_MEMORY_HOST,
    TRACE_MEMORY_DEVICE,
    TRACE_MEMORY_SHARED,
    TRACE_MEMORY_IMAGE,
};

enum trace_queue_flag {
    TRACE_QUEUE_IMMEDIATE = 1,
    TRACE_QUEUE_IN_ORDER = 2,
    TRACE_QUEUE_COPY_ONLY = 4,
};

/* How a metric's values are stored in `values`. */
enum trace_value_type {
    TRACE_VALUE_UINT,    /* varint; booleans too */
    TRACE_VALUE_FLOAT32, /* 4 bytes; NaN is missing */
    TRACE_VALUE_FLOAT64, /* 8 bytes; NaN is missing */
};

enum trace_sampling {
    TRACE_SAMPLING_QUERY,
    TRACE_SAMPLING_STREAM,
    TRACE_SAMPLING_STALLS,
};

/* Who has a device's counter unit. */
enum trace_holder_kind {
    TRACE_HOLDER_NONE,
    TRACE_HOLDER_QUERY,
    TRACE_HOLDER_STREAM,
    TRACE_HOLDER_PROGRAM,       /* it activated metric groups itself */
    TRACE_HOLDER_OTHER_PROCESS, /* another process was elected, or holds it */
    TRACE_HOLDER_PINNED_QUERY,  /* a regular list with queries keeps the window open */
};

/* What a host thread was doing inside Level Zero. */
enum trace_activity {
    TRACE_ACTIVITY_COMPILING,
    TRACE_ACTIVITY_WAITING,
    TRACE_ACTIVITY_ALLOCATING,
    TRACE_ACTIVITY_LAUNCHING,
    TRACE_ACTIVITY_PROFILER, /* zeprof made it wait; this wins over any span of the thread that it overlaps */
    TRACE_ACTIVITY_MPI,      /* it was in a blocking call of MPI */
};

enum trace_span_flag {
    TRACE_SPAN_AFTER_UNSEEN = 1,     /* the thread has made appends without spans since its previous span */
    TRACE_SPAN_AFTER_TIMER = 2,      /* it has slept for a set time since then */
    TRACE_SPAN_REPEATED = 4,         /* the process has built this module for this device before */
    TRACE_SPAN_AFTER_PREEMPTION = 8, /* the pause before it was long only because others had the processor */
};

/* A sleep for a set time is the program's own doing. From this length on, it stands for waiting for input. */
#define TRACE_CHOSEN_SLEEP_MAX_NS 20000000u

/* A thread samples the stacks of this many calls in a row. */
#define TRACE_SITE_WINDOW 8

/* The `what` of a loss that counts commands which timing held back. They were timed, so readers state it
 * apart. */
#define TRACE_LOSS_OVERLAPS "overlaps of commands"

/* What can be collected, as bits. */
enum trace_feature {
    TRACE_FEATURE_TIMING = 1,
    TRACE_FEATURE_QUERY = 2,
    TRACE_FEATURE_STREAM = 4,
    TRACE_FEATURE_STALLS = 8,
    TRACE_FEATURE_TELEMETRY = 16,
    TRACE_FEATURE_API = 32,
    TRACE_FEATURE_MEMORY = 64,
    TRACE_FEATURE_STACKS = 128,
    TRACE_FEATURE_SITES = 256,
    TRACE_FEATURE_MPI = 512,
};

/* Whether a `collecting` record was written for `zeprof ctl capture`. */
enum trace_capture_mark {
    TRACE_CAPTURE_NONE,
    TRACE_CAPTURE_BEGINS,
    TRACE_CAPTURE_ENDS, /* all that the capture recorded is written with it */
};

/* Where a file came from. */
enum trace_origin {
    TRACE_ORIGIN_RECORDED,
    TRACE_ORIGIN_IMPORTED, /* times are the other tool's, and start_ns may be only its first event */
    TRACE_ORIGIN_MERGED,
};

/* clang-format off */

/* Definitions. */

#define TRACE_FIELDS_process(U, O, D, R, T, B) \
    U(pid) U(parent_pid) T(host) T(command) O(rank) O(local_rank) O(world_size) \
    U(start_ns)      /* when the process started */ \
    U(realtime_ns) U(monotonic_ns) U(raw_ns) /* the three host clocks at one instant */ \
    T(tool_version) U(origin) \
    U(pass)          /* 0, then one more for each --append */ \
    T(recorded_ranks) /* --ranks as given, so that a rank left out is not called missing */ \
    T(recorded_local_ranks)
/* A normal exit, or an exec. Records may still follow it. */
#define TRACE_FIELDS_exit(U, O, D, R, T, B) U(time_ns) U(by_exec)
/* Written by whoever saved the ring of a process that died. */
#define TRACE_FIELDS_death(U, O, D, R, T, B) U(last_seen_ns) O(signal) O(exit_status)
/* What is collected from here on; no feature at all means paused. */
#define TRACE_FIELDS_collecting(U, O, D, R, T, B) U(time_ns) U(features) U(time_one_in) \
    O(query_count) /* --query-count, or 0 */ \
    U(chosen_features) /* what is collected whenever it is not paused */ \
    U(capture)         /* of enum trace_capture_mark */
/* A device or a tile. Zero is unknown. */
#define TRACE_FIELDS_device(U, O, D, R, T, B) \
    U(id) T(name) B(uuid) U(parent) O(tile) U(tile_count) T(pci_address) U(pci_device_id) U(ip_version) \
    U(timer_hz) U(kernel_timestamp_bits) U(timestamp_bits) \
    U(xe_cores) U(xves_per_core) U(threads_per_xve) U(simd_width) U(slm_bytes) U(max_clock_mhz) \
    U(memory_bytes) U(integrated) T(driver_version) \
    U(compute_engines) /* each of which has a fixed, equal share of the Xe-cores */
/* Host and device clocks at one instant; the ticks may be extended past the valid bits. */
#define TRACE_FIELDS_clock(U, O, D, R, T, B) U(device) U(host_ns) U(device_ticks)
/* An immediate list or a command queue. */
#define TRACE_FIELDS_queue(U, O, D, R, T, B) U(id) U(device) U(ordinal) U(index) U(flags)
/* One binary of one kernel name. Its module's hashes name files in binaries/, or are 0. */
#define TRACE_FIELDS_kernel(U, O, D, R, T, B) \
    U(id) T(symbol) \
    U(code_hash)     /* of its instructions: the same in every run and rank that has this binary */ \
    U(binary_hash) U(debug_hash) \
    O(simd) O(registers) O(slm_bytes) O(spill_bytes) O(private_bytes) O(arguments) O(code_bytes)
/* Where a kernel's body is written, or else the stack of its first launch. */
#define TRACE_FIELDS_kernel_place(U, O, D, R, T, B) U(kernel) T(file) U(line) T(function) U(stack)
/* What a source file of a module held: the compiler's MD5 in hexadecimal, or else the trace_hash() of
 * the file when the program ran. */
#define TRACE_FIELDS_source_file(U, O, D, R, T, B) T(path) T(md5) U(hash) U(is_newer_than_program)
/* Where a kernel's code lay on a device from time_ns on, and when it left. */
#define TRACE_FIELDS_code_load(U, O, D, R, T, B) U(kernel) U(device) U(address) U(size_bytes) U(time_ns)
#define TRACE_FIELDS_code_unload(U, O, D, R, T, B) U(kernel) U(device) U(address) U(time_ns)
/* Functions that a kernel may call lay here, from `offset` on in their module's shared section. They came and
 * left with the kernel's code_load of the same time_ns. */
#define TRACE_FIELDS_shared_code(U, O, D, R, T, B) U(kernel) U(device) U(address) U(size_bytes) U(time_ns) U(offset)
/* What a submission runs: a kernel with its launch sizes (0 if unknown, as for indirect launches), or a
 * transfer between two kinds of memory. */
#define TRACE_FIELDS_shape(U, O, D, R, T, B) \
    U(id) U(command) U(kernel) U(groups_x) U(groups_y) U(groups_z) U(local_x) U(local_y) U(local_z) \
    O(slm_bytes) U(source_memory) U(target_memory) \
    T(label)         /* that Kokkos gave these launches, or TRACE_OTHER_LABELS */
#define TRACE_OTHER_LABELS "(other labels)"
/* Commands that have no record of their own, to be added to the rest. `submitted` counts those without a
 * submission record, `ended` those without an end record, and `timed` those of `ended` in the ticks. */
#define TRACE_FIELDS_totals(U, O, D, R, T, B) \
    U(queue) U(shape) U(range) U(stack) U(submitted) U(ended) U(timed) \
    U(total_ticks) U(min_ticks) U(max_ticks) U(bytes)
/* From time_ns on, a queue was given kernels that --kernel or --exclude left out of the trace. */
#define TRACE_FIELDS_unmeasured(U, O, D, R, T, B) U(queue) U(time_ns)
/* Host time that has no host_span record, to be added to the rest. */
#define TRACE_FIELDS_host_totals(U, O, D, R, T, B) U(activity) U(count) U(total_ns)
/* A named range within its parent: one id per path. */
#define TRACE_FIELDS_range(U, O, D, R, T, B) U(id) U(parent) T(name)
/* A host call stack: varint return addresses, innermost first. `python_frames` has a varint for each frame of
 * Python code, innermost first: twice the id of a python_line, plus one if native code called that frame. */
#define TRACE_FIELDS_stack(U, O, D, R, T, B) U(id) B(addresses) U(time_ns) B(python_frames)
/* A line of a Python function; `line` is 0 if it is not known. */
#define TRACE_FIELDS_python_line(U, O, D, R, T, B) U(id) T(file) T(function) U(line)
/* A host object file that was mapped from time_ns on. */
#define TRACE_FIELDS_mapping(U, O, D, R, T, B) U(start) U(end) U(load_bias) T(path) B(build_id) U(time_ns)
/* A Level Zero function's name. */
#define TRACE_FIELDS_function(U, O, D, R, T, B) U(id) T(name)
/* Calls that have no api_call record, to be added to the rest. */
#define TRACE_FIELDS_api_totals(U, O, D, R, T, B) U(function) U(result) U(count) U(total_ns)
/* The state of one kind of memory on one device (0 for none); the last such record stands. Kind unknown and
 * no device stands for all memory together. */
#define TRACE_FIELDS_memory_totals(U, O, D, R, T, B) \
    U(device) U(memory) U(allocations) U(allocated_bytes) U(peak_bytes) U(live_allocations) U(live_bytes)
/* A metric group on one device; its metric records follow, in the order of their values. */
#define TRACE_FIELDS_group(U, O, D, R, T, B) U(id) U(device) T(name) U(sampling) U(metric_count) U(period_ns)
#define TRACE_FIELDS_metric(U, O, D, R, T, B) U(group) U(index) T(name) T(unit) U(value_type)
#define TRACE_FIELDS_holder(U, O, D, R, T, B) U(device) U(time_ns) U(holder) U(group)
/* A telemetry series. A cumulative one is unwrapped and never decreases. */
#define TRACE_FIELDS_sensor(U, O, D, R, T, B) U(id) U(device) T(name) T(unit) U(cumulative)
/* `count` more of `what` were lost. */
#define TRACE_FIELDS_loss(U, O, D, R, T, B) T(what) T(why) U(count)
/* A printed warning, or an unprinted note on what was left out. */
#define TRACE_FIELDS_warning(U, O, D, R, T, B) T(text) U(quiet)
/* A piece of a merged trace's reduced analysis. */
#define TRACE_FIELDS_summary(U, O, D, R, T, B) U(kind) B(data)

/* Events. Spans are written when they end. */

/* The fields after `activity` come from `sites`, and those at the end that are 0 are not written. An append
 * that was too quick to time has a span of no length, at its submission, if it has a stack. */
#define TRACE_FIELDS_host_span(U, O, D, R, T, B) D(start_ns) U(duration_ns) U(activity) U(function) \
    U(flags) U(stack) \
    U(skipped)        /* calls without a stack that this one's window stands for; 0 if it was not by chance */ \
    U(asleep_percent) /* of the time since the thread's previous call, if that was long */
/* The submissions that this thread made inside the call belong to it. */
#define TRACE_FIELDS_api_call(U, O, D, R, T, B) D(start_ns) U(duration_ns) U(function) U(result)
/* The thread's innermost range from here on. */
#define TRACE_FIELDS_range_switch(U, O, D, R, T, B) D(time_ns) U(range)
#define TRACE_FIELDS_allocation(U, O, D, R, T, B) \
    D(time_ns) U(freed) U(address) U(size_bytes) U(memory) U(device) U(stack)

/* Samples. `device` is the tile that was measured; `values` has one value per metric of the group. */

/* One queried launch on one tile. */
#define TRACE_FIELDS_query(U, O, D, R, T, B) \
    D(submit_ns) U(group) U(device) U(queue) U(sequence) U(shape) U(range) U(stack) B(values)
/* One row of the counter streamer, device-wide. Only an import knows `shape`. */
#define TRACE_FIELDS_row(U, O, D, R, T, B) D(start_ns) U(duration_ns) U(group) U(device) B(values) U(shape)
/* The stall samples of one interval, device-wide; several records may share the interval. `rows` repeats: a
 * varint byte address as a delta from the previous one, ascending, then a varint count for each metric of the
 * group, which leaves IP out. Only `address_bits` of an address count, and none if that is 0. Only an import
 * knows `kernel`, and its addresses are offsets. */
#define TRACE_FIELDS_stalls(U, O, D, R, T, B) \
    D(start_ns) U(duration_ns) U(group) U(device) U(address_bits) B(rows) U(kernel)
#define TRACE_FIELDS_reading(U, O, D, R, T, B) D(time_ns) U(sensor) R(value)

/* X(name, tag) */
#define TRACE_DEFINITIONS(X) \
    X(process, 1) X(exit, 2) X(death, 3) X(collecting, 4) X(device, 5) X(clock, 6) X(queue, 7) X(kernel, 8) \
    X(code_load, 9) X(code_unload, 10) X(shape, 11) X(totals, 12) X(host_totals, 13) X(range, 14) \
    X(stack, 15) X(mapping, 16) X(function, 17) X(api_totals, 18) X(memory_totals, 19) X(group, 20) \
    X(metric, 21) X(holder, 22) X(sensor, 23) X(loss, 24) X(warning, 25) X(summary, 26) \
    X(unmeasured, 27) X(kernel_place, 32) X(source_file, 33) X(python_line, 35) X(shared_code, 39)
#define TRACE_EVENTS(X) X(host_span, 40) X(api_call, 41) X(range_switch, 42) X(allocation, 43)
#define TRACE_SAMPLES(X) X(query, 52) X(row, 53) X(stalls, 54) X(reading, 55)
#define TRACE_RECORDS(X) TRACE_DEFINITIONS(X) TRACE_EVENTS(X) TRACE_SAMPLES(X)

/* Each record `name` is a `struct trace_name` in memory, and has the tag TRACE_TAG_name. */
#define TRACE_MEMBER_NUMBER(field) uint64_t field;
#define TRACE_MEMBER_REAL(field) double field;
#define TRACE_MEMBER_TEXT(field) const char *field;
#define TRACE_MEMBER_BYTES(field) struct trace_bytes field;
#define TRACE_STRUCT(name, tag) \
    enum { TRACE_TAG_##name = tag }; \
    struct trace_##name { \
        TRACE_FIELDS_##name(TRACE_MEMBER_NUMBER, TRACE_MEMBER_NUMBER, TRACE_MEMBER_NUMBER, \
                            TRACE_MEMBER_REAL, TRACE_MEMBER_TEXT, TRACE_MEMBER_BYTES) \
    };
TRACE_RECORDS(TRACE_STRUCT)

/* clang-format on */

/* What deltas are taken against. All zero at the start of a chunk. */
struct trace_deltas {
    struct trace_submit submit; /* its time_ns is the base of every host time */
    struct trace_end end;
};

/* A chunk that holds the later part of a block starts with these members, so that it decodes alone. */
/* clang-format off */
#define TRACE_BASES(X) \
    X(submit.queue) X(submit.sequence) X(submit.shape) X(submit.range) X(submit.stack) X(submit.bytes) \
    X(submit.time_ns) X(end.queue) X(end.sequence) X(end.end_ticks)
/* clang-format on */

/* Names of sensors, which the analysis looks for. */
#define TRACE_SENSOR_FREQUENCY "frequency"                     /* MHz */
#define TRACE_SENSOR_REQUESTED_FREQUENCY "requested_frequency" /* MHz */
#define TRACE_SENSOR_THROTTLE "throttle_reasons"               /* zes_freq_throttle_reason_flags_t */
#define TRACE_SENSOR_ENERGY "energy"                           /* J, cumulative */
