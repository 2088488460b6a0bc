/* Works out how the address of each message varies across the lanes, and which load it depends on. Every
 * result gets a step from one lane to the next. The local id of dimension 0 has a step of 1, and the other
 * ids have none, which is true when that dimension of a group is a multiple of the SIMD width. */
#include "report/code/code_steps.h"

#include <stdlib.h>

/* The local ids are 16-bit numbers, from the second register on. */
#define LOCAL_ID_BYTES 2
#define LOCAL_IDS_ROW (ROW_GENERAL + 1)
#define COPIES_MAX 3
/* A block of no more bytes is a single value. */
#define SCALAR_MAX_BYTES 8

enum step_form {
    STEP_UNSEEN, /* No producer has been worked out yet. */
    STEP_CONSTANT,
    STEP_SCALED, /* It is the same for all lanes, but known only as the kernel runs. */
    STEP_IRREGULAR,
};

struct lane_step {
    enum step_form form;
    int64_t size;
};

#define UNIFORM ((struct lane_step){STEP_CONSTANT, 0})
#define IRREGULAR ((struct lane_step){STEP_IRREGULAR})

struct lane_value {
    struct lane_step step;
    uint32_t load;       /* It is the load that the value depends on most closely, or FLOW_NONE. */
    bool from_lane_data; /* Its lanes depend on what each has loaded. */
    bool from_thread_id; /* The compiler places each thread's private memory by that. */
};

struct address_pass {
    struct code_model *model;
    struct lane_value *values;
    uint32_t *branches_before; /* For each instruction, it counts the branches at which lanes may part. */
    unsigned row_bytes;
};

static bool is_uniform(struct lane_step step) {
    return step.form == STEP_CONSTANT && !step.size;
}

static struct lane_step either(struct lane_step a, struct lane_step b) {
    if (a.form == STEP_UNSEEN || b.form == STEP_UNSEEN)
        return a.form ? a : b;
    return a.form == b.form && a.size == b.size ? a : IRREGULAR;
}

static struct lane_step sum(struct lane_step a, struct lane_step b) {
    struct lane_step result = {MAX(a.form, b.form)};
    if (result.form == STEP_CONSTANT && __builtin_add_overflow(a.size, b.size, &result.size))
        return IRREGULAR;
    return result;
}

static struct lane_step times(struct lane_step step, int64_t factor) {
    return __builtin_mul_overflow(step.size, factor, &step.size) ? IRREGULAR : step;
}

static int start_byte(const struct address_pass *pass, const struct iga_operand *operand) {
    return (int)(operand->row * pass->row_bytes + operand->first);
}

static const struct iga_operand *written_for(const struct iga_instruction *producer,
                                             const struct iga_operand *read) {
    for (const struct iga_operand *it = producer->writes; it < producer->writes + WRITE_COUNT; it++)
        if (operands_share_a_row(it, read))
            return it;
    return NULL;
}

static bool is_plain_copy(const struct iga_instruction *instruction) {
    const struct iga_operand *to = &instruction->writes[WRITE_DESTINATION], *from = instruction->reads;
    return instruction->operation == OP_MOVE && !instruction->is_predicated && from->rows &&
           !from->is_negated && !from->is_shuffled && from->is_float == to->is_float &&
           from->element_bytes == to->element_bytes && from->span == to->span &&
           from->pitch == from->element_bytes && to->pitch == to->element_bytes;
}

static struct lane_step step_of_read(const struct address_pass *pass, uint32_t user, enum read_slot slot,
                                     const struct iga_operand *read, unsigned copies);

