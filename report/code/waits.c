#include "report/code/waits.h"

#include <string.h>

/* So many instructions are followed as the possible holders of one token. */
#define HOLDERS_MAX 6
/* The compiler takes an instruction for complete once at most so many others of its pipe have followed it. */
#define PIPE_DEPTH 18
/* A search for one distance enters at most so many blocks. */
#define SEARCHED_BLOCKS_MAX 48
/* A wait also serves so many instructions after it, which then need none of their own. */
#define GUARDED_MAX 8
#define EARLIER_HOLDERS_MAX 64

enum holder_state {
    HOLDER_NONE,
    HOLDER_DONE,
    HOLDER_WRITING, /* It has read its sources. */
    HOLDER_READING,
};

struct token_holder {
    uint32_t instruction : 30, state : 2;
};

struct scoreboard {
    struct token_holder holders[IGA_TOKEN_COUNT][HOLDERS_MAX];
};

struct waits {
    const struct flow *flow;
    uint32_t
        *starts; /* An instruction's producers by token lie from its entry to the next one in the pool. */
    GArray *pool;
    uint32_t *previous_setter; /* For an instruction that sets a token, it has the one before in the code. */
    uint32_t (*latest)[PIPE_COUNT]; /* It has the last instruction of each pipe up to each instruction. */
};

static void lower_holders(struct scoreboard *board, uint32_t tokens, enum holder_state state) {
    for (; tokens; tokens &= tokens - 1)
        for (unsigned i = 0; i < HOLDERS_MAX; i++) {
            struct token_holder *holder = &board->holders[__builtin_ctz(tokens)][i];
            holder->state = MIN((unsigned)holder->state, (unsigned)state);
        }
}

static void step(const struct flow *flow, struct scoreboard *board, uint32_t index) {
    const struct iga_instruction *instruction = &flow->instructions[index];
    lower_holders(board, instruction->awaits_sources, HOLDER_WRITING);
    lower_holders(board, instruction->awaits_results, HOLDER_DONE);
    if (instruction->token < 0)
        return;
    memset(board->holders[instruction->token], 0, sizeof board->holders[0]);
    board->holders[instruction->token][0] = (struct token_holder){index, HOLDER_READING};
}

/* Where there is no room, a holder that is still at work takes the place of one that is further along. */
static bool merge_holder(struct token_holder *holders, struct token_holder added) {
    struct token_holder *place = holders;
    for (struct token_holder *it = holders; it < holders + HOLDERS_MAX; it++) {
        if (it->state && it->instruction == added.instruction) {
            place = it;
            break;
        }
        if (it->state < place->state)
            place = it;
    }
    if (place->state >= added.state)
        return false;
    *place = added;
    return true;
}

static bool merge_boards(struct scoreboard *into, const struct scoreboard *from) {
    bool has_grown = false;
    for (unsigned token = 0; token < IGA_TOKEN_COUNT; token++)
        for (unsigned i = 0; i < HOLDERS_MAX && from->holders[token][i].state; i++)
            has_grown |= merge_holder(into->holders[token], from->holders[token][i]);
    return has_grown;
}

/* Returns the scoreboard at the start of each block. */
static struct scoreboard *find_boards(const struct flow *flow) {
    struct scoreboard *boards = g_new0(struct scoreboard, flow->block_count);
    g_autofree bool *is_settled = g_new0(bool, flow->block_count);
    bool goes_on = true;
    for (unsigned round = 0; round < FLOW_MAX_PASSES && goes_on; round++) {
        goes_on = false;
        for (uint32_t block = 0; block < flow->block_count; block++) {
            if (is_settled[block])
                continue;
            is_settled[block] = true;
            struct scoreboard board = boards[block];
            for (uint32_t i = flow->blocks[block].first; i <= flow->blocks[block].last; i++)
                step(flow, &board, i);
            FLOW_EACH(next, flow->thread_next, block) {
                if (merge_boards(&boards[next], &board)) {
                    is_settled[next] = false;
                    goes_on = true;
                }
            }
        }
    }
    return boards;
}

/* It notes either the holders that the wait may take time for, or those of the tokens that have none such. */
static void note_holders(struct waits *waits, const struct scoreboard *board, uint32_t index, uint32_t tokens,
                         enum wait_reason reason, bool notes_over) {
    enum holder_state least = reason == WAIT_SOURCES ? HOLDER_READING : HOLDER_WRITING;
    for (; tokens; tokens &= tokens - 1) {
        const struct token_holder *holders = board->holders[__builtin_ctz(tokens)];
        bool is_over = true;
        for (unsigned i = 0; i < HOLDERS_MAX; i++)
            is_over &= holders[i].state < least;
        for (unsigned i = 0; i < HOLDERS_MAX && waits->pool->len - waits->starts[index] < WAITS_MAX; i++)
            if (notes_over ? is_over && holders[i].state : holders[i].state >= least)
                g_array_append_vals(waits->pool, &(struct awaited){holders[i].instruction, reason, is_over},
                                    1);
    }
}

