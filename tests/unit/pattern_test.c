#include "tracer/format/symbol.h"
#include "tracer/kernels/kernels.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define CODE_HASH 0x0a1b00000000000f

static bool matches(const char *text, const char *symbol) {
    struct name_pattern pattern;
    char error[128];
    assert_true(pattern_compile(&pattern, text, error, sizeof error));
    bool result = kernel_matches(&pattern, &(struct kernel){.symbol = symbol, .code_hash = CODE_HASH});
    pattern_free(&pattern);
    return result;
}

static void a_pattern_is_an_extended_expression_found_anywhere(void **state) {
    assert_true(matches("tri(ad|ple)", "stream_triad"));
    assert_false(matches("^triad", "stream_triad"));
    assert_true(matches("f<a, \"b\">", "f<a, \"b\">"));
}

static void a_sycl_kernel_matches_by_the_name_of_its_type(void **state) {
    assert_true(matches("^ns::Triad<float, 4>$", "_ZTSN2ns5TriadIfLi4EEE"));
    assert_false(matches("ZTS", "_ZTSN2ns5TriadIfLi4EEE"));
}

static void a_label_selects_its_kernel_though_it_is_no_regular_expression(void **state) {
    static const char triad[] = "_ZTSZN6StreamIdE5triadEvEUliE_";
    assert_true(matches("Stream::triad", triad));
    assert_true(matches("Stream::triad{#1}", triad));
    assert_true(matches("Stream::triad{#1}<double>", triad));
    assert_false(matches("Stream::triad{#1}<float>", triad));
    assert_false(matches("Stream::triad{#2}", triad));
    assert_false(matches("triad{#1}", triad));
    assert_true(matches("fused_add..mul..view_7", "fused_add_cat_cos_mul_neg_view_7"));
    assert_false(matches("fused_add..div..view_7", "fused_add_cat_cos_mul_neg_view_7"));
}

static void a_place_matches_by_whole_parts_of_its_path(void **state) {
    static const struct {
        const char *text;
        bool matches;
    } cases[] = {{"heat.cpp:31", true},   {"src/heat.cpp:31", true}, {"/home/src/heat.cpp:31", true},
                 {"./heat.cpp:31", true}, {"eat.cpp:31", false},     {"heat.cpp:3", false},
                 {"heat.cpp:310", false}, {"heat.cpp", false},       {"heat.cpp:4294967327", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct name_pattern pattern;
        char error[128];
        assert_true(pattern_compile(&pattern, cases[i].text, error, sizeof error));
        assert_int_equal(pattern_matches_place(&pattern, "/home/src/heat.cpp", 31), cases[i].matches);
        pattern_free(&pattern);
    }
}

static void a_c_name_is_not_taken_for_a_type(void **state) {
    assert_true(matches("^f$", "f"));
}

static void an_id_matches_by_its_leading_digits_in_either_case(void **state) {
    char id[18];
    snprintf(id, sizeof id, "@%016" PRIX64, trace_symbol_id("alpha"));
    assert_true(matches(id, "alpha"));
    id[7] = '\0';
    assert_true(matches(id, "alpha"));
    assert_false(matches(id, "beta"));
}

static void a_variant_id_needs_both_the_kernel_and_the_code(void **state) {
    static const struct {
        const char *digits;
        bool matches;
    } variants[] = {{"0", true}, {"0A1b", true}, {"0a1b00000000000f", true}, {"a1", false}, {"0a2", false}};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        char id[40];
        snprintf(id, sizeof id, "@%04" PRIx64 ".%s", trace_symbol_id("alpha") >> 48, variants[i].digits);
        assert_int_equal(matches(id, "alpha"), variants[i].matches);
        assert_false(matches(id, "beta"));
    }
}

static void a_bad_pattern_is_refused_with_a_reason(void **state) {
    static const char *const bad[] = {"(",      "a[",
                                      "@",      "@xyz",
                                      "@12 ",   "@0123456789abcdef0",
                                      "@12.",   "@.12",
                                      "@1.2.3", "@1.0123456789abcdef0"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        struct name_pattern pattern;
        char error[128] = "";
        assert_false(pattern_compile(&pattern, bad[i], error, sizeof error));
        assert_string_not_equal(error, "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_is_an_extended_expression_found_anywhere),
        cmocka_unit_test(a_sycl_kernel_matches_by_the_name_of_its_type),
        cmocka_unit_test(a_label_selects_its_kernel_though_it_is_no_regular_expression),
        cmocka_unit_test(a_place_matches_by_whole_parts_of_its_path),
        cmocka_unit_test(a_c_name_is_not_taken_for_a_type),
        cmocka_unit_test(an_id_matches_by_its_leading_digits_in_either_case),
        cmocka_unit_test(a_variant_id_needs_both_the_kernel_and_the_code),
        cmocka_unit_test(a_bad_pattern_is_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
