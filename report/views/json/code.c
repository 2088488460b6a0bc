/* A kernel's code and the causes of its stalls, as JSON. */
#include "report/views/code.h"

#include "report/views/json/json.h"

#include <stdlib.h>

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII)

static json_t *json_of_setting(uint32_t value, bool is_known) {
    return is_known ? json_integer(value) : json_null();
}

static json_t *json_of_place_of(const struct code_model *model, uint32_t instruction) {
    struct place place = code_place(model, instruction);
    return json_of_place(&place);
}

static json_t *with_totals(json_t *object, const struct code_model *model, const struct code_totals *totals) {
    json_t *mix = json_object();
    for (enum mix_class class = 0; class < MIX_COUNT; class ++)
        json_object_set_new_nocheck(mix, mix_class_names[class], json_integer(totals->mix[class]));
    json_t *members = json_pack(
        "{si so si si si so}", "instructions", totals->instructions, "mix", mix, "emulated_instructions",
        totals->emulated, "peak_live_registers", totals->peak_live_registers, "peak_offset",
        model->instructions[totals->peak].offset, "peak_place", json_of_place_of(model, totals->peak));
    json_object_update(object, members);
    json_decref(members);
    return object;
}

/* The members that say how an instruction goes to memory are null for any other. */
static json_t *json_of_operation(const struct code_model *model, uint32_t at, enum code_kind kind) {
    const struct iga_instruction *instruction = &model->instructions[at];
    const struct instruction_facts *facts = &model->facts[at];
    bool moves_data = code_moves_data(instruction) && kind <= KIND_SAMPLER;
    bool is_block = facts->pattern >= ACCESS_BLOCK, has_bytes = moves_data && instruction->message.bytes;
    bool has_stride = moves_data && facts->stride_bytes && !is_block;
    return json_pack(
        "{si ss so so so so so so}", "offset", instruction->offset, "kind", code_kind_names[kind], "space",
        json_of_text(moves_data || kind == KIND_FENCE ? memory_space_names[facts->space] : NULL),
        "bytes_per_lane", json_of_setting(instruction->message.bytes, has_bytes && !is_block), "block_bytes",
        json_of_setting(instruction->message.bytes, has_bytes && is_block), "pattern",
        json_of_text(moves_data ? access_pattern_names[facts->pattern] : NULL), "stride_bytes",
        has_stride ? json_integer(facts->stride_bytes) : json_null(), "place", json_of_place_of(model, at));
}

static json_t *json_of_message(const struct code_model *model, uint32_t at) {
    json_t *message = json_of_operation(model, at, code_kind_of(model, at));
    g_autofree char *description = code_describe(model, at);
    uint32_t source = model->facts[at].address_load, loop = flow_loop_of(model->flow, at);
    json_object_set_new_nocheck(message, "description", json_of_text(description));
    json_object_set_new_nocheck(message, "loop", json_of_setting(loop, loop != FLOW_NONE));
    json_object_set_new_nocheck(message, "loop_depth", json_integer(code_loop_depth(model, at)));
    json_object_set_new_nocheck(message, "address_from",
                                source == FLOW_NONE ? json_null()
                                                    : json_integer(model->instructions[source].offset));
    return message;
}

static json_t *json_of_loop(const struct code_profile *profile, const struct profiled_loop *loop) {
    const struct code_model *model = profile->model;
    return with_totals(json_pack("{si si si so so so}", "first_offset",
                                 model->instructions[loop->loop->first].offset, "last_offset",
                                 model->instructions[loop->loop->last].offset, "depth", loop->depth, "parent",
                                 json_of_setting(loop->loop->parent, loop->loop->parent != FLOW_NONE),
                                 "place", json_of_place(&loop->place), "last_line",
                                 json_of_setting(loop->last_line, loop->last_line)),
                       model, &loop->totals);
}

