#include "report/common/units.h"
#include "report/model/idle_causes.h"
#include "report/model/steps.h"
#include "report/views/json/parts.h"

#include <inttypes.h>

#define SCHEMA_VERSION 1
#define TIMELINE_STEPS 64

static void put_usage(json_t *object, const struct usage *usage) {
    static const char *const host_keys[ACTIVITY_COUNT] = {
        [TRACE_ACTIVITY_COMPILING] = "compile_ns",   [TRACE_ACTIVITY_WAITING] = "wait_ns",
        [TRACE_ACTIVITY_ALLOCATING] = "allocate_ns", [TRACE_ACTIVITY_LAUNCHING] = "launch_ns",
        [TRACE_ACTIVITY_PROFILER] = "profiler_ns",   [TRACE_ACTIVITY_MPI] = "mpi_ns"};
    put_count(object, "wall_ns", usage->wall_ns);
    put_if(object, "gpu_busy_ns", (usage->busy_ns || usage->span_ns) && !usage->busy_unknown, usage->busy_ns);
    put_if(object, "gpu_span_ns", usage->span_ns, usage->span_ns);
    put(object, "estimated", json_boolean(usage->estimated));
    put(object, "filtered", json_boolean(usage->filtered));
    put_count(object, "launches", usage->launches);
    put_if(object, "kernel_ns", usage->kernel_ns, usage->kernel_ns);
    put_if(object, "transfer_ns", usage->transfer_ns, usage->transfer_ns);
    put_count(object, "paused_ns", usage->paused_ns);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        put_count(object, host_keys[activity], usage->host_ns[activity]);
    bool knows_gaps = usage_knows_gaps(usage);
    put_if(object, "longest_gap_ns", knows_gaps, usage->longest_gap_ns);
    put(object, "idle_ns", knows_gaps ? json_object() : json_null());
    for (int cause = 0; knows_gaps && cause < IDLE_CAUSE_COUNT; cause++)
        put_if(json_object_get(object, "idle_ns"), idle_cause_names[cause],
               cause == IDLE_COPYING || usage_knows_causes(usage), usage->idle_ns[cause]);
}

static json_t *json_of_summary(const struct analysis *analysis) {
    json_t *object = json_object();
    put_usage(object, &analysis->summary);
    put_real(object, "energy_j", analysis->energy_j);
    put_real(object, "power_w", analysis->power_w);
    return object;
}

static json_t *json_of_processes(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct process, process, analysis->processes) {
        json_t *object = add_object(array);
        put_if(object, "pid", process->pid, process->pid);
        put_text(object, "host", process->host);
        put_count(object, "rank", process->rank);
        put_text(object, "command", process->command);
        put(object, "finished", json_boolean(process->finished));
        put_count(object, "signal", process->signal);
        put_text(object, "file", process->file);
        put_count(object, "pass", process->pass);
        put(object, "imported", json_boolean(process->origin == TRACE_ORIGIN_IMPORTED));
        put_usage(object, &process->usage);
    }
    return array;
}

static json_t *json_of_devices(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct device, device, analysis->devices) {
        const struct trace_device *it = &device->properties;
        const struct {
            const char *key;
            uint64_t value;
        } known_unless_zero[] = {{"tiles", it->tile_count},
                                 {"xe_cores", it->xe_cores},
                                 {"xves", it->xe_cores * it->xves_per_core},
                                 {"threads_per_xve", it->threads_per_xve},
                                 {"max_clock_mhz", it->max_clock_mhz},
                                 {"memory_bytes", it->memory_bytes},
                                 {"timer_hz", it->timer_hz},
                                 {"busy_ns", analysis->summary.busy_unknown ? 0 : device->busy_ns},
                                 {"span_ns", device->span_ns}};
        json_t *object = add_object(array);
        put_text(object, "name", it->name);
        put_text(object, "uuid", device->uuid);
        put_text(object, "host", device->host);
        put_text(object, "parent", device->parent_uuid);
        put_count(object, "tile", it->tile);
        put_text(object, "pci_address", *it->pci_address ? it->pci_address : NULL);
        put_text(object, "driver_version", *it->driver_version ? it->driver_version : NULL);
        put_count(object, "commands", device->launches);
        for (size_t i = 0; i < G_N_ELEMENTS(known_unless_zero); i++)
            put_if(object, known_unless_zero[i].key, known_unless_zero[i].value, known_unless_zero[i].value);
    }
    return array;
}

