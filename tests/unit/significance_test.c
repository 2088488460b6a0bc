#include "report/diff/significance.h"

#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RISK 0.002
#define TRIALS 4000

static double normal(GRand *random) {
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static struct estimate noisy_run(GRand *random, unsigned launches, double mean_ns) {
    struct histogram durations = {0};
    for (unsigned i = 0; i < launches; i++)
        histogram_add(&durations, (uint64_t)(mean_ns * (1 + 0.02 * normal(random))));
    double deviation_ns = histogram_deviation_ns(&durations);
    struct estimate estimate = {histogram_mean_ns(&durations), launches, deviation_ns, deviation_ns};
    histogram_clear(&durations);
    return estimate;
}

static double share_called(unsigned launches, double slowdown) {
    g_autoptr(GRand) random = g_rand_new_with_seed(launches);
    unsigned called = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        struct estimate before = noisy_run(random, launches, 1e6),
                        after = noisy_run(random, launches, 1e6 * slowdown);
        called += fabs(after.mean - before.mean) > estimate_noise(before, after, RISK);
    }
    return (double)called / TRIALS;
}

static void student_bound_agrees_with_the_printed_tables(void **state) {
    static const struct {
        double risk, degrees, t;
    } table[] = {{0.01, 1, 63.657}, {0.05, 2, 4.303},   {0.002, 4, 7.173},  {0.05, 10, 2.228},
                 {0.002, 8, 4.501}, {0.002, 18, 3.610}, {0.001, 30, 3.646}, {0.01, 1e6, 2.576}};
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        assert_float_equal(student_bound(table[i].risk, table[i].degrees), table[i].t, table[i].t / 100);
}

static void equal_runs_rarely_differ_at_any_length(void **state) {
    for (unsigned launches = 1; launches <= 256; launches *= 2)
        assert_true(share_called(launches, 1) < 0.005);
}

static void five_percent_shows_through_two_of_noise_in_a_dozen_launches(void **state) {
    assert_true(share_called(12, 1.05) > 0.97);
}

static void a_lone_launch_shows_only_a_large_change(void **state) {
    assert_true(share_called(1, 1.1) == 0);
    assert_true(share_called(1, 1.5) == 1);
}

static void many_launches_do_not_make_wide_spread_certain(void **state) {
    struct estimate run = {.mean = 100, .count = 1e9, .deviation = 20, .bulk_deviation = 20};
    assert_true(estimate_noise(run, run, RISK) > 5);
}

static void extremes_give_the_widest_possible_spread(void **state) {
    /* Of 0, 0, 0 and 8. */
    assert_float_equal(estimate_of_extremes(2, 4, 0, 8).deviation, 4, 1e-6);
    assert_true(isnan(estimate_of_extremes(2, 1, 2, 2).deviation));
}

static void trimming_leaves_out_a_tenth_at_each_end(void **state) {
    static const uint64_t values[] = {1, 10, 11, 12, 13, 14, 15, 16, 17, 1000000};
    struct histogram durations = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        assert_true(isnan(estimate_trimmed(&durations).mean));
        histogram_add(&durations, values[i]);
    }
    struct estimate trimmed = estimate_trimmed(&durations);
    assert_float_equal(trimmed.mean, 13.5, 1e-6);
    /* 10 and 17 count twice: the squares around 13.5 add up to 66.5. */
    assert_float_equal(trimmed.deviation, sqrt(66.5 / 7), 1e-6);
    histogram_clear(&durations);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(student_bound_agrees_with_the_printed_tables),
        cmocka_unit_test(equal_runs_rarely_differ_at_any_length),
        cmocka_unit_test(five_percent_shows_through_two_of_noise_in_a_dozen_launches),
        cmocka_unit_test(a_lone_launch_shows_only_a_large_change),
        cmocka_unit_test(many_launches_do_not_make_wide_spread_certain),
        cmocka_unit_test(extremes_give_the_widest_possible_spread),
        cmocka_unit_test(trimming_leaves_out_a_tenth_at_each_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
