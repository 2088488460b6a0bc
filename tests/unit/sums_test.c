/* The sums that the recorder makes itself, which no reader of the trace can check. */
#include "tracer/launches/unwritten_totals.h"
#include "tracer/telemetry/sources.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_totalled_launch_may_straddle_a_wrap_of_the_clock(void **state) {
    static const unsigned widths[] = {32, 36, 64};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        const uint64_t last_ticks = UINT64_MAX >> (64 - widths[i]);
        const struct trace_submit submit = {.shape = 1};
        struct unwritten_totals table = {0};
        unwritten_totals_add_end(&table, &submit, &(struct trace_end){.start_ticks = 100, .end_ticks = 130},
                                 widths[i], false);
        unwritten_totals_add_end(&table, &submit,
                                 &(struct trace_end){.start_ticks = last_ticks - 9, .end_ticks = 40},
                                 widths[i], false);
        const struct trace_totals totals = table.drops->unwritten;
        unwritten_totals_clear(&table);
        assert_int_equal(totals.total_ticks, 80);
        assert_int_equal(totals.min_ticks, 30);
        assert_int_equal(totals.max_ticks, 50);
    }
}

/* A module of memory with 100 bytes in use. Its handle points to the result of reading it. */
static ze_result_t read_module(struct component *component, uint64_t now_ns, double *values) {
    const ze_result_t result = *(const ze_result_t *)component->handle;
    if (result == ZE_RESULT_SUCCESS)
        values[component->sensor] = fmax(values[component->sensor], 0) + 100;
    return result;
}

static void ignore(const struct sensors *sensors, const char *what, const char *why, bool lasting) {
}

static void a_sensor_that_lacks_one_of_its_parts_has_no_value(void **state) {
    static const struct source modules = {"memory use", .read = read_module};
    ze_result_t first = ZE_RESULT_SUCCESS, second = ZE_RESULT_ERROR_UNKNOWN;
    struct sensors sensors = {
        .complain = ignore,
        .components = {{&modules, &first, SENSOR_MEMORY_USED}, {&modules, &second, SENSOR_MEMORY_USED}},
        .component_count = 2};
    sensors_read(&sensors, 1, true);
    assert_true(isnan(sensors.values[SENSOR_MEMORY_USED]));

    second = ZE_RESULT_SUCCESS;
    sensors_read(&sensors, 2, true);
    assert_true(sensors.values[SENSOR_MEMORY_USED] == 200);

    /* This part is given up, so the second of these readings does not even try it. */
    first = ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    for (uint64_t now_ns = 3; now_ns <= 4; now_ns++) {
        sensors_read(&sensors, now_ns, true);
        assert_true(isnan(sensors.values[SENSOR_MEMORY_USED]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_totalled_launch_may_straddle_a_wrap_of_the_clock),
        cmocka_unit_test(a_sensor_that_lacks_one_of_its_parts_has_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
