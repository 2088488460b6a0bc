/* The last resort for a kernel that stalls much: no one reason is large enough for a rule of its own. */
#include "report/diagnosis/checks.h"
#include "report/diagnosis/gains.h"

#include <math.h>

#define STALLED_PERCENT 40
/* XVEs that are often idle stall in fewer cycles, and then their waiting decides. */
#define SOME_STALLED_PERCENT 25
#define WAITING_PERCENT 50
#define NAMED_REASON_PERCENT 5

#define REASON(name) (1u << STALL_##name)

static const struct stall_kind {
    const char *resource, *awaited;
    unsigned reasons;
} stall_kinds[] = {
    {"memory", "memory", REASON(SBID) | REASON(SEND)},
    {"arithmetic", "their own arithmetic", REASON(DIST)},
    {"branches", "branches", REASON(CONTROL)},
    {"barriers", "barriers", REASON(SYNC)},
    {"instruction cache", "instructions", REASON(FETCH)},
    {"XVE", "other things", REASON(OTHER) | REASON(PS_DEPENDENCY)},
};

static double percent_of(const struct facts *facts, const struct stall_kind *kind) {
    double percent = 0;
    for (unsigned reason = 0; reason < STALL_REASON_COUNT; reason++)
        percent += kind->reasons >> reason & 1 ? fmax(facts->reason_percent[reason], 0) : 0;
    return fmin(percent, 100);
}

/* Without reasons, that is the last kind. */
static const struct stall_kind *leading_kind(const struct facts *facts) {
    const struct stall_kind *leader = &stall_kinds[G_N_ELEMENTS(stall_kinds) - 1];
    for (size_t i = 0; i < G_N_ELEMENTS(stall_kinds); i++)
        leader = percent_of(facts, &stall_kinds[i]) > percent_of(facts, leader) ? &stall_kinds[i] : leader;
    return leader;
}

static bool stalls_much(const struct facts *facts) {
    return facts->stall_percent >= STALLED_PERCENT ||
           (facts->waiting_percent >= WAITING_PERCENT && !(facts->stall_percent < SOME_STALLED_PERCENT));
}

bool check_any_stalls(const struct facts *facts, struct check_result *verdict) {
    const struct stall_kind *leader = leading_kind(facts);
    if (!stalls_much(facts) || !g_str_equal(leader->resource, verdict->resource))
        return false;
    say_waiting(facts, verdict);
    if (percent_of(facts, leader) < NAMED_REASON_PERCENT)
        return true;
    g_autoptr(GString) others = g_string_new(NULL);
    for (const struct stall_kind *kind = stall_kinds; kind < stall_kinds + G_N_ELEMENTS(stall_kinds); kind++)
        if (kind != leader && percent_of(facts, kind) >= NAMED_REASON_PERCENT)
            g_string_append_printf(others, ", for %s in %.0f%%", kind->awaited, percent_of(facts, kind));
    verdict_say(verdict, "Threads wait for %s in %.0f%% of %s%s.", leader->awaited, percent_of(facts, leader),
                facts->reason_basis, others->str);
    return true;
}

double gain_of_any_stalls(const struct facts *facts, const char *resource) {
    double percent = facts->inputs & INPUT_REASONS ? percent_of(facts, leading_kind(facts)) : NAN;
    return fmin(percent, facts->waiting_percent) / 100;
}
