#include "report/code/causes.h"

#include <math.h>
#include <string.h>

/* Without samples to say how often code runs, each loop is taken to have so many iterations. */
#define ASSUMED_ITERATIONS 8
/* A block with fewer Active samples says too little about the paths that led to it. */
#define MIN_ACTIVE_SAMPLES 20
/* The instructions that make up a barrier, or that a sample of one may land on, lie this close together. */
#define BARRIER_REACH 16
#define CHAIN_STEPS_MAX 16
#define SEARCH_MAX 128
#define BUILTIN_DEPTH_MAX 3
#define CALLERS_MAX 16

/* The samples of one instruction, as one kind of cause. */
struct charge {
    uint32_t instruction;
    enum code_kind kind;
    struct stall_counts stalls;
};

struct cause_finder {
    const struct code_model *model;
    uint64_t *active;    /* It has the Active samples of each block. */
    GHashTable *charges; /* It has the index of each in `list`, plus 1. */
    GArray *list;
};

struct cause_share {
    uint32_t instruction;
    double weight;
};

static double runs_of(const struct cause_finder *finder, uint32_t instruction) {
    const struct flow *flow = finder->model->flow;
    uint32_t block = flow->block_of[instruction];
    return (double)finder->active[block] / (flow->blocks[block].last + 1 - flow->blocks[block].first);
}

/* It multiplies each weight by how often that instruction comes before `later`. Active samples follow how
 * often code runs. Without them, a producer in the same loop comes before all iterations but the first. */
static void weigh_by_runs(const struct cause_finder *finder, uint32_t later, struct cause_share *shares,
                          unsigned count) {
    const struct flow *flow = finder->model->flow;
    double measured = 0;
    for (unsigned i = 0; i < count && finder->active[flow->block_of[later]] >= MIN_ACTIVE_SAMPLES; i++)
        measured += runs_of(finder, shares[i].instruction);
    for (unsigned i = 0; i < count; i++) {
        uint32_t at = shares[i].instruction;
        bool is_call = flow->instructions[at].operation == OP_CALL &&
                       flow_function_of(flow, at) != flow_function_of(flow, later);
        unsigned depth = is_call ? code_loop_depth(finder->model, at) : flow_common_depth(flow, at, later);
        shares[i].weight *=
            measured ? fmin(runs_of(finder, at), runs_of(finder, later)) : pow(ASSUMED_ITERATIONS, depth);
    }
}

/* It turns the weights into whole numbers of samples that add up exactly. */
static void divide(const struct cause_share *shares, unsigned count, uint64_t samples, uint64_t *parts) {
    long double total = 0, so_far = 0;
    uint64_t given = 0;
    for (unsigned i = 0; i < count; i++)
        total += shares[i].weight;
    for (unsigned i = 0; i < count; i++) {
        so_far += shares[i].weight;
        long double due = floorl(so_far / total * samples + 0.5L);
        parts[i] = (i + 1 == count || due >= samples ? samples : (uint64_t)due) - given;
        given += parts[i];
    }
}

static void add_charge(struct cause_finder *finder, uint32_t instruction, enum code_kind kind,
                       enum stall_reason reason, uint64_t samples) {
    void *key = GSIZE_TO_POINTER((size_t)instruction * KIND_COUNT + kind);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(finder->charges, key));
    if (!number) {
        number = g_array_append_vals(finder->list, &(struct charge){instruction, kind}, 1)->len;
        g_hash_table_insert(finder->charges, key, GSIZE_TO_POINTER(number));
    }
    g_array_index(finder->list, struct charge, number - 1).stalls.of[reason] += samples;
}

/* Whatever waits inside a function of the compiler's own is the cost of the operation that called it. */
static void charge(struct cause_finder *finder, uint32_t instruction, enum code_kind kind,
                   enum stall_reason reason, uint64_t samples, unsigned depth) {
    const struct code_model *model = finder->model;
    const struct code_function *function = &model->functions[flow_function_of(model->flow, instruction)];
    if (!samples)
        return;
    if (!function->is_builtin || !function->calls->len || depth == BUILTIN_DEPTH_MAX) {
        add_charge(finder, instruction, kind, reason, samples);
        return;
    }
    struct cause_share calls[CALLERS_MAX];
    uint64_t parts[CALLERS_MAX];
    unsigned count = MIN(function->calls->len, CALLERS_MAX);
    for (unsigned i = 0; i < count; i++)
        calls[i] = (struct cause_share){g_array_index(function->calls, uint32_t, i), 1};
    weigh_by_runs(finder, instruction, calls, count);
    divide(calls, count, samples, parts);
    for (unsigned i = 0; i < count; i++)
        charge(finder, calls[i].instruction, code_kind_of(model, calls[i].instruction), reason, parts[i],
               depth + 1);
}

