#include "report/views/diff.h"
#include "report/model/steps.h"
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
    if (change->reweighted)
        json_object_set_new(object, "reweighted", json_true());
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

static json_t *json_of_pair(const uint64_t counts[SIDE_COUNT]) {
    return json_pack("{s:o,s:o}", "before", json_of_count(counts[BEFORE]), "after",
                     json_of_count(counts[AFTER]));
}

static json_t *json_of_names(const struct analysed_kernel *kernel) {
    return json_pack("{s:s,s:o,s:o,s:o,s:o}", "id", kernel->id, "label", json_of_text(kernel->label), "name",
                     json_of_text(kernel->symbol->name), "symbol", json_of_text(kernel->symbol->mangled),
                     "place", json_of_place(&kernel->place));
}

static json_t *json_of_kernel(const struct diff *diff, const struct kernel_diff *entry,
                              const struct gate *gate) {
    json_t *object = json_of_names(entry->kernel);
    json_object_update_new(object, json_of_gated(&entry->change, diff->unit, gate->limits.kernels_percent));
    json_object_update_new(
        object, json_pack("{s:o,s:o,s:o,s:b,s:o,s:o,s:o}", "launches", json_of_pair(entry->launches), "time",
                          json_of_change(&entry->time, "ns"), "clock",
                          json_of_change(&entry->clock_mhz, "MHz"), "clock_explains", entry->clock_explains,
                          "metrics", json_of_details(entry->counters), "stalls",
                          json_of_details(entry->stalls), "properties", json_of_details(entry->properties)));
    json_object_set_new(object, "code", json_of_details(entry->code));
    json_object_update_new(
        object, json_pack("{s:s?,s:o,s:{s:o,s:o}}", "paired_by",
                          entry->group ? "unsure" : pairing_basis_names[entry->paired_by], "was",
                          entry->paired_by > PAIRED_BY_NAME ? json_of_names(entry->before) : json_null(),
                          "total_ns", "before", json_of_value(entry->total_ns[BEFORE], "ns"), "after",
                          json_of_value(entry->total_ns[AFTER], "ns")));
    return object;
}

static json_t *json_of_group(const struct diff *diff, const struct unsure_group *group,
                             const struct gate *gate) {
    json_t *ids[SIDE_COUNT] = {json_array(), json_array()};
    EACH (const struct kernel_diff, entry, group->members)
        json_array_append_new(ids[entry->after ? AFTER : BEFORE], json_string(entry->kernel->id));
    json_t *object = json_pack("{s:o,s:{s:o,s:o},s:o}", "label", json_of_text(group->label), "ids", "before",
                               ids[BEFORE], "after", ids[AFTER], "launches", json_of_pair(group->launches));
    json_object_update_new(object, json_of_gated(&group->total, diff->unit, gate->limits.kernels_percent));
    return object;
}

static json_t *json_of_sentences(const GPtrArray *sentences) {
    json_t *array = json_array();
    EACH (const char, sentence, sentences)
        json_array_append_new(array, json_of_text(sentence));
    return array;
}

static json_t *json_of_transfer(const struct transfer_diff *entry, const struct gate *gate) {
    json_t *object = json_pack("{s:s,s:b,s:o}", "kind", entry->transfer->kind, "pageable",
                               entry->transfer->pageable, "count", json_of_pair(entry->launches));
    json_object_update_new(object, json_of_gated(&entry->time, "ns", gate->limits.copies_percent));
    return object;
}

static json_t *json_of_run(const struct passes *run) {
    const struct analysis *analysis = run->whole;
    json_t *devices = json_array();
    EACH (struct device, device, analysis->devices) {
        if (device->launches)
            json_array_append_new(devices, json_of_text(device->properties.name));
    }
    return json_pack("{s:o,s:o,s:o}", "trace", json_of_text(traces_name(analysis->traces)), "devices",
                     devices, "passes", json_of_count(run->count));
}

static json_t *json_of_step_time(const struct diff *diff, const struct gate *gate) {
    const struct steps *before = diff->steps.of[BEFORE], *after = diff->steps.of[AFTER];
    json_t *object = json_of_gated(&diff->steps.time, "ns", gate->limits.steps_percent);
    json_object_set_new(object, "count",
                        json_of_pair((uint64_t[]){before ? before->count : 0, after ? after->count : 0}));
    json_object_set_new(
        object, "launches",
        json_of_pair((uint64_t[]){before ? before->launches : 0, after ? after->launches : 0}));
    return object;
}

static json_t *json_of_summary(const struct diff *diff, const struct gate *gate) {
    return json_pack("{s:o,s:b,s:o,s:o,s:o,s:o,s:o}", "kernels",
                     json_of_gated(&diff->kernels_total, diff->unit, gate->limits.kernels_percent),
                     "clock_explains", diff->clock_explains, "copies",
                     json_of_gated(&diff->copies_total_ns, "ns", gate->limits.copies_percent), "gpu_busy",
                     json_of_change(&diff->busy_ns, "ns"), "wall", json_of_change(&diff->wall_ns, "ns"),
                     "energy", json_of_change(&diff->energy_j, "J"), "steps", json_of_step_time(diff, gate));
}

json_t *diff_json(const struct diff *diff, const struct gate *gate) {
    json_t *kernels = json_array(), *transfers = json_array(), *unsure = json_array();
    EACH (struct kernel_diff, entry, diff->kernels) {
        json_array_append_new(kernels, json_of_kernel(diff, entry, gate));
    }
    EACH (struct transfer_diff, entry, diff->transfers) {
        json_array_append_new(transfers, json_of_transfer(entry, gate));
    }
    EACH (const struct unsure_group, group, diff->unsure) {
        json_array_append_new(unsure, json_of_group(diff, group, gate));
    }
    return json_pack("{s:i,s:o,s:o,s:o,s:b,s:s?,s:o,s:o,s:o,s:o,s:o,s:o}", "schema", 1, "before",
                     json_of_run(diff->runs[BEFORE]), "after", json_of_run(diff->runs[AFTER]), "metric",
                     json_of_text(diff->metric), "failed", gate->outcome >= GATE_FAILED, "gate",
                     gate_outcome_names[gate->outcome], "lacking", json_of_sentences(gate->lacking),
                     "summary", json_of_summary(diff, gate), "kernels", kernels, "unsure", unsure,
                     "transfers", transfers, "warnings", json_of_sentences(diff->warnings));
}
