#include "report/read/ticks.h"

#include <math.h>
#include <stdlib.h>

/* A pair is off by microseconds, so closer pairs would give a worse rate than the nominal one. */
#define PAIR_SPACING_NS 20e6
/* No oscillator is further off. Beyond it, the device's clock was stopped or reset between two pairs. */
#define DRIFT_MAX 0.01
/* Two times this close, out of a wrap of minutes, are taken for the same moment. */
#define NEAR_NS 1e9
/* Within this, a double holds every nanosecond. */
#define STRETCH_MAX_NS (INT64_C(1) << 50)

struct pair {
    int64_t host_ns;
    uint64_t ticks;
    double tick_ns, ticks_per_ns; /* from here to the next pair */
};

static int64_t bounded(double value) {
    return G_LIKELY(fabs(value) < 0x1p60) ? (int64_t)value : value < 0 ? -TIME_MAX_NS : TIME_MAX_NS;
}

/* The difference nearest to zero that `ticks` may stand for. */
static int64_t nearest(const struct tick_clock *clock, uint64_t ticks) {
    ticks &= clock->mask;
    return (int64_t)(ticks > clock->mask / 2 ? ticks | ~clock->mask : ticks);
}

/* Ticks from `pair` to the reading `ticks`, taken at about `near_ns`. */
static double ticks_since(const struct tick_clock *clock, const struct pair *pair, uint64_t ticks,
                          int64_t near_ns) {
    /* With both within a quarter of a wrap of the pair, there is no wrap to count. */
    int64_t direct = nearest(clock, ticks - pair->ticks), quarter = (int64_t)(clock->mask / 4);
    if (llabs(near_ns - pair->host_ns) < clock->reach_ns && direct > -quarter && direct < quarter)
        return (double)direct;
    int64_t expected = bounded((double)(near_ns - pair->host_ns) * pair->ticks_per_ns);
    return (double)(int64_t)((uint64_t)expected +
                             (uint64_t)nearest(clock, ticks - pair->ticks - (uint64_t)expected));
}

void tick_clock_init(struct tick_clock *clock, uint64_t timer_hz, uint64_t valid_bits) {
    *clock = (struct tick_clock){
        .tick_ns = timer_hz ? 1e9 / (double)timer_hz : 0,
        .mask = valid_bits == 0 || valid_bits >= 64 ? UINT64_MAX : (UINT64_C(1) << valid_bits) - 1,
        .pairs = g_array_new(false, false, sizeof(struct pair))};
    clock->reach_ns = bounded((double)clock->mask * clock->tick_ns / 5);
}

void tick_clock_clear(struct tick_clock *clock) {
    g_clear_pointer(&clock->pairs, g_array_unref);
}

void tick_clock_add_pair(struct tick_clock *clock, int64_t host_ns, uint64_t ticks) {
    if (clock->tick_ns > 0) {
        struct pair pair = {host_ns, ticks, clock->tick_ns, 1 / clock->tick_ns};
        g_array_append_val(clock->pairs, pair);
    }
}

static int compare_pairs(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    return (a->host_ns > b->host_ns) - (a->host_ns < b->host_ns);
}

static void set_rate(struct pair *pair, double tick_ns) {
    pair->tick_ns = tick_ns;
    pair->ticks_per_ns = 1 / tick_ns;
}

void tick_clock_finish(struct tick_clock *clock) {
    if (clock->pairs->len == 0)
        return;
    g_array_sort(clock->pairs, compare_pairs);
    struct pair *pairs = (struct pair *)clock->pairs->data, *last = pairs;
    double steady_ns = 0, steady_ticks = 0;
    for (unsigned i = 1; i < clock->pairs->len; i++) {
        double elapsed_ns = (double)(pairs[i].host_ns - last->host_ns);
        if (elapsed_ns < PAIR_SPACING_NS)
            continue;
        double elapsed_ticks = ticks_since(clock, last, pairs[i].ticks, pairs[i].host_ns);
        if (fabs(elapsed_ticks * clock->tick_ns - elapsed_ns) < DRIFT_MAX * elapsed_ns) {
            set_rate(last, elapsed_ns / elapsed_ticks);
            steady_ns += elapsed_ns;
            steady_ticks += elapsed_ticks;
        }
        *++last = pairs[i];
    }
    if (steady_ns > 0)
        set_rate(last, steady_ns / steady_ticks);
    g_array_set_size(clock->pairs, (unsigned)(last - pairs) + 1);
}

static struct tick_stretch stretch_at_cursor(const struct tick_clock *clock) {
    const struct pair *pair = &g_array_index(clock->pairs, struct pair, clock->cursor);
    const int64_t until_ns = clock->cursor + 1 < clock->pairs->len ? pair[1].host_ns : TIME_MAX_NS;
    const int64_t length_ns = MIN(MIN(until_ns - pair->host_ns, clock->reach_ns), STRETCH_MAX_NS);
    return (struct tick_stretch){pair->host_ns, (uint64_t)length_ns, pair->ticks,
                                 (uint64_t)MAX(bounded((double)(length_ns - 1) * pair->ticks_per_ns) - 1, 0),
                                 pair->tick_ns};
}

