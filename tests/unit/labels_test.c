#include "report/assemble/labels.h"
#include "report/read/demangle.h"
#include "tracer/format/name_parts.h"
#include "tracer/format/pattern.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Each case is a symbol or a name, and its label among the others. That label must also select it. */
static void assert_labels(const char *const (*cases)[2], size_t count) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(names, demangle(cases[i][0]));
    g_autoptr(GPtrArray) labels = labels_make(names, NULL);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(labels->pdata[i], cases[i][1]);
        struct name_pattern pattern;
        char error[128];
        assert_true(pattern_compile(&pattern, cases[i][1], error, sizeof error));
        assert_true(pattern_could_be_label(&pattern, names->pdata[i], NULL));
        pattern_free(&pattern);
    }
}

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
    assert_labels(cases, G_N_ELEMENTS(cases));
}

static void a_frameworks_kernel_is_named_after_the_operation_inside_it(void **state) {
    static const char *const cases[][2] = {
        {"at::native::xpu::ReduceKernel<4, at::native::xpu::ReduceOp<float, "
         "at::native::xpu::func_wrapper_t<float, "
         "at::native::xpu::TotalFunctor<float> >, unsigned int, float, 4> >",
         "TotalFunctor"},
        {"at::native::xpu::ReduceKernel<1, at::native::xpu::ReduceOp<float, at::native::SpreadOps<float>, "
         "int> >",
         "SpreadOps"},
        {"at::native::xpu::VectorizedElementwiseKernel<4, at::native::xpu::BinaryFunctor<float, float, "
         "float, "
         "at::native::xpu::BlendFunctor<float> >, at::detail::Array<char*, 3> >",
         "BlendFunctor<float,Vectorized>"},
        {"at::native::xpu::UnrolledElementwiseKernel<at::native::xpu::BinaryFunctor<float, float, float, "
         "at::native::xpu::BlendFunctor<float> >, at::detail::Array<char*, 3> >",
         "BlendFunctor<float,Unrolled>"},
        {"at::native::xpu::UnrolledElementwiseKernel<at::native::xpu::BlendFunctor<c10::Half>, int>",
         "BlendFunctor<Half>"},
        {"at::native::xpu::JoinKernel<at::native::xpu::OpaqueType<2u>, 4>", "JoinKernel"},
        {"oneapi::dpl::__par_backend_hetero::__parallel_transform_reduce_small_submitter<Cell>::operator()<"
         "oneapi::dpl::__ranges::all_view<Cell, 1>, std::plus<Cell>, Mass>(int) const::{lambda(int)#1}",
         "transform_reduce(Mass)"},
        {"oneapi::dpl::__par_backend_hetero::__parallel_for_small_submitter<>::operator()<oneapi::dpl::walk<"
         "oneapi::dpl::__internal::__brick_fill<int> > >(int) const::{lambda(int)#1}",
         "fill"},
        {"oneapi::dpl::__internal::__composite<int, (char)95, (char)90, (char)84, (char)83, (char)51, "
         "(char)84, "
         "(char)111, (char)112>",
         "Top"},
        {"Kokkos::Impl::Launch<Kokkos::View<Cell*>, Kokkos::Impl::Wrap<heat::Diffuse, true> >", "Diffuse"},
        {"sycl::_V1::detail::Reduce<1>::run<sycl::_V1::detail::loop<Grid<double>::norm()::{lambda(int)#1}>("
         "int)::"
         "{lambda(auto:1)#1}>(int)::{lambda(int)#1}",
         "Grid::norm{#1}"},
        {"launch<&(scale(float)), float>(int)::{lambda(int)#1}", "launch{#1}(scale)"},
    };
    assert_labels(cases, G_N_ELEMENTS(cases));
}

