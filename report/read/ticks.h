/* Device ticks into host time. A clock belongs to one thread at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Times and durations are kept within this, so that no sum or difference of a few overflows. */
#define TIME_MAX_NS (INT64_C(1) << 60)

struct tick_clock {
    double tick_ns;   /* nominal */
    uint64_t mask;    /* the bits of a kernel timestamp that count */
    int64_t reach_ns; /* less than a quarter of a wrap, whatever the drift */
    GArray *pairs;
    unsigned cursor; /* the pair that was used last */
};

struct tick_span {
    int64_t start_ns;
    uint64_t duration_ns;
};

void tick_clock_init(struct tick_clock *clock, uint64_t timer_hz, uint64_t valid_bits);
void tick_clock_clear(struct tick_clock *clock);

/* Both clocks at one instant. Add all pairs, in any order, then call tick_clock_finish(). */
void tick_clock_add_pair(struct tick_clock *clock, int64_t host_ns, uint64_t ticks);
void tick_clock_finish(struct tick_clock *clock);

/* Host times that place a command's ticks, which may have wrapped any number of times. */
struct tick_hints {
    int64_t submit_ns;
    int64_t seen_ns;         /* when it was found finished; INT64_MIN if that was within a second */
    int64_t previous_end_ns; /* of the command before it on its queue */
};

/* When a command ran. It never starts before its submission, and one that ends before it starts takes no
 * time. The duration follows the device's own clock. */
struct tick_span tick_clock_place(struct tick_clock *clock, uint64_t start_ticks, uint64_t end_ticks,
                                  const struct tick_hints *hints);

/* A count of ticks as nanoseconds. */
uint64_t tick_clock_duration_ns(const struct tick_clock *clock, uint64_t ticks);