/* The last pair at or before `host_ns`, else the first. */
static inline const struct pair *pair_at(struct tick_clock *clock, int64_t host_ns) {
    const struct pair *pairs = (const struct pair *)clock->pairs->data;
    unsigned low = clock->cursor, high = clock->pairs->len;
    if (pairs[low].host_ns <= host_ns && (low + 1 == high || host_ns < pairs[low + 1].host_ns))
        return &pairs[low];
    for (low = 0; high - low > 1;) {
        unsigned middle = low + (high - low) / 2;
        *(pairs[middle].host_ns <= host_ns ? &low : &high) = middle;
    }
    clock->cursor = low;
    return &pairs[low];
}

static inline int64_t convert(const struct tick_clock *clock, const struct pair *pair, uint64_t ticks,
                              int64_t near_ns) {
    int64_t host_ns = pair->host_ns + bounded(ticks_since(clock, pair, ticks, near_ns) * pair->tick_ns + 0.5);
    return CLAMP(host_ns, -TIME_MAX_NS, TIME_MAX_NS);
}

/* The moment nearest to `near_ns` at which the clock read `ticks`. */
static inline int64_t host_time_ns(struct tick_clock *clock, uint64_t ticks, int64_t near_ns) {
    const struct pair *first = pair_at(clock, near_ns);
    int64_t host_ns = convert(clock, first, ticks, near_ns);
    const struct pair *better = pair_at(clock, host_ns);
    return G_LIKELY(better == first) ? host_ns : convert(clock, better, ticks, host_ns);
}

uint64_t tick_clock_duration_ns(const struct tick_clock *clock, uint64_t ticks) {
    return (uint64_t)bounded((double)ticks * clock->tick_ns + 0.5);
}

/* A command that was found finished long after its submission. Whole wraps may hide in its wait, in its run
 * or after its end, and the ticks cannot tell which: take the reading that needs no coincidence. */
__attribute__((noinline)) static struct tick_span place_slow(struct tick_clock *clock, uint64_t start_ticks,
                                                             uint64_t length_ticks,
                                                             const struct tick_hints *hints) {
    double wrap_ticks = (double)clock->mask + 1, wrap_ns = wrap_ticks * clock->tick_ns;
    int64_t ready_ns = CLAMP(hints->previous_end_ns, hints->submit_ns, hints->seen_ns);
    int64_t start_ns = host_time_ns(clock, start_ticks, hints->submit_ns + bounded(wrap_ns / 2 - NEAR_NS));
    int64_t in_turn_ns = host_time_ns(clock, start_ticks, ready_ns);
    bool prompt = (double)(start_ns - hints->submit_ns) < NEAR_NS;
    if (!prompt && fabs((double)(in_turn_ns - ready_ns)) < NEAR_NS) {
        start_ns = in_turn_ns;
        prompt = true;
    }
    double room_ns = (double)(hints->seen_ns - start_ns) + NEAR_NS - (double)length_ticks * clock->tick_ns;
    if (room_ns < 0)
        return (struct tick_span){
            start_ns, nearest(clock, length_ticks) < 0 ? 0 : tick_clock_duration_ns(clock, length_ticks)};
    double wraps = floor(room_ns / wrap_ns);
    if (!prompt)
        start_ns = host_time_ns(clock, start_ticks, start_ns + bounded(wraps * wrap_ns));
    else if (room_ns - wraps * wrap_ns < 2 * NEAR_NS)
        length_ticks += (uint64_t)bounded(wraps * wrap_ticks);
    return (struct tick_span){start_ns, tick_clock_duration_ns(clock, length_ticks)};
}

struct tick_span tick_clock_place_anywhere(struct tick_clock *clock, uint64_t start_ticks, uint64_t end_ticks,
                                           const struct tick_hints *hints) {
    int64_t length_ticks = nearest(clock, end_ticks - start_ticks);
    struct tick_span span = {hints->submit_ns,
                             length_ticks < 0 ? 0 : tick_clock_duration_ns(clock, (uint64_t)length_ticks)};
    if (clock->pairs->len == 0)
        return span;
    if (hints->seen_ns > hints->submit_ns && clock->mask != UINT64_MAX)
        span = place_slow(clock, start_ticks, (end_ticks - start_ticks) & clock->mask, hints);
    else
        span.start_ns = host_time_ns(clock, start_ticks, hints->submit_ns);
    span.start_ns = MAX(span.start_ns, hints->submit_ns);
    clock->stretch = stretch_at_cursor(clock);
    return span;
}
