/* For the files that build the report's JSON. Functions that return a value give a new reference. */
#pragma once

#include "report/model/exact.h"
#include "report/views/json/json.h"

static inline void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, key, value);
}

static inline void put_text(json_t *object, const char *key, const char *text) {
    put(object, key, json_of_text(text));
}

static inline void put_count(json_t *object, const char *key, uint64_t count) {
    put(object, key, json_of_count(count));
}

static inline void put_real(json_t *object, const char *key, double value) {
    put(object, key, json_of_real(value));
}

/* A time that was calculated, as whole nanoseconds. */
static inline void put_ns(json_t *object, const char *key, double time_ns) {
    put_count(object, key, isnan(time_ns) ? TRACE_UNKNOWN : count_from(time_ns));
}

static inline void put_if(json_t *object, const char *key, bool is_known, uint64_t count) {
    put_count(object, key, is_known ? count : TRACE_UNKNOWN);
}

/* Appends a new object to `array`, and returns it borrowed. */
static inline json_t *add_object(json_t *array) {
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

/* A list that may be too long to have in memory at once. */
struct json_list {
    unsigned length;
    json_t *(*item)(const struct analysis *analysis, unsigned index);
};
struct json_list json_list_of_kernels(const struct analysis *analysis);
struct json_list json_list_of_rows(const struct analysis *analysis);

/* A `top` of 0 keeps all. */
static inline unsigned json_list_length(struct json_list list, unsigned top) {
    return top ? MIN(top, list.length) : list.length;
}
json_t *json_of_list(const struct analysis *analysis, struct json_list list, unsigned top);

json_t *json_of_steps(const struct steps *steps);
json_t *json_of_step_row(const struct analysis *analysis, unsigned index);
json_t *json_of_transfers(const struct analysis *analysis);
json_t *json_of_spread(const struct rank_spread *spread, bool is_time);
json_t *json_of_throttle_reasons(uint64_t reasons);
void put_percentiles(json_t *object, const struct histogram *durations);

/* idle_sites.c */
json_t *json_of_idle_site(const struct analysis *analysis, unsigned index);
json_t *json_of_longest_gaps(const struct analysis *analysis);
