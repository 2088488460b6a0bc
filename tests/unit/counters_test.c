/* What the counters' collector decides without a driver: windows, bursts, the sampler, the activation lock,
 * the plan and clock arithmetic. */
#include "tracer/metrics/activation_lock.h"
#include "tracer/metrics/bursts.h"
#include "tracer/metrics/owner.h"
#include "tracer/metrics/query_quotas.h"
#include "tracer/metrics/row_clock.h"
#include "tracer/metrics/windows.h"
#include "tracer/telemetry/sources.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define MS UINT64_C(1000000)

/* A program that waits for each launch and has all of them queried, under a collector that steps between any
 * two. */
struct play {
    struct windows windows;
    struct window_conditions conditions;
    uint32_t groups;
    uint64_t now_ns;
};

static void start_play(struct play *play, uint32_t groups, bool permanent) {
    *play = (struct play){.groups = groups, .conditions = {permanent, groups & (groups - 1)}};
    windows_init(&play->windows, 0);
}

static void play_until(struct play *play, uint64_t now_ns) {
    windows_tick(&play->windows, &play->conditions, play->now_ns = now_ns);
}

/* Returns the group that the launch was queried in. `queried` is the kernel's groups so far. */
static int play_launch(struct play *play, uint32_t *queried, uint64_t duration_ns) {
    const int group = windows_choose(
        &play->windows, &(struct window_candidate){play->groups, play->groups & ~*queried, true});
    if (group != WINDOWS_NONE && group != play->windows.group)
        windows_switch(&play->windows, group, true, play->now_ns);
    if (group != WINDOWS_NONE)
        *queried |= 1u << group;
    play_until(play, play->now_ns + duration_ns);
    return group;
}

static void windows_that_open_whenever_they_may_leave_the_streamer_nine_tenths(void **state) {
    struct play play;
    uint64_t querying_ns = 0;
    start_play(&play, 1, false);
    while (play.now_ns < 10000 * MS) {
        if (play.windows.has_rested && play.windows.credit_ns > 0) {
            windows_switch(&play.windows, 0, true, play.now_ns);
            querying_ns += 30 * MS;
            windows_switch(&play.windows, WINDOWS_NONE, true, play.now_ns += 30 * MS);
        }
        play_until(&play, play.now_ns + MS);
    }
    assert_in_range(querying_ns, 500 * MS, 1000 * MS);
}

static void one_long_kernel_does_not_keep_later_ones_from_their_counters(void **state) {
    struct play play;
    start_play(&play, 1, false);
    windows_switch(&play.windows, 0, true, 0);
    windows_switch(&play.windows, WINDOWS_NONE, true, 100000 * MS);
    assert_true(play.windows.credit_ns < 0);
    play_until(&play, 105000 * MS);
    assert_true(play.windows.credit_ns > 0 && play.windows.has_rested);
}

static void the_rest_before_a_window_is_not_charged_to_it(void **state) {
    struct play play;
    start_play(&play, 1, false);
    windows_switch(&play.windows, 0, true, 2000 * MS);
    windows_switch(&play.windows, WINDOWS_NONE, true, 2011 * MS);
    assert_true(play.windows.credit_ns > 300 * (int64_t)MS);
}

static void without_a_streamer_every_launch_is_queried_and_groups_go_on_taking_turns(void **state) {
    struct play play;
    uint32_t queried = 0;
    unsigned counts[4] = {0};
    start_play(&play, 0xb, true);
    for (unsigned i = 0; i < 30000; i++) {
        const int group = play_launch(&play, &queried, MS);
        assert_in_range(group, 0, 3);
        counts[group]++;
    }
    assert_int_equal(counts[2], 0);
    assert_true(counts[0] > 8000 && counts[1] > 8000 && counts[3] > 8000);
}

static void queries_pause_for_an_overdue_turn_when_work_is_always_in_flight(void **state) {
    struct play play;
    struct window_candidate busy = {.groups = 3, .missing = 2};
    start_play(&play, 3, true);
    windows_switch(&play.windows, 0, true, 0);
    play_until(&play, 500 * MS);
    assert_int_equal(windows_choose(&play.windows, &busy), 0);
    play_until(&play, 1500 * MS);
    assert_int_equal(windows_choose(&play.windows, &busy), WINDOWS_NONE);
    busy.idle = true;
    assert_int_equal(windows_choose(&play.windows, &busy), 1);
}