static json_t *json_of_function(const struct code_profile *profile, uint32_t index) {
    const struct code_model *model = profile->model;
    const struct code_function *function = &model->functions[index];
    const struct flow_function *range = &model->flow->functions[index];
    json_t *calls = json_array();
    for (unsigned i = 0; i < function->calls->len; i++) {
        uint32_t call = g_array_index(function->calls, uint32_t, i);
        json_array_append_new(calls, json_pack("{si so}", "offset", model->instructions[call].offset, "place",
                                               json_of_place_of(model, call)));
    }
    return with_totals(json_pack("{so si si sb sb so so}", "name", json_of_text(function->name),
                                 "first_offset", model->instructions[range->first].offset, "last_offset",
                                 model->instructions[range->last].offset, "shared", function->is_shared,
                                 "builtin", function->is_builtin, "place",
                                 function->is_builtin ? json_null() : json_of_place_of(model, range->first),
                                 "calls", calls),
                       model, &profile->functions[index]);
}

static json_t *json_of_head(const struct code_profile *profile) {
    const struct code_model *model = profile->model;
    const struct kernel_settings *settings = &model->settings;
    bool is_described = settings->simd;
    json_t *head = json_pack(
        "{ss so so so so so so so so so so so}", "id", profile->id, "name", json_of_text(profile->name),
        "symbol", json_of_text(profile->symbol), "place", json_of_place(&profile->place), "architecture",
        json_of_text(code_architecture(model->ip_version)), "simd",
        json_of_setting(settings->simd, is_described), "registers",
        json_of_setting(settings->registers, settings->registers), "slm_bytes",
        json_of_setting(settings->slm_bytes, is_described), "private_bytes",
        json_of_setting(settings->private_bytes, is_described), "spill_bytes",
        json_of_setting(settings->spill_bytes, is_described && !settings->has_call_stack), "failure",
        json_of_text(model->failure), "findings",
        model->failure ? json_null() : json_of_findings(profile->findings));
    if (model->failure) {
        static const char *const unknown[] = {"instructions",
                                              "mix",
                                              "emulated_instructions",
                                              "peak_live_registers",
                                              "peak_offset",
                                              "peak_place",
                                              "loops",
                                              "functions",
                                              "spills",
                                              "messages"};
        for (size_t i = 0; i < G_N_ELEMENTS(unknown); i++)
            json_object_set_new_nocheck(head, unknown[i], json_null());
        return head;
    }
    json_t *loops = json_array(), *functions = json_array(), *spills = json_array();
    for (uint32_t i = 0; i < model->flow->loop_count; i++)
        json_array_append_new(loops, json_of_loop(profile, &profile->loops[i]));
    for (uint32_t i = 1; i < model->flow->function_count; i++)
        json_array_append_new(functions, json_of_function(profile, i));
    for (unsigned i = 0; i < profile->spills->len; i++) {
        const struct spill_site *site = &g_array_index(profile->spills, struct spill_site, i);
        json_array_append_new(spills,
                              json_pack("{so si si si}", "place", json_of_place(&site->place), "stores",
                                        site->stores, "loads", site->loads, "loop_depth", site->loop_depth));
    }
    with_totals(head, model, &profile->totals);
    json_object_set_new_nocheck(head, "loops", loops);
    json_object_set_new_nocheck(head, "functions", functions);
    json_object_set_new_nocheck(head, "spills", spills);
    return head;
}

json_t *json_of_code(const struct code_profile *profile) {
    json_t *object = json_of_head(profile);
    if (profile->model->failure)
        return object;
    json_t *messages = json_array();
    for (unsigned i = 0; i < profile->messages->len; i++)
        json_array_append_new(messages,
                              json_of_message(profile->model, g_array_index(profile->messages, uint32_t, i)));
    json_object_set_new_nocheck(object, "messages", messages);
    return object;
}

static json_t *json_of_instruction(const struct code_model *model, uint32_t at) {
    static const char *const reasons[] = {[WAIT_RESULT] = "result",
                                          [WAIT_SOURCES] = "sources",
                                          [WAIT_TOKEN] = "token",
                                          [WAIT_DISTANCE] = "distance"};
    struct awaited found[2 * WAITS_MAX];
    unsigned count = waits_by_token(model->waits, at, found);
    count += waits_by_distance(model->waits, at, found + count);
    json_t *waits = json_array(), *reads = json_array();
    for (unsigned i = 0; i < count; i++) {
        uint32_t earlier = waits_earlier_holder(model->waits, at, &found[i]);
        json_array_append_new(
            waits, json_pack("{si ss so}", "offset", model->instructions[found[i].instruction].offset, "by",
                             reasons[found[i].reason], "written_for",
                             earlier == FLOW_NONE ? json_null()
                                                  : json_integer(model->instructions[earlier].offset)));
    }
    struct instruction_list producers = registers_all_producers(model->registers, at);
    for (unsigned i = 0; i < producers.count; i++) {
        bool is_new = true;
        for (unsigned earlier = 0; earlier < i; earlier++)
            is_new &= producers.at[earlier] != producers.at[i];
        if (is_new)
            json_array_append_new(reads, json_integer(model->instructions[producers.at[i]].offset));
    }
    return json_pack("{si so ss so si so so}", "offset", model->instructions[at].offset, "asm",
                     json_of_text(model->instructions[at].text), "kind",
                     code_kind_names[code_kind_of(model, at)], "place", json_of_place_of(model, at),
                     "live_registers", registers_live(model->registers, at), "reads_from", reads, "waits_for",
                     waits);
}

