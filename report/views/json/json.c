/* The JSON values that several views share. */
#include "report/views/json/json.h"

#include <math.h>

json_t *json_of_text(const char *text) {
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *json_of_count(uint64_t count) {
    return count > INT64_MAX ? json_null() : json_integer((json_int_t)count);
}

json_t *json_of_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_of_place(const struct place *place) {
    if (!place_is_known(place))
        return json_null();
    g_autofree char *function = place_function(place);
    return json_pack("{so so so}", "file", json_of_text(place->file), "line",
                     json_of_count(place->line ? place->line : TRACE_UNKNOWN), "function",
                     json_of_text(function));
}

json_t *json_of_findings(const GPtrArray *findings) {
    json_t *array = json_array();
    EACH (const struct finding, finding, findings)
        json_array_append_new(
            array,
            json_pack("{ss so ss so so so so so so}", "rule", finding->rule, "resource",
                      json_of_text(finding->resource), "confidence", finding->certain ? "certain" : "likely",
                      "evidence", json_of_text(finding->evidence), "advice", json_of_text(finding->advice),
                      "kernel", json_of_text(finding->kernel ? finding->kernel->id : NULL), "place",
                      json_of_place(&finding->place), "gain_ns", json_of_count(finding->gain_ns), "count",
                      json_of_count(finding->count)));
    return array;
}

json_t *json_of_stalls(const struct analysis *analysis, const struct stall_counts *counts) {
    json_t *object = json_object();
    for (int reason = 0; reason < STALL_REASON_COUNT; reason++)
        if (analysis->stall_reasons & 1u << reason)
            json_object_set_new_nocheck(object, stall_reason_names[reason],
                                        json_of_count(counts->of[reason]));
    return object;
}

void json_print(FILE *out, json_t *value) {
    json_dumpf(value, out, JSON_PRINT_FLAGS);
    fputc('\n', out);
    json_decref(value);
}
