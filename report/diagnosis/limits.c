#include "report/diagnosis/limits.h"

#include "report/common/models.h"
#include "report/model/figures.h"

#include <math.h>

/* Threads share an XVE's registers: 8 of 128, or 4 of 256. */
#define XVE_REGISTERS 1024
#define MOST_THREAD_REGISTERS 256

static double known(double value) {
    return value > 0 ? value : NAN;
}

/* GPUs that allow a group 64 KiB of SLM have twice that on each Xe-core: Arc A-series, and the integrated
 * GPUs before Xe2. */
#define SMALL_GROUP_SLM_BYTES (64 * 1024)

static struct peaks peaks_of(const struct trace_device *device) {
    const struct gpu_model *model = gpu_model_find(device->pci_device_id, device->name);
    double xe_cores = known(device->xe_cores);
    /* Traces from drivers before 25.05 may have a multiple of the Xe-cores. An import has no device id, and
     * may not know its tiles. */
    if (model && device->pci_device_id && xe_cores > model->xe_cores * MAX(device->tile_count, 1))
        xe_cores = (double)(model->xe_cores * MAX(device->tile_count, 1));
    const double engines = (double)MAX(device->compute_engines, 1);
    struct peaks peaks = {
        .compute_engines = engines,
        .xe_cores = xe_cores / engines,
        .xves = known(xe_cores / engines * device->xves_per_core),
        .threads_per_xve = known(device->threads_per_xve),
        .lanes = known(device->simd_width),
        .group_slm_bytes = known(device->slm_bytes),
        .core_slm_bytes = known(device->slm_bytes) * (device->slm_bytes == SMALL_GROUP_SLM_BYTES ? 2 : 1),
        .clock_mhz = known(device->max_clock_mhz),
        .memory_gbps = NAN,
        .attainable_gbps = NAN,
        .attainable_at_best_gbps = NAN,
    };
    peaks.fp32_gflops = peaks.xves * peaks.lanes * 2 * peaks.clock_mhz / 1000;
    if (model) {
        double tiles = fmax(1, ceil(peaks.xves * engines / (model->xe_cores * model->xves_per_core)));
        peaks.memory_gbps = tiles * model->memory_gbps;
        peaks.attainable_gbps = tiles * model->attainable_gbps;
        peaks.attainable_at_best_gbps = tiles * fmax(model->attainable_at_best_gbps, model->attainable_gbps);
    }
    return peaks;
}

/* The hardware hands out SLM in these sizes, and on the smaller GPUs only in those that are powers of two
 * (EncodeDispatchKernel::alignSlmSize). */
static double allocated_slm_bytes(uint64_t slm_bytes, const struct peaks *peaks) {
    static const unsigned sizes_kib[] = {1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes_kib); i++) {
        const bool is_power_of_two = (sizes_kib[i] & (sizes_kib[i] - 1)) == 0;
        if (slm_bytes <= sizes_kib[i] * 1024 &&
            (is_power_of_two || peaks->group_slm_bytes > SMALL_GROUP_SLM_BYTES))
            return sizes_kib[i] * 1024;
    }
    return slm_bytes;
}

static bool is_set(uint64_t property) {
    return property && property != TRACE_UNKNOWN;
}

static void lower(struct occupancy *occupancy, double percent, enum limiter limiter) {
    if (percent < occupancy->percent) {
        occupancy->percent = percent;
        occupancy->limiter = limiter;
    }
}

/* A group lives on one Xe-core, so what is left over there stays empty. */
struct occupancy occupancy_of(const struct analysed_shape *shape, const struct peaks *peaks) {
    const struct trace_kernel *kernel = &shape->variant->properties;
    uint64_t slm_bytes = shape->slm_bytes == TRACE_UNKNOWN ? kernel->slm_bytes : shape->slm_bytes;
    double items = (double)shape->local[0] * shape->local[1] * shape->local[2];
    double threads = is_set(kernel->simd) ? known(ceil(items / kernel->simd)) : NAN;
    double xves_per_core = peaks->xves / peaks->xe_cores, core_slots = xves_per_core * peaks->threads_per_xve;
    double usable_slots =
        is_set(kernel->registers)
            ? fmin(core_slots, xves_per_core * floor((double)XVE_REGISTERS / kernel->registers))
            : core_slots;
    struct occupancy occupancy = {
        .percent = NAN,
        .resident_percent = NAN,
        .least_resident_percent = NAN,
        .groups = known((double)shape->groups[0] * shape->groups[1] * shape->groups[2]),
        .threads_per_group = threads,
        .upper_bound = !is_set(kernel->registers) || slm_bytes == TRACE_UNKNOWN,
    };
    if (!(threads <= usable_slots) || isnan(core_slots))
        return occupancy;

