#include "report/read/ticks.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SECOND_NS INT64_C(1000000000)
#define TIMER_HZ 19200000
#define TICK_NS 53

static const unsigned widths[] = {32, 36, 64};

/* 200 ppm fast, with a slow wander. It wraps 32 and 36 bits one second into the run. */
static uint64_t ticks_at(int64_t host_ns) {
    double seconds = (double)host_ns / 1e9;
    return (UINT64_C(1) << 36) - TIMER_HZ +
           (uint64_t)(TIMER_HZ * (seconds * 1.0002 + 0.002 * sin(seconds / 200)));
}

/* A command on a clock that was paired with the host's every 10 s for an hour. */
static void check(unsigned bits, int64_t submit_ns, int64_t start_ns, int64_t end_ns, int64_t seen_ns) {
    struct tick_clock clock;
    tick_clock_init(&clock, TIMER_HZ, bits);
    for (int64_t host_ns = 0; host_ns <= 3600 * SECOND_NS; host_ns += 10 * SECOND_NS)
        tick_clock_add_pair(&clock, host_ns, ticks_at(host_ns));
    tick_clock_finish(&clock);
    struct tick_span span =
        tick_clock_place(&clock, ticks_at(start_ns) & clock.mask, ticks_at(end_ns) & clock.mask,
                         &(struct tick_hints){submit_ns, seen_ns});
    double length_ns =
        end_ns < start_ns ? 0 : (double)(ticks_at(end_ns) - ticks_at(start_ns)) * 1e9 / TIMER_HZ;
    assert_true(span.start_ns >= submit_ns && llabs(span.start_ns - start_ns) < 10000);
    assert_true(fabs((double)span.duration_ns - length_ns) <= 1);
    tick_clock_clear(&clock);
}

static void check_widths(int64_t submit_ns, int64_t start_ns, int64_t end_ns, int64_t seen_ns) {
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
        check(widths[i], submit_ns, start_ns, end_ns, seen_ns);
}

static void clock_wraps_before_the_start_or_in_mid_kernel(void **state) {
    check_widths(SECOND_NS / 2, SECOND_NS + 5000, SECOND_NS + 9000, INT64_MIN);
    check_widths(SECOND_NS / 2, SECOND_NS / 2 + 5000, SECOND_NS + 9000, INT64_MIN);
}

static void start_just_before_the_submission_is_no_wrap(void **state) {
    check_widths(5 * SECOND_NS, 5 * SECOND_NS - TICK_NS, 5 * SECOND_NS + 9000, INT64_MIN);
    check_widths(5 * SECOND_NS, 5 * SECOND_NS - TICK_NS, 7 * SECOND_NS, 7 * SECOND_NS);
}

static void end_at_or_before_the_start_takes_no_time(void **state) {
    check_widths(SECOND_NS, SECOND_NS + 500, SECOND_NS + 500, INT64_MIN);
    check_widths(SECOND_NS, SECOND_NS + 500, SECOND_NS, INT64_MIN);
    check_widths(SECOND_NS, SECOND_NS + 500, SECOND_NS, 3 * SECOND_NS);
}

static void drift_stays_within_ten_microseconds_for_an_hour(void **state) {
    for (int64_t time_ns = 0; time_ns < 3600 * SECOND_NS; time_ns += 37 * SECOND_NS)
        check_widths(time_ns, time_ns + 20000, time_ns + 90000, INT64_MIN);
}

static void whole_wraps_are_found_in_the_wait_the_run_or_after_the_end(void **state) {
    check_widths(SECOND_NS, 500 * SECOND_NS, 501 * SECOND_NS, 501 * SECOND_NS + 1000);
    check_widths(SECOND_NS, SECOND_NS + 9000, 500 * SECOND_NS, 500 * SECOND_NS + 1000);
    check_widths(SECOND_NS, SECOND_NS + 9000, 2 * SECOND_NS, 500 * SECOND_NS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clock_wraps_before_the_start_or_in_mid_kernel),
        cmocka_unit_test(start_just_before_the_submission_is_no_wrap),
        cmocka_unit_test(end_at_or_before_the_start_takes_no_time),
        cmocka_unit_test(drift_stays_within_ten_microseconds_for_an_hour),
        cmocka_unit_test(whole_wraps_are_found_in_the_wait_the_run_or_after_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
