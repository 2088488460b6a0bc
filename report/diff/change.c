#include "report/diff/change.h"

#include <math.h>

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_UNCHANGED] = "unchanged", [VERDICT_WORSE] = "worse",     [VERDICT_BETTER] = "better",
    [VERDICT_ADDED] = "added",         [VERDICT_REMOVED] = "removed", [VERDICT_UNMEASURED] = "unmeasured",
    [VERDICT_UNJUDGED] = "unjudged",
};

struct change change_judge(double before, double after, double noise, bool rise_is_good) {
    struct change change = {before, after, NAN, NAN, VERDICT_UNMEASURED};
    if (isnan(before) || isnan(after))
        return change;
    change.percent = after == before ? 0 : 100 * (after - before) / fabs(before);
    change.noise_percent = 100 * noise / fabs(before);
    if (isnan(noise))
        change.verdict = VERDICT_UNJUDGED;
    else if (fabs(after - before) <= noise)
        change.verdict = VERDICT_UNCHANGED;
    else
        change.verdict = (after > before) == rise_is_good ? VERDICT_BETTER : VERDICT_WORSE;
    return change;
}

bool change_fails(const struct change *change, double limit_percent) {
    return change->verdict == VERDICT_WORSE && fabs(change->percent) > limit_percent;
}

void change_mark_presence(struct change *change, bool in_before, bool in_after) {
    if (in_before != in_after)
        change->verdict = in_after ? VERDICT_ADDED : VERDICT_REMOVED;
}