static void note_waits(struct waits *waits, const struct scoreboard *board, uint32_t index) {
    const struct iga_instruction *instruction = &waits->flow->instructions[index];
    uint32_t results = instruction->awaits_results, sources = instruction->awaits_sources;
    waits->starts[index] = waits->pool->len;
    note_holders(waits, board, index, results, WAIT_RESULT, false);
    note_holders(waits, board, index, sources, WAIT_SOURCES, false);
    note_holders(waits, board, index, instruction->token < 0 ? 0 : 1u << instruction->token, WAIT_TOKEN,
                 false);
    /* A wait for all tokens is only a precaution, and is for no instruction that is done. */
    note_holders(waits, board, index, results == UINT32_MAX ? 0 : results, WAIT_RESULT, true);
    note_holders(waits, board, index, sources == UINT32_MAX ? 0 : sources, WAIT_SOURCES, true);
}

struct waits *waits_analyse(const struct flow *flow) {
    struct waits *waits = g_new(struct waits, 1);
    *waits = (struct waits){.flow = flow,
                            .starts = g_new(uint32_t, flow->count + 1),
                            .pool = g_array_sized_new(false, false, sizeof(struct awaited), 16),
                            .previous_setter = g_new(uint32_t, flow->count),
                            .latest = g_malloc_n(flow->count, sizeof *waits->latest)};
    uint32_t setters[IGA_TOKEN_COUNT];
    memset(setters, 0xff, sizeof setters);
    g_autofree struct scoreboard *boards = find_boards(flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct iga_instruction *instruction = &flow->instructions[i];
        struct scoreboard *board = &boards[flow->block_of[i]];
        note_waits(waits, board, i);
        if (instruction->token >= 0) {
            waits->previous_setter[i] = setters[instruction->token];
            setters[instruction->token] = i;
        }
        step(flow, board, i);
        for (unsigned pipe = 0; pipe < PIPE_COUNT; pipe++)
            waits->latest[i][pipe] = pipe == instruction->pipe ? i
                                     : i                       ? waits->latest[i - 1][pipe]
                                                               : FLOW_NONE;
    }
    waits->starts[flow->count] = waits->pool->len;
    return waits;
}

void waits_free(struct waits *waits) {
    if (!waits)
        return;
    g_free(waits->latest);
    g_free(waits->previous_setter);
    g_array_unref(waits->pool);
    g_free(waits->starts);
    g_free(waits);
}

unsigned waits_by_token(const struct waits *waits, uint32_t instruction, struct awaited found[WAITS_MAX]) {
    unsigned count = waits->starts[instruction + 1] - waits->starts[instruction];
    memcpy(found, &g_array_index(waits->pool, struct awaited, waits->starts[instruction]),
           count * sizeof *found);
    return count;
}

/* A distance is only a bound: the compiler writes 7 for anything longer, one for all pipes where it needs
 * two, and the shortest where paths meet. So the producer is the nearest instruction, from that distance on,
 * that has a register in common with the waiter. These are the ways to have one, from the weakest. */
enum dependence {
    DEPENDS_NOT,
    DEPENDS_LATER, /* An instruction that the wait guards has the register. */
    DEPENDS_ON_ORDER,
    DEPENDS_ON_VALUE,
};

struct distance_search {
    const struct waits *waits;
    uint32_t user, last_guarded;
    unsigned distance, blocks_left;
    enum iga_pipe pipe;
    enum dependence best;
    unsigned count;
    struct awaited *found;
};

static bool any_overlap(const struct iga_operand *some, unsigned count, const struct iga_operand *writes) {
    for (const struct iga_operand *written = writes; written < writes + WRITE_COUNT; written++)
        for (unsigned i = 0; written->rows && written->row != ROW_FLAGS && i < count; i++)
            if (operands_share_a_row(&some[i], written))
                return true;
    return false;
}

