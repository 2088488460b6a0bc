/* Control flow, registers, waits and the sharing of samples, on a few instructions at a time. */
#include "report/code/causes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* clang-format off */
#define R(number) {ROW_GENERAL + (number), 64, 1, 0, 4, 4, OPERAND_REGISTER}
#define WORD(number, word) {ROW_GENERAL + (number), 4, 1, 4 * (word), 4, 4, OPERAND_REGISTER}
#define PLAIN(kind, ...) {.text = "", .operation = kind, .token = -1, .targets = {IGA_NO_TARGET, IGA_NO_TARGET}, __VA_ARGS__}
#define NOP PLAIN(OP_NOTHING)
#define END PLAIN(OP_NOTHING, .ends_thread = true)
#define RETURN PLAIN(OP_RETURN)
#define ADD(to, from, ...) PLAIN(OP_ADD, .pipe = PIPE_INTEGER, .writes = {to}, .reads = {from}, __VA_ARGS__)
#define FLOAT(to, from, ...) PLAIN(OP_ADD, .pipe = PIPE_FLOAT, .writes = {to}, .reads = {from}, __VA_ARGS__)
#define LOAD(number) {.text = "", .operation = OP_SEND, .token = (number), .message = {MESSAGE_LOAD}, .targets = {IGA_NO_TARGET, IGA_NO_TARGET}}
#define USE(number) PLAIN(OP_ADD, .awaits_results = 1u << (number))
#define BRANCH(kind, predicated, near, far) {.text = "", .operation = kind, .token = -1, .is_predicated = predicated, .targets = {near, far}}
#define JUMP(to) BRANCH(OP_JUMP, false, to, IGA_NO_TARGET)
#define JUMP_IF(to) BRANCH(OP_JUMP, true, to, IGA_NO_TARGET)
#define CALL(to) BRANCH(OP_CALL, false, to, IGA_NO_TARGET)
#define JOIN(near) BRANCH(OP_JOIN, false, near, IGA_NO_TARGET)
/* clang-format on */

static struct code_model *model;

/* Each instruction's offset is its index. */
static void analyse(const struct iga_instruction *instructions, size_t count) {
    model = code_model_new(&(struct variant_code){0});
    model->disassembly =
        g_array_append_vals(g_array_new(false, false, sizeof *instructions), instructions, count);
    model->facts = g_new0(struct instruction_facts, count);
    for (uint32_t i = 0; i < count; i++) {
        g_array_index(model->disassembly, struct iga_instruction, i).offset = i;
        model->facts[i].address_load = FLOW_NONE;
    }
    model->flow = flow_analyse(model->disassembly, NULL);
    model->instructions = model->flow->instructions;
    model->count = count;
    model->registers = registers_analyse(model->flow, 64);
    model->waits = waits_analyse(model->flow);
    model->functions = g_new0(struct code_function, model->flow->function_count);
    for (uint32_t i = 0; i < model->flow->function_count; i++)
        model->functions[i].calls = g_array_new(false, false, sizeof(uint32_t));
}
#define ANALYSE(...)                                       \
    analyse((const struct iga_instruction[]){__VA_ARGS__}, \
            sizeof((const struct iga_instruction[]){__VA_ARGS__}) / sizeof(struct iga_instruction))

static int forget(void **state) {
    code_model_free(model);
    return 0;
}

/* Each returns a bit for every producer. */
static unsigned awaited(uint32_t waiter) {
    struct awaited found[2 * WAITS_MAX];
    unsigned bits = 0, count = waits_by_token(model->waits, waiter, found);
    for (count += waits_by_distance(model->waits, waiter, found + count); count--;)
        bits |= (unsigned)!found[count].is_over << found[count].instruction;
    return bits;
}

static unsigned written_by(uint32_t reader) {
    struct instruction_list producers = registers_all_producers(model->registers, reader);
    unsigned bits = 0;
    while (producers.count--)
        bits |= 1u << producers.at[producers.count];
    return bits;
}

static void consumer_waits_for_the_load_with_its_token(void **state) {
    ANALYSE(LOAD(1), LOAD(2), USE(1), USE(2), NOP, LOAD(1), USE(1), USE(1));
    assert_int_equal(awaited(2), 1 << 0);
    assert_int_equal(awaited(3), 1 << 1);
    assert_int_equal(awaited(4), 0);
    assert_int_equal(awaited(6), 1 << 5);
    assert_int_equal(awaited(7), 0);
}