/* Returns the barrier's message at or near an instruction, or FLOW_NONE. `step` is 1 or -1. */
static uint32_t barrier_near(const struct code_model *model, uint32_t instruction, int step) {
    for (uint32_t at = instruction, left = BARRIER_REACH; at < model->count && left; at += step, left--) {
        enum message_action action = model->instructions[at].message.action;
        if (action == MESSAGE_BARRIER)
            return at;
        if (step > 0 && code_moves_data(&model->instructions[at]))
            break;
    }
    return FLOW_NONE;
}

/* A barrier first makes the group's writes visible, with a fence. */
static void charge_producer(struct cause_finder *finder, uint32_t producer, enum stall_reason reason,
                            uint64_t samples) {
    enum code_kind kind = code_kind_of(finder->model, producer);
    uint32_t barrier = kind == KIND_FENCE ? barrier_near(finder->model, producer, 1) : FLOW_NONE;
    if (barrier != FLOW_NONE)
        charge(finder, barrier, KIND_BARRIER, reason, samples, 0);
    else
        charge(finder, producer, kind == KIND_ARITHMETIC && reason != STALL_PIPE ? KIND_CHAIN : kind, reason,
               samples, 0);
}

/* Where an instruction waits for several things, the slowest is the likeliest to be the last. These are only
 * the rough proportions of their latencies. */
static double latency_of(const struct code_model *model, const struct awaited *awaited) {
    const struct iga_instruction *producer = &model->instructions[awaited->instruction];
    if (awaited->is_over)
        return 0.001;
    if (awaited->reason == WAIT_SOURCES)
        return 1;
    if (producer->operation == OP_SEND)
        return producer->message.space == SPACE_SLM || producer->message.action >= MESSAGE_BARRIER ? 4 : 20;
    return producer->operation == OP_XMX || producer->operation == OP_MATH ? 2 : 1;
}

/* Returns the last producer before an instruction that completes in order, or FLOW_NONE. */
static uint32_t latest_in_order(const struct code_model *model, uint32_t user) {
    struct instruction_list producers = registers_all_producers(model->registers, user);
    uint32_t latest = FLOW_NONE;
    for (const uint32_t *at = producers.at; at < producers.at + producers.count; at++)
        if (model->instructions[*at].pipe && *at < user && (latest == FLOW_NONE || *at > latest))
            latest = *at;
    return latest;
}

/* Returns the producer with the largest share, or FLOW_NONE if there is none. */
static uint32_t share_among_producers(struct cause_finder *finder, uint32_t waiter, enum stall_reason reason,
                                      uint64_t samples) {
    const struct code_model *model = finder->model;
    struct awaited found[WAITS_MAX];
    struct cause_share shares[WAITS_MAX];
    uint64_t parts[WAITS_MAX];
    unsigned count = (reason == STALL_SBID ? waits_by_token : waits_by_distance)(model->waits, waiter, found);
    for (unsigned i = 0; i < count; i++)
        shares[i] = (struct cause_share){found[i].instruction, latency_of(model, &found[i])};
    /* The hardware itself tracks the flags and the accumulators, with nothing to show for it in the code. */
    if (!count && reason == STALL_DIST) {
        shares[0] = (struct cause_share){latest_in_order(model, waiter), 1};
        count = shares[0].instruction != FLOW_NONE;
    }
    if (!count)
        return FLOW_NONE;
    weigh_by_runs(finder, waiter, shares, count);
    divide(shares, count, samples, parts);
    unsigned largest = 0;
    for (unsigned i = 0; i < count; i++) {
        charge_producer(finder, shares[i].instruction, reason, parts[i]);
        largest = shares[i].weight >= shares[largest].weight ? i : largest;
    }
    return shares[largest].instruction;
}