static struct lane_step step_from(const struct address_pass *pass, uint32_t at,
                                  const struct iga_operand *read, unsigned copies) {
    const struct code_model *model = pass->model;
    const struct iga_instruction *producer = &model->instructions[at];
    const struct iga_operand *written = written_for(producer, read);
    if (!written)
        return (struct lane_step){STEP_UNSEEN};
    int shift = start_byte(pass, read) - start_byte(pass, written);
    if (producer->operation == OP_SEND && producer->offset < model->settings.local_ids_end) {
        int byte = start_byte(pass, read) - (int)(LOCAL_IDS_ROW * pass->row_bytes);
        bool is_first = byte < (int)MAX(model->settings.simd * LOCAL_ID_BYTES, pass->row_bytes);
        return read->pitch == LOCAL_ID_BYTES ? (struct lane_step){STEP_CONSTANT, is_first} : IRREGULAR;
    }
    if (producer->operation == OP_SEND)
        return producer->message.is_block ? IRREGULAR : pass->values[at].step;
    if (written->pitch == read->pitch && !written->is_scalar && !written->is_shuffled) {
        /* Of a 64-bit value that is made or used in halves, only the low half matters. */
        unsigned phase = (unsigned)shift % read->pitch;
        struct lane_step step = pass->values[at].step;
        return !phase                           ? step
               : phase < written->element_bytes ? (step.form == STEP_CONSTANT ? UNIFORM : step)
                                                : (struct lane_step){STEP_UNSEEN};
    }
    /* The compiler copies whole registers as whatever type suits it. */
    int byte = start_byte(pass, &producer->reads[READ_SOURCE_0]) + shift;
    if (!copies || !is_plain_copy(producer) || byte < 0)
        return IRREGULAR;
    struct iga_operand original = *read;
    original.row = byte / pass->row_bytes;
    original.first = byte % pass->row_bytes;
    return step_of_read(pass, at, READ_SOURCE_0, &original, copies - 1);
}

/* Lanes that took different sides of a branch hold results of different instructions. A loop is no such
 * case, since all lanes that are still in it are in the same iteration. */
static bool mixes_branches(const struct address_pass *pass, uint32_t user,
                           struct instruction_list producers) {
    const struct iga_instruction *instructions = pass->model->instructions;
    for (unsigned i = 0; i < producers.count; i++) {
        for (unsigned j = 0; j < producers.count; j++) {
            uint32_t a = producers.at[i], b = producers.at[j];
            const struct iga_operand *one = instructions[a].writes, *other = instructions[b].writes;
            if (a < b && b < user && one->row == other->row && one->first == other->first &&
                pass->branches_before[user] != pass->branches_before[a])
                return true;
        }
    }
    return false;
}

static struct lane_step step_of_read(const struct address_pass *pass, uint32_t user, enum read_slot slot,
                                     const struct iga_operand *read, unsigned copies) {
    if (read->form == OPERAND_LANE_NUMBERS)
        return (struct lane_step){STEP_CONSTANT, 1};
    if (read->is_scalar || (read->form == OPERAND_NONE && !read->is_shuffled))
        return UNIFORM;
    struct instruction_list producers = registers_producers(pass->model->registers, user, slot);
    if (read->is_shuffled || !producers.count || mixes_branches(pass, user, producers))
        return IRREGULAR;
    struct lane_step step = {STEP_UNSEEN};
    for (unsigned i = 0; i < producers.count && step.form != STEP_IRREGULAR; i++)
        step = either(step, step_from(pass, producers.at[i], read, producers.count > 4 ? 0 : copies));
    return read->is_negated ? times(step, -1) : step;
}

static struct lane_step product(const struct iga_instruction *instruction, const struct lane_step *steps,
                                enum read_slot first) {
    for (enum read_slot slot = first; slot <= first + 1; slot++) {
        struct lane_step other = steps[2 * first + 1 - slot];
        if (instruction->reads[slot].form == OPERAND_IMMEDIATE && instruction->reads[slot].is_scalar)
            return times(other, instruction->constant);
        if (is_uniform(steps[slot]) && !is_uniform(other))
            return (struct lane_step){MAX(other.form, STEP_SCALED)};
    }
    return is_uniform(steps[first]) && is_uniform(steps[first + 1]) ? UNIFORM : IRREGULAR;
}

/* These are the operations that have a constant as their second source. */
static struct lane_step step_with_constant(const struct iga_instruction *instruction, struct lane_step step) {
    uint64_t constant = instruction->constant;
    int64_t power = INT64_C(1) << constant % 63;
    if (instruction->operation == OP_SHIFT_LEFT)
        return times(step, power);
    if (instruction->operation == OP_SHIFT_RIGHT && step.form == STEP_CONSTANT && step.size % power == 0)
        return (struct lane_step){STEP_CONSTANT, step.size / power};
    /* The compiler adds to an aligned value with `or`, and narrows a value with `and`. */
    if (instruction->operation == OP_OR && step.form == STEP_CONSTANT && step.size % 2 == 0 &&
        constant < ((uint64_t)step.size & -(uint64_t)step.size))
        return step;
    uint64_t low_bit = step.form == STEP_CONSTANT ? (uint64_t)step.size & -(uint64_t)step.size : 1;
    if (instruction->operation == OP_AND && ((constant | (low_bit - 1)) & 0xffff) == 0xffff)
        return step;
    return IRREGULAR;
}

