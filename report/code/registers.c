/* A pass backwards finds the bytes that are live at the start of each block. A pass forwards then carries
 * each write along for as long as its bytes are live, which keeps the state of a block small. */
#include "report/code/registers.h"

#include <string.h>

/* These bound the work where very many paths meet. The writes that do not fit are not followed. */
#define ROW_WRITES_MAX 40
#define OPERAND_PRODUCERS_MAX 16
/* The hardware fills the first registers before a thread starts. */
#define PRESET_REGISTERS 2

struct reaching_write {
    uint64_t mask;
    uint32_t instruction; /* It is FLOW_NONE for a value that the function starts with. */
    uint16_t row;
};

struct row_writes {
    unsigned count;
    struct reaching_write writes[ROW_WRITES_MAX];
};

struct instruction_inputs {
    uint32_t first; /* Its producers start here in the pool. */
    uint8_t ends[READ_COUNT];
    uint16_t live;
};

struct registers {
    struct instruction_inputs *inputs;
    GArray *pool;
};

struct register_pass {
    const struct flow *flow;
    struct registers *result;
    unsigned row_bytes, rows;
    uint64_t *live_in; /* It has `rows` masks for each block. */
    GArray **reaching; /* It has the writes that reach each block, by row, or NULL if nothing leads there. */
    GArray *merged;
    struct row_writes *now;
};

#define EACH_ROW(row, mask, operand, pass)                                              \
    for (uint64_t row = (operand)->row, mask;                                           \
         row < (operand)->row + (operand)->rows &&                                      \
         (mask = operand_mask(operand, row - (operand)->row, (pass)->row_bytes), true); \
         row++)

/* A predicate leaves some lanes as they were, except that of a selection, which chooses between sources. */
static bool overwrites(const struct iga_instruction *instruction, const struct iga_operand *written) {
    bool is_indirect = written->is_shuffled && instruction->operation < OP_XMX;
    return !is_indirect && (!instruction->is_predicated || instruction->operation == OP_SELECT);
}

/* To keep an interrupted thread safe, the compiler moves registers to nowhere, whatever they hold. */
static bool has_effect(const struct iga_instruction *instruction) {
    return instruction->operation != OP_MOVE || instruction->writes[WRITE_DESTINATION].rows ||
           instruction->writes[WRITE_FLAG].rows;
}

static void step_backwards(const struct register_pass *pass, const struct iga_instruction *instruction,
                           uint64_t *live) {
    for (const struct iga_operand *it = instruction->writes; it < instruction->writes + WRITE_COUNT; it++)
        if (it->rows && overwrites(instruction, it))
            EACH_ROW(row, mask, it, pass)
    live[row] &= ~mask;
    for (const struct iga_operand *it = instruction->reads; it < instruction->reads + READ_COUNT; it++)
        if (it->rows && has_effect(instruction))
            EACH_ROW(row, mask, it, pass)
    live[row] |= mask;
}

static uint64_t *live_in(const struct register_pass *pass, uint32_t block) {
    return &pass->live_in[(size_t)block * pass->rows];
}

static void find_live_out(const struct register_pass *pass, uint32_t block, uint64_t *live) {
    memset(live, 0, pass->rows * sizeof *live);
    FLOW_EACH(next, pass->flow->lane_next, block) {
        const uint64_t *needed = live_in(pass, next);
        for (unsigned row = 0; row < pass->rows; row++)
            live[row] |= needed[row];
    }
}