/* Returns the branch that leads to an instruction or is it, or failing that the instruction. */
static uint32_t branch_before(const struct code_model *model, uint32_t instruction) {
    const struct flow *flow = model->flow;
    uint32_t block = flow->block_of[instruction], branch = instruction;
    if (model->instructions[instruction].operation < OP_JUMP && flow->blocks[block].first == instruction)
        FLOW_EACH(before, flow->thread_previous, block)
    if (model->instructions[flow->blocks[before].last].operation >= OP_JUMP)
        branch = flow->blocks[before].last;
    return branch;
}

/* Returns the instruction that is waited for, if the reason has one. */
static uint32_t trace(struct cause_finder *finder, uint32_t waiter, enum stall_reason reason,
                      uint64_t samples) {
    const struct code_model *model = finder->model;
    enum code_kind own = code_kind_of(model, waiter), kind = KIND_OTHER;
    uint32_t at = waiter;
    if (reason == STALL_SBID || reason == STALL_DIST) {
        uint32_t producer = share_among_producers(finder, waiter, reason, samples);
        if (producer != FLOW_NONE)
            return producer;
    } else if (reason == STALL_PIPE ||
               (reason == STALL_SEND && model->instructions[waiter].operation == OP_SEND)) {
        charge_producer(finder, waiter, reason, samples);
        return FLOW_NONE;
    } else if (reason == STALL_SYNC) {
        at = barrier_near(model, waiter, -1);
        kind = at != FLOW_NONE || own == KIND_BARRIER ? KIND_BARRIER : KIND_OTHER;
        at = at == FLOW_NONE ? waiter : at;
    } else if (reason == STALL_CONTROL) {
        at = branch_before(model, waiter);
        kind = model->instructions[at].operation >= OP_JUMP ? code_kind_of(model, at) : KIND_BRANCH;
    } else if (reason == STALL_FETCH) {
        kind = KIND_FETCH;
    }
    charge(finder, at, kind, reason, samples, 0);
    return FLOW_NONE;
}

/* Charges with equal keys are one cause. */
struct cause_key {
    const char *file, *after_file;
    uint32_t line, after_line, region, kind, variety;
    int32_t stride_bytes;
};

static struct cause_key key_of(const struct code_model *model, const struct charge *charge,
                               struct stall_cause *cause) {
    struct cause_key key = {.kind = charge->kind};
    uint32_t at = charge->instruction;
    *cause = (struct stall_cause){at, charge->kind};
    if (at == FLOW_NONE)
        return key;
    const struct iga_instruction *instruction = &model->instructions[at];
    const struct instruction_facts *facts = &model->facts[at];
    bool is_access = charge->kind <= KIND_SLM_ATOMIC;
    cause->line = place_of_user(code_line(model, at));
    if (cause->line && cause->line->in_library)
        cause->after = code_user_line_before(model, instruction->offset);
    if (cause->line)
        key =
            (struct cause_key){cause->line->file, cause->after ? cause->after->file : NULL, cause->line->line,
                               cause->after ? cause->after->line : 0, .kind = charge->kind};
    else if (is_access || charge->kind == KIND_BARRIER)
        key.region = at + 1;
    else if (flow_loop_of(model->flow, at) != FLOW_NONE)
        key.region = model->flow->loops[flow_loop_of(model->flow, at)].back_jump + 1;
    else
        key.region = model->flow->functions[flow_function_of(model->flow, at)].first + 1;
    if (is_access) {
        key.variety = (uint32_t)instruction->message.bytes << 16 | facts->space << 8 | facts->pattern;
        key.stride_bytes = facts->stride_bytes;
    } else if (charge->kind == KIND_DIVISION || charge->kind == KIND_FP64_EMULATION) {
        key.variety = facts->emulates;
    }
    return key;
}

static int compare_charges(const void *a, const void *b) {
    const struct charge *left = a, *right = b;
    uint64_t one = stall_counts_total(&left->stalls), other = stall_counts_total(&right->stalls);
    return (one < other) - (one > other);
}