    occupancy.percent = 100 * floor(usable_slots / threads) * threads / core_slots;
    occupancy.limiter = usable_slots < core_slots ? LIMITER_REGISTERS
                        : occupancy.percent < 100 ? LIMITER_GROUP_SIZE
                                                  : LIMITER_NONE;
    if (is_set(slm_bytes) && slm_bytes <= peaks->group_slm_bytes) {
        double groups = fmax(1, floor(peaks->core_slm_bytes / allocated_slm_bytes(slm_bytes, peaks)));
        lower(&occupancy, 100 * groups * threads / core_slots, LIMITER_SLM);
    }
    occupancy.resident_percent = occupancy.least_resident_percent = occupancy.percent;
    double fewest_slots = xves_per_core * XVE_REGISTERS / MOST_THREAD_REGISTERS;
    if (!is_set(kernel->registers) && threads <= fewest_slots)
        occupancy.least_resident_percent =
            fmin(occupancy.percent, 100 * floor(fewest_slots / threads) * threads / core_slots);
    lower(&occupancy, 100 * occupancy.groups * threads / (core_slots * peaks->xe_cores), LIMITER_GROUP_COUNT);
    return occupancy;
}

const char *limiter_name(enum limiter limiter) {
    static const char *const names[] = {
        [LIMITER_NONE] = "none",
        [LIMITER_REGISTERS] = "registers",
        [LIMITER_SLM] = "SLM",
        [LIMITER_GROUP_SIZE] = "group size",
        [LIMITER_GROUP_COUNT] = "too few groups",
    };
    return names[limiter];
}

double rate_of(const struct launch_stats *stats, enum known_metric counter) {
    const struct metric *metric = launch_stats_known(stats, counter);
    return metric ? metric->per_ns : NAN;
}

static double hit_percent(const struct launch_stats *stats, enum known_metric hits,
                          enum known_metric misses) {
    return 100 * rate_of(stats, hits) / known(rate_of(stats, hits) + rate_of(stats, misses));
}

static double or_zero(double value) {
    return isnan(value) ? 0 : value;
}

/* Floating-point operations per nanosecond on ALU0. Without counts by type, every slot is taken for FP32. */
static double vector_gflops(const struct launch_stats *stats, const struct peaks *peaks) {
    double slots = rate_of(stats, KNOWN_FP32_SLOTS) + or_zero(rate_of(stats, KNOWN_FP64_SLOTS)) +
                   2 * or_zero(rate_of(stats, KNOWN_FP16_SLOTS));
    return (isnan(slots) ? rate_of(stats, KNOWN_ALU0_SLOTS) : slots) * peaks->lanes * 2;
}

/* 16-bit operations in one XMX slot. PVC alone has slice clocks, and its array is twice as large as Xe2's. */
static double xmx_flop_per_slot(const struct launch_stats *stats, const struct peaks *peaks) {
    return peaks->lanes * (launch_stats_known(stats, KNOWN_SLICE_CLOCKS) ? 32 : 16);
}

static struct roofline roofline_of(const struct launch_stats *stats, const struct peaks *peaks,
                                   double memory_gbps) {
    struct roofline none = {NAN, NAN, NAN, NULL};
    double vector = vector_gflops(stats, peaks), per_slot = xmx_flop_per_slot(stats, peaks);
    double matrix = (rate_of(stats, KNOWN_XMX_BF16_SLOTS) + rate_of(stats, KNOWN_XMX_FP16_SLOTS)) * per_slot;
    /* A slot's work on XMX depends on its type, which the basic groups do not tell. */
    if (isnan(matrix) && figure_of(stats, FIGURE_XMX).value >= 1)
        return none;
    double gflops = vector + or_zero(matrix);
    if (!(gflops > 0 && memory_gbps > 0))
        return none;
    if (matrix > vector)
        return (struct roofline){gflops, gflops / memory_gbps,
                                 peaks->xves * per_slot * peaks->clock_mhz / 1000, "XMX"};
    return (struct roofline){gflops, gflops / memory_gbps, peaks->fp32_gflops, "ALU0"};
}

static const struct analysed_shape *heaviest_sized_shape(const struct analysed_variant *variant) {
    EACH (struct analysed_shape, shape, variant->shapes) {
        if (shape->local[0])
            return shape;
    }
    return NULL;
}

struct limits limits_of(const struct analysed_kernel *kernel) {
    const struct launch_stats *stats = &kernel->stats;
    const struct analysed_variant *variant = kernel->variants->pdata[0];
    double memory_gbps = figure_of(stats, FIGURE_MEMORY_GBPS).value;
    struct limits limits = {
        .peaks = peaks_of(&variant->device->properties),
        .shape = heaviest_sized_shape(variant),
        .occupancy = {.percent = NAN, .resident_percent = NAN, .groups = NAN, .threads_per_group = NAN},
        .l3_hit_percent = hit_percent(stats, KNOWN_L3_HITS, KNOWN_L3_MISSES),
        .load_store_hit_percent =
            100 * rate_of(stats, KNOWN_LOAD_STORE_HITS) / known(rate_of(stats, KNOWN_LOAD_STORE_ACCESSES)),
        .instruction_cache_hit_percent = hit_percent(stats, KNOWN_ICACHE_HITS, KNOWN_ICACHE_MISSES),
    };
    if (limits.shape)
        limits.occupancy = occupancy_of(limits.shape, &limits.peaks);
    limits.memory_peak_percent = 100 * memory_gbps / limits.peaks.memory_gbps;
    limits.roofline = roofline_of(stats, &limits.peaks, memory_gbps);
    return limits;
}