static struct lane_step step_of_result(const struct address_pass *pass, uint32_t at) {
    const struct iga_instruction *instruction = &pass->model->instructions[at];
    struct lane_step steps[READ_SOURCE_2 + 1];
    bool all_uniform = true;
    for (enum read_slot slot = 0; slot <= READ_SOURCE_2; slot++) {
        bool is_data = instruction->operation == OP_SEND && slot != READ_SOURCE_0;
        steps[slot] = is_data ? UNIFORM : step_of_read(pass, at, slot, &instruction->reads[slot], COPIES_MAX);
        if (steps[slot].form == STEP_UNSEEN)
            return steps[slot];
        all_uniform &= is_uniform(steps[slot]);
    }
    if (instruction->is_predicated || instruction->message.action == MESSAGE_ATOMIC ||
        instruction->operation > OP_SEND)
        return IRREGULAR;
    if (all_uniform)
        return UNIFORM;
    if (instruction->writes[WRITE_DESTINATION].is_float != instruction->reads[READ_SOURCE_0].is_float ||
        (instruction->reads[READ_SOURCE_0].is_float && instruction->operation != OP_MOVE))
        return IRREGULAR;
    switch (instruction->operation) {
    case OP_MOVE:
        return steps[0];
    case OP_ADD:
    case OP_ADD_CARRY:
        return sum(sum(steps[0], steps[1]), steps[2]);
    case OP_SUBTRACT_BORROW:
        return sum(steps[0], times(steps[1], -1));
    case OP_MULTIPLY:
    case OP_MULTIPLY_LOW:
        return product(instruction, steps, READ_SOURCE_0);
    case OP_MULTIPLY_ADD:
        return sum(steps[0], product(instruction, steps, READ_SOURCE_1));
    default:
        if (instruction->reads[READ_SOURCE_1].form == OPERAND_IMMEDIATE)
            return step_with_constant(instruction, steps[0]);
        return instruction->operation == OP_SHIFT_LEFT ? product(instruction, steps, READ_SOURCE_0)
                                                       : IRREGULAR;
    }
}

/* Of several loads, the one that matters is that of each lane, then the deepest in loops, then the last. */
static uint32_t closer_load(const struct address_pass *pass, uint32_t a, uint32_t b) {
    if (a == FLOW_NONE || b == FLOW_NONE || a == b)
        return MIN(a, b);
    unsigned depth_a = code_loop_depth(pass->model, a), depth_b = code_loop_depth(pass->model, b);
    if (pass->values[a].from_lane_data != pass->values[b].from_lane_data)
        return pass->values[a].from_lane_data ? a : b;
    return depth_a != depth_b ? (depth_a > depth_b ? a : b) : MAX(a, b);
}

static void add_origins(const struct address_pass *pass, struct lane_value *value, uint32_t at,
                        enum read_slot slot) {
    const struct iga_operand *read = &pass->model->instructions[at].reads[slot];
    struct instruction_list producers = registers_producers(pass->model->registers, at, slot);
    value->from_thread_id |= read->rows && read->row == ROW_STATE;
    for (unsigned i = 0; i < producers.count; i++) {
        const struct lane_value *source = &pass->values[producers.at[i]];
        value->load = closer_load(pass, value->load, source->load);
        value->from_lane_data |= source->from_lane_data && !read->is_scalar;
        value->from_thread_id |= source->from_thread_id;
    }
}

/* Returns whether the instruction's value has changed. */
static bool update(struct address_pass *pass, uint32_t at) {
    const struct iga_instruction *instruction = &pass->model->instructions[at];
    struct lane_value *value = &pass->values[at], before = *value;
    if (!instruction->writes[WRITE_DESTINATION].rows && !instruction->writes[WRITE_ACCUMULATOR].rows)
        return false;
    if (value->step.form != STEP_IRREGULAR)
        value->step = either(value->step, step_of_result(pass, at));
    if (instruction->operation < OP_SEND) {
        for (enum read_slot slot = 0; slot <= READ_ACCUMULATOR; slot++)
            add_origins(pass, value, at, slot);
    } else if (instruction->operation == OP_SEND && instruction->message.space != SPACE_ARGUMENTS &&
               instruction->message.space != SPACE_SPILL) {
        value->load = at;
        value->from_lane_data = value->step.form == STEP_IRREGULAR;
    }
    return value->step.form != before.step.form || value->load != before.load ||
           value->from_lane_data != before.from_lane_data || value->from_thread_id != before.from_thread_id;
}

