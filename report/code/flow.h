/* The control flow of a kernel: its blocks, functions and loops. Instructions, blocks, functions and loops
 * are named by their indices. One thread. */
#pragma once

#include "report/code/iga.h"

#define FLOW_NONE UINT32_MAX
/* An analysis that has not settled after so many passes over the blocks keeps what it has. */
#define FLOW_MAX_PASSES 24

/* A block is entered only at its first instruction, and left only after its last. */
struct flow_block {
    uint32_t first, last;
    uint32_t loop; /* It is the innermost loop, or FLOW_NONE. */
    uint32_t function;
};

struct flow_loop {
    uint32_t first, last; /* The compiler may have put other code between them too. */
    uint32_t back_jump;   /* It is the last instruction that starts another iteration. */
    uint32_t parent;      /* It is the loop around it, or FLOW_NONE. */
    unsigned depth;       /* It is 0 for an outermost loop of its function. */
};

/* The kernel itself is the first function. */
struct flow_function {
    uint32_t first, last;
};

/* The neighbours of block b are blocks[starts[b]] up to blocks[starts[b + 1]]. */
struct flow_edges {
    uint32_t *starts, *blocks;
};

#define FLOW_EACH(neighbour, edges, block)                                                                   \
    for (uint32_t neighbour##_at = (edges).starts[block], neighbour;                                         \
         neighbour##_at < (edges).starts[(block) + 1] && (neighbour = (edges).blocks[neighbour##_at], true); \
         neighbour##_at++)

/* One thread runs many work-items, each in a lane. Where they disagree at a branch, the thread runs one side
 * and then the other. So values follow the paths of a lane, but the scoreboard follows those of the thread.
 * Both kinds of path lead into the functions that are called directly, and back. */
struct flow {
    const struct iga_instruction *instructions;
    uint32_t count;
    uint32_t *block_of; /* It has an entry for each instruction. */
    struct flow_block *blocks;
    struct flow_function *functions;
    struct flow_loop *loops; /* Each comes before those inside it, and siblings are in the code's order. */
    uint32_t block_count, function_count, loop_count;
    struct flow_edges lane_next, thread_next, thread_previous;
};

/* `instructions` are `struct iga_instruction`s, at least one, and must outlive the flow. `entries` has the
 * offsets, as uint32_t, of any functions that no direct call may lead to. */
struct flow *flow_analyse(const GArray *instructions, const GArray *entries);
void flow_free(struct flow *flow);

/* Returns the instruction that starts at an offset, or FLOW_NONE. */
uint32_t flow_find(const struct flow *flow, uint64_t offset);

static inline uint32_t flow_loop_of(const struct flow *flow, uint32_t instruction) {
    return flow->blocks[flow->block_of[instruction]].loop;
}

static inline uint32_t flow_function_of(const struct flow *flow, uint32_t instruction) {
    return flow->blocks[flow->block_of[instruction]].function;
}

/* Returns how many loops of its own function are around an instruction. */
static inline unsigned flow_depth(const struct flow *flow, uint32_t instruction) {
    uint32_t loop = flow_loop_of(flow, instruction);
    return loop == FLOW_NONE ? 0 : flow->loops[loop].depth + 1;
}

/* Returns how many loops are around both instructions. */
unsigned flow_common_depth(const struct flow *flow, uint32_t one, uint32_t other);
