#include "report/model/idle_sites.h"
#include "report/views/json/parts.h"

static void put_site(json_t *object, const struct idle_site *site, bool has_cause) {
    put_text(object, "cause", has_cause ? idle_cause_names[site->cause] : NULL);
    put_text(object, "call", site->call);
    put(object, "place", json_of_place(&site->place));
    put(object, "until", json_of_place(&site->until));
}

json_t *json_of_idle_site(const struct analysis *analysis, unsigned index) {
    const struct idle_site *site = analysis->idle_sites->pdata[index];
    json_t *object = json_object();
    put_site(object, site, true);
    put_count(object, "count", site->sums[SITE_GAPS]);
    put_count(object, "idle_ns", site->sums[SITE_IDLE_NS]);
    put_if(object, "asleep_ns", analysis->features & TRACE_FEATURE_SITES, site->sums[SITE_ASLEEP_NS]);
    return object;
}

json_t *json_of_longest_gaps(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct long_gap, gap, analysis->longest_gaps) {
        json_t *object = add_object(array);
        put(object, "start_ns", json_integer(gap->start_ns));
        put_count(object, "duration_ns", gap->duration_ns);
        put_text(object, "host", gap->host);
        put_if(object, "pid", gap->pid, gap->pid);
        put_count(object, "rank", gap->rank);
        put_site(object, &gap->site, gap->has_cause);
        put(object, "asleep", json_boolean(gap->site.sums[SITE_ASLEEP_NS] > 0));
    }
    return array;
}