static int compare_causes(const void *a, const void *b) {
    uint64_t left = ((const struct stall_cause *)a)->samples,
             right = ((const struct stall_cause *)b)->samples;
    return (left < right) - (left > right);
}

static void clear_cause(void *cause) {
    g_free(((struct stall_cause *)cause)->description);
}

static GArray *group_charges(const struct cause_finder *finder) {
    GArray *causes = g_array_new(false, false, sizeof(struct stall_cause));
    g_autoptr(GHashTable) numbers =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_array_set_clear_func(causes, clear_cause);
    g_array_sort(finder->list, compare_charges);
    for (unsigned i = 0; i < finder->list->len; i++) {
        const struct charge *charge = &g_array_index(finder->list, struct charge, i);
        struct stall_cause first;
        struct cause_key key = key_of(finder->model, charge, &first);
        g_autoptr(GBytes) bytes = g_bytes_new(&key, sizeof key);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, bytes));
        if (!number) {
            number = g_array_append_val(causes, first)->len;
            g_hash_table_insert(numbers, g_bytes_ref(bytes), GSIZE_TO_POINTER(number));
        }
        struct stall_cause *cause = &g_array_index(causes, struct stall_cause, number - 1);
        stall_counts_add(&cause->stalls, &charge->stalls);
        cause->samples = stall_counts_total(&cause->stalls);
    }
    g_array_sort(causes, compare_causes);
    return causes;
}

static void follow_addresses(const struct code_model *model, struct stall_cause *cause) {
    for (uint32_t at = cause->instruction; cause->link_count < CAUSE_LINKS_MAX;) {
        at = model->facts[at].address_load;
        bool is_new = at != FLOW_NONE;
        for (unsigned i = 0; i < cause->link_count; i++)
            is_new &= cause->chain[i].instruction != at;
        if (!is_new)
            return;
        cause->chain[cause->link_count++] = (struct cause_link){at, LINK_ADDRESS};
        if (at == cause->instruction) {
            cause->is_carried = true;
            return;
        }
    }
}

static bool feeds_itself(const struct code_model *model, uint32_t start) {
    uint32_t seen[SEARCH_MAX] = {start};
    unsigned count = 1, depth = flow_depth(model->flow, start);
    for (unsigned next = 0; depth && next < count; next++) {
        struct instruction_list producers = registers_all_producers(model->registers, seen[next]);
        for (const uint32_t *at = producers.at; at < producers.at + producers.count; at++) {
            if (*at == start)
                return true;
            bool is_new = count < SEARCH_MAX && model->instructions[*at].operation < OP_SEND &&
                          flow_common_depth(model->flow, *at, start) == depth;
            for (unsigned i = 0; is_new && i < count; i++)
                is_new = seen[i] != *at;
            if (is_new)
                seen[count++] = *at;
        }
    }
    return false;
}

static bool has_line(const struct code_model *model, uint32_t instruction, const struct source_line *line) {
    const struct source_line *own = place_of_user(code_line(model, instruction));
    return own && own->file == line->file && own->line == line->line;
}

/* It follows the operands that are themselves waited for, and names each further line that they pass. */
static void follow_arithmetic(const struct code_model *model, struct stall_cause *cause) {
    cause->is_carried = feeds_itself(model, cause->instruction);
    struct awaited found[WAITS_MAX];
    uint32_t at = cause->instruction;
    for (unsigned step = 0; step < CHAIN_STEPS_MAX && cause->link_count + 1 < CAUSE_LINKS_MAX; step++) {
        struct instruction_list producers = registers_all_producers(model->registers, at);
        unsigned count = waits_by_distance(model->waits, at, found), i = 0;
        while (count && i < producers.count && producers.at[i] != found[0].instruction)
            i++;
        if (!count || i == producers.count)
            return;
        const struct source_line *line = place_of_user(code_line(model, at = found[0].instruction));
        bool is_new = line && !has_line(model, cause->instruction, line);
        for (unsigned link = 0; is_new && link < cause->link_count; link++)
            is_new = !has_line(model, cause->chain[link].instruction, line);
        if (is_new)
            cause->chain[cause->link_count++] = (struct cause_link){at, LINK_OPERAND};
    }
}

