/* The values of options, and what they do to a run over time. */
#include "tracer/format/format.h"
#include "tracer/session/parse.h"
#include "tracer/session/steering.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct example {
    const char *text;
    uint64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct example *good,
                  const char *const *bad) {
    uint64_t value;
    for (; good->text; good++) {
        assert_true(parse(good->text, &value));
        assert_int_equal(value, good->value);
    }
    for (value = 42; *bad; bad++) {
        assert_false(parse(*bad, &value));
        assert_int_equal(value, 42);
    }
}

static void times_need_a_unit_and_are_exact(void **state) {
    check(parse_time_ns,
          (struct example[]){{"500us", 500000},
                             {"1.5s", 1500000000},
                             {".25ms", 250000},
                             {"0", 0},
                             {"2m", 120000000000},
                             {"0.0000000019999999999999999999s", 1},
                             {NULL}},
          (const char *[]){"", "5", "s", "-1s", "1,5s", "1e3s", "1.s", "1s ", "9999999999h",
                           "99999999999999999999ns", NULL});
}

static void sizes_are_powers_of_1024(void **state) {
    check(parse_size_bytes,
          (struct example[]){{"4G", 4ull << 30}, {"1.5k", 1536}, {"7", 7}, {"2MiB", 2 << 20}, {NULL}},
          (const char *[]){"", "G", "-1", "4X", "16777216T", NULL});
}

static void feature_list_replaces_unless_it_starts_with_a_sign(void **state) {
    unsigned features = TRACE_FEATURE_QUERY | TRACE_FEATURE_STALLS;
    assert_true(parse_features("+api,-stalls", &features));
    assert_int_equal(features, TRACE_FEATURE_QUERY | TRACE_FEATURE_API);
    assert_true(parse_features("all,-stacks", &features));
    assert_int_equal(features & (2 * TRACE_FEATURE_SITES - 1),
                     (TRACE_FEATURE_STACKS - 1) | TRACE_FEATURE_SITES);
    assert_true(parse_features("memory", &features));
    const char *bad[] = {"", "api,", ",api", "ap", "apis", "+"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(parse_features(bad[i], &features));
    assert_int_equal(features, TRACE_FEATURE_MEMORY);
}

static void rank_list_holds_its_ends(void **state) {
    bool listed;
    for (uint64_t rank = 0; rank < 9; rank++) {
        assert_true(parse_ranks("0,4-7", rank, &listed));
        assert_int_equal(listed, rank == 0 || (rank >= 4 && rank <= 7));
    }
    const char *bad[] = {"", "1,", "7-4", "1-", "-1", "1;2", "1-2-3"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(parse_ranks(bad[i], 1, &listed));
}

static bool paused_at(struct steering *steering, uint64_t now_ns) {
    steering_advance(steering, now_ns);
    return steering->paused;
}

static void duration_follows_the_delay_even_for_a_late_process(void **state) {
    struct settings settings = {.delay_ns = 30, .duration_ns = 5};
    struct steering early = steering_start(&settings, 100), late = early;
    assert_true(paused_at(&early, 129));
    assert_false(paused_at(&early, 132));
    assert_int_equal(steering_next_change_ns(&early), 135);
    assert_true(paused_at(&early, 135));
    assert_true(paused_at(&late, 1000));
    assert_int_equal(steering_next_change_ns(&late), STEERING_NEVER);
}

static void duration_of_a_paused_run_counts_from_its_first_resume(void **state) {
    struct steering steering =
        steering_start(&(struct settings){.start_paused = true, .duration_ns = 5}, 100);
    assert_true(steering_obey(&steering, "resume", 500));
    assert_false(paused_at(&steering, 504));
    assert_true(paused_at(&steering, 505));
    assert_true(steering_obey(&steering, "resume", 600));
    assert_false(paused_at(&steering, 9000));
}

static void pause_cancels_a_pending_delay(void **state) {
    struct steering steering = steering_start(&(struct settings){.delay_ns = 30}, 100);
    assert_true(steering_obey(&steering, "pause", 110));
    assert_true(paused_at(&steering, 1000));
}

static void collect_keeps_timing_and_does_not_resume(void **state) {
    struct steering steering = steering_start(&(struct settings){.start_paused = true}, 0);
    assert_true(steering_obey(&steering, "collect api", 1));
    assert_false(steering_obey(&steering, "collect nonsense", 2));
    assert_int_equal(steering.features, TRACE_FEATURE_TIMING | TRACE_FEATURE_API);
    assert_true(steering.paused);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_need_a_unit_and_are_exact),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(feature_list_replaces_unless_it_starts_with_a_sign),
        cmocka_unit_test(rank_list_holds_its_ends),
        cmocka_unit_test(duration_follows_the_delay_even_for_a_late_process),
        cmocka_unit_test(duration_of_a_paused_run_counts_from_its_first_resume),
        cmocka_unit_test(pause_cancels_a_pending_delay),
        cmocka_unit_test(collect_keeps_timing_and_does_not_resume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
