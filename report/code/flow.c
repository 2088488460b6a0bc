#include "report/code/flow.h"

#include <stdlib.h>
#include <string.h>

/* An instruction that completes out of order (a send, XMX, extended math) sets a token, written {$3}. Others
 * wait for its result with {$3.dst}, or until it has read its sources with {$3.src}. */
#define TOKEN_COUNT 32

struct tokens {
    uint32_t sets, awaits_result, awaits_sources; /* a bit per token */
};

struct flow {
    const struct iga_instruction *instructions;
    uint32_t count;
    GArray *loops;
    uint32_t *loop_of;           /* per instruction: its innermost loop, or FLOW_NONE */
    struct tokens *tokens;       /* per instruction */
    GArray *events[TOKEN_COUNT]; /* the instructions that set the token or wait for its result, in order */
};

static struct tokens parse_tokens(const char *text) {
    const char *operation = iga_operation(text), *options = strchr(operation, '{');
    struct tokens tokens = {0};
    uint32_t *listed = g_str_has_prefix(operation, "sync.allwr")   ? &tokens.awaits_result
                       : g_str_has_prefix(operation, "sync.allrd") ? &tokens.awaits_sources
                                                                   : NULL;
    for (char *at = strchr(operation, '$'); at; at = strchr(at, '$')) {
        bool is_operand = listed && (!options || at < options);
        uint32_t bit = 1u << strtoul(at + 1, &at, 10) % TOKEN_COUNT;
        *(is_operand                     ? listed
          : g_str_has_prefix(at, ".dst") ? &tokens.awaits_result
          : g_str_has_prefix(at, ".src") ? &tokens.awaits_sources
                                         : &tokens.sets) |= bit;
    }
    if (listed && !*listed)
        *listed = UINT32_MAX; /* with no list, it waits for every token */
    return tokens;
}

static int compare_offset(const void *offset, const void *instruction) {
    uint32_t left = *(const uint32_t *)offset, right = ((const struct iga_instruction *)instruction)->offset;
    return (left > right) - (left < right);
}

static uint32_t target_of(const struct flow *flow, uint32_t index) {
    const struct iga_instruction *from = &flow->instructions[index];
    const struct iga_instruction *to =
        bsearch(&from->target, flow->instructions, flow->count, sizeof *to, compare_offset);
    return to ? to - flow->instructions : FLOW_NONE;
}

static bool never_falls_through(const char *text) {
    return strstr(text, "EOT") || g_str_has_prefix(text, "(W) jmpi") || g_str_has_prefix(text, "(W) ret");
}

/* A block that the compiler moved out of line also jumps back, but its target never leads to it again. */
static bool reaches(const struct flow *flow, const bool *stops, uint32_t first, uint32_t last) {
    uint32_t furthest = 0;
    for (uint32_t i = first; i < last; i++) {
        if (flow->instructions[i].target <= flow->instructions[last].offset)
            furthest = MAX(furthest, flow->instructions[i].target);
        if (stops[i] && furthest <= flow->instructions[i].offset)
            return false;
    }
    return true;
}

/* For each instruction, the last one that loops back to it, or FLOW_NONE. */
static uint32_t *find_back_jumps(const struct flow *flow) {
    g_autofree bool *stops = g_new(bool, flow->count);
    uint32_t *last_of = g_new(uint32_t, flow->count);
    unsigned jumps = 0;
    for (uint32_t i = 0; i < flow->count; i++) {
        stops[i] = never_falls_through(flow->instructions[i].text);
        last_of[i] = FLOW_NONE;
        uint32_t first = target_of(flow, i);
        if (first <= i && jumps++ < FLOW_MAX_LOOPS && reaches(flow, stops, first, i))
            last_of[first] = i;
    }
    return last_of;
}

static struct flow_loop *loop_at(const struct flow *flow, uint32_t loop) {
    return &g_array_index(flow->loops, struct flow_loop, loop);
}

static void find_loops(struct flow *flow) {
    g_autofree uint32_t *last_of = find_back_jumps(flow);
    uint32_t open = FLOW_NONE;
    for (uint32_t i = 0; i < flow->count; i++) {
        while (open != FLOW_NONE && loop_at(flow, open)->last < i)
            open = loop_at(flow, open)->parent;
        if (last_of[i] != FLOW_NONE) {
            /* A loop that begins inside another and ends after it is part of that one. */
            for (uint32_t outer = open; outer != FLOW_NONE; outer = loop_at(flow, outer)->parent)
                loop_at(flow, outer)->last = MAX(loop_at(flow, outer)->last, last_of[i]);
            struct flow_loop loop = {i, last_of[i], open,
                                     open == FLOW_NONE ? 0 : loop_at(flow, open)->depth + 1};
            open = flow->loops->len;
            g_array_append_val(flow->loops, loop);
        }
        flow->loop_of[i] = open;
    }
}

