/* Theoretical occupancy. */
#include "report/diagnosis/limits.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(occupancy_names_its_limiter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