static json_t *json_of_ranks(const GArray *ranks) {
    json_t *array = json_array();
    for (unsigned i = 0; i < ranks->len; i++)
        json_array_append_new(array, json_of_count(g_array_index(ranks, uint64_t, i)));
    return array;
}

static json_t *json_of_job(const struct job *job) {
    json_t *object = json_object();
    put_count(object, "ranks", job->count);
    put_if(object, "slowest_rank", job->busy_ns.max_stands_out, job->busy_ns.max_rank);
    put(object, "gpu_busy_ns", json_of_spread(&job->busy_ns, true));
    put(object, "gpu_busy_percent", json_of_spread(&job->busy_percent, false));
    put(object, "wait_ns", json_of_spread(&job->wait_ns, true));
    put(object, "wall_ns", json_of_spread(&job->wall_ns, true));
    put(object, "missing", json_of_ranks(job->missing));
    put(object, "empty", json_of_ranks(job->empty));
    put(object, "killed", json_of_ranks(job->killed));
    return object;
}

static json_t *json_of_ranges(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct analysed_range, range, analysis->single_ranges) {
        json_t *object = add_object(array);
        put_text(object, "name", range->path->name);
        put_text(object, "path", range->path->path);
        put_count(object, "depth", range->path->depth);
        put_count(object, "count", range->count);
        put_if(object, "host_ns", range->count, range->host_ns);
        put_if(object, "host_self_ns", range->count, range->host_self_ns);
        if (range->durations.count > 1)
            put_percentiles(object, &range->durations);
        put_count(object, "gpu_ns", range->gpu_ns);
        put_count(object, "gpu_self_ns", range->gpu_self_ns);
    }
    return array;
}

static json_t *json_of_trend(const struct analysis *analysis, const struct trend *source) {
    static const char *const keys[TREND_SERIES_COUNT] = {"busy_percent", "active_percent", "stall_percent",
                                                         "occupancy_percent", "memory_gbps"};
    json_t *trend = json_object();
    for (enum trend_series series = 0; series < TREND_SERIES_COUNT; series++) {
        double values[TIMELINE_STEPS];
        uint64_t length_ns = source ? trend_sample(source, series, values, TIMELINE_STEPS)
                                    : analysis_trend(analysis, series, values, TIMELINE_STEPS);
        if (!length_ns)
            continue;
        put_count(trend, "length_ns", length_ns);
        put(trend, keys[series], json_array());
        for (int step = 0; step < TIMELINE_STEPS; step++)
            json_array_append_new(json_object_get(trend, keys[series]),
                                  json_of_real(round(values[step] * 100) / 100));
    }
    return trend;
}

static json_t *json_of_timeline(const struct analysis *analysis) {
    json_t *object = json_object();
    put_count(object, "samples", analysis->timeline.samples);
    put_count(object, "covered_ns", analysis->timeline.covered_ns);
    put_if(object, "span_ns", analysis->timeline.span_ns, analysis->timeline.span_ns);
    put(object, "trend", json_of_trend(analysis, NULL));
    if (steps_lead_report(analysis))
        put(object, "steady_trend", json_of_trend(analysis, &analysis->steps->trend));
    return object;
}

static json_t *json_of_api(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct api_function, function, analysis->api) {
        json_t *object = add_object(array), *errors = json_object();
        put_text(object, "name", function->name);
        put_count(object, "count", function->count);
        put_count(object, "total_ns", function->total_ns);
        put_if(object, "min_ns", function->durations.count, function->durations.min_ns);
        put_if(object, "max_ns", function->durations.count, function->durations.max_ns);
        put_percentiles(object, &function->durations);
        for (unsigned i = 0; i < function->errors->len; i++) {
            const struct api_error *error = &g_array_index(function->errors, struct api_error, i);
            put_count(errors, format_result(error->result).text, error->count);
        }
        put(object, "errors", errors);
    }
    return array;
}