static enum access_pattern pattern_of(const struct iga_message *message, const struct lane_value *address) {
    if (message->is_block)
        return message->is_2d                                         ? ACCESS_BLOCK_2D
               : message->bytes && message->bytes <= SCALAR_MAX_BYTES ? ACCESS_UNIFORM
                                                                      : ACCESS_BLOCK;
    if (is_uniform(address->step))
        return ACCESS_UNIFORM;
    if (address->step.form == STEP_CONSTANT &&
        (address->step.size == message->bytes || address->step.size == -message->bytes))
        return ACCESS_CONSECUTIVE;
    if (address->step.form == STEP_CONSTANT || address->step.form == STEP_SCALED)
        return ACCESS_STRIDED;
    return address->from_lane_data ? ACCESS_GATHERED : ACCESS_PER_LANE;
}

static void describe_message(const struct address_pass *pass, uint32_t at, bool is_settled) {
    const struct code_model *model = pass->model;
    const struct iga_instruction *instruction = &model->instructions[at];
    struct instruction_facts *facts = &model->facts[at];
    struct lane_value address = {IRREGULAR, FLOW_NONE};
    facts->space = instruction->message.space;
    /* The compiler also spills single lanes to the surface that holds private memory. */
    if (facts->space == SPACE_PRIVATE && !model->settings.private_bytes && model->settings.spill_bytes)
        facts->space = SPACE_SPILL;
    if (instruction->message.action < MESSAGE_FENCE && facts->space != SPACE_SPILL &&
        facts->space != SPACE_ARGUMENTS)
        add_origins(pass, &address, at, READ_SOURCE_0);
    if (is_settled)
        address.step = step_of_read(pass, at, READ_SOURCE_0, &instruction->reads[READ_SOURCE_0], COPIES_MAX);
    address.step = times(address.step, 1 << instruction->message.address_shift);
    if (facts->space == SPACE_GLOBAL && address.from_thread_id && model->settings.private_bytes)
        facts->space = SPACE_PRIVATE;
    facts->pattern = pattern_of(&instruction->message, &address);
    facts->address_load = address.load;
    if (address.step.size >= -INT32_MAX && address.step.size <= INT32_MAX)
        facts->stride_bytes = (int32_t)address.step.size;
}

void addresses_find(struct code_model *model) {
    g_autofree struct lane_value *values = g_new0(struct lane_value, model->count);
    g_autofree uint32_t *branches_before = g_new(uint32_t, model->count);
    g_autofree uint8_t *changed = g_new0(uint8_t, model->count); /* It has the last round that did so. */
    struct address_pass pass = {model, values, branches_before, iga_register_bytes(model->ip_version)};
    for (uint32_t i = 0, branches = 0; i < model->count; i++) {
        const struct iga_instruction *instruction = &model->instructions[i];
        values[i].load = model->facts[i].address_load = FLOW_NONE;
        branches_before[i] = branches;
        branches += instruction->is_predicated && instruction->operation > OP_JUMP;
    }
    bool is_settled = false;
    for (unsigned round = 1; round <= 4 * FLOW_MAX_PASSES && !is_settled; round++) {
        is_settled = true;
        for (uint32_t i = 0; i < model->count; i++) {
            struct instruction_list producers = registers_all_producers(model->registers, i);
            bool is_stale = round == 1;
            for (unsigned j = 0; j < producers.count && !is_stale; j++)
                is_stale = changed[producers.at[j]] + (producers.at[j] >= i) >= (int)round;
            /* A copy passes a change on even where its own value stays as it is. */
            if (is_stale &&
                (update(&pass, i) || (is_plain_copy(&model->instructions[i]) && round < FLOW_MAX_PASSES))) {
                changed[i] = round;
                is_settled = false;
            }
        }
    }
    for (uint32_t i = 0; i < model->count; i++)
        if (model->instructions[i].operation == OP_SEND)
            describe_message(&pass, i, is_settled);
}