static void bursts_that_are_always_needed_take_a_hundredth_of_a_long_run(void **state) {
    struct bursts bursts = {0};
    uint64_t bursting_ns = 0;
    for (uint64_t now_ns = MS; now_ns < 200000 * MS; now_ns += 5 * MS) {
        bursts_tick(&bursts, &(struct burst_conditions){.streams = true, .is_needed = true}, now_ns);
        bursting_ns += bursts.is_on ? 5 * MS : 0;
    }
    assert_in_range(bursting_ns, 2000 * MS, 2410 * MS);
}

static const struct sampler_conditions one_group = {.queried_groups = 1,
                                                    .open_group = SAMPLER_NO_GROUP,
                                                    .row_ns = MS,
                                                    .usual_row_ns = MS,
                                                    .burst_row_ns = 50000,
                                                    .first_queries = 1000,
                                                    .repeat_queries = 1000};

/* Launches a kernel that has one shape, and returns how many queries that shape was granted before. */
static int run_shape(struct sampler *sampler, uint32_t shape, unsigned launches, uint64_t duration_ns) {
    const int granted = sampler_offer(sampler, shape, &(struct kernel_shapes){0}).count;
    for (unsigned i = 0; i < launches; i++)
        sampler_note_launch(sampler, shape, duration_ns);
    return granted;
}

static void answer(struct sampler *sampler, uint32_t shape, uint64_t query_ns, double active_percent) {
    run_shape(sampler, shape, 1, 20000);
    sampler_note_query(sampler, shape);
    sampler_note_outcome(sampler, &(struct query_outcome){shape, 0, 20000, query_ns, active_percent, 1000});
}

static void a_small_budget_goes_to_the_heaviest_strata(void **state) {
    struct sampler *sampler = *state;
    struct sampler_conditions conditions = one_group;
    conditions.first_queries = conditions.repeat_queries = 10;
    for (uint32_t shape = 1; shape <= 4; shape++)
        run_shape(sampler, shape, 100 * shape, 20000);
    assert_int_equal(sampler_plan(sampler, &conditions).group, 0);
    for (uint32_t shape = 1; shape <= 4; shape++)
        assert_int_equal(run_shape(sampler, shape, 0, 0), shape > 2 ? 5 : 0);
}

static void long_kernels_get_one_query_and_middling_ones_a_burst(void **state) {
    struct sampler *sampler = *state;
    sampler_plan(sampler, &one_group);
    run_shape(sampler, 1, 10, 5 * MS);
    assert_false(sampler_plan(sampler, &one_group).burst);
    assert_int_equal(run_shape(sampler, 1, 10, 5 * MS), 1);
    sampler_note_query(sampler, 1);
    assert_int_equal(sampler_plan(sampler, &one_group).group, SAMPLER_NO_GROUP);
    run_shape(sampler, 2, 100, 400000);
    assert_true(sampler_plan(sampler, &one_group).burst);
}

static void a_round_goes_on_where_queries_disagree_or_caught_a_delay(void **state) {
    struct sampler *sampler = *state;
    for (uint32_t shape = 1; shape <= 3; shape++)
        run_shape(sampler, shape, 1000, 20000);
    for (unsigned i = 0; i < 10; i++) {
        answer(sampler, 1, 20000, 50);
        answer(sampler, 2, 20000, i % 2 ? 10 : 90);
        answer(sampler, 3, 4 * MS, 0.25);
    }
    sampler_plan(sampler, &one_group);
    assert_int_equal(run_shape(sampler, 1, 0, 0), 0);
    assert_int_equal(run_shape(sampler, 2, 0, 0), 54);
    assert_int_equal(run_shape(sampler, 3, 0, 0), 10);
}

static void a_heavy_kernel_is_sampled_after_more_light_shapes_than_there_is_room_for(void **state) {
    struct sampler *sampler = *state;
    for (uint32_t shape = 2; shape < 50000; shape++)
        run_shape(sampler, shape, 1, 1000);
    for (unsigned step = 0; step < 2; step++) {
        run_shape(sampler, 1, 10000, 20000);
        sampler_plan(sampler, &one_group);
    }
    assert_true(run_shape(sampler, 1, 0, 0) > 0);
}