static void top_of_a_loop_also_waits_for_the_previous_iteration(void **state) {
    ANALYSE(LOAD(2), USE(2), LOAD(2), JUMP_IF(1), END);
    assert_int_equal(awaited(1), 1 << 0 | 1 << 2);
}

static void token_consumed_within_the_iteration_is_not_carried(void **state) {
    ANALYSE(LOAD(2), USE(2), LOAD(2), USE(2), JUMP_IF(1), END);
    assert_int_equal(awaited(1), 1 << 0);
}

static void reusing_a_busy_token_waits_for_its_holder(void **state) {
    ANALYSE(LOAD(4), LOAD(4), USE(4), LOAD(4));
    assert_int_equal(awaited(1), 1 << 0);
    assert_int_equal(awaited(3), 0);
}

static void wait_on_a_token_that_was_taken_over_is_for_its_later_holder(void **state) {
    struct iga_instruction first = LOAD(4);
    first.writes[WRITE_DESTINATION] = (struct iga_operand)R(9);
    ANALYSE(first, LOAD(4), ADD(R(3), R(9), .awaits_results = 1 << 4));
    assert_int_equal(awaited(2), 1 << 1);
    assert_int_equal(waits_earlier_holder(model->waits, 2, &(struct awaited){1, WAIT_RESULT}), 0);
}

static void wait_follows_calls_and_returns(void **state) {
    ANALYSE(LOAD(1), CALL(4), USE(2), END, USE(1), LOAD(2), RETURN);
    assert_int_equal(awaited(4), 1 << 0);
    assert_int_equal(awaited(2), 1 << 5);
}

static void thread_runs_both_sides_of_a_branch_but_a_lane_only_one(void **state) {
    ANALYSE(ADD(R(5), R(0)), BRANCH(OP_GOTO, true, 5, 5), ADD(R(5), R(0)), LOAD(1),
            BRANCH(OP_GOTO, false, 5, 7), JOIN(7), ADD(R(6), R(5), .awaits_results = 1 << 1), JOIN(8),
            ADD(R(7), R(5)), END);
    assert_int_equal(awaited(6), 1 << 3);
    assert_int_equal(written_by(6), 1 << 0);
    assert_int_equal(written_by(8), 1 << 0 | 1 << 2);
}

static void distance_counts_only_its_own_pipe(void **state) {
    ANALYSE(FLOAT(R(2), R(0)), ADD(R(3), R(0)), FLOAT(R(4), R(0)), ADD(R(5), R(0)),
            ADD(R(6), R(2), .distance = 2, .distance_pipe = PIPE_FLOAT),
            ADD(R(7), R(4), .distance = 1, .distance_pipe = PIPE_ALL));
    assert_int_equal(awaited(4), 1 << 0);
    assert_int_equal(awaited(5), 1 << 2);
}

static void distance_reaches_into_the_previous_iteration(void **state) {
    ANALYSE(FLOAT(R(2), R(0)), FLOAT(R(2), R(2), .distance = 1, .distance_pipe = PIPE_FLOAT), JUMP_IF(1),
            END);
    assert_int_equal(awaited(1), 1 << 0 | 1 << 1);
}

static void scalars_in_one_register_have_their_own_producers(void **state) {
    ANALYSE(ADD(WORD(4, 0), R(0)), ADD(WORD(4, 1), R(0)), ADD(R(5), WORD(4, 0)), ADD(R(6), R(4)));
    assert_int_equal(written_by(2), 1 << 0);
    assert_int_equal(written_by(3), 1 << 0 | 1 << 1);
}

