#include "report/views/diff.h"
#include "report/views/json/json.h"

#include <math.h>

static json_t *json_of_value(double value, const char *unit) {
    bool whole = g_strcmp0(unit, "ns") == 0 && fabs(value) < (double)INT64_MAX;
    return whole ? json_integer(llround(value)) : json_of_real(value);
}

static json_t *json_of_change(const struct change *change, const char *unit) {
    json_t *object =
        json_pack("{s:o,s:o,s:o,s:o,s:o,s:s}", "before", json_of_value(change->before, unit), "after",
                  json_of_value(change->after, unit), "unit", json_of_text(unit), "change_percent",
                  json_of_real(change->percent), "noise_percent", json_of_real(change->noise_percent),
                  "verdict", verdict_names[change->verdict]);
    if (change->trimmed)
        json_object_set_new(object, "trimmed", json_true());
    return object;
}

static json_t *json_of_gated(const struct change *change, const char *unit, double limit_percent) {
    json_t *object = json_of_change(change, unit);
    json_object_set_new(object, "fails", json_boolean(change_fails(change, limit_percent)));
    return object;
}

static json_t *json_of_details(const GArray *details) {
    json_t *object = json_object();
    for (unsigned i = 0; i < details->len; i++) {
        const struct detail *detail = &g_array_index(details, struct detail, i);
        g_autofree char *name = g_utf8_make_valid(detail->name, -1);
        json_object_set_new(object, name, json_of_change(&detail->change, detail->unit));
    }
    return object;
}

static json_t *json_of_pair(const struct launch_stats *before, const struct launch_stats *after) {
    return json_pack("{s:o,s:o}", "before", json_of_count(before ? before->launches : 0), "after",
                     json_of_count(after ? after->launches : 0));
}

static json_t *json_of_kernel(const struct diff *diff, const struct kernel_diff *entry, struct gate gate) {
    const struct analysed_kernel *kernel = entry->kernel;
    json_t *object =
        json_pack("{s:s,s:o,s:o,s:o}", "id", kernel->id, "label", json_of_text(kernel->label), "name",
                  json_of_text(kernel->symbol->name), "symbol", json_of_text(kernel->symbol->mangled));
    json_object_update_new(object, json_of_gated(&entry->change, diff->unit, gate.kernels_percent));
    json_object_update_new(
        object, json_pack("{s:o,s:o,s:o,s:b,s:o,s:o,s:o}", "launches",
                          json_of_pair(entry->before ? &entry->before->stats : NULL,
                                       entry->after ? &entry->after->stats : NULL),
                          "time", json_of_change(&entry->time, "ns"), "clock",
                          json_of_change(&entry->clock_mhz, "MHz"), "clock_explains", entry->clock_explains,
                          "metrics", json_of_details(entry->counters), "stalls",
                          json_of_details(entry->stalls), "properties", json_of_details(entry->properties)));
    return object;
}

static json_t *json_of_transfer(const struct transfer_diff *entry, struct gate gate) {
    json_t *object = json_pack("{s:s,s:b,s:o}", "kind", entry->transfer->kind, "pageable",
                               entry->transfer->pageable, "count",
                               json_of_pair(entry->before ? &entry->before->stats : NULL,
                                            entry->after ? &entry->after->stats : NULL));
    json_object_update_new(object, json_of_gated(&entry->time, "ns", gate.copies_percent));
    return object;
}

static json_t *json_of_run(const struct analysis *analysis) {
    json_t *devices = json_array();
    EACH (struct device, device, analysis->devices) {
        if (device->launches)
            json_array_append_new(devices, json_of_text(device->properties.name));
    }
    return json_pack("{s:o,s:o}", "trace", json_of_text(traces_name(analysis->traces)), "devices", devices);
}

static json_t *json_of_summary(const struct diff *diff, struct gate gate) {
    return json_pack("{s:o,s:b,s:o,s:o,s:o,s:o}", "kernels",
                     json_of_gated(&diff->kernels_total, diff->unit, gate.kernels_percent), "clock_explains",
                     diff->clock_explains, "copies",
                     json_of_gated(&diff->copies_total_ns, "ns", gate.copies_percent), "gpu_busy",
                     json_of_change(&diff->busy_ns, "ns"), "wall", json_of_change(&diff->wall_ns, "ns"),
                     "energy", json_of_change(&diff->energy_j, "J"));
}

json_t *diff_json(const struct diff *diff, struct gate gate) {
    json_t *kernels = json_array(), *transfers = json_array(), *warnings = json_array();
    EACH (struct kernel_diff, entry, diff->kernels) {
        json_array_append_new(kernels, json_of_kernel(diff, entry, gate));
    }
    EACH (struct transfer_diff, entry, diff->transfers) {
        json_array_append_new(transfers, json_of_transfer(entry, gate));
    }
    EACH (char, warning, diff->warnings) {
        json_array_append_new(warnings, json_of_text(warning));
    }
    return json_pack("{s:i,s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o}", "schema", 1, "before",
                     json_of_run(diff->before), "after", json_of_run(diff->after), "metric",
                     json_of_text(diff->metric), "failed", diff_failures(diff, gate) > 0, "summary",
                     json_of_summary(diff, gate), "kernels", kernels, "transfers", transfers, "warnings",
                     warnings);
}