/* Jansson writes to a file in very small pieces, which is slower than making one text. */
static void print_value(FILE *out, const char *before, json_t *value, size_t flags) {
    char *text = json_dumps(value, DUMP_FLAGS | flags);
    json_decref(value);
    if (!text)
        g_error("out of memory");
    fputs(before, out);
    fputs(text, out);
    free(text);
}

void code_json_kernel(FILE *out, const struct code_profile *profile, const char *input,
                      bool with_instructions) {
    const struct code_model *model = profile->model;
    json_t *head = json_of_head(profile);
    json_object_set_new_nocheck(head, "input", json_of_text(input));
    print_value(out, "{", head, JSON_EMBED);
    if (!model->failure) {
        fputs(",\"messages\":[", out);
        for (unsigned i = 0; i < profile->messages->len; i++)
            print_value(out, i ? ",\n" : "\n",
                        json_of_message(model, g_array_index(profile->messages, uint32_t, i)), 0);
        fputs(with_instructions ? "],\"code\":[" : "", out);
        for (uint32_t i = 0; with_instructions && i < model->count; i++)
            print_value(out, i ? ",\n" : "\n", json_of_instruction(model, i), 0);
        fputc(']', out);
    }
    fputc('}', out);
}

static json_t *json_of_chain(const struct code_model *model, const struct stall_cause *cause) {
    static const char *const relations[] = {
        [LINK_ADDRESS] = "address", [LINK_OPERAND] = "operand", [LINK_CALLER] = "caller"};
    json_t *chain = json_array();
    for (unsigned i = 0; i < cause->link_count; i++) {
        uint32_t at = cause->chain[i].instruction;
        g_autofree char *words = cause_link_words(model, cause, i), *where = code_where(model, at);
        g_autofree char *text = g_strjoin(" ", words, where, NULL);
        json_array_append_new(chain, json_pack("{si ss so ss so}", "offset", model->instructions[at].offset,
                                               "kind", code_kind_names[code_kind_of(model, at)], "place",
                                               json_of_place_of(model, at), "relation",
                                               relations[cause->chain[i].relation], "description",
                                               json_of_text(text)));
    }
    return chain;
}

json_t *json_of_causes(const struct analysis *analysis, const struct code_model *model,
                       const GArray *causes) {
    json_t *array = causes ? json_array() : json_null();
    for (unsigned i = 0; causes && i < causes->len; i++) {
        const struct stall_cause *cause = &g_array_index(causes, struct stall_cause, i);
        json_t *object =
            cause->instruction != FLOW_NONE
                ? json_of_operation(model, cause->instruction, cause->kind)
                : json_pack("{sn ss sn sn sn sn sn sn}", "offset", "kind", code_kind_names[cause->kind],
                            "space", "bytes_per_lane", "block_bytes", "pattern", "stride_bytes", "place");
        struct place after =
            cause->after ? (struct place){cause->after->file, cause->after->line} : (struct place){0};
        json_object_set_new_nocheck(object, "after", json_of_place(&after));
        json_object_set_new_nocheck(object, "description", json_of_text(cause->description));
        json_object_set_new_nocheck(object, "samples", json_of_count(cause->samples));
        json_object_set_new_nocheck(object, "stalls", json_of_stalls(analysis, &cause->stalls));
        json_object_set_new_nocheck(object, "chain", json_of_chain(model, cause));
        json_array_append_new(array, object);
    }
    return array;
}
