#include "report/model/steps.h"

uint64_t steps_busy_ns(uint64_t duration_ns, const uint64_t idle_ns[IDLE_CAUSE_COUNT]) {
    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        duration_ns -= cause == IDLE_COPYING ? 0 : MIN(duration_ns, idle_ns[cause]);
    return duration_ns;
}

const char *step_cause_phrase(enum idle_cause cause) {
    static const char *const phrases[IDLE_CAUSE_COUNT] = {
        [IDLE_COPYING] = "in copies",           [IDLE_COMPILING] = "compiling",
        [IDLE_ALLOCATING] = "allocating",       [IDLE_LAUNCHING] = "launching",
        [IDLE_WAITING] = "waking from waits",   [IDLE_OUTSIDE] = "in host code",
        [IDLE_PROFILER] = "waiting for zeprof", [IDLE_MPI] = "in MPI"};
    return phrases[cause] ? phrases[cause] : idle_cause_names[cause];
}

void steps_free(struct steps *steps) {
    histogram_clear(&steps->durations);
    trend_clear(&steps->trend);
    g_array_unref(steps->kernels);
    g_free(steps->slowest.why);
    g_free(steps);
}
