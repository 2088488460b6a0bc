#include "tools/simgpu/metrics/report.h"

#include <fnmatch.h>
#include <math.h>

enum {
    BROKEN_STAMP_NS = 50000000,
    BROKEN_SKEW_NS = 40000
};

enum meaning {
    MEANS_COUNT,
    MEANS_PERCENT,
    MEANS_RATE,
    MEANS_TIME,
    MEANS_CLOCKS,
    MEANS_MEAN_MHZ,
    MEANS_BUSY,
    MEANS_TIMESTAMP,
    MEANS_MHZ,
    MEANS_REASON,
    MEANS_MARKER,
    MEANS_BAD,
    MEANS_ONE,
    MEANS_ZERO,
};

static const struct {
    const char *pattern;
    enum meaning meaning;
} meanings[] = {
    {"GpuTime", MEANS_TIME},
    {"Gpu*Clocks*", MEANS_CLOCKS},
    {"AvgGpu*FrequencyMHz", MEANS_MEAN_MHZ},
    {"*FrequencyMHz", MEANS_MHZ},
    {"*_RATE", MEANS_RATE},
    {"XVE_BUSY", MEANS_BUSY},
    {"ResultUncertainty", MEANS_ZERO},
    {"QueryBeginTime", MEANS_TIMESTAMP},
    {"ReportReason", MEANS_REASON},
    {"StreamMarker", MEANS_MARKER},
    {"ReportError", MEANS_BAD},
    {"ReportLost", MEANS_BAD},
    {"ReportsCount", MEANS_ONE},
};

uint32_t report_meaning(const struct catalogue_row *row) {
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (fnmatch(meanings[i].pattern, row->name, 0) == 0)
            return meanings[i].meaning;
    return row->kind == ROW_INFO               ? MEANS_ZERO
           : g_str_equal(row->unit, "percent") ? MEANS_PERCENT
                                               : MEANS_COUNT;
}

struct tiles_header tiles_header(uint32_t first_bytes, uint32_t second_bytes) {
    return (struct tiles_header){TILES_MAGIC,
                                 MAX_TILES,
                                 offsetof(struct tiles_header, offsets),
                                 offsetof(struct tiles_header, sizes),
                                 sizeof(struct tiles_header),
                                 {0, first_bytes},
                                 {first_bytes, second_bytes}};
}

/* PVC's metric clock runs at twice the rate of its timestamps. */
static uint64_t clock_ratio(const struct card *card) {
    return card->product->xe2 ? 1 : 2;
}

uint64_t report_clock_hz(const struct card *card) {
    return card->settings->clock_hz * clock_ratio(card);
}

uint64_t report_ticks(const struct card *card, int64_t time_ns) {
    return clock_ticks(&card->clock, time_ns) * clock_ratio(card);
}

void report_stamp(struct report *report, const struct group *group, int64_t time_ns) {
    const struct card *card = group->device->card;
    int64_t error_ns = card->settings->broken.stream_timestamps ? BROKEN_STAMP_NS
                       : card->settings->broken.clock_skew      ? BROKEN_SKEW_NS
                                                                : 0;
    report->group = group;
    report->ticks = clock_wrap(report_ticks(card, time_ns + error_ns), card->product->metric_clock_bits);
}

void loads_add(GArray *loads, const struct activity *work, int64_t from_ns, int64_t to_ns) {
    size_t index = 0;
    while (index < loads->len && g_array_index(loads, struct load, index).behaviour != work->behaviour)
        index++;
    if (index == loads->len)
        g_array_append_vals(loads, &(struct load){work->behaviour}, 1);
    struct load *load = &g_array_index(loads, struct load, index);
    struct usage usage = usage_of(work, from_ns, to_ns);
    double share = usage.busy_ns / (double)MAX(1, work->end_ns - work->start_ns);
    load->read_bytes += work->read_bytes * share;
    load->write_bytes += work->write_bytes * share;
    usage_add(&load->usage, usage);
}

/* A transfer shows only as memory traffic. */
static double load_sum(const struct metric *metric, const struct load *load, const struct product *product) {
    if (!load->behaviour) {
        struct behaviour traffic = {.read_gbps = load->read_bytes, .write_gbps = load->write_bytes};
        return metric->counter.is_percent
                   ? 0
                   : counter_value(&metric->counter, product, &traffic, &(struct usage){.busy_ns = 1});
    }
    double value = counter_value(&metric->counter, product, machine_behaviour(load->behaviour), &load->usage);
    return metric->meaning == MEANS_PERCENT ? value * load->usage.clocks
           : metric->meaning == MEANS_BUSY  ? 1
                                            : value;
}