struct flow *flow_analyse(const GArray *instructions) {
    struct flow *flow = g_new0(struct flow, 1);
    flow->instructions = (const struct iga_instruction *)instructions->data;
    flow->count = instructions->len;
    flow->loops = g_array_new(false, false, sizeof(struct flow_loop));
    flow->loop_of = g_new(uint32_t, flow->count);
    flow->tokens = g_new(struct tokens, flow->count);
    for (unsigned token = 0; token < TOKEN_COUNT; token++)
        flow->events[token] = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < flow->count; i++) {
        flow->tokens[i] = parse_tokens(flow->instructions[i].text);
        for (uint32_t bits = flow->tokens[i].sets | flow->tokens[i].awaits_result; bits; bits &= bits - 1)
            g_array_append_val(flow->events[__builtin_ctz(bits)], i);
    }
    find_loops(flow);
    return flow;
}

void flow_free(struct flow *flow) {
    if (!flow)
        return;
    for (unsigned token = 0; token < TOKEN_COUNT; token++)
        g_array_unref(flow->events[token]);
    g_array_unref(flow->loops);
    g_free(flow->tokens);
    g_free(flow->loop_of);
    g_free(flow);
}

const GArray *flow_loops(const struct flow *flow) {
    return flow->loops;
}

/* How many of a token's events lie before an instruction. */
static uint32_t events_before(const GArray *events, uint32_t end) {
    uint32_t low = 0, high = events->len;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (g_array_index(events, uint32_t, middle) < end)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t last_event(const struct flow *flow, unsigned token, uint32_t first, uint32_t end) {
    uint32_t count = events_before(flow->events[token], end);
    uint32_t last = count ? g_array_index(flow->events[token], uint32_t, count - 1) : FLOW_NONE;
    return last >= first ? last : FLOW_NONE;
}

static bool is_setter(const struct flow *flow, uint32_t event, unsigned token) {
    return event != FLOW_NONE && flow->tokens[event].sets >> token & 1;
}

/* An earlier wait may lie on a branch that was not taken, so look past a few of them. */
static uint32_t setter_at_or_before(const struct flow *flow, unsigned token, uint32_t event) {
    for (unsigned waits = 0; waits < TOKEN_COUNT && event != FLOW_NONE; waits++) {
        if (is_setter(flow, event, token))
            return event;
        event = last_event(flow, token, 0, event);
    }
    return FLOW_NONE;
}

struct possible_producer {
    uint32_t instruction;
    uint32_t distance; /* instructions run since it, or FLOW_NONE if its result has been waited for already */
};

/* Walks back as the program ran. In a loop that is mostly the previous iteration, not the code before it. */
static struct possible_producer find_setter(const struct flow *flow, uint32_t waiter, unsigned token) {
    uint32_t before = last_event(flow, token, 0, waiter);
    for (uint32_t at = flow->loop_of[waiter]; at != FLOW_NONE; at = loop_at(flow, at)->parent) {
        const struct flow_loop *loop = loop_at(flow, at);
        if (before != FLOW_NONE && before >= loop->first)
            break;
        uint32_t carried = last_event(flow, token, waiter, loop->last + 1);
        if (is_setter(flow, carried, token))
            return (struct possible_producer){carried, waiter - loop->first + loop->last + 1 - carried};
    }
    if (is_setter(flow, before, token))
        return (struct possible_producer){before, waiter - before};
    return (struct possible_producer){setter_at_or_before(flow, token, before), FLOW_NONE};
}

/* Of several tokens, the one set last is likely to be the last to clear. */
static struct possible_producer latest_setter(const struct flow *flow, uint32_t waiter, uint32_t tokens) {
    struct possible_producer latest = {FLOW_NONE, FLOW_NONE};
    for (; tokens; tokens &= tokens - 1) {
        struct possible_producer candidate = find_setter(flow, waiter, __builtin_ctz(tokens));
        if (latest.instruction == FLOW_NONE || candidate.distance < latest.distance)
            latest = candidate;
    }
    return latest;
}

uint32_t flow_awaited(const struct flow *flow, uint32_t instruction) {
    const struct tokens *tokens = &flow->tokens[instruction];
    if (tokens->awaits_result || tokens->awaits_sources)
        return latest_setter(flow, instruction,
                             tokens->awaits_result ? tokens->awaits_result : tokens->awaits_sources)
            .instruction;
    /* Setting a token that is still in use waits for its previous user. */
    struct possible_producer previous = latest_setter(flow, instruction, tokens->sets);
    return previous.distance == FLOW_NONE ? FLOW_NONE : previous.instruction;
}

const char *flow_kind(const char *text) {
    /* IGA describes each message in a comment, such as "load.ugm.d32.a64". */
    static const struct {
        const char *mark, *second_mark, *kind;
    } kinds[] = {
        {"; load", ".ss[", "spill reload"},
        {"; store", ".ss[", "spill store"},
        {"; load", ".slm", "SLM load"},
        {"; store", ".slm", "SLM store"},
        {"; atomic", ".slm", "SLM atomic"},
        {"; load", "rd:0", "prefetch"},
        {"; load", "", "load"},
        {"; store", "", "store"},
        {"; atomic", "", "atomic"},
        {"; fence", "", "fence"},
        {"barrier", "", "barrier"},
        {"send.smpl", "", "sampler read"},
        {"send", "", "message"},
        {"dpas", "", "XMX"},
        {"math", "", "extended math"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (strstr(text, kinds[i].mark) && strstr(text, kinds[i].second_mark))
            return kinds[i].kind;
    return "instruction";
}