static void value_of_the_next_iteration_stays_live(void **state) {
    ANALYSE(ADD(R(2), R(0)), ADD(R(3), R(2)), ADD(R(4), R(3)), ADD(R(5), R(4), .is_predicated = true),
            JUMP_IF(1), ADD(R(6), R(5)), END);
    const unsigned expected[] = {1, 3, 3, 2, 2, 0, 0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(registers_live(model->registers, i), expected[i]);
}

static void loops_nest(void **state) {
    ANALYSE(NOP, NOP, NOP, JUMP_IF(2), JUMP_IF(1), NOP, JUMP_IF(5), END);
    const struct flow_loop expected[] = {{1, 4, 4, FLOW_NONE, 0}, {2, 3, 3, 0, 1}, {5, 6, 6, FLOW_NONE, 0}};
    assert_int_equal(model->flow->loop_count, 3);
    assert_memory_equal(model->flow->loops, expected, sizeof expected);
}

static void block_moved_out_of_line_is_no_loop_but_stays_in_its_own(void **state) {
    ANALYSE(NOP, JUMP_IF(5), NOP, JUMP_IF(1), END, NOP, JUMP(2));
    assert_int_equal(model->flow->loop_count, 1);
    assert_int_equal(flow_depth(model->flow, 5), 1);
    assert_int_equal(flow_depth(model->flow, 4), 0);
}

static void assert_causes(const struct stall_site *sites, size_t count, const uint64_t expected[2][2]) {
    g_autoptr(GArray) causes = causes_find(model, sites, count, NULL);
    assert_int_equal(causes->len, 2);
    for (unsigned i = 0; i < 2; i++) {
        assert_int_equal(g_array_index(causes, struct stall_cause, i).instruction, expected[i][0]);
        assert_int_equal(g_array_index(causes, struct stall_cause, i).samples, expected[i][1]);
    }
}

static void samples_are_shared_by_how_often_each_producer_runs(void **state) {
    ANALYSE(JUMP_IF(3), LOAD(1), JUMP(5), LOAD(1), NOP, USE(1), END);
    const struct stall_site sites[] = {{1, {{[STALL_ACTIVE] = 20}}},
                                       {3, {{[STALL_ACTIVE] = 60}}},
                                       {5, {{[STALL_ACTIVE] = 80, [STALL_SBID] = 1001}}}};
    assert_causes(sites, 3, (const uint64_t[2][2]){{3, 751}, {1, 250}});
}

static void without_active_samples_the_loop_has_most(void **state) {
    ANALYSE(LOAD(2), USE(2), LOAD(2), JUMP_IF(1), END);
    assert_causes(&(struct stall_site){1, {{[STALL_SBID] = 90}}}, 1,
                  (const uint64_t[2][2]){{2, 80}, {0, 10}});
}

static void samples_outside_the_code_still_count(void **state) {
    ANALYSE(LOAD(2), USE(2));
    const struct stall_site sites[] = {{1, {{[STALL_SBID] = 9}}},
                                       {70, {{[STALL_ACTIVE] = 5, [STALL_SBID] = 3}}}};
    assert_causes(sites, 2, (const uint64_t[2][2]){{0, 9}, {FLOW_NONE, 3}});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(consumer_waits_for_the_load_with_its_token, forget),
        cmocka_unit_test_teardown(top_of_a_loop_also_waits_for_the_previous_iteration, forget),
        cmocka_unit_test_teardown(token_consumed_within_the_iteration_is_not_carried, forget),
        cmocka_unit_test_teardown(reusing_a_busy_token_waits_for_its_holder, forget),
        cmocka_unit_test_teardown(wait_on_a_token_that_was_taken_over_is_for_its_later_holder, forget),
        cmocka_unit_test_teardown(wait_follows_calls_and_returns, forget),
        cmocka_unit_test_teardown(thread_runs_both_sides_of_a_branch_but_a_lane_only_one, forget),
        cmocka_unit_test_teardown(distance_counts_only_its_own_pipe, forget),
        cmocka_unit_test_teardown(distance_reaches_into_the_previous_iteration, forget),
        cmocka_unit_test_teardown(scalars_in_one_register_have_their_own_producers, forget),
        cmocka_unit_test_teardown(value_of_the_next_iteration_stays_live, forget),
        cmocka_unit_test_teardown(loops_nest, forget),
        cmocka_unit_test_teardown(block_moved_out_of_line_is_no_loop_but_stays_in_its_own, forget),
        cmocka_unit_test_teardown(samples_are_shared_by_how_often_each_producer_runs, forget),
        cmocka_unit_test_teardown(without_active_samples_the_loop_has_most, forget),
        cmocka_unit_test_teardown(samples_outside_the_code_still_count, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
