/* Theoretical occupancy, and the numbers of imported tables. */
#include "report/diagnosis/limits.h"
#include "report/import/numbers.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void occupancy_names_its_limiter(void **state) {
    const struct peaks tile = {.xe_cores = 56,
                               .xves = 448,
                               .threads_per_xve = 8,
                               .group_slm_bytes = 128 << 10,
                               .core_slm_bytes = 128 << 10};
    const struct {
        uint64_t groups, items, simd, registers, slm_kib;
        double percent;
        enum limiter limiter;
    } cases[] = {
        {4096, 256, 32, 128, 0, 100, LIMITER_NONE},      {4096, 256, 32, 256, 0, 50, LIMITER_REGISTERS},
        {4096, 768, 32, 128, 0, 75, LIMITER_GROUP_SIZE}, {4096, 256, 32, 128, 64, 25, LIMITER_SLM},
        {4096, 256, 32, 128, 33, 25, LIMITER_SLM},       {4096, 256, 32, 128, 16, 100, LIMITER_NONE},
        {56, 512, 16, 128, 0, 50, LIMITER_GROUP_COUNT},  {56, 512, 16, 256, 0, 50, LIMITER_REGISTERS},
        {0, 256, 32, 128, 0, 100, LIMITER_NONE},         {8, 0, 32, 128, 0, NAN, LIMITER_UNKNOWN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct analysed_variant variant = {
            .properties = {.simd = cases[i].simd, .registers = cases[i].registers}};
        struct analysed_shape shape = {
            &variant, {cases[i].groups, 1, 1}, {cases[i].items, 1, 1}, cases[i].slm_kib << 10};
        struct occupancy occupancy = occupancy_of(&shape, &tile);
        assert_int_equal(occupancy.limiter, cases[i].limiter);
        assert_true(occupancy.percent == cases[i].percent ||
                    (isnan(occupancy.percent) && isnan(cases[i].percent)));
    }
}

static void numbers_read_as_their_column_means_them(void **state) {
    const struct number_style count = {true, true}, percent = {false, true};
    const struct number_style abroad_count = {true, false}, abroad_percent = {false, false};
    const struct {
        const char *text;
        struct number_style style;
        double value;
    } cases[] = {
        {"11529872342447", count, 11529872342447},
        {"1,093,581,120", count, 1093581120},
        {"1.093.581", abroad_count, 1093581},
        {"1\u202f093\u202f581", abroad_count, 1093581},
        {"6.409", abroad_count, 6409},
        {"5,000", count, 5000},
        {"5.00", count, 5},
        {"1.234,00", abroad_count, 1234},
        {"82,733", abroad_percent, 82.733},
        {"82.733", abroad_percent, 82.733},
        {"82,733", percent, 82.733},
        {"82.5%", percent, 82.5},
        {"3.901e-05", percent, 3.901e-05},
        {"3,901E-05", abroad_percent, 3.901e-05},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double value;
        assert_null(number_read(cases[i].text, cases[i].style, &value));
        assert_true(value == cases[i].value);
    }
}

static void doubtful_numbers_are_refused_with_the_cause(void **state) {
    const struct number_style count = {true, false};
    double value;
    uint64_t address;
    assert_non_null(strstr(number_read("1,15299E+13", count, &value), "lost digits"));
    assert_non_null(strstr(number_read("5.000", count, &value), "decimals or thousands"));
    assert_non_null(strstr(number_read("-3", count, &value), "not a number"));
    assert_non_null(strstr(number_read("12.34.5", count, &value), "not a number"));
    assert_non_null(strstr(number_read_address("3.00E+08", &address), "spreadsheet"));
    assert_null(number_read("-nan", count, &value));
    assert_true(isnan(value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(occupancy_names_its_limiter),
        cmocka_unit_test(numbers_read_as_their_column_means_them),
        cmocka_unit_test(doubtful_numbers_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
