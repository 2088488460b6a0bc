/* The counters of each tile, which Linux calls the OA unit. They count the kernels of every queue and
 * process. A timer copies them into the stream as reports, and so does a query's write to the trigger
 * register. Nothing runs for the timer: its reports are written late, before anything else looks at the
 * counters or changes them. */
#include "tests/xe/xe.h"

#include <inttypes.h>
#include <string.h>

enum {
    REGISTER_TAIL = 0xdb04,
    REGISTER_RING = 0xdb08,
    REGISTER_TRIGGER = 0xdb1c,
    RING_ADDRESS = 0x10000000,
};

/* Linux waits this long after it has programmed the counters, and clears a new ring at about this speed. */
#define SETTLE_NS 500000
#define CLEARED_BYTES_PER_NS 10
/* A timer with a larger exponent belongs to the stream for queries, where it fires every 3.5 s. */
#define STREAMER_EXPONENT_MAX 23

static uint64_t ticks_at(uint64_t time_ns) {
    return (unsigned __int128)time_ns * gpu_model()->counter_hz / NS_PER_S;
}

static uint64_t start_of_tick_ns(uint64_t ticks) {
    return ((unsigned __int128)ticks * NS_PER_S + gpu_model()->counter_hz - 1) / gpu_model()->counter_hz;
}

/* Kernels that overlap add up, but never to more than the whole of the vector engines. */
static void add_time(struct counter_unit *unit, double passed_ns) {
    double rates[RATE_COUNT] = {0};
    for (uint32_t i = 0; i < unit->running_count; i++)
        for (enum rate rate = 0; rate < RATE_COUNT; rate++)
            rates[rate] += unit->running[i].rates[rate];
    for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
        double demand = rate <= RATE_STALL ? rates[RATE_ACTIVE] + rates[RATE_STALL] : rates[rate];
        unit->totals[rate] += passed_ns * rates[rate] * (rate < RATE_READ && demand > 100 ? 100 / demand : 1);
    }
    unit->totals[COUNTER_BUSY] += passed_ns;
}

static void count_until(struct counter_unit *unit, uint64_t time_ns) {
    while (unit->running_count && unit->counted_ns < time_ns) {
        uint32_t first = 0;
        for (uint32_t i = 1; i < unit->running_count; i++)
            if (unit->running[i].end_ns < unit->running[first].end_ns)
                first = i;
        const bool ends = unit->running[first].end_ns <= time_ns;
        const uint64_t until_ns = ends ? unit->running[first].end_ns : time_ns;
        if (until_ns > unit->configured_ns)
            add_time(unit, (double)(until_ns - LATER(unit->counted_ns, unit->configured_ns)));
        unit->counted_ns = until_ns;
        if (ends)
            unit->running[first] = unit->running[--unit->running_count];
    }
    unit->counted_ns = LATER(unit->counted_ns, time_ns);
}

static void write_report(struct card *card, uint32_t tile, uint64_t ticks, enum report_reason reason,
                         uint32_t context) {
    uint64_t report[REPORT_BYTES_MAX / sizeof(uint64_t)] = {0};
    report_fill(report, &card->units[tile], ticks, reason, context);
    stream_append(&card->streams[tile][STREAM_COUNTERS], report, start_of_tick_ns(ticks));
    card->units[tile].report_ticks = ticks;
}

/* Returns the time that the counters have reached, which is later than `time_ns` if they were further
 * already. */
static uint64_t advance(struct card *card, uint32_t tile, uint64_t time_ns) {
    struct counter_unit *unit = &card->units[tile];
    const uint64_t ticks = ticks_at(time_ns);
    if (unit->period_ticks && unit->timer_ticks <= ticks) {
        if (!stream_is_live(&card->streams[tile][STREAM_COUNTERS]))
            unit->timer_ticks = (ticks / unit->period_ticks + 1) * unit->period_ticks;
        for (; unit->timer_ticks <= ticks; unit->timer_ticks += unit->period_ticks) {
            count_until(unit, start_of_tick_ns(unit->timer_ticks));
            write_report(card, tile, unit->timer_ticks, REPORT_TIMER, 0);
        }
    }
    count_until(unit, time_ns);
    return unit->counted_ns;
}

void counters_catch_up(uint32_t tile) {
    advance(card_lock(), tile, clock_ns());
    card_unlock();
}

