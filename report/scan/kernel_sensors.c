/* Gives sensor readings to kernels. Sensors are device-wide and slow, so a reading counts for a kernel only
 * if it cannot be another's, nor that of an idle device. */
#include "report/scan/party.h"

/* Energy is a kernel's if that kept the device busy for this share of the time between two readings. */
#define OWN_SHARE 0.93
/* A reading's time is known to within this. */
#define READING_SKEW_NS 100000
/* A state that has held for this many readings holds for all kernels of a device that is busy this much. */
#define STEADY_READINGS 6
#define STEADY_BUSY_SHARE 0.5
/* Readings stand for all launches of a cell if they cover this share of their time. */
#define STANDING_SHARE 0.4

/* The kernel that has nearly all the time that commands ran in a window, or NULL. Adds up that time. */
static const struct symbol *dominant_kernel(const GPtrArray *seats, enum window_kind window,
                                            double *running_ns) {
    const struct seat *longest = NULL;
    EACH (const struct seat, seat, seats) {
        *running_ns += (double)seat->window_ns[window];
        if (seat->cell->key.kernel && (!longest || seat->window_ns[window] > longest->window_ns[window]))
            longest = seat;
    }
    double own_ns = 0;
    EACH (const struct seat, seat, seats)
        if (seat->cell->key.kernel && seat->cell->key.kernel->symbol == longest->cell->key.kernel->symbol)
            own_ns += (double)seat->window_ns[window];
    return longest && own_ns >= OWN_SHARE * *running_ns ? longest->cell->key.kernel->symbol : NULL;
}

static bool is_of(const struct seat *seat, const struct symbol *symbol) {
    return symbol && seat->cell->key.kernel && seat->cell->key.kernel->symbol == symbol;
}

/* A card's counter includes the tiles on which the kernel did not run. */
static bool spans_sensor(const struct seat *seat) {
    return seat->cell->place->card != seat->place || seat->place->device->record.tile_count < 2;
}

static void credit_energy(const struct kernel_reading *reading) {
    const struct place *place = reading->place;
    double running_ns = 0;
    const struct symbol *symbol = dominant_kernel(place->windows[WINDOW_ENERGY], WINDOW_ENERGY, &running_ns);
    if ((double)reading->busy_ns < OWN_SHARE * (double)(reading->time_ns - reading->since_ns) ||
        MAX(place->unseen_work[0].until_ns, place->unseen_work[1].until_ns) > reading->since_ns ||
        place->strays_until_ns > reading->since_ns)
        return;
    /* Launches of the kernel that overlap share the power. */
    double power_w = reading->value * fmin(1, (double)reading->busy_ns / running_ns);
    EACH (const struct seat, seat, place->windows[WINDOW_ENERGY]) {
        if (!is_of(seat, symbol) || !spans_sensor(seat))
            continue;
        seat->cell->tally.energy_covered_ns += seat->window_ns[WINDOW_ENERGY] / seat->tiles;
        seat->cell->tally.energy_nj += count_from(power_w * (double)seat->window_ns[WINDOW_ENERGY]);
    }
}

static bool runs_at(const struct place *place, const struct seat *seat, const struct symbol *dominant,
                    int64_t time_ns) {
    for (const struct presence *it = place->running; it < place->running + place->running_count; it++)
        if (is_of(seat, dominant) ? is_of(it->seat, dominant)
                                  : it->seat == seat && it->start_ns + READING_SKEW_NS <= time_ns &&
                                        time_ns + READING_SKEW_NS <= it->end_ns)
            return true;
    return false;
}

/* The clock and the reasons for throttling are those of one instant. */
static void credit_state(const struct kernel_reading *reading) {
    const struct place *place = reading->place;
    const GPtrArray *seats = place->windows[reading->window];
    double running_ns = 0;
    const struct symbol *dominant = dominant_kernel(seats, reading->window, &running_ns);
    bool is_steady =
        reading->steady_readings >= STEADY_READINGS && place->running_count &&
        (double)reading->busy_ns >= STEADY_BUSY_SHARE * (double)(reading->time_ns - reading->since_ns);
    EACH (const struct seat, seat, seats) {
        if (!place->running_count || !(is_steady || runs_at(place, seat, dominant, reading->time_ns)))
            continue;
        struct tally *tally = &seat->cell->tally;
        uint64_t covered_ns = seat->window_ns[reading->window] / seat->tiles;
        if (reading->window == WINDOW_THROTTLE) {
            tally->throttle_covered_ns += covered_ns;
            tally->throttled_ns += reading->value >= 1 ? covered_ns : 0;
            tally->throttle_reasons |= count_from(reading->value);
        } else if (reading->value >
                   0) { /* A tile that sleeps at the moment of the reading reports no clock. */
            tally->clock_covered_ns += covered_ns;
            tally->clock_mhz_us += count_from(reading->value * (double)covered_ns / 1000);
        }
    }
}

void kernel_sensors_credit(const struct kernel_reading *reading) {
    (reading->window == WINDOW_ENERGY ? credit_energy : credit_state)(reading);
}

static bool has_sensor(const struct place *place, enum window_kind window) {
    unsigned sensed = place->sensed | (place->card ? place->card->sensed : 0);
    EACH (const struct place, tile, place->tiles)
        sensed |= tile->sensed;
    return sensed & 1u << window;
}

static void extend(const struct cell *cell, enum window_kind window, uint64_t *covered_ns,
                   uint64_t *missed_ns, uint64_t *sum) {
    uint64_t total_ns = tally_scaled_ns(&cell->tally);
    if (!total_ns || !has_sensor(cell->place, window))
        return;
    bool stands =
        *covered_ns && (double)*covered_ns >= STANDING_SHARE * (double)cell->tally.durations.total_ns;
    *sum = stands ? count_from((double)*sum * (double)total_ns / (double)*covered_ns) : 0;
    *covered_ns = stands ? total_ns : 0;
    *missed_ns = stands ? 0 : total_ns;
}

void kernel_sensors_finish(struct cell *cell) {
    struct tally *tally = &cell->tally;
    if (cell->key.tile)
        return;
    if (place_missed_commands(cell->place))
        tally->energy_covered_ns = 0;
    extend(cell, WINDOW_ENERGY, &tally->energy_covered_ns, &tally->energy_missed_ns, &tally->energy_nj);
    extend(cell, WINDOW_THROTTLE, &tally->throttle_covered_ns, &tally->throttle_missed_ns,
           &tally->throttled_ns);
    extend(cell, WINDOW_CLOCK, &tally->clock_covered_ns, &tally->clock_missed_ns, &tally->clock_mhz_us);
    tally->throttle_reasons = tally->throttled_ns ? tally->throttle_reasons : 0;
}
