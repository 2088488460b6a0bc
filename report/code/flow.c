#include "report/code/flow.h"

#include "report/code/loops.h"

#include <stdlib.h>

/* Only so many returns of one function lead back to its callers, and so many entries of a table of jumps are
 * followed. The compiler gives a function one return. */
#define RETURNS_MAX 4
#define JUMP_TABLE_MAX 256

enum {
    STARTS_BLOCK = 1,
    STARTS_FUNCTION = 2,
};

enum path_kind {
    PATH_LOCAL, /* It is that of a lane, but steps over calls. */
    PATH_LANE,
    PATH_THREAD,
};

struct block_edge {
    uint32_t from, to;
};

static int compare_offset(const void *offset, const void *instruction) {
    uint64_t left = *(const uint64_t *)offset, right = ((const struct iga_instruction *)instruction)->offset;
    return (left > right) - (left < right);
}

uint32_t flow_find(const struct flow *flow, uint64_t offset) {
    const struct iga_instruction *found =
        bsearch(&offset, flow->instructions, flow->count, sizeof *found, compare_offset);
    return found ? found - flow->instructions : FLOW_NONE;
}

static void mark(const struct flow *flow, uint8_t *starts, uint32_t instruction, uint8_t what) {
    if (instruction < flow->count)
        starts[instruction] |= what | STARTS_BLOCK;
}

static void find_blocks(struct flow *flow, const GArray *entries) {
    g_autofree uint8_t *starts = g_new0(uint8_t, flow->count);
    mark(flow, starts, 0, STARTS_FUNCTION);
    for (unsigned i = 0; entries && i < entries->len; i++)
        mark(flow, starts, flow_find(flow, g_array_index(entries, uint32_t, i)), STARTS_FUNCTION);
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct iga_instruction *instruction = &flow->instructions[i];
        if (instruction->operation < OP_JUMP && !instruction->ends_thread)
            continue;
        mark(flow, starts, i + 1, 0);
        for (size_t target = 0; target < G_N_ELEMENTS(instruction->targets); target++)
            mark(flow, starts, flow_find(flow, instruction->targets[target]),
                 instruction->operation == OP_CALL ? STARTS_FUNCTION : 0);
    }
    GArray *blocks = g_array_new(false, false, sizeof(struct flow_block));
    GArray *functions = g_array_new(false, false, sizeof(struct flow_function));
    flow->block_of = g_new(uint32_t, flow->count);
    for (uint32_t i = 0; i < flow->count; i++) {
        if (starts[i] & STARTS_FUNCTION)
            g_array_append_vals(functions, &(struct flow_function){i}, 1);
        if (starts[i])
            g_array_append_vals(blocks, &(struct flow_block){i, i, FLOW_NONE, functions->len - 1}, 1);
        g_array_index(functions, struct flow_function, functions->len - 1).last = i;
        g_array_index(blocks, struct flow_block, blocks->len - 1).last = i;
        flow->block_of[i] = blocks->len - 1;
    }
    flow->block_count = blocks->len;
    flow->function_count = functions->len;
    flow->blocks = (struct flow_block *)g_array_free(blocks, false);
    flow->functions = (struct flow_function *)g_array_free(functions, false);
}

static void add_edge(const struct flow *flow, GArray *edges, uint32_t from, uint32_t to) {
    if (to < flow->count)
        g_array_append_vals(edges, &(struct block_edge){flow->block_of[from], flow->block_of[to]}, 1);
}

static void add_lane_branch(const struct flow *flow, GArray *edges, uint32_t from, uint32_t near,
                            uint32_t far) {
    enum iga_operation operation = flow->instructions[from].operation;
    if (operation == OP_GOTO || operation == OP_CONTINUE)
        add_edge(flow, edges, from, far);
    else if (operation == OP_BREAK && far != FLOW_NONE)
        add_edge(flow, edges, from, far + 1); /* It names the loop's last instruction. */
    else if (operation != OP_JOIN)
        add_edge(flow, edges, from, near);
}

