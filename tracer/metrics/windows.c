#include "tracer/metrics/windows.h"

#include "tracer/metrics/plan.h"

#define MS 1000000

/* A young window takes this many launches of each shape. */
#define LAUNCHES_PER_SHAPE 4u
#define YOUTH_NS (50 * MS)

/* Windows for kernels without counters may take a twentieth of the time, and this much in advance. The debt
 * is capped: one long kernel must not keep all later ones from their counters. */
#define CREDIT_MAX_NS (400 * MS)
#define DEBT_MAX_NS (100 * MS)
#define CREDIT_DIVISOR 20
#define HAND_OVER_PRICE_NS (10 * MS)

/* First launches are warm-up, so all kernels are looked at again, ever more rarely, and for no more than a
 * fortieth of the time. Where no streamer competes, groups take turns more often. */
#define FIRST_TURN_NS (125 * MS)
#define TURN_MAX_NS (UINT64_C(60000) * MS)
#define PERMANENT_TURN_MAX_NS (UINT64_C(1000) * MS)
#define TURN_FACTOR 40

void windows_init(struct windows *windows, uint64_t now_ns) {
    windows->group = WINDOWS_NONE;
    windows->last_group = WINDOWS_NONE;
    windows->affordable = true;
    windows->credit_ns = CREDIT_MAX_NS;
    windows->accounted_ns = now_ns;
    windows->turn_interval_ns = FIRST_TURN_NS;
    windows->turn_ns = now_ns + FIRST_TURN_NS;
}

/* A quota is a shape, a window and a count in one word. A race or a collision only queries a launch more. */
static bool take_quota(struct windows *windows, uint32_t shape) {
    _Atomic uint64_t *quota = &windows->quotas[shape % WINDOWS_QUOTAS];
    const uint64_t unused = (uint64_t)shape << 32 | (uint32_t)(windows->serial << 8), old = *quota;
    const uint64_t taken = (old & ~UINT64_C(0xff)) == unused ? old & 0xff : 0;
    if (taken >= LAUNCHES_PER_SHAPE)
        return false;
    *quota = unused + taken + 1;
    return true;
}

static int choose_while_open(struct windows *windows, const struct window_candidate *candidate, int open) {
    const uint32_t others = ~(1u << open);
    if (windows->young && take_quota(windows, candidate->shape))
        return open;
    if ((candidate->missing & ~others) && (windows->affordable || windows->young))
        return open;
    if (candidate->idle && (candidate->missing & others) && windows->affordable)
        return plan_next_group(candidate->missing & others, 0);
    if (candidate->idle && (candidate->groups & others) && windows->turn_due)
        return plan_next_group(candidate->groups, (unsigned)open + 1);
    return candidate->insists && !windows->draining ? open : WINDOWS_NONE;
}

int windows_choose(struct windows *windows, const struct window_candidate *candidate) {
    const int open = windows->group;
    if (open != WINDOWS_NONE && (candidate->groups >> open & 1))
        return choose_while_open(windows, candidate, open);
    if (open != WINDOWS_NONE && !candidate->idle)
        return WINDOWS_NONE;
    if (candidate->missing && (windows->affordable || candidate->insists))
        return plan_next_group(candidate->missing, 0);
    if (windows->turn_due || candidate->insists)
        return plan_next_group(candidate->groups, (unsigned)(windows->last_group + 1));
    return WINDOWS_NONE;
}

static void charge(struct windows *windows, int64_t cost_ns) {
    const int64_t left_ns = windows->credit_ns - cost_ns;
    windows->credit_ns = left_ns > CREDIT_MAX_NS  ? CREDIT_MAX_NS
                         : left_ns < -DEBT_MAX_NS ? -DEBT_MAX_NS
                                                  : left_ns;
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
    windows->turn_interval_ns =
        windows->turn_interval_ns < TURN_MAX_NS / 2 ? windows->turn_interval_ns * 2 : TURN_MAX_NS;
    windows->turn_ns = now_ns + windows->turn_interval_ns;
}

void windows_switch(struct windows *windows, int group, uint64_t now_ns) {
    account(windows, now_ns);
    windows->young = group != WINDOWS_NONE;
    windows->group = group;
    if (group == WINDOWS_NONE) {
        const uint64_t rest_ns = (now_ns - windows->opened_ns) * TURN_FACTOR;
        const uint64_t earliest_ns = now_ns + (rest_ns < TURN_MAX_NS ? rest_ns : TURN_MAX_NS);
        if (windows->turn_ns < earliest_ns)
            windows->turn_ns = earliest_ns;
        return;
    }
    windows->serial++;
    windows->last_group = group;
    windows->opened_ns = now_ns;
    charge(windows, HAND_OVER_PRICE_NS);
    finish_turn(windows, now_ns);
}

void windows_refused(struct windows *windows, uint64_t now_ns) {
    charge(windows, HAND_OVER_PRICE_NS);
    finish_turn(windows, now_ns);
}

void windows_tick(struct windows *windows, const struct window_conditions *conditions, uint64_t now_ns) {
    const bool open = windows->group != WINDOWS_NONE, costs = open && !conditions->permanent;
    account(windows, now_ns);
    windows->permanent = conditions->permanent;
    /* A window that cannot close anyway has its queries for free. */
    windows->affordable =
        windows->credit_ns > (open ? 0 : 2 * HAND_OVER_PRICE_NS) || (costs && conditions->pinned);
    if (now_ns - windows->opened_ns >= YOUTH_NS)
        windows->young = false;

    if (conditions->permanent && windows->turn_ns > now_ns + PERMANENT_TURN_MAX_NS)
        windows->turn_ns = now_ns + PERMANENT_TURN_MAX_NS;
    const bool takes_turns = conditions->permanent ? conditions->several_groups : !open;
    if (takes_turns && now_ns >= windows->turn_ns)
        windows->turn_due = true;
    /* A program that always has work in flight never leaves a moment for the next group. */
    windows->draining = conditions->permanent && takes_turns && !conditions->pinned &&
                        now_ns >= windows->turn_ns + PERMANENT_TURN_MAX_NS;
}
