/* What the counters' collector decides without a driver: windows, the gate, the plan and clock arithmetic. */
#include "tracer/metrics/gate.h"
#include "tracer/metrics/row_clock.h"
#include "tracer/metrics/tallies.h"
#include "tracer/metrics/windows.h"
#include "tracer/telemetry/sources.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define MS UINT64_C(1000000)

/* A program that waits for each launch, under a collector that steps between any two. */
struct play {
    struct windows windows;
    struct window_conditions conditions;
    uint32_t groups;
    uint64_t now_ns, last_query_ns, querying_ns;
    unsigned hand_overs;
};

static void start_play(struct play *play, uint32_t groups, bool permanent) {
    *play = (struct play){.groups = groups, .conditions = {permanent, groups & (groups - 1)}};
    windows_init(&play->windows, 0);
}

/* Returns the group that the launch was queried in. `queried` is the kernel's groups so far. */
static int play_launch(struct play *play, uint32_t shape, uint32_t *queried, uint64_t duration_ns) {
    const int group =
        windows_choose(&play->windows, &(struct window_candidate){play->groups, play->groups & ~*queried,
                                                                  shape, play->conditions.permanent, true});
    if (group != WINDOWS_NONE && group != play->windows.group) {
        windows_switch(&play->windows, group, play->now_ns);
        play->hand_overs++;
    }
    if (group != WINDOWS_NONE) {
        *queried |= 1u << group;
        play->last_query_ns = play->now_ns;
    }
    play->now_ns += duration_ns;
    play->querying_ns += play->windows.group == WINDOWS_NONE ? 0 : duration_ns;
    windows_tick(&play->windows, &play->conditions, play->now_ns);
    if (play->windows.group != WINDOWS_NONE && !play->conditions.permanent &&
        play->now_ns - play->last_query_ns >= 10 * MS)
        windows_switch(&play->windows, WINDOWS_NONE, play->now_ns);
    return group;
}

static void a_window_takes_four_launches_of_each_shape(void **state) {
    struct play play;
    uint32_t queried = 0;
    unsigned counts[3] = {0};
    start_play(&play, 1, false);
    windows_switch(&play.windows, 0, 0);
    for (unsigned i = 0; i < 300; i++)
        counts[i % 3] += play_launch(&play, i % 3, &queried, 10000) == 0;
    assert_memory_equal(counts, ((unsigned[]){4, 4, 4}), sizeof counts);
}

static void later_windows_come_at_growing_intervals(void **state) {
    struct play play;
    uint32_t queried = 0;
    start_play(&play, 1, false);
    while (play.now_ns < 10000 * MS)
        play_launch(&play, 1, &queried, MS);
    const unsigned early = play.hand_overs;
    while (play.now_ns < 610000 * MS)
        play_launch(&play, 1, &queried, MS);
    assert_in_range(early, 4, 8);
    assert_in_range(play.hand_overs - early, 10, 13);
}

static void endless_new_kernels_leave_the_streamer_nine_tenths_of_ten_seconds(void **state) {
    struct play play;
    start_play(&play, 1, false);
    for (uint32_t shape = 1; play.now_ns < 10000 * MS; shape++)
        play_launch(&play, shape, &(uint32_t){0}, MS);
    assert_in_range(play.querying_ns, 500 * MS, 1000 * MS);
}

static void one_long_kernel_does_not_keep_later_ones_from_their_counters(void **state) {
    struct play play;
    uint32_t first = 0, second = 0;
    start_play(&play, 1, false);
    assert_int_equal(play_launch(&play, 1, &first, 100000 * MS), 0);
    assert_int_equal(play_launch(&play, 1, &first, 5000 * MS), WINDOWS_NONE);
    assert_int_equal(play_launch(&play, 2, &second, MS), 0);
}

static void the_rest_before_a_window_is_not_charged_to_it(void **state) {
    struct play play;
    start_play(&play, 1, false);
    windows_switch(&play.windows, 0, 2000 * MS);
    windows_tick(&play.windows, &play.conditions, 2001 * MS);
    windows_switch(&play.windows, WINDOWS_NONE, 2011 * MS);
    windows_tick(&play.windows, &play.conditions, 2011 * MS);
    assert_int_equal(windows_choose(&play.windows, &(struct window_candidate){.groups = 1, .missing = 1}), 0);
}

static void without_a_streamer_every_launch_is_queried_and_groups_go_on_taking_turns(void **state) {
    struct play play;
    uint32_t queried = 0;
    unsigned counts[4] = {0};
    start_play(&play, 0xb, true);
    for (unsigned i = 0; i < 30000; i++) {
        const int group = play_launch(&play, 1, &queried, MS);
        assert_in_range(group, 0, 3);
        counts[group]++;
    }
    assert_int_equal(counts[2], 0);
    assert_true(counts[0] > 8000 && counts[1] > 8000 && counts[3] > 8000);
}

