#include "report/diff/series.h"

#include "report/diff/significance.h"

#include <math.h>
#include <stdlib.h>

/* Kernels are alike in their noise, but not equal, so the peers count for no more passes than this. */
#define PEER_DEGREES_MAX 12
/* With one or two degrees of freedom, Student's bound runs into the hundreds. A second pass must not blind a
 * gate, so this many standard errors count all the same. */
#define PLAIN_ERRORS 12
#define FEW_DEGREES 3
/* Beside the test with the peers, the one without them gets this share of the risk. */
#define OWN_RISK_SHARE 0.2
/* With less of the noise in common, a test against the peers would only be a second chance of a false alarm.
 */
#define DRIFT_SHARE_MIN 0.5

void pass_series_init(struct pass_series *series, const unsigned counts[SIDE_COUNT]) {
    *series = (struct pass_series){{counts[BEFORE], counts[AFTER]}};
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        series->values[side] = g_new(double, counts[side]);
        for (unsigned i = 0; i < counts[side]; i++)
            series->values[side][i] = NAN;
    }
}

void pass_series_clear(struct pass_series *series) {
    g_clear_pointer(&series->values[BEFORE], g_free);
    g_clear_pointer(&series->values[AFTER], g_free);
}

static unsigned count_of(const struct pass_series *series, enum diff_side side) {
    unsigned count = 0;
    for (unsigned i = 0; i < series->counts[side]; i++)
        count += !isnan(series->values[side][i]);
    return count;
}

double pass_series_mean(const struct pass_series *series, enum diff_side side) {
    double sum = 0;
    for (unsigned i = 0; i < series->counts[side]; i++)
        sum += isnan(series->values[side][i]) ? 0 : series->values[side][i];
    unsigned count = count_of(series, side);
    return count ? sum / count : NAN;
}

static double degrees_of(const struct pass_series *series) {
    return (double)count_of(series, BEFORE) + count_of(series, AFTER) - 2;
}

/* Returns the relative variance of the passes around their own run's mean. Each pass is first divided by its
 * value in `drift`, if that is given. */
static double variance_of(const struct pass_series *series, const struct pass_series *drift) {
    double scatter = 0;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        double mean = pass_series_mean(series, side), sum = 0, squares = 0;
        for (unsigned i = 0; i < series->counts[side] && mean != 0; i++) {
            double excess = series->values[side][i] / mean / (drift ? drift->values[side][i] : 1) - 1;
            sum += isnan(excess) ? 0 : excess;
            squares += isnan(excess) ? 0 : excess * excess;
        }
        scatter += fmax(squares - sum * sum / count_of(series, side), 0);
    }
    return scatter / degrees_of(series);
}

static int compare_reals(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, unsigned count) {
    qsort(values, count, sizeof *values, compare_reals);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

/* The drift is what the peers have in common: how each pass stands to its run, as a factor near 1. Returns
 * their typical relative change from one run to the other. */
static double find_drift(const GPtrArray *peers, struct pass_series *drift) {
    g_autofree double *values = g_new(double, peers->len);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        g_autofree double *means = g_new(double, peers->len);
        for (unsigned j = 0; j < peers->len; j++)
            means[j] = pass_series_mean(peers->pdata[j], side);
        for (unsigned i = 0; i < drift->counts[side]; i++) {
            for (unsigned j = 0; j < peers->len; j++)
                values[j] = ((const struct pass_series *)peers->pdata[j])->values[side][i] / means[j];
            drift->values[side][i] = median(values, peers->len);
        }
    }
    for (unsigned j = 0; j < peers->len; j++)
        values[j] = pass_series_mean(peers->pdata[j], AFTER) / pass_series_mean(peers->pdata[j], BEFORE) - 1;
    return median(values, peers->len);
}

/* Returns the variance that a typical peer has beyond that of its launches. */
static double typical_variance(const GPtrArray *peers, const struct pass_series *drift) {
    g_autofree double *values = g_new(double, peers->len);
    for (unsigned j = 0; j < peers->len; j++) {
        const struct pass_series *peer = peers->pdata[j];
        /* The divisor is the median of a variance with so few degrees, by Wilson and Hilferty. */
        values[j] = variance_of(peer, drift) / pow(1 - 2 / (9 * degrees_of(peer)), 3);
        values[j] = fmax(values[j] - peer->sampling_variance, 0);
    }
    return median(values, peers->len);
}