void counters_add_launch(struct launch *launch) {
    struct card *card = card_lock();
    struct counter_unit *unit = &card->units[launch->tile];
    launch->start_ns = advance(card, launch->tile, launch->start_ns);
    launch->end_ns = launch->start_ns + launch->load.duration_ns;
    unit->totals[COUNTER_LAUNCHES]++;
    if (unit->running_count < COUNT(unit->running)) {
        unit->running[unit->running_count].end_ns = launch->end_ns;
        memcpy(unit->running[unit->running_count++].rates, launch->load.rates, sizeof launch->load.rates);
    }
    card_unlock();
}

bool counters_read_register(struct streamer *streamer, uint32_t offset, uint32_t *value) {
    if (offset != REGISTER_TAIL && offset != REGISTER_RING)
        return false;
    struct card *card = card_lock();
    streamer->time_ns = advance(card, streamer->tile, streamer->time_ns);
    *value =
        RING_ADDRESS + (offset == REGISTER_TAIL ? card->streams[streamer->tile][STREAM_COUNTERS].tail : 0);
    card_unlock();
    return true;
}

bool counters_write_register(struct streamer *streamer, uint32_t offset, uint32_t value) {
    if (offset != REGISTER_TRIGGER)
        return false;
    struct card *card = card_lock();
    /* The metrics library rejects a query whose two reports share a tick. */
    const uint64_t earliest_ns = start_of_tick_ns(card->units[streamer->tile].report_ticks + 1);
    streamer->time_ns = advance(card, streamer->tile, LATER(streamer->time_ns, earliest_ns));
    const bool reported = stream_is_live(&card->streams[streamer->tile][STREAM_COUNTERS]);
    if (reported)
        write_report(card, streamer->tile, ticks_at(streamer->time_ns), REPORT_TRIGGER, value);
    card_unlock();
    xe_ledger("trigger", "\"queue\": %u, \"time_ns\": %" PRIu64 ", \"reported\": %s", streamer->queue,
              streamer->time_ns, reported ? "true" : "false");
    return true;
}

int counters_configure(uint32_t tile, uint64_t id) {
    const struct configuration configuration = configuration_by_id(id);
    if (!configuration.id)
        return -EINVAL;
    struct counter_unit *unit = &card_lock()->units[tile];
    const int before = (int)unit->configuration.id;
    unit->configuration = configuration;
    unit->configured_ns = 0;
    card_unlock();
    return before;
}

int counters_configure_when_idle(uint32_t tile, uint64_t id) {
    const struct configuration configuration = configuration_by_id(id);
    if (!configuration.id)
        return -EINVAL;
    queues_advance();
    struct card *card = card_lock();
    struct counter_unit *unit = &card->units[tile];
    const struct configuration before = unit->configuration;
    if (configuration.serial != before.serial) {
        uint64_t idle_ns = advance(card, tile, clock_ns());
        for (uint32_t i = 0; i < unit->running_count; i++)
            idle_ns = LATER(idle_ns, unit->running[i].end_ns);
        unit->configured_ns = idle_ns + xe_setting("XE_SETTLE_NS", SETTLE_NS);
        unit->configuration = configuration;
        xe_ledger("reconfigured", "\"tile\": %u, \"time_ns\": %" PRIu64, tile, unit->configured_ns);
    }
    card_unlock();
    return (int)before.id;
}

void counters_settle(uint32_t tile) {
    xe_ledger("configured", "\"tile\": %u", tile);
    xe_sleep(xe_setting("XE_SETTLE_NS", SETTLE_NS));
}

int counters_open(uint32_t tile, uint64_t configuration, uint64_t period_exponent, uint64_t size_bytes) {
    if (!gpu_model()->report_bytes || !configuration_by_id(configuration).id || period_exponent > 31)
        return -EINVAL;
    int descriptor = stream_open(STREAM_COUNTERS, tile, gpu_model()->report_bytes, size_bytes, POLL_NS);
    if (descriptor < 0)
        return descriptor;
    if (period_exponent > STREAMER_EXPONENT_MAX)
        period_exponent = xe_setting("XE_QUERY_EXPONENT", period_exponent);
    counters_configure(tile, configuration);
    struct counter_unit *unit = &card_lock()->units[tile];
    unit->period_ticks = UINT64_C(2) << period_exponent;
    unit->timer_ticks = 0;
    card_unlock();
    xe_sleep(size_bytes / CLEARED_BYTES_PER_NS);
    counters_settle(tile);
    return descriptor;
}