static int create_sampler(void **state) {
    return !(*state = sampler_create());
}

static int free_sampler(void **state) {
    free(*state);
    return 0;
}

#define SAMPLER_TEST(name) cmocka_unit_test_setup_teardown(name, create_sampler, free_sampler)

static void queries_keep_the_counters_while_one_is_in_use_and_then_make_way(void **state) {
    struct owner_facts facts = {.features = TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM,
                                .asked_group = 1,
                                .next_group = OWNER_NO_GROUP};
    struct owner_state owner = owner_next((struct owner_state){OWNER_STREAMER, 0}, &facts);
    assert_true(owner.owner == OWNER_QUERIES && owner.group == 1);
    facts.queries_in_use = true;
    facts.asked_group = 2;
    assert_int_equal(owner_next(owner, &facts).group, 1);
    facts.must_park = true;
    owner = owner_next(owner, &facts);
    facts.must_park = false;
    assert_int_equal(owner_next(owner, &facts).owner, OWNER_PARKED);
    facts.queries_in_use = false;
    facts.expects_queries = facts.wants_burst = true;
    facts.asked_group = OWNER_NO_GROUP;
    assert_int_equal(owner_next(owner, &facts).owner, OWNER_BURST);
}

static void the_activation_lock_closes_only_when_empty(void **state) {
    struct activation_lock activation_lock = {0};
    assert_true(activation_lock_enter(&activation_lock));
    assert_false(activation_lock_try_close(&activation_lock));
    activation_lock_leave(&activation_lock);
    assert_true(activation_lock_try_close(&activation_lock));
    activation_lock_open(&activation_lock);
    assert_true(activation_lock_enter(&activation_lock));
}

static void a_thread_gives_up_on_a_lock_that_stays_closed(void **state) {
    struct activation_lock activation_lock = {0};
    assert_true(activation_lock_try_close(&activation_lock));
    assert_false(activation_lock_enter(&activation_lock));
    assert_true(activation_lock.jammed);
    activation_lock_open(&activation_lock);
    assert_false(activation_lock_try_close(&activation_lock));
    activation_lock_leave(&activation_lock);
    assert_true(activation_lock_try_close(&activation_lock));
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
    static struct query_quotas quotas;
    for (unsigned launch = 0; launch < 8; launch++)
        for (uint32_t id = 1; id < TRACE_ID_MAX; id *= 100)
            assert_int_equal(query_quotas_admit(&quotas, &plan, &(struct kernel){.id = id}) != NULL,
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
        SAMPLER_TEST(a_small_budget_goes_to_the_heaviest_strata),
        SAMPLER_TEST(long_kernels_get_one_query_and_middling_ones_a_burst),
        SAMPLER_TEST(a_round_goes_on_where_queries_disagree_or_caught_a_delay),
        SAMPLER_TEST(a_heavy_kernel_is_sampled_after_more_light_shapes_than_there_is_room_for),
        cmocka_unit_test(bursts_that_are_always_needed_take_a_hundredth_of_a_long_run),
        cmocka_unit_test(windows_that_open_whenever_they_may_leave_the_streamer_nine_tenths),
        cmocka_unit_test(one_long_kernel_does_not_keep_later_ones_from_their_counters),
        cmocka_unit_test(the_rest_before_a_window_is_not_charged_to_it),
        cmocka_unit_test(without_a_streamer_every_launch_is_queried_and_groups_go_on_taking_turns),
        cmocka_unit_test(queries_pause_for_an_overdue_turn_when_work_is_always_in_flight),
        cmocka_unit_test(queries_keep_the_counters_while_one_is_in_use_and_then_make_way),
        cmocka_unit_test(the_activation_lock_closes_only_when_empty),
        cmocka_unit_test(a_thread_gives_up_on_a_lock_that_stays_closed),
        cmocka_unit_test(groups_are_planned_once_each_and_the_stall_group_means_stalls),
        cmocka_unit_test(skip_and_count_apply_to_each_kernel),
        cmocka_unit_test(a_row_is_placed_by_its_age_whatever_the_width_of_its_stamp),
        cmocka_unit_test(a_wrap_of_the_energy_counter_is_told_from_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