static void queries_pause_for_an_overdue_turn_when_work_is_always_in_flight(void **state) {
    struct play play;
    struct window_candidate busy = {.groups = 3, .missing = 2, .insists = true};
    start_play(&play, 3, true);
    windows_switch(&play.windows, 0, 0);
    windows_tick(&play.windows, &play.conditions, 500 * MS);
    assert_int_equal(windows_choose(&play.windows, &busy), 0);
    windows_tick(&play.windows, &play.conditions, 1500 * MS);
    assert_int_equal(windows_choose(&play.windows, &busy), WINDOWS_NONE);
    busy.idle = true;
    assert_int_equal(windows_choose(&play.windows, &busy), 1);
}

static void the_gate_closes_only_when_empty(void **state) {
    struct gate gate = {0};
    assert_true(gate_enter(&gate));
    assert_false(gate_try_close(&gate));
    gate_leave(&gate);
    assert_true(gate_try_close(&gate));
    gate_open(&gate);
    assert_true(gate_enter(&gate));
}

static void a_thread_gives_up_on_a_gate_that_stays_closed(void **state) {
    struct gate gate = {0};
    assert_true(gate_try_close(&gate));
    assert_false(gate_enter(&gate));
    assert_true(gate.jammed);
    gate_open(&gate);
    assert_false(gate_try_close(&gate));
    gate_leave(&gate);
    assert_true(gate_try_close(&gate));
}

static void groups_are_planned_once_each_and_the_stall_group_means_stalls(void **state) {
    static struct plan plan;
    plan_init(&plan, &(struct metrics_options){.groups = "A, B,,EuStallSampling,A",
                                               .features = TRACE_FEATURE_QUERY});
    assert_int_equal(plan.group_count, 2);
    assert_string_equal(plan.groups[1], "B");
    assert_int_equal(plan_now(&plan), TRACE_FEATURE_QUERY | TRACE_FEATURE_STALLS);
    plan_change(&plan, TRACE_FEATURE_TIMING, false);
    assert_int_equal(plan_now(&plan), 0);
}

static void skip_and_count_apply_to_each_kernel(void **state) {
    static struct plan plan = {.query_skip = 2, .query_count = 3};
    static struct tallies tallies;
    for (unsigned launch = 0; launch < 8; launch++)
        for (uint32_t id = 1; id < TRACE_ID_MAX; id *= 100)
            assert_int_equal(tallies_admit(&tallies, &plan, &(struct kernel){.id = id}) != NULL,
                             launch >= 2 && launch < 5);
}

static uint64_t end_ns(uint64_t now_ticks, uint64_t stamp_ns) {
    const struct row_clock clock = {.hz = 19200000, .bits = 31, .host_ns = 1000000 * MS, .ticks = now_ticks};
    return row_clock_end_ns(&clock, &(zet_typed_value_t){ZET_VALUE_TYPE_UINT64, {.ui64 = stamp_ns}});
}

static void a_row_is_placed_by_its_age_whatever_the_width_of_its_stamp(void **state) {
    const uint64_t year_ticks = UINT64_C(19200000) * 31536000, year_ns = 31536000000 * MS;
    assert_int_equal(end_ns(19200 * 7, 5 * MS), 999998 * MS);
    assert_int_equal(end_ns(year_ticks + 19200, year_ns), 999999 * MS);
    /* 2^32 ticks are 223,696,213,333 ns. This row ended 1 ms before the wrap, which was 2 ms ago. */
    assert_int_equal(end_ns((UINT64_C(5) << 32) + 38400, 223696213333 - MS), 999997 * MS);
    assert_int_equal(end_ns(19200 * 4, 5 * MS), 1000001 * MS);
}

static void a_wrap_of_the_energy_counter_is_told_from_a_reset(void **state) {
    const uint64_t joule = 1000000;
    uint64_t used_uj;
    assert_true(sources_energy_between(262140 * joule, 6 * joule, 100 * MS, &used_uj));
    assert_int_equal(used_uj, 10 * joule);
    assert_false(sources_energy_between(100000 * joule, 6 * joule, 100 * MS, &used_uj));
    assert_false(sources_energy_between(900000 * joule, 899999 * joule, 100000 * MS, &used_uj));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_takes_four_launches_of_each_shape),
        cmocka_unit_test(later_windows_come_at_growing_intervals),
        cmocka_unit_test(endless_new_kernels_leave_the_streamer_nine_tenths_of_ten_seconds),
        cmocka_unit_test(one_long_kernel_does_not_keep_later_ones_from_their_counters),
        cmocka_unit_test(the_rest_before_a_window_is_not_charged_to_it),
        cmocka_unit_test(without_a_streamer_every_launch_is_queried_and_groups_go_on_taking_turns),
        cmocka_unit_test(queries_pause_for_an_overdue_turn_when_work_is_always_in_flight),
        cmocka_unit_test(the_gate_closes_only_when_empty),
        cmocka_unit_test(a_thread_gives_up_on_a_gate_that_stays_closed),
        cmocka_unit_test(groups_are_planned_once_each_and_the_stall_group_means_stalls),
        cmocka_unit_test(skip_and_count_apply_to_each_kernel),
        cmocka_unit_test(a_row_is_placed_by_its_age_whatever_the_width_of_its_stamp),
        cmocka_unit_test(a_wrap_of_the_energy_counter_is_told_from_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
