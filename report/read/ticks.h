/* Device ticks into host time. A clock belongs to one thread at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct tick_clock {
    double tick_ns; /* nominal */
    uint64_t mask;  /* the bits of a kernel timestamp that count */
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

/* When a command ran. Its raw ticks may have wrapped any number of times: `submit_ns` places them, and so does
 * `seen_ns`, when the command was found finished, unless that is not after `submit_ns`. */
struct tick_span tick_clock_place(struct tick_clock *clock, uint64_t start_ticks, uint64_t end_ticks,
                                  int64_t submit_ns, int64_t seen_ns);

/* A count of ticks as nanoseconds. */
uint64_t tick_clock_duration_ns(const struct tick_clock *clock, uint64_t ticks);