static void find_live_bytes(struct register_pass *pass) {
    const struct flow *flow = pass->flow;
    /* A block is done again only if one that follows it has changed since it was last done. */
    g_autofree uint32_t *changed = g_new0(uint32_t, flow->block_count);
    g_autofree uint32_t *done = g_new0(uint32_t, flow->block_count);
    uint64_t live[ROW_COUNT];
    for (uint32_t round = 0, time = 0, before = 1; round < FLOW_MAX_PASSES && time != before; round++) {
        before = time;
        for (uint32_t block = flow->block_count; block-- > 0;) {
            bool is_stale = !done[block];
            FLOW_EACH(next, flow->lane_next, block)
            is_stale |= changed[next] >= done[block];
            if (!is_stale)
                continue;
            done[block] = ++time;
            find_live_out(pass, block, live);
            for (uint32_t i = flow->blocks[block].last + 1; i-- > flow->blocks[block].first;)
                step_backwards(pass, &flow->instructions[i], live);
            if (memcmp(live, live_in(pass, block), pass->rows * sizeof *live) != 0)
                changed[block] = time;
            memcpy(live_in(pass, block), live, pass->rows * sizeof *live);
        }
    }
}

static void write_row(struct row_writes *row, struct reaching_write write, bool replaces) {
    unsigned kept = 0;
    for (unsigned i = 0; i < row->count; i++) {
        struct reaching_write earlier = row->writes[i];
        earlier.mask &= replaces ? ~write.mask : UINT64_MAX;
        if (earlier.instruction == write.instruction)
            write.mask |= earlier.mask;
        else if (earlier.mask)
            row->writes[kept++] = earlier;
    }
    row->count = MIN(kept + 1, ROW_WRITES_MAX);
    row->writes[row->count - 1] = write;
}

static void step_forwards(struct register_pass *pass, uint32_t index) {
    const struct iga_instruction *instruction = &pass->flow->instructions[index];
    for (const struct iga_operand *it = instruction->writes; it < instruction->writes + WRITE_COUNT; it++)
        EACH_ROW(row, mask, it, pass)
    write_row(&pass->now[row], (struct reaching_write){mask, index, row}, overwrites(instruction, it));
}

static void enter_block(struct register_pass *pass, uint32_t block) {
    for (unsigned row = 0; row < pass->rows; row++)
        pass->now[row].count = 0;
    for (unsigned i = 0; pass->reaching[block] && i < pass->reaching[block]->len; i++) {
        const struct reaching_write *write = &g_array_index(pass->reaching[block], struct reaching_write, i);
        pass->now[write->row].writes[pass->now[write->row].count++] = *write;
    }
}

/* Returns whether the row gained anything. */
static bool merge_row(struct row_writes *into, const struct row_writes *from, uint64_t live) {
    bool has_grown = false;
    for (const struct reaching_write *write = from->writes; write < from->writes + from->count; write++) {
        uint64_t mask = write->mask & live;
        unsigned i = 0;
        while (mask && i < into->count && into->writes[i].instruction != write->instruction)
            i++;
        if (!mask || i == ROW_WRITES_MAX)
            continue;
        if (i == into->count)
            into->writes[into->count++] = (struct reaching_write){0, write->instruction, write->row};
        has_grown |= (mask & ~into->writes[i].mask) != 0;
        into->writes[i].mask |= mask;
    }
    return has_grown;
}

/* Returns whether the block has to be done again. */
static bool pass_on(struct register_pass *pass, uint32_t block) {
    GArray *before = pass->reaching[block];
    const uint64_t *live = live_in(pass, block);
    bool has_grown = !before;
    struct row_writes merged;
    g_array_set_size(pass->merged, 0);
    for (unsigned row = 0, next = 0; row < pass->rows; row++) {
        if (!live[row])
            continue;
        merged.count = 0;
        while (before && next < before->len && g_array_index(before, struct reaching_write, next).row == row)
            merged.writes[merged.count++] = g_array_index(before, struct reaching_write, next++);
        has_grown |= merge_row(&merged, &pass->now[row], live[row]);
        g_array_append_vals(pass->merged, merged.writes, merged.count);
    }
    if (!has_grown)
        return false;
    if (!before)
        pass->reaching[block] = g_array_new(false, false, sizeof(struct reaching_write));
    g_array_append_vals(g_array_set_size(pass->reaching[block], 0), pass->merged->data, pass->merged->len);
    return true;
}