static enum dependence dependence_on(const struct iga_instruction *user,
                                     const struct iga_instruction *producer) {
    if (any_overlap(user->reads, READ_COUNT, producer->writes))
        return DEPENDS_ON_VALUE;
    return any_overlap(user->writes, WRITE_COUNT, producer->writes) ||
                   any_overlap(producer->reads, READ_COUNT, user->writes)
               ? DEPENDS_ON_ORDER
               : DEPENDS_NOT;
}

/* Where an instruction has no room for all its waits, a sync before it takes the rest. */
static uint32_t user_of(const struct flow *flow, uint32_t waiter) {
    uint32_t user = waiter;
    while (user + 1 < MIN(flow->count, waiter + GUARDED_MAX) && flow->instructions[user].operation == OP_SYNC)
        user++;
    return user;
}

uint32_t waits_earlier_holder(const struct waits *waits, uint32_t instruction, const struct awaited *holder) {
    const struct iga_instruction *instructions = waits->flow->instructions;
    const struct iga_instruction *user = &instructions[user_of(waits->flow, instruction)];
    uint32_t at = holder->instruction;
    for (unsigned left = EARLIER_HOLDERS_MAX; holder->reason <= WAIT_SOURCES && at != FLOW_NONE && left;
         left--) {
        if (dependence_on(user, &instructions[at]))
            return at == holder->instruction ? FLOW_NONE : at;
        at = waits->previous_setter[at];
    }
    return FLOW_NONE;
}

/* Returns whether the search of this path is over. */
static bool consider(struct distance_search *search, uint32_t producer, unsigned distance) {
    const struct iga_instruction *instructions = search->waits->flow->instructions;
    enum dependence dependence = dependence_on(&instructions[search->user], &instructions[producer]);
    for (uint32_t later = search->user + 1;
         !dependence && search->best <= DEPENDS_LATER && later <= search->last_guarded; later++)
        dependence =
            dependence_on(&instructions[later], &instructions[producer]) ? DEPENDS_LATER : DEPENDS_NOT;
    bool is_exact = distance == search->distance;
    if (distance < search->distance && dependence < DEPENDS_ON_VALUE)
        return false;
    if (dependence > search->best) {
        search->best = dependence;
        search->count = 0;
    } else if (dependence < search->best || (dependence <= DEPENDS_LATER && !is_exact)) {
        return dependence > DEPENDS_LATER;
    }
    bool is_new = search->count < WAITS_MAX;
    for (unsigned i = 0; is_new && i < search->count; i++)
        is_new = search->found[i].instruction != producer;
    if (is_new)
        search->found[search->count++] = (struct awaited){producer, WAIT_DISTANCE};
    return dependence > DEPENDS_LATER;
}

/* It searches the instructions of a block before `end`, when `passed` of the pipe lie between them and the
 * waiter. The compiler also counts the instructions that a jump passes over, so beyond a jump the producer
 * may be nearer than the distance says. */
static void search_back(struct distance_search *search, uint32_t block, uint32_t end, unsigned passed,
                        bool has_jumped) {
    const struct flow *flow = search->waits->flow;
    for (uint32_t at = end; at > flow->blocks[block].first;) {
        at = search->waits->latest[at - 1][search->pipe];
        if (at == FLOW_NONE || at < flow->blocks[block].first)
            break;
        if (++passed > PIPE_DEPTH ||
            ((has_jumped || passed >= search->distance) && consider(search, at, passed)))
            return;
    }
    /* The previous iteration and the block just before come last among the edges, and matter most. */
    for (uint32_t edge = flow->thread_previous.starts[block + 1];
         edge-- > flow->thread_previous.starts[block] && search->blocks_left;) {
        uint32_t before = flow->thread_previous.blocks[edge];
        search->blocks_left--;
        search_back(search, before, flow->blocks[before].last + 1, passed, has_jumped || before + 1 != block);
    }
}

unsigned waits_by_distance(const struct waits *waits, uint32_t instruction, struct awaited found[WAITS_MAX]) {
    const struct flow *flow = waits->flow;
    const struct iga_instruction *waiter = &flow->instructions[instruction];
    struct distance_search search = {waits, user_of(flow, instruction), .distance = waiter->distance,
                                     .found = found};
    if (!waiter->distance)
        return 0;
    search.last_guarded = MIN(search.user + GUARDED_MAX, flow->count - 1);
    for (search.pipe = PIPE_INTEGER; search.pipe < PIPE_COUNT; search.pipe++) {
        search.blocks_left = SEARCHED_BLOCKS_MAX;
        if (waiter->distance_pipe == search.pipe || waiter->distance_pipe == PIPE_ALL)
            search_back(&search, flow->block_of[instruction], instruction, 0, false);
    }
    return search.count;
}
