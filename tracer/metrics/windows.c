#include "tracer/metrics/windows.h"

#include "tracer/base/chance.h"
#include "tracer/metrics/plan.h"

#define MS INT64_C(1000000)

/* Windows may take a twentieth of the time, and this much in advance. The debt is capped: one long kernel
 * must not keep all later ones from their counters. */
#define CREDIT_MAX_NS (400 * MS)
#define DEBT_MAX_NS (100 * MS)
#define CREDIT_DIVISOR 20
#define HAND_OVER_NS (10 * MS)

/* After a window the streamer has the counters for about twice as long, within these limits. */
#define REST_FACTOR 2
#define REST_MIN_NS (20 * MS)
#define REST_MAX_NS (500 * MS)

/* A program may submit the launches of a long step all at once, and be done before the window opens. */
#define PATIENCE_MIN_NS (20 * MS)
#define PATIENCE_MAX_NS (320 * MS)

#define FIRST_TURN_NS (125 * MS)
#define TURN_MAX_NS (1000 * MS)

void windows_init(struct windows *windows, uint64_t now_ns) {
    windows->group = WINDOWS_NONE;
    windows->last_group = WINDOWS_NONE;
    windows->has_rested = true;
    windows->credit_ns = CREDIT_MAX_NS;
    windows->accounted_ns = now_ns;
    windows->patience_ns = PATIENCE_MIN_NS;
    windows->turn_interval_ns = FIRST_TURN_NS;
    windows->turn_ns = now_ns + FIRST_TURN_NS;
}

int windows_choose(const struct windows *windows, const struct window_candidate *candidate) {
    const int open = windows->group;
    if (open == WINDOWS_NONE || !(candidate->groups >> open & 1)) {
        if (open != WINDOWS_NONE && !candidate->idle)
            return WINDOWS_NONE;
        return candidate->missing ? plan_next_group(candidate->missing, 0)
                                  : plan_next_group(candidate->groups, (unsigned)(windows->last_group + 1));
    }
    const uint32_t others = ~(1u << open);
    if (candidate->missing & ~others)
        return open;
    if (candidate->idle && (candidate->missing & others) && windows->credit_ns > 0)
        return plan_next_group(candidate->missing & others, 0);
    if (candidate->idle && (candidate->groups & others) && windows->turn_due)
        return plan_next_group(candidate->groups, (unsigned)open + 1);
    return windows->draining ? WINDOWS_NONE : open;
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static void charge(struct windows *windows, int64_t cost_ns) {
    windows->credit_ns = clamp(windows->credit_ns - cost_ns, -DEBT_MAX_NS, CREDIT_MAX_NS);
}

static void account(struct windows *windows, uint64_t now_ns) {
    const int64_t passed_ns = (int64_t)(now_ns - windows->accounted_ns);
    const bool costs = windows->group != WINDOWS_NONE && !windows->permanent;
    windows->accounted_ns = now_ns;
    charge(windows, (costs ? passed_ns : 0) - passed_ns / CREDIT_DIVISOR);
}

static void finish_turn(struct windows *windows, uint64_t now_ns) {
    if (!windows->turn_due)
        return;
    windows->turn_due = false;
    windows->draining = false;
    windows->turn_interval_ns = (uint64_t)clamp((int64_t)windows->turn_interval_ns * 2, 0, TURN_MAX_NS);
    windows->turn_ns = now_ns + windows->turn_interval_ns;
}

static void rest(struct windows *windows, int64_t length_ns, uint64_t now_ns) {
    windows->has_rested = false;
    windows->rested_ns = now_ns + chance_around((uint64_t)clamp(length_ns, REST_MIN_NS, REST_MAX_NS));
}

void windows_switch(struct windows *windows, int group, bool was_used, uint64_t now_ns) {
    account(windows, now_ns);
    if (windows->group != WINDOWS_NONE && !was_used)
        windows->patience_ns = (uint64_t)clamp((int64_t)windows->patience_ns * 4, 0, PATIENCE_MAX_NS);
    windows->group = group;
    if (group == WINDOWS_NONE) {
        rest(windows, (int64_t)(now_ns - windows->opened_ns) * REST_FACTOR, now_ns);
        return;
    }
    windows->last_group = group;
    windows->opened_ns = now_ns;
    charge(windows, HAND_OVER_NS);
    finish_turn(windows, now_ns);
}

void windows_refused(struct windows *windows, uint64_t now_ns) {
    charge(windows, HAND_OVER_NS);
    rest(windows, 0, now_ns);
    finish_turn(windows, now_ns);
}

void windows_tick(struct windows *windows, const struct window_conditions *conditions, uint64_t now_ns) {
    account(windows, now_ns);
    windows->permanent = conditions->permanent;
    windows->has_rested = now_ns >= windows->rested_ns;

    const bool takes_turns = conditions->permanent && conditions->several_groups;
    if (takes_turns && now_ns >= windows->turn_ns)
        windows->turn_due = true;
    /* A program that always has work in flight never leaves a moment for the next group. */
    windows->draining = takes_turns && !conditions->pinned && now_ns >= windows->turn_ns + TURN_MAX_NS;
}