/* `returns` has RETURNS_MAX instructions for each function. */
static void add_edges_of(const struct flow *flow, GArray *edges, uint32_t from, enum path_kind path,
                         const uint32_t *returns) {
    const struct iga_instruction *instruction = &flow->instructions[from];
    enum iga_operation operation = instruction->operation;
    uint32_t near = flow_find(flow, instruction->targets[0]), far = flow_find(flow, instruction->targets[1]);
    uint32_t after = from < flow->functions[flow_function_of(flow, from)].last ? from + 1 : FLOW_NONE;
    bool goes_on = instruction->is_predicated || operation == OP_JOIN || operation == OP_IF;
    if (operation < OP_JUMP) {
        goes_on = !instruction->ends_thread;
    } else if (operation == OP_CALL) {
        bool enters = near != FLOW_NONE && path != PATH_LOCAL;
        goes_on |= !enters;
        add_edge(flow, edges, from, enters ? near : FLOW_NONE);
        const uint32_t *exits = enters ? &returns[(size_t)RETURNS_MAX * flow_function_of(flow, near)] : NULL;
        for (unsigned i = 0; exits && i < RETURNS_MAX && exits[i]; i++)
            add_edge(flow, edges, exits[i] - 1, after);
    } else if (operation == OP_JUMP && near == FLOW_NONE) {
        /* A jump by a register goes to one of the jumps that follow it. */
        for (uint32_t entry = from + 1; entry < MIN(flow->count, from + JUMP_TABLE_MAX) &&
                                        flow->instructions[entry].operation == OP_JUMP &&
                                        flow->instructions[entry].targets[0] != IGA_NO_TARGET;
             entry++)
            add_edge(flow, edges, from, entry);
    } else if (path == PATH_THREAD) {
        goes_on |= operation == OP_ELSE || operation == OP_WHILE;
        add_edge(flow, edges, from, near);
        add_edge(flow, edges, from, far <= from ? far : FLOW_NONE);
    } else {
        add_lane_branch(flow, edges, from, near, far);
    }
    if (goes_on)
        add_edge(flow, edges, from, after);
}

static struct flow_edges index_edges(const struct flow *flow, const GArray *list, bool backwards) {
    const struct block_edge *all = (const struct block_edge *)list->data;
    struct flow_edges edges = {g_new0(uint32_t, flow->block_count + 2), g_new(uint32_t, list->len + 1)};
    for (unsigned i = 0; i < list->len; i++)
        edges.starts[(backwards ? all[i].to : all[i].from) + 2]++;
    for (uint32_t block = 0; block < flow->block_count; block++)
        edges.starts[block + 2] += edges.starts[block + 1];
    for (unsigned i = 0; i < list->len; i++)
        edges.blocks[edges.starts[(backwards ? all[i].to : all[i].from) + 1]++] =
            backwards ? all[i].from : all[i].to;
    return edges;
}

static void find_edges(const struct flow *flow, enum path_kind path, struct flow_edges *next,
                       struct flow_edges *previous) {
    /* Each entry is an instruction plus 1. */
    g_autofree uint32_t *returns = g_new0(uint32_t, (size_t)RETURNS_MAX * flow->function_count);
    for (uint32_t block = 0; block < flow->block_count; block++) {
        uint32_t *slot = &returns[(size_t)RETURNS_MAX * flow->blocks[block].function];
        if (flow->instructions[flow->blocks[block].last].operation != OP_RETURN)
            continue;
        for (unsigned i = 1; i < RETURNS_MAX && *slot; i++)
            slot++;
        *slot = flow->blocks[block].last + 1;
    }
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct block_edge));
    for (uint32_t block = 0; block < flow->block_count; block++)
        add_edges_of(flow, list, flow->blocks[block].last, path, returns);
    *next = index_edges(flow, list, false);
    if (previous)
        *previous = index_edges(flow, list, true);
}

static void free_edges(struct flow_edges edges) {
    g_free(edges.starts);
    g_free(edges.blocks);
}

struct flow *flow_analyse(const GArray *instructions, const GArray *entries) {
    struct flow *flow = g_new0(struct flow, 1);
    struct flow_edges local_next, local_previous;
    flow->instructions = (const struct iga_instruction *)instructions->data;
    flow->count = instructions->len;
    find_blocks(flow, entries);
    find_edges(flow, PATH_LOCAL, &local_next, &local_previous);
    find_edges(flow, PATH_LANE, &flow->lane_next, NULL);
    find_edges(flow, PATH_THREAD, &flow->thread_next, &flow->thread_previous);
    loops_find(flow, local_next, local_previous);
    free_edges(local_next);
    free_edges(local_previous);
    return flow;
}

void flow_free(struct flow *flow) {
    if (!flow)
        return;
    free_edges(flow->lane_next);
    free_edges(flow->thread_next);
    free_edges(flow->thread_previous);
    g_free(flow->loops);
    g_free(flow->functions);
    g_free(flow->blocks);
    g_free(flow->block_of);
    g_free(flow);
}

unsigned flow_common_depth(const struct flow *flow, uint32_t one, uint32_t other) {
    uint32_t a = flow_loop_of(flow, one), b = flow_loop_of(flow, other);
    /* A loop comes after those around it, so the later of two cannot hold the other. */
    while (a != b && a != FLOW_NONE && b != FLOW_NONE) {
        uint32_t *later = a > b ? &a : &b;
        *later = flow->loops[*later].parent;
    }
    return a == b && a != FLOW_NONE ? flow->loops[a].depth + 1 : 0;
}