static void a_label_keeps_the_word_by_which_it_differs(void **state) {
    static const char *const cases[][2] = {
        {"triton_poi_fused_add_cat_clone_cos_exp_expand_floor_gather_mul_neg_sin_slice_transpose_view_4",
         "triton_poi_fused_add_cat_clone_..gather..transpose_view_4"},
        {"triton_poi_fused_add_cat_clone_cos_exp_expand_floor_scatter_mul_neg_sin_slice_transpose_view_4",
         "triton_poi_fused_add_cat_clone_..scatter..transpose_view_4"},
        {"ApplyTheBoundaryConditionsToEveryNodeOfTheMesh", "ApplyTheBoundaryConditionsToEveryNodeOfTheMesh"},
        {"fine::Smooth", "Smooth<fine>"},
        {"coarse::Smooth", "Smooth<coarse>"},
        {"app::Load<float*>", "Load<float*>"},
        {"app::Load<float>", "Load<float>"},
        {"app::Step", "Step"},
        {"sycl::_V1::detail::__pf_kernel_wrapper<app::Step>", "Step<rounded>"},
        {"app::Tile<0, 0, 0, 0, 0>", "Tile<0,0,0,0,0>"},
        {"app::Tile<0, 0, 0, 0, 1>", "Tile<0,0,0,0,1>"},
        {"app::Tile<0, 0, 0, 1, 0>", "Tile<0,0,0,1>"},
        {"app::Tile<0, 0, 1, 0, 0>", "Tile<0,0,1>"},
        {"app::Tile<0, 1, 0, 0, 0>", "Tile<0,1>"},
        {"app::Tile<1, 0, 0, 0, 0>", "Tile<1>"},
    };
    assert_labels(cases, G_N_ELEMENTS(cases));
}

static void a_function_is_not_named_after_its_return_type(void **state) {
    static const char *const cases[][2] = {
        {"std::vector<std::vector<double> > run_all<float>(Stream<float>*, float&)", "run_all"},
        {"unsigned int const* app::Grid<2>::cell(int) const", "app::Grid::cell"},
        {"(anonymous namespace)::step(int)::{lambda(int)#2}::operator()(int) const", "step"},
        {"decltype (({parm#1}.f)()) call<(1)<(2)>(F&&)", "call"},
        {"Cell::operator<(Cell const&) const", "Cell::operator<"},
        {"Diffuse::operator()(int) const", "Diffuse::operator()"},
        {"Model.forward", "Model.forward"},
        {"<module>", "<module>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = name_of_function(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void kokkos_labels_that_nobody_wrote_are_told_from_the_rest(void **state) {
    assert_true(label_is_written("triad"));
    assert_true(label_is_written("3d stencil"));
    assert_true(label_is_written("Normalise"));
    assert_true(label_is_written("KokkosBlas::dot<1D>"));
    assert_false(label_is_written("Z4mainEUliE_"));
    assert_false(label_is_written("7Diffuse/N7Diffuse4EdgeE"));
    assert_false(label_is_written("(lambda at heat.cpp:17:32)"));
}

/* The C++ runtime's demangler refuses any symbol this long. */
static void long_symbols_are_demangled(void **state) {
    g_autoptr(GString) symbol = g_string_new("_ZTS"), expected = g_string_new(NULL);
    for (int depth = 0; depth < 300; depth++) {
        g_string_append(symbol, "4WrapI");
        g_string_append(expected, "Wrap<");
    }
    g_string_append(symbol, "Z3dotvEUlT_DpRT0_E_");
    g_string_append(expected, "dot()::{lambda(auto:1, (auto:2&)...)#1}");
    for (int depth = 0; depth < 300; depth++) {
        g_string_append(symbol, "E");
        g_string_append(expected, depth ? " >" : ">");
    }
    g_autofree char *name = demangle(symbol->str);
    assert_string_equal(name, expected->str);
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
        cmocka_unit_test(a_frameworks_kernel_is_named_after_the_operation_inside_it),
        cmocka_unit_test(a_label_keeps_the_word_by_which_it_differs),
        cmocka_unit_test(a_function_is_not_named_after_its_return_type),
        cmocka_unit_test(kokkos_labels_that_nobody_wrote_are_told_from_the_rest),
        cmocka_unit_test(long_symbols_are_demangled),
        cmocka_unit_test(symbol_that_stands_for_terabytes_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