static json_t *json_of_memory(const struct analysis *analysis) {
    json_t *memory = json_object(), *kinds = json_array();
    EACH (const struct memory_use, use, analysis->memory) {
        json_t *object = use->kind ? add_object(kinds) : memory;
        if (use->kind)
            put_text(object, "kind", memory_kind_name(use->kind));
        put_count(object, "allocations", use->allocations);
        put_count(object, "allocated_bytes", use->allocated_bytes);
        put_count(object, "peak_bytes", use->peak_bytes);
        put_count(object, "unfreed_allocations", use->live_allocations);
        put_count(object, "unfreed_bytes", use->live_bytes);
    }
    if (analysis->memory->len)
        json_object_set(memory, "kinds", kinds);
    json_decref(kinds);
    return memory;
}

static json_t *json_of_telemetry(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct sensor_series, series, analysis->telemetry) {
        json_t *object = add_object(array);
        put_text(object, "host", series->host);
        put_text(object, "device", series->device_uuid);
        put_text(object, "name", series->name);
        put_text(object, "unit", series->unit);
        put_count(object, "samples", series->samples);
        put_count(object, "covered_ns", series->covered_ns);
        if (series->cumulative) {
            put_real(object, "total", series->total);
        } else if (g_str_equal(series->name, TRACE_SENSOR_THROTTLE)) {
            put_count(object, "throttled_ns", series->throttled_ns);
            put(object, "reasons", json_of_throttle_reasons(series->throttle_reasons));
        } else {
            put_real(object, "min", series->min);
            put_real(object, "mean", series->mean);
            put_real(object, "max", series->max);
        }
    }
    return array;
}

static json_t *json_of_losses(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct loss, loss, analysis->losses) {
        json_t *object = add_object(array);
        put_text(object, "what", loss->what);
        put_count(object, "count", loss->count);
        put_text(object, "why", loss->why);
    }
    return array;
}

static json_t *json_of_texts(const GPtrArray *texts) {
    json_t *array = json_array();
    EACH (const char, text, texts)
        json_array_append_new(array, json_of_text(text));
    return array;
}

json_t *report_json_outline(const struct analysis *analysis, unsigned top) {
    json_t *report = json_object();
    put_count(report, "schema", SCHEMA_VERSION);
    put(report, "summary", json_of_summary(analysis));
    put(report, "findings", json_of_findings(analysis->findings));
    put(report, "ranked_findings", json_of_findings(analysis->ranked_findings));
    put(report, "steps", json_of_steps(analysis->steps));
    put(report, "processes", json_of_processes(analysis));
    if (analysis->job.count)
        put(report, "job", json_of_job(&analysis->job));
    put(report, "devices", json_of_devices(analysis));
    put(report, "kernels", json_array());
    if (analysis->by != BY_KERNEL) {
        put_text(report, "by", grouping_names[analysis->by]);
        put(report, "rows", json_array());
    }
    put(report, "idle_sites",
        json_of_list(analysis, (struct json_list){analysis->idle_sites->len, json_of_idle_site},
                     analysis->by == BY_SITE ? top : 0));
    put(report, "longest_gaps", json_of_longest_gaps(analysis));
    put(report, "transfers", json_of_transfers(analysis));
    put(report, "ranges", json_of_ranges(analysis));
    put(report, "timeline", json_of_timeline(analysis));
    if (analysis->stall_reasons)
        put(report, "stall_samples",
            json_pack("{so so so}", "mixed", json_of_count(analysis->mixed_stalls), "unattributed",
                      json_of_count(stall_counts_total(&analysis->unattributed)), "ambiguous",
                      json_of_count(stall_counts_total(&analysis->ambiguous))));
    put(report, "api", json_of_api(analysis));
    put(report, "memory", json_of_memory(analysis));
    put(report, "telemetry", json_of_telemetry(analysis));
    put(report, "losses", json_of_losses(analysis));
    put(report, "warnings", json_of_texts(analysis->warnings));
    put(report, "notes", json_of_texts(analysis->notes));
    return report;
}

json_t *report_json(const struct analysis *analysis, unsigned top) {
    json_t *report = report_json_outline(analysis, top);
    put(report, "kernels", json_of_list(analysis, json_list_of_kernels(analysis), top));
    if (analysis->by != BY_KERNEL)
        put(report, "rows", json_of_list(analysis, json_list_of_rows(analysis), top));
    return report;
}
