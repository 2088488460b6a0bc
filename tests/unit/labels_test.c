#include "report/assemble/labels.h"
#include "report/read/demangle.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void names_are_shortened_by_structure_and_stay_distinct(void **state) {
    static const char *const cases[][2] = {
        {"gemm_kernel", "gemm_kernel"},
        {"_ZTS11StreamTriad", "StreamTriad"},
        {"_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_", "main{#2}"},
        {"sycl::_V1::detail::__pf_kernel_wrapper<app::Scale>", "Scale"},
        {"amrex::ParallelFor<256, Foo::flux(int)::{lambda(int)#3}>(int)::{lambda(handler&)#1}",
         "Foo::flux{#3}"},
        {"__omp_offloading_12_3456ab__Z5solve_l99", "solve:99"},
        {"at::native::Fill<c10::BFloat16, 4>", "Fill<BFloat16>"},
        {"at::native::Fill<float, 4>", "Fill<float,4>"},
        {"at::native::Fill<float, 8>", "Fill<float,8>"},
        {"_ZTSN6Kokkos6Reduce?", "Kokkos..Reduce"},
    };
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_ptr_array_add(names, demangle(cases[i][0]));
    g_autoptr(GPtrArray) labels = labels_make(names);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(labels->pdata[i], cases[i][1]);
}

static void symbol_that_stands_for_terabytes_stays_mangled(void **state) {
    g_autoptr(GString) symbol = g_string_new("_Z1f1PIiiE");
    for (const char *earlier = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *earlier; earlier++)
        g_string_append_printf(symbol, "S_IS%c_S%c_E", *earlier, *earlier);
    g_autofree char *name = demangle(symbol->str);
    assert_string_equal(name, symbol->str);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_shortened_by_structure_and_stay_distinct),
        cmocka_unit_test(symbol_that_stands_for_terabytes_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
