#include "report/views/limits.h"

#include "report/diagnosis/limits.h"
#include "report/model/figures.h"
#include "report/views/format.h"

#include <math.h>

static void set_known(json_t *object, const char *key, double value) {
    if (isfinite(value))
        json_object_set_new(object, key, json_real(value));
}

json_t *json_of_limits(const struct analysed_kernel *kernel) {
    struct limits limits = limits_of(kernel);
    json_t *object = json_pack("{s:s*}", "occupancy_limiter", limiter_name(limits.occupancy.limiter));
    set_known(object, "theoretical_occupancy_percent", limits.occupancy.percent);
    set_known(object, "memory_gbps", figure_of(&kernel->stats, FIGURE_MEMORY_GBPS).value);
    set_known(object, "memory_peak_percent", limits.memory_peak_percent);
    set_known(object, "peak_memory_gbps", limits.peaks.memory_gbps);
    set_known(object, "peak_fp32_gflops", limits.peaks.fp32_gflops);
    set_known(object, "l3_hit_percent", limits.l3_hit_percent);
    set_known(object, "load_store_hit_percent", limits.load_store_hit_percent);
    set_known(object, "instruction_cache_hit_percent", limits.instruction_cache_hit_percent);
    if (limits.roofline.pipe) {
        json_t *roofline = json_pack("{s:s}", "pipe", limits.roofline.pipe);
        set_known(roofline, "gflops", limits.roofline.gflops);
        set_known(roofline, "flop_per_byte", limits.roofline.flop_per_byte);
        set_known(roofline, "peak_gflops", limits.roofline.peak_gflops);
        json_object_set_new(object, "roofline", roofline);
    }
    return object;
}

static void describe_occupancy(GString *text, const struct launch_stats *stats, const struct limits *limits) {
    const struct occupancy *occupancy = &limits->occupancy;
    double measured_percent = figure_of(stats, FIGURE_OCCUPANCY).value;
    if (isnan(occupancy->percent))
        return;
    if (isfinite(measured_percent))
        g_string_printf(text, "%.0f%% measured; ", measured_percent);
    g_string_append_printf(text, "at most %s%% for this launch",
                           format_fixed(occupancy->percent, occupancy->percent < 1 ? 2 : 0).text);
    /* Unknown registers or SLM may be the tighter limit. */
    if (occupancy->limiter != LIMITER_NONE && !(occupancy->upper_bound && occupancy->percent >= 50))
        g_string_append_printf(text, ", limited by %s", limiter_name(occupancy->limiter));
}

static void describe_memory(GString *text, const struct launch_stats *stats, const struct limits *limits) {
    double read_gbps = figure_of(stats, FIGURE_READ_GBPS).value;
    double write_gbps = figure_of(stats, FIGURE_WRITE_GBPS).value;
    if (isfinite(read_gbps + write_gbps))
        g_string_printf(text, "%s GB/s read, %s written", format_real(read_gbps).text,
                        format_real(write_gbps).text);
    if (isfinite(limits->memory_peak_percent))
        g_string_append_printf(text, ": %.0f%% of this device's %.0f GB/s", limits->memory_peak_percent,
                               limits->peaks.memory_gbps);
}

static void describe_caches(GString *text, const struct launch_stats *stats, const struct limits *limits) {
    const char *names[] = {"load-store", "L3", "instructions"};
    double percents[] = {limits->load_store_hit_percent, limits->l3_hit_percent,
                         limits->instruction_cache_hit_percent};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (isfinite(percents[i]))
            g_string_append_printf(text, "%s%s %.1f%%", text->len ? ", " : "", names[i], percents[i]);
}

static void describe_roofline(GString *text, const struct launch_stats *stats, const struct limits *limits) {
    const struct roofline *roofline = &limits->roofline;
    if (!roofline->pipe)
        return;
    g_string_printf(text, "at most %s GFLOP/s, at %s FLOP per byte", format_real(roofline->gflops).text,
                    format_real(roofline->flop_per_byte).text);
    double memory_roof_gflops = roofline->flop_per_byte * limits->peaks.memory_gbps;
    if (isfinite(memory_roof_gflops + roofline->peak_gflops))
        g_string_append_printf(text, "; the roof there is %s, set by %s",
                               format_real(fmin(memory_roof_gflops, roofline->peak_gflops)).text,
                               memory_roof_gflops < roofline->peak_gflops ? "memory" : roofline->pipe);
}

void print_limits(FILE *out, const struct analysed_kernel *kernel, int indent) {
    static const struct {
        const char *heading;
        void (*describe)(GString *text, const struct launch_stats *stats, const struct limits *limits);
    } lines[] = {
        {"  Occupancy", describe_occupancy},
        {"  Memory", describe_memory},
        {"  Cache hits", describe_caches},
        {"  Roofline", describe_roofline},
    };
    struct limits limits = limits_of(kernel);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        lines[i].describe(text, &kernel->stats, &limits);
        if (text->len)
            print_wrapped(out, lines[i].heading, indent, text->str);
    }
}