/* A function that is called through a pointer may find its arguments in any register. */
static void start_functions(struct register_pass *pass, bool *is_stale) {
    const struct flow *flow = pass->flow;
    g_autofree bool *is_entered = g_new0(bool, flow->block_count);
    for (uint32_t block = 0; block < flow->block_count; block++)
        FLOW_EACH(next, flow->lane_next, block)
    is_entered[next] |= flow->blocks[next].function != flow->blocks[block].function;
    for (uint32_t function = 0; function < flow->function_count; function++) {
        uint32_t block = flow->block_of[flow->functions[function].first];
        if (function && is_entered[block])
            continue;
        for (unsigned row = 0; row < pass->rows; row++) {
            pass->now[row].count = function || row < ROW_GENERAL + PRESET_REGISTERS;
            pass->now[row].writes[0] = (struct reaching_write){UINT64_MAX, FLOW_NONE, row};
        }
        is_stale[block] = pass_on(pass, block);
    }
}

static void find_reaching_writes(struct register_pass *pass) {
    const struct flow *flow = pass->flow;
    g_autofree bool *is_stale = g_new0(bool, flow->block_count);
    start_functions(pass, is_stale);
    bool goes_on = true;
    for (unsigned round = 0; round < FLOW_MAX_PASSES && goes_on; round++) {
        goes_on = false;
        for (uint32_t block = 0; block < flow->block_count; block++) {
            if (!is_stale[block])
                continue;
            is_stale[block] = false;
            enter_block(pass, block);
            for (uint32_t i = flow->blocks[block].first; i <= flow->blocks[block].last; i++)
                step_forwards(pass, i);
            FLOW_EACH(next, flow->lane_next, block)
            if (pass_on(pass, next))
                goes_on = is_stale[next] = true;
        }
    }
}

static void note_producers(struct register_pass *pass, uint32_t index) {
    struct instruction_inputs *inputs = &pass->result->inputs[index];
    uint32_t found[READ_COUNT * OPERAND_PRODUCERS_MAX];
    unsigned count = 0;
    for (enum read_slot slot = 0; slot < READ_COUNT; slot++) {
        unsigned first = count;
        EACH_ROW(row, mask, &pass->flow->instructions[index].reads[slot], pass) {
            for (unsigned i = 0; i < pass->now[row].count && count - first < OPERAND_PRODUCERS_MAX; i++) {
                const struct reaching_write *write = &pass->now[row].writes[i];
                bool is_new = write->mask & mask && write->instruction != FLOW_NONE;
                for (unsigned known = first; is_new && known < count; known++)
                    is_new = found[known] != write->instruction;
                if (is_new)
                    found[count++] = write->instruction;
            }
        }
        inputs->ends[slot] = count;
    }
    inputs->first = pass->result->pool->len;
    g_array_append_vals(pass->result->pool, found, count);
}

/* A register that is written only in part looks live all the way back to the kernel's start. So a register
 * counts only from `written[row]`, the instruction of the block at which it first holds anything. */
static void count_live(struct register_pass *pass, uint32_t block, const uint32_t *written) {
    uint64_t live[ROW_COUNT];
    bool counts[ROW_COUNT] = {0};
    unsigned count = 0;
    find_live_out(pass, block, live);
    for (unsigned row = ROW_GENERAL; row < pass->rows; row++)
        count += counts[row] = live[row] && written[row] != FLOW_NONE;
    for (uint32_t i = pass->flow->blocks[block].last + 1; i-- > pass->flow->blocks[block].first;) {
        const struct iga_instruction *instruction = &pass->flow->instructions[i];
        pass->result->inputs[i].live = count;
        step_backwards(pass, instruction, live);
        for (unsigned slot = 0; slot < READ_COUNT + WRITE_COUNT; slot++) {
            const struct iga_operand *it =
                slot < READ_COUNT ? &instruction->reads[slot] : &instruction->writes[slot - READ_COUNT];
            for (unsigned row = MAX(it->row, ROW_GENERAL); row < it->row + it->rows; row++) {
                count -= counts[row];
                count += counts[row] = live[row] && written[row] <= i;
            }
        }
    }
}

