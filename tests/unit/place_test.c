#include "report/model/place.h"
#include "tracer/format/body.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_picked(const struct place *frames, size_t count, const char *expected) {
    g_autofree char *text = place_text(place_pick(frames, count));
    assert_string_equal(text ? text : "none", expected);
}

static void the_innermost_frame_outside_the_frameworks_is_picked(void **state) {
    static const struct place frames[] = {
        {"/src/main.cpp", 9, "main", "/bin/app"},
        {"/src/kokkos/mine/heat.cpp", 31, "void heat<float>(int)", "/bin/app"},
        {"/src/kokkos/core/src/Kokkos_Parallel.hpp", 146, "void Kokkos::parallel_for<F>(F)", "/bin/app"},
        {"/usr/include/c++/12/bits/invoke.h", 61, "std::__invoke<F>(F)", "/bin/app"},
        {"/opt/compiler/include/sycl/queue.hpp", 359, "sycl::_V1::queue::submit<F>(F)", "/bin/app"},
        {"/build/queue_impl.cpp", 12, "submit_impl()", "/opt/lib/libsycl.so.8"},
    };
    assert_picked(frames, G_N_ELEMENTS(frames), "heat.cpp:31");
    assert_picked(frames + 2, G_N_ELEMENTS(frames) - 2, "none");
}

static void without_debug_information_the_function_decides(void **state) {
    static const struct place frames[] = {
        {.function = "main", .object = "/bin/app"},
        {.function = "std::vector<double> app::run_all<float>(int)", .object = "/bin/app"},
        {.function = "void Kokkos::parallel_for<app::F>(app::F const&)", .object = "/bin/app"},
        {.function = "libtorch_xpu.so+0x12", .object = "/opt/libtorch_xpu.so"},
    };
    assert_picked(frames, G_N_ELEMENTS(frames), "app::run_all");
}

static void a_python_frame_is_picked_like_any_other(void **state) {
    static const struct place frames[] = {
        {"/home/train.py", 40, "<module>"},
        {"/home/model.py", 12, "Model.forward"},
        {"/env/lib/python3.11/site-packages/torch/nn/linear.py", 114, "Linear.forward"},
        {.function = "launch(int)", .object = "/home/extension.so"},
    };
    assert_picked(frames, G_N_ELEMENTS(frames), "model.py:12");
}

static unsigned line_of_body(const struct body_function *functions, size_t count) {
    struct body_search search = {0};
    for (size_t i = 0; i < count; i++)
        body_search_add(&search, &functions[i]);
    return search.body.file ? search.body.line : 0;
}

static void a_kernels_body_is_the_users_operation_and_no_helper_or_launcher(void **state) {
    static const struct body_function functor[] = {
        {"/src/heat.cpp", 10, "_ZTS7Diffuse", ""},
        {"/src/heat.cpp", 14, "operator()", "_ZNK7DiffuseclEi"},
        {"/src/grid.hpp", 5, "operator()", "_ZNK4GridclEii"},
    };
    assert_int_equal(line_of_body(functor, G_N_ELEMENTS(functor)), 14);

    /* The user's own forall() launches a lambda of step(). */
    static const struct body_function launched[] = {
        {"/src/forall.hpp", 7, "_ZTSZ6forallIZ4stepvEUliE_EviT_EUliE_", ""},
        {"/src/forall.hpp", 7, "operator()", "_ZZ6forallIZ4stepvEUliE_EviT_ENKUliE_clEi"},
        {"/src/heat.cpp", 31, "operator()", "_ZZ4stepvENKUliE_clEi"},
    };
    assert_int_equal(line_of_body(launched, G_N_ELEMENTS(launched)), 31);

    static const struct body_function library[] = {
        {"/opt/include/oneapi/dpl/sort.h", 90, "_ZTSN6oneapi3dpl4SortE", ""},
        {"/src/cell.hpp", 3, "Cell", "_ZN4CellC2Ev"},
    };
    assert_int_equal(line_of_body(library, G_N_ELEMENTS(library)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_frame_outside_the_frameworks_is_picked),
        cmocka_unit_test(without_debug_information_the_function_decides),
        cmocka_unit_test(a_python_frame_is_picked_like_any_other),
        cmocka_unit_test(a_kernels_body_is_the_users_operation_and_no_helper_or_launcher),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
