/* `zeprof stalls` for programs: JSON and CSV. Both hold one kernel in memory at a time. */
#include "report/analysis/code/flow.h"
#include "report/views/format.h"
#include "report/views/json.h"
#include "report/views/stalls.h"

#include <inttypes.h>

static void set_place(json_t *object, const char *file_key, const char *line_key, const struct place *place) {
    json_object_set_new_nocheck(object, file_key, json_of_text(place ? place->file : NULL));
    json_object_set_new_nocheck(object, line_key, place ? json_integer(place->line) : json_null());
}

static json_t *with_stalls(json_t *object, const struct analysis *analysis,
                           const struct stall_counts *stalls) {
    json_object_set_new_nocheck(object, "samples", json_of_count(stall_counts_total(stalls)));
    json_object_set_new_nocheck(object, "stalls", json_of_stalls(analysis, stalls));
    return object;
}

static json_t *json_of_awaited(const struct listed_instruction *awaited) {
    if (!awaited)
        return json_null();
    json_t *object = json_pack("{s:o, s:s, s:o}", "offset", json_of_count(awaited->offset), "kind",
                               flow_kind(awaited->text), "asm", json_of_text(awaited->text));
    set_place(object, "file", "line", place_of_user(awaited->place));
    return object;
}

static json_t *json_of_instruction(const struct analysis *analysis,
                                   const struct listed_instruction *instruction) {
    json_t *object = json_object(), *calls = json_array();
    for (const struct place *call = instruction->place; call && (call = call->inlined_at);) {
        json_t *place = json_object();
        set_place(place, "file", "line", call);
        json_array_append_new(calls, place);
    }
    json_object_set_new_nocheck(object, "offset", json_of_count(instruction->offset));
    json_object_set_new_nocheck(object, "asm", json_of_text(instruction->text));
    set_place(object, "file", "line", instruction->place);
    json_object_set_new_nocheck(object, "inlined_at", calls);
    set_place(object, "user_file", "user_line", place_of_user(instruction->place));
    json_object_set_new_nocheck(object, "waits_for", json_of_awaited(instruction->awaited));
    return with_stalls(object, analysis, instruction->stalls);
}

static json_t *json_of_line(const struct analysis *analysis, const struct listed_line *line) {
    json_t *object = json_object();
    set_place(object, "file", "line", line->place);
    json_object_set_new(object, "source", json_of_text(line->text));
    return with_stalls(object, analysis, &line->stalls);
}

static json_t *json_of_loop(const struct analysis *analysis, const struct listed_loop *loop) {
    json_t *object =
        json_pack("{s:o, s:o, s:i, s:b}", "first_offset", json_of_count(loop->first_offset), "last_offset",
                  json_of_count(loop->last_offset), "depth", loop->depth, "inferred", loop->inferred);
    set_place(object, "file", "line", loop->place);
    return with_stalls(object, analysis, &loop->stalls);
}

static json_t *json_of_texts(const GPtrArray *texts) {
    json_t *array = json_array();
    EACH (char, text, texts) {
        json_array_append_new(array, json_of_text(text));
    }
    return array;
}

static bool is_shown(const struct listing *listing, const struct listed_instruction *instruction) {
    return instruction->samples || listing->is_whole;
}

json_t *json_of_listing(const struct analysis *analysis, const struct listing *listing) {
    const struct kernel *kernel = listing->variant->kernel;
    json_t *loops = json_array(), *lines = json_array(), *instructions = json_array();
    for (unsigned i = 0; i < listing->loops->len; i++)
        json_array_append_new(loops,
                              json_of_loop(analysis, &g_array_index(listing->loops, struct listed_loop, i)));
    for (unsigned i = 0; i < listing->lines->len; i++)
        json_array_append_new(lines,
                              json_of_line(analysis, &g_array_index(listing->lines, struct listed_line, i)));
    for (size_t i = 0; i < listing->instruction_count; i++)
        if (is_shown(listing, &listing->instructions[i]))
            json_array_append_new(instructions, json_of_instruction(analysis, &listing->instructions[i]));

    json_t *object =
        json_pack("{s:s, s:s, s:o, s:o}", "id", listing->variant->id, "kernel_id", kernel->id, "name",
                  json_of_text(kernel->symbol->name), "symbol", json_of_text(kernel->symbol->mangled));
    with_stalls(object, analysis, &listing->variant->tally.stalls);
    json_object_update_new(object, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "findings",
                                             json_of_findings(kernel->findings), "notes",
                                             json_of_texts(listing->notes), "source_files",
                                             json_of_texts(listing->source_files), "loops", loops, "lines",
                                             lines, "instructions", instructions));
    return object;
}