static void record_block(struct register_pass *pass, uint32_t block) {
    uint32_t written[ROW_COUNT]; /* Each is the first instruction before which the row holds a value. */
    enter_block(pass, block);
    for (unsigned row = 0; row < pass->rows; row++)
        written[row] = pass->now[row].count ? 0 : FLOW_NONE;
    for (uint32_t i = pass->flow->blocks[block].first; i <= pass->flow->blocks[block].last; i++) {
        const struct iga_operand *writes = pass->flow->instructions[i].writes;
        note_producers(pass, i);
        step_forwards(pass, i);
        for (const struct iga_operand *it = writes; it < writes + WRITE_COUNT; it++)
            for (unsigned row = it->row; row < it->row + it->rows; row++)
                written[row] = MIN(written[row], i + 1);
    }
    count_live(pass, block, written);
}

static unsigned count_rows(const struct flow *flow) {
    unsigned rows = ROW_GENERAL + PRESET_REGISTERS;
    for (const struct iga_instruction *it = flow->instructions; it < flow->instructions + flow->count; it++) {
        for (unsigned slot = 0; slot < READ_COUNT; slot++)
            rows = MAX(rows, (unsigned)it->reads[slot].row + it->reads[slot].rows);
        for (unsigned slot = 0; slot < WRITE_COUNT; slot++)
            rows = MAX(rows, (unsigned)it->writes[slot].row + it->writes[slot].rows);
    }
    return rows;
}

struct registers *registers_analyse(const struct flow *flow, unsigned register_bytes) {
    struct registers *registers = g_new(struct registers, 1);
    registers->inputs = g_new0(struct instruction_inputs, flow->count);
    registers->pool = g_array_sized_new(false, false, sizeof(uint32_t), 2 * flow->count);
    struct register_pass pass = {flow, registers, register_bytes, count_rows(flow)};
    pass.live_in = g_new0(uint64_t, (size_t)flow->block_count * pass.rows);
    pass.reaching = g_new0(GArray *, flow->block_count);
    pass.merged = g_array_new(false, false, sizeof(struct reaching_write));
    pass.now = g_new0(struct row_writes, pass.rows);
    find_live_bytes(&pass);
    find_reaching_writes(&pass);
    for (uint32_t block = 0; block < flow->block_count; block++) {
        record_block(&pass, block);
        g_clear_pointer(&pass.reaching[block], g_array_unref);
    }
    g_free(pass.now);
    g_array_unref(pass.merged);
    g_free(pass.reaching);
    g_free(pass.live_in);
    return registers;
}

void registers_free(struct registers *registers) {
    if (!registers)
        return;
    g_array_unref(registers->pool);
    g_free(registers->inputs);
    g_free(registers);
}

struct instruction_list registers_producers(const struct registers *registers, uint32_t instruction,
                                            enum read_slot slot) {
    const struct instruction_inputs *inputs = &registers->inputs[instruction];
    unsigned first = slot ? inputs->ends[slot - 1] : 0;
    return (struct instruction_list){&g_array_index(registers->pool, uint32_t, inputs->first + first),
                                     inputs->ends[slot] - first};
}

struct instruction_list registers_all_producers(const struct registers *registers, uint32_t instruction) {
    const struct instruction_inputs *inputs = &registers->inputs[instruction];
    return (struct instruction_list){&g_array_index(registers->pool, uint32_t, inputs->first),
                                     inputs->ends[READ_COUNT - 1]};
}

unsigned registers_live(const struct registers *registers, uint32_t instruction) {
    return registers->inputs[instruction].live;
}