static char *describe_cause(const struct code_model *model, const struct stall_cause *cause) {
    if (cause->instruction == FLOW_NONE)
        return g_strdup("samples outside the kernel's instructions");
    const char *type = model->instructions[cause->instruction].is_fp64 ? "FP64 " : "";
    if (cause->kind == KIND_CHAIN)
        return g_strdup_printf("serial chain of %sarithmetic%s", type,
                               cause->is_carried ? ", across iterations" : "");
    if (cause->kind == KIND_ARITHMETIC)
        return g_strdup_printf("%sarithmetic, on a busy pipe", type);
    if (cause->kind == KIND_OTHER)
        return g_strdup("no cause in the code");
    return cause->kind == code_kind_of(model, cause->instruction) ? code_describe(model, cause->instruction)
                                                                  : g_strdup(code_kind_names[cause->kind]);
}

static void complete(const struct code_model *model, struct stall_cause *cause) {
    if (cause->instruction != FLOW_NONE) {
        const GArray *calls = model->functions[flow_function_of(model->flow, cause->instruction)].calls;
        cause->place = code_place(model, cause->instruction);
        if (cause->kind <= KIND_SAMPLER)
            follow_addresses(model, cause);
        else if (cause->kind == KIND_CHAIN)
            follow_arithmetic(model, cause);
        if (calls->len && cause->link_count < CAUSE_LINKS_MAX)
            cause->chain[cause->link_count++] =
                (struct cause_link){g_array_index(calls, uint32_t, 0), LINK_CALLER};
    }
    cause->description = describe_cause(model, cause);
}

GArray *causes_find(const struct code_model *model, const struct stall_site *sites, size_t site_count,
                    uint32_t *awaited) {
    g_autofree uint64_t *active = g_new0(uint64_t, model->flow->block_count);
    g_autofree uint32_t *waiters = g_new(uint32_t, site_count);
    g_autoptr(GHashTable) charges = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct charge));
    struct cause_finder finder = {model, active, charges, list};
    if (awaited)
        memset(awaited, 0xff, model->count * sizeof *awaited);
    for (size_t site = 0; site < site_count; site++)
        if ((waiters[site] = flow_find(model->flow, sites[site].offset)) != FLOW_NONE)
            active[model->flow->block_of[waiters[site]]] += sites[site].counts.of[STALL_ACTIVE];
    for (size_t site = 0; site < site_count; site++) {
        for (enum stall_reason reason = STALL_ACTIVE + 1; reason < STALL_REASON_COUNT; reason++) {
            uint64_t samples = sites[site].counts.of[reason];
            if (samples && waiters[site] == FLOW_NONE) {
                add_charge(&finder, FLOW_NONE, KIND_OTHER, reason, samples);
            } else if (samples) {
                uint32_t producer = trace(&finder, waiters[site], reason, samples);
                if (awaited && reason == STALL_SBID)
                    awaited[waiters[site]] = producer;
            }
        }
    }
    GArray *causes = group_charges(&finder);
    for (unsigned i = 0; i < causes->len; i++)
        complete(model, &g_array_index(causes, struct stall_cause, i));
    return causes;
}

char *code_where(const struct code_model *model, uint32_t instruction) {
    struct place place = code_place(model, instruction);
    g_autofree char *text = place_text(&place);
    if (place.file)
        return g_steal_pointer(&text);
    return g_strdup_printf("0x%x%s%s", model->instructions[instruction].offset, text ? " in " : "",
                           text ? text : "");
}

char *cause_link_words(const struct code_model *model, const struct stall_cause *cause, unsigned link) {
    uint32_t at = cause->chain[link].instruction;
    if (cause->chain[link].relation == LINK_CALLER)
        return g_strdup("called from");
    if (cause->chain[link].relation == LINK_OPERAND)
        return g_strdup(link ? "which waits for" : "it waits for");
    const char *subject = link                       ? "whose address is"
                          : cause->kind == KIND_LOAD ? "pointer chase: address"
                                                     : "address";
    if (at == (link ? cause->chain[link - 1].instruction : cause->instruction))
        return g_strdup_printf("%s from its last iteration at", subject);
    return g_strdup_printf("%s from the %s at", subject, code_kind_names[code_kind_of(model, at)]);
}