/* Returns the bound, in deviations of the passes, for a variance of which `firm` has `firm_degrees` and the
 * rest has `degrees`. Satterthwaite's formula gives the degrees of the sum. */
static double bound_of(double variance, double degrees, double firm, double firm_degrees, double risk) {
    if (variance == 0)
        return 0;
    double all = pow(variance, 2) / (pow(firm, 2) / firm_degrees + pow(variance - firm, 2) / degrees);
    double errors = student_bound(risk, all);
    return (degrees < FEW_DEGREES ? fmin(errors, PLAIN_ERRORS) : errors) * sqrt(variance);
}

/* A variance that is below what the peers lead one to expect is taken for luck, and raised. One that is above
 * it stands, but its excess is known only from the figure's own passes. So is the part that is `shared`,
 * since the peers merely repeat it. */
static double moderated_bound(double own, double degrees, double expected, double peer_degrees, double shared,
                              double risk) {
    double variance = fmax(own, (degrees * own + peer_degrees * expected) / (degrees + peer_degrees));
    double firm = fmax(fmin(variance, expected) - shared, 0);
    return bound_of(variance, degrees, firm, degrees + peer_degrees, risk);
}

/* A median makes about half as much of its samples as a mean, once there are more than two. */
static double degrees_of_median(double degrees, unsigned peers) {
    return fmin(degrees * fmin(peers, 1 + peers / 2.0), PEER_DEGREES_MAX);
}

static bool is_usable_peer(const struct pass_series *peer) {
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++)
        if (count_of(peer, side) < peer->counts[side] || !(pass_series_mean(peer, side) > 0))
            return false;
    return true;
}

/* A pass on a warm machine slows all kernels alike. Where the peers moved no more than that explains, a
 * kernel that moved further than they did has changed, however much the passes drift. */
static double bound_among_peers(const struct pass_series *series, const GPtrArray *peers, double scale,
                                double risk) {
    struct pass_series drift;
    pass_series_init(&drift, series->counts);
    double shift = find_drift(peers, &drift), degrees = degrees_of(series);
    double peer_degrees = degrees_of_median(degrees, peers->len);
    double expected = typical_variance(peers, NULL), apart = typical_variance(peers, &drift);
    double drift_variance = variance_of(&drift, NULL);
    /* The median of a few peers is itself noisy, and lies closer to each of them than to another kernel. */
    double shared = fmax(drift_variance - apart / peers->len, 0);
    double bound = scale * moderated_bound(variance_of(series, NULL), degrees,
                                           expected + series->sampling_variance, peer_degrees, shared, risk);
    bound = fmax(bound, series->least_share);
    if (drift_variance >= DRIFT_SHARE_MIN * expected &&
        fabs(shift) <= scale * bound_of(drift_variance, degrees, 0, 1, risk)) {
        bool rose = pass_series_mean(series, AFTER) > pass_series_mean(series, BEFORE);
        double beyond = moderated_bound(variance_of(series, &drift), degrees,
                                        apart * (1 + 3.0 / peers->len) + series->sampling_variance,
                                        degrees_of_median(degrees, peers->len - 1), 0, risk);
        bound = fmin(bound, fmax((rose ? shift : -shift) + fmax(scale * beyond, series->least_share), 0));
    }
    pass_series_clear(&drift);
    return bound;
}

double pass_series_noise(const struct pass_series *series, const GPtrArray *peers, double risk) {
    unsigned before = count_of(series, BEFORE), after = count_of(series, AFTER);
    if (!before || !after || before + after < 3)
        return NAN;
    double scale = sqrt(1.0 / before + 1.0 / after), degrees = degrees_of(series);
    double own = variance_of(series, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (unsigned j = 0; peers && j < peers->len; j++)
        if (is_usable_peer(peers->pdata[j]))
            g_ptr_array_add(others, peers->pdata[j]);
    double bound = others->len ? bound_among_peers(series, others, scale, risk) : INFINITY;
    /* The figure's own passes decide where the peers are far noisier, or where its launches differ by design.
     */
    if (!others->len || degrees >= FEW_DEGREES)
        bound = fmin(bound,
                     fmax(scale * bound_of(degrees < FEW_DEGREES ? fmax(own, series->sampling_variance) : own,
                                           degrees, 0, 1, others->len ? OWN_RISK_SHARE * risk : risk),
                          series->least_share));
    double mean = pass_series_mean(series, BEFORE);
    return bound * fabs(mean ? mean : pass_series_mean(series, AFTER));
}
