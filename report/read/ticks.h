/* Device ticks into host time. A clock belongs to one thread at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Times and durations are kept within this, so that no sum or difference of a few overflows. */
#define TIME_MAX_NS (INT64_C(1) << 60)

/* The time from one pair to the next, or as much of it as has no wrap to count. */
struct tick_stretch {
    int64_t from_ns;
    uint64_t length_ns;
    uint64_t from_ticks, length_ticks;
    double tick_ns;
};

struct tick_clock {
    double tick_ns;   /* nominal */
    uint64_t mask;    /* the bits of a kernel timestamp that count */
    int64_t reach_ns; /* less than a quarter of a wrap, whatever the drift */
    GArray *pairs;
    unsigned cursor;             /* the pair that was used last */
    struct tick_stretch stretch; /* of that pair */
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
struct tick_span tick_clock_place_anywhere(struct tick_clock *clock, uint64_t start_ticks, uint64_t end_ticks,
                                           const struct tick_hints *hints);

/* The same, but quicker for a command that is submitted and starts in the stretch of the one before. */
static inline struct tick_span tick_clock_place(struct tick_clock *clock, uint64_t start_ticks,
                                                uint64_t end_ticks, const struct tick_hints *hints) {
    const struct tick_stretch *stretch = &clock->stretch;
    const uint64_t offset_ticks = (start_ticks - stretch->from_ticks) & clock->mask,
                   length_ticks = (end_ticks - start_ticks) & clock->mask;
    if (G_UNLIKELY(offset_ticks >= stretch->length_ticks || length_ticks >= stretch->length_ticks ||
                   (uint64_t)(hints->submit_ns - stretch->from_ns) >= stretch->length_ns ||
                   hints->seen_ns > hints->submit_ns))
        return tick_clock_place_anywhere(clock, start_ticks, end_ticks, hints);
    const int64_t start_ns =
        stretch->from_ns + (int64_t)((double)(int64_t)offset_ticks * stretch->tick_ns + 0.5);
    return (struct tick_span){MAX(start_ns, hints->submit_ns),
                              (uint64_t)(int64_t)((double)(int64_t)length_ticks * clock->tick_ns + 0.5)};
}

/* A count of ticks as nanoseconds. */
uint64_t tick_clock_duration_ns(const struct tick_clock *clock, uint64_t ticks);
