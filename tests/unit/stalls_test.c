/* Control flow and scoreboard waits, theoretical occupancy, and the numbers of imported tables. */
#include "report/code/flow.h"
#include "report/diagnosis/limits.h"
#include "report/import/numbers.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define LOAD(token) \
    "send.ugm (32|M0) r7 r9 null:0 0x0 0x08200580 {$" #token "} // wr:4+0, rd:2; load.ugm.d32.a64"
#define USE(token) "add (32|M0) r8.0<1>:f r7.0<1;1,0>:f r8.0<1;1,0>:f {Compacted,$" #token ".dst}"
#define JUMP_IF(index) "(W&f0.0) jmpi L" #index
#define JUMP(index) "(W) jmpi L" #index
#define END "(W) send.gtwy (1|M0) null r127 null:0 0x0 0x02000010 {EOT,$9} // wr:1+0, rd:0; end of thread"

static GArray *instructions;
static struct flow *flow;

/* Each instruction's offset is its index. */
static void analyse(const char *const *texts) {
    instructions = g_array_new(false, false, sizeof(struct iga_instruction));
    for (uint32_t i = 0; texts[i]; i++) {
        const char *label = strstr(texts[i], "jmpi L");
        struct iga_instruction instruction = {i, label ? strtoul(label + 6, NULL, 10) : IGA_NO_TARGET,
                                              (char *)texts[i]};
        g_array_append_val(instructions, instruction);
    }
    flow = flow_analyse(instructions);
}
#define ANALYSE(...) analyse((const char *const[]){__VA_ARGS__, NULL})

static int forget(void **state) {
    flow_free(flow);
    g_array_unref(instructions);
    return 0;
}

static void consumer_waits_for_the_load_with_its_token(void **state) {
    ANALYSE(LOAD(1), LOAD(2), USE(1), USE(2), "nop", LOAD(1), USE(1));
    assert_int_equal(flow_awaited(flow, 2), 0);
    assert_int_equal(flow_awaited(flow, 3), 1);
    assert_int_equal(flow_awaited(flow, 4), FLOW_NONE);
    assert_int_equal(flow_awaited(flow, 6), 5);
}

static void top_of_a_loop_waits_for_the_previous_iteration(void **state) {
    ANALYSE(LOAD(2), USE(2), LOAD(2), JUMP_IF(1), END);
    assert_int_equal(flow_awaited(flow, 1), 2);
}

static void token_consumed_within_the_iteration_is_not_carried(void **state) {
    ANALYSE(LOAD(2), USE(2), LOAD(2), USE(2), JUMP_IF(1), END);
    assert_int_equal(flow_awaited(flow, 1), 0);
}

static void wait_for_several_tokens_names_the_latest_load(void **state) {
    ANALYSE(LOAD(3), LOAD(1), LOAD(2), "sync.allwr ($1,$3)", "sync.allwr null");
    assert_int_equal(flow_awaited(flow, 3), 1);
    assert_int_equal(flow_awaited(flow, 4), 2);
}

static void reusing_a_busy_token_waits_for_its_last_user(void **state) {
    ANALYSE(LOAD(4), LOAD(4), USE(4), LOAD(4));
    assert_int_equal(flow_awaited(flow, 1), 0);
    assert_int_equal(flow_awaited(flow, 3), FLOW_NONE);
}

static void loops_nest(void **state) {
    ANALYSE("nop", "nop", "nop", JUMP_IF(2), JUMP_IF(1), "nop", JUMP_IF(5), END);
    const struct flow_loop expected[] = {{1, 4, FLOW_NONE, 0}, {2, 3, 0, 1}, {5, 6, FLOW_NONE, 0}};
    assert_int_equal(flow_loops(flow)->len, 3);
    assert_memory_equal(flow_loops(flow)->data, expected, sizeof expected);
}

static void return_from_a_cold_block_is_no_loop(void **state) {
    ANALYSE(JUMP_IF(3), "nop", END, "nop", JUMP(1));
    assert_int_equal(flow_loops(flow)->len, 0);
}

static void awaited_instructions_are_named_by_what_they_do(void **state) {
    assert_string_equal(flow_kind(LOAD(1)), "load");
    assert_string_equal(flow_kind("send.slm (32|M0) r19 r11 {$6} // wr:2+0, rd:2; load.slm.d32.a32"),
                        "SLM load");
    assert_string_equal(
        flow_kind("send.ugm r50 r54 {$6} // wr:1+0, rd:4; load.ugm.d32x64t.a32.ss[a0.2][A-0xFC00]"),
        "spill reload");
    assert_string_equal(flow_kind("dpas.8x8 (16|M0) r10:f r10:f r20:bf r30.0:bf {$2}"), "XMX");
}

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
        cmocka_unit_test_teardown(consumer_waits_for_the_load_with_its_token, forget),
        cmocka_unit_test_teardown(top_of_a_loop_waits_for_the_previous_iteration, forget),
        cmocka_unit_test_teardown(token_consumed_within_the_iteration_is_not_carried, forget),
        cmocka_unit_test_teardown(wait_for_several_tokens_names_the_latest_load, forget),
        cmocka_unit_test_teardown(reusing_a_busy_token_waits_for_its_last_user, forget),
        cmocka_unit_test_teardown(loops_nest, forget),
        cmocka_unit_test_teardown(return_from_a_cold_block_is_no_loop, forget),
        cmocka_unit_test(awaited_instructions_are_named_by_what_they_do),
        cmocka_unit_test(occupancy_names_its_limiter),
        cmocka_unit_test(numbers_read_as_their_column_means_them),
        cmocka_unit_test(doubtful_numbers_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