void report_add(struct report *report, const GArray *loads, int64_t duration_ns) {
    const struct group *group = report->group;
    const struct card *card = group->device->card;
    struct usage kernels = {0};
    for (size_t i = 0; i < loads->len; i++)
        if (g_array_index(loads, struct load, i).behaviour)
            usage_add(&kernels, g_array_index(loads, struct load, i).usage);
    double idle_ns = MAX(0, (double)duration_ns - kernels.busy_ns);
    double sharing = idle_ns > 0 || kernels.busy_ns == 0 ? 1 : (double)duration_ns / kernels.busy_ns;
    double idle_mhz = machine_clamp_mhz(device_tile(group->device, 0), card->product->idle_mhz);
    double exact_clocks = kernels.clocks * sharing + idle_ns * idle_mhz / 1000, clocks = round(exact_clocks);
    report->time_ns += (double)duration_ns;
    report->clocks += clocks;
    report->mhz = (uint32_t)round(kernels.busy_ns > 0 ? kernels.clocks * 1000 / kernels.busy_ns : idle_mhz);
    for (uint32_t index = 0; index < group->counter_count && loads->len; index++) {
        const struct metric *metric = group->metrics->pdata[index];
        double sum = 0;
        for (size_t i = 0; i < loads->len; i++)
            sum += load_sum(metric, &g_array_index(loads, struct load, i), card->product);
        if (card->settings->broken.bytes && strstr(metric->row->name, "_BYTE_"))
            sum /= 10;
        report->sums[index] += metric->meaning != MEANS_PERCENT ? round(sum)
                               : clocks                         ? sum * sharing * clocks / exact_clocks
                                                                : 0;
    }
}

static double ratio(double numerator, double denominator) {
    return denominator > 0 ? numerator / denominator : 0;
}

static double value_of(const struct metric *metric, uint32_t index, const struct report *report,
                       const struct report *earlier) {
    double sum = index < MAX_COUNTERS ? report->sums[index] - earlier->sums[index] : 0;
    double time_ns = report->time_ns - earlier->time_ns, clocks = report->clocks - earlier->clocks;
    switch (metric->meaning) {
    case MEANS_COUNT:
        return sum;
    case MEANS_PERCENT:
        return ratio(sum, clocks);
    case MEANS_RATE:
        return ratio(sum, time_ns);
    case MEANS_TIME:
        return time_ns;
    case MEANS_CLOCKS:
        return clocks;
    case MEANS_MEAN_MHZ:
        return round(ratio(clocks * 1000, time_ns));
    case MEANS_BUSY:
        return sum > 0;
    case MEANS_MHZ:
        return report->mhz;
    case MEANS_REASON:
        return report->reason;
    case MEANS_MARKER:
        return report->marker;
    case MEANS_BAD:
        return report->is_bad;
    default:
        return metric->meaning == MEANS_ONE;
    }
}

/* A row's QueryBeginTime is that of its later report, so in a stream it is the row's end. */
void report_values(const struct report *report, const struct report *earlier, zet_typed_value_t *values) {
    static const struct report nothing;
    const GPtrArray *metrics = report->group->metrics;
    for (uint32_t i = 0; i < metrics->len; i++) {
        const struct metric *metric = metrics->pdata[i];
        double value = value_of(metric, i, report, earlier ?: &nothing);
        values[i] = (zet_typed_value_t){metric->row->value_type};
        if (metric->meaning == MEANS_TIMESTAMP)
            values[i].value.ui64 =
                (unsigned __int128)report->ticks * 1000000000 / report_clock_hz(report->group->device->card);
        else if (values[i].type == ZET_VALUE_TYPE_FLOAT32)
            values[i].value.fp32 = (float)value;
        else
            values[i].value.ui64 = (uint64_t)MAX(value, 0);
    }
}

json_t *report_describe(const struct report *report) {
    const struct group *group = report->group;
    g_autofree zet_typed_value_t *values = g_new(zet_typed_value_t, group->metrics->len);
    json_t *metrics = json_object();
    report_values(report, NULL, values);
    for (uint32_t i = 0; i < group->counter_count; i++)
        json_object_set_new(metrics, ((struct metric *)group->metrics->pdata[i])->row->name,
                            values[i].type == ZET_VALUE_TYPE_FLOAT32
                                ? json_real(values[i].value.fp32)
                                : json_integer((json_int_t)values[i].value.ui64));
    return metrics;
}
