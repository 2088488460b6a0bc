#include "report/model/idle_sites.h"

char *idle_site_where(const struct idle_site *site) {
    g_autofree char *place = place_text(&site->place), *until = place_text(&site->until);
    if (site->cause != IDLE_OUTSIDE || (!place && !until))
        return g_steal_pointer(&place);
    return place && until ? g_strconcat(place, " to ", until, NULL)
                          : g_strconcat(place ? "after " : "before ", place ? place : until, NULL);
}

const char *idle_site_activity(const struct idle_site *site) {
    static const char *const phrases[IDLE_CAUSE_COUNT] = {[IDLE_COPYING] = "copying",
                                                          [IDLE_COMPILING] = "compiling",
                                                          [IDLE_ALLOCATING] = "allocating",
                                                          [IDLE_LAUNCHING] = "launching",
                                                          [IDLE_WAITING] = "waking from a wait",
                                                          [IDLE_OUTSIDE] = "host code",
                                                          [IDLE_PROFILER] = "waiting for zeprof",
                                                          [IDLE_BETWEEN_PROCESSES] = "between processes",
                                                          [IDLE_MPI] = "in MPI"};
    bool is_asleep = site->cause == IDLE_OUTSIDE && site->sums[SITE_ASLEEP_NS] > site->sums[SITE_IDLE_NS] / 2;
    return is_asleep ? "asleep" : phrases[site->cause];
}

uint64_t idle_sites_asleep_ns(const struct analysis *analysis) {
    uint64_t asleep_ns = 0;
    EACH (const struct idle_site, site, analysis->idle_sites)
        asleep_ns += site->sums[SITE_ASLEEP_NS];
    return asleep_ns;
}
