/* A depth-first search finds each loop's header as the target of an edge that goes back to a block on the
 * search's path. The loop is then all below the header that leads to such an edge. Inner loops are found
 * first, and from then on stand as one block, so the work is linear. A block that the compiler moved out of
 * line also jumps backwards, but not to a block on its path, so it makes no loop. */
#include "report/code/loops.h"

#include <string.h>

/* Loops that lie deeper are taken for part of the loop around them. */
#define LOOP_MAX_DEPTH 64

struct searched_block {
    uint32_t entered, left; /* They count the blocks that the search had entered by then. */
    uint32_t next_edge;
    uint32_t header;    /* It is that of the innermost loop around the block, other than its own. */
    uint32_t outermost; /* It leads to the header of the largest loop so far that holds the block. */
    uint32_t back_jump; /* It is FLOW_NONE unless the block is a header. */
    uint32_t first_inner, next_sibling, loop;
};

static bool is_below(const struct searched_block *blocks, uint32_t block, uint32_t header) {
    return blocks[block].entered >= blocks[header].entered && blocks[block].entered < blocks[header].left;
}

static void search(struct searched_block *blocks, struct flow_edges next, uint32_t root, GArray *order,
                   GArray *path) {
    g_array_append_val(path, root);
    while (path->len) {
        uint32_t at = g_array_index(path, uint32_t, path->len - 1);
        struct searched_block *block = &blocks[at];
        if (block->entered == FLOW_NONE) {
            block->entered = order->len;
            block->next_edge = next.starts[at];
            g_array_append_val(order, at);
        }
        if (block->next_edge == next.starts[at + 1]) {
            block->left = order->len;
            g_array_set_size(path, path->len - 1);
        } else if (blocks[next.blocks[block->next_edge++]].entered == FLOW_NONE) {
            g_array_append_val(path, next.blocks[block->next_edge - 1]);
        }
    }
}

static uint32_t outermost(struct searched_block *blocks, uint32_t block) {
    while (blocks[block].outermost != block)
        block = blocks[block].outermost = blocks[blocks[block].outermost].outermost;
    return block;
}

static void gather_loop(const struct flow *flow, struct searched_block *blocks, struct flow_edges previous,
                        uint32_t header, GArray *pending) {
    FLOW_EACH(latch, previous, header) {
        if (!is_below(blocks, latch, header))
            continue;
        blocks[header].back_jump = flow->blocks[latch].last;
        g_array_append_val(pending, latch);
    }
    while (pending->len) {
        uint32_t block = outermost(blocks, g_array_index(pending, uint32_t, pending->len - 1));
        g_array_set_size(pending, pending->len - 1);
        if (block == header)
            continue;
        blocks[block].header = blocks[block].outermost = header;
        FLOW_EACH(before, previous, block)
        if (is_below(blocks, before, header))
            g_array_append_val(pending, before);
    }
}

/* It numbers the loops so that each comes before those inside it. */
static void list_loops(struct flow *flow, struct searched_block *blocks) {
    uint32_t at = FLOW_NONE, headers = 0;
    for (uint32_t block = flow->block_count; block-- > 0;) {
        if (blocks[block].back_jump == FLOW_NONE)
            continue;
        uint32_t *first = blocks[block].header == FLOW_NONE ? &at : &blocks[blocks[block].header].first_inner;
        blocks[block].next_sibling = *first;
        *first = block;
        headers++;
    }
    flow->loops = g_new(struct flow_loop, headers);
    while (at != FLOW_NONE) {
        uint32_t parent = blocks[at].header == FLOW_NONE ? FLOW_NONE : blocks[blocks[at].header].loop;
        unsigned depth = parent == FLOW_NONE ? 0 : flow->loops[parent].depth + 1;
        blocks[at].loop = depth < LOOP_MAX_DEPTH ? flow->loop_count++ : parent;
        if (depth < LOOP_MAX_DEPTH)
            flow->loops[blocks[at].loop] =
                (struct flow_loop){FLOW_NONE, 0, blocks[at].back_jump, parent, depth};
        if (blocks[at].first_inner != FLOW_NONE) {
            at = blocks[at].first_inner;
            continue;
        }
        while (at != FLOW_NONE && blocks[at].next_sibling == FLOW_NONE)
            at = blocks[at].header;
        at = at == FLOW_NONE ? at : blocks[at].next_sibling;
    }
}

void loops_find(struct flow *flow, struct flow_edges next, struct flow_edges previous) {
    g_autofree struct searched_block *blocks = g_new(struct searched_block, flow->block_count);
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(uint32_t));
    memset(blocks, 0xff, flow->block_count * sizeof *blocks);
    for (uint32_t block = 0; block < flow->block_count; block++) {
        blocks[block].outermost = block;
        if (blocks[block].entered == FLOW_NONE)
            search(blocks, next, block, order, stack);
    }
    for (uint32_t i = order->len; i-- > 0;)
        gather_loop(flow, blocks, previous, g_array_index(order, uint32_t, i), stack);
    list_loops(flow, blocks);
    for (uint32_t i = 0; i < flow->block_count; i++) {
        struct flow_block *block = &flow->blocks[i];
        uint32_t header = blocks[i].back_jump != FLOW_NONE ? i : blocks[i].header;
        block->loop = header == FLOW_NONE ? FLOW_NONE : blocks[header].loop;
        for (uint32_t loop = block->loop; loop != FLOW_NONE; loop = flow->loops[loop].parent) {
            flow->loops[loop].first = MIN(flow->loops[loop].first, block->first);
            flow->loops[loop].last = block->last;
        }
    }
}