typedef void print_listing(FILE *out, const struct analysis *analysis, const struct listing *listing,
                           bool is_first);

static void print_listings(FILE *out, const struct analysis *analysis, const struct stalls_options *options,
                           GHashTable *source_files, print_listing *print) {
    struct lister *lister = lister_new(analysis, &options->listing);
    g_autoptr(GPtrArray) variants = listing_variants(analysis, options->top);
    for (unsigned i = 0; i < variants->len && !ferror(out); i++) {
        struct listing *listing = listing_new(lister, variants->pdata[i]);
        print(out, analysis, listing, i == 0);
        EACH (char, path, listing->source_files) {
            g_hash_table_add(source_files, g_strdup(path));
        }
        listing_free(listing);
    }
    lister_free(lister);
}

static void print_json_listing(FILE *out, const struct analysis *analysis, const struct listing *listing,
                               bool is_first) {
    json_t *object = json_of_listing(analysis, listing);
    fputs(is_first ? "\n" : ",\n", out);
    json_dumpf(object, out, JSON_COMPACT);
    json_decref(object);
}

void stalls_json(FILE *out, const struct analysis *analysis, const struct stalls_options *options,
                 GHashTable *source_files) {
    json_t *losses = json_array();
    EACH (struct loss, loss, analysis->losses) {
        json_array_append_new(losses, json_pack("{s:o, s:o, s:o}", "what", json_of_text(loss->what), "count",
                                                json_of_count(loss->count), "why", json_of_text(loss->why)));
    }
    json_t *head = json_pack("{s:i, s:o, s:o, s:o, s:o}", "schema", 1, "unattributed",
                             json_of_count(stall_counts_total(&analysis->unattributed)), "ambiguous",
                             json_of_count(stall_counts_total(&analysis->ambiguous)), "losses", losses,
                             "warnings", json_of_texts(analysis->warnings));
    fputc('{', out);
    json_dumpf(head, out, JSON_COMPACT | JSON_EMBED);
    json_decref(head);
    fputs(",\"kernels\":[", out);
    print_listings(out, analysis, options, source_files, print_json_listing);
    fputs("\n]}\n", out);
}

/* A reason that the device does not have stays empty. */
static void print_csv_counts(FILE *out, const struct analysis *analysis, const struct stall_counts *stalls) {
    fprintf(out, ",%" PRIu64, stall_counts_total(stalls));
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++) {
        fputc(',', out);
        if (analysis->stall_reasons >> reason & 1)
            fprintf(out, "%" PRIu64, stalls->of[reason]);
    }
    fputc('\n', out);
}

static void print_csv_field(FILE *out, const char *text) {
    fputc(',', out);
    if (text)
        print_csv_text(out, text);
}

static void print_csv_place(FILE *out, const struct place *place) {
    print_csv_field(out, place ? place->file : NULL);
    fputc(',', out);
    if (place)
        fprintf(out, "%u", place->line);
}

static void print_csv_row(FILE *out, const struct analysis *analysis, const struct variant *variant,
                          const struct listed_instruction *instruction) {
    print_csv_text(out, variant->id);
    print_csv_field(out, variant->label);
    fputc(',', out);
    if (instruction->offset != TRACE_UNKNOWN)
        fprintf(out, "%" PRIu64, instruction->offset);
    print_csv_field(out, instruction->text);
    print_csv_place(out, instruction->place);
    print_csv_place(out, place_of_user(instruction->place));
    fputc(',', out);
    if (instruction->awaited)
        fprintf(out, "%" PRIu64, instruction->awaited->offset);
    print_csv_counts(out, analysis, instruction->stalls);
}

static void print_csv_listing(FILE *out, const struct analysis *analysis, const struct listing *listing,
                              bool is_first) {
    const struct variant *variant = listing->variant;
    if (!variant->site_count)
        print_csv_row(
            out, analysis, variant,
            &(struct listed_instruction){.offset = TRACE_UNKNOWN, .stalls = &variant->tally.stalls});
    for (size_t i = 0; i < listing->instruction_count; i++)
        if (is_shown(listing, &listing->instructions[i]))
            print_csv_row(out, analysis, variant, &listing->instructions[i]);
}

void stalls_csv(FILE *out, const struct analysis *analysis, const struct stalls_options *options) {
    fputs("id,kernel,offset,asm,file,line,user_file,user_line,waits_for,samples", out);
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++)
        fprintf(out, ",%s", stall_reason_names[reason]);
    fputc('\n', out);
    struct stalls_options without_text = *options;
    without_text.listing.without_sources = true;
    print_listings(out, analysis, &without_text, NULL, print_csv_listing);
}
