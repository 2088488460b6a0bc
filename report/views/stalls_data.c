/* `zeprof stalls` for programs: JSON and CSV. Both hold one kernel in memory at a time.
 *
 * A trace may have millions of rows, nearly all numbers and a few repeated paths. So the libraries quote each
 * text once, and the rows are put together here, several times faster than a tree of JSON values. */
#include "report/views/code.h"
#include "report/views/format.h"
#include "report/views/json/json.h"
#include "report/views/stalls.h"

#include <stdlib.h>
#include <string.h>

/* The rows of one kernel. */
struct stall_rows {
    GString *text;
    unsigned reasons; /* a bit for each that the devices have */
    const char *missing;
    char *(*quote)(const char *text);
    GHashTable *quoted; /* by the text's address */
};

static struct stall_rows rows_new(const struct analysis *analysis, const char *missing,
                                  char *(*quote)(const char *)) {
    return (struct stall_rows){g_string_new(NULL), analysis->stall_reasons, missing, quote,
                               g_hash_table_new_full(NULL, NULL, NULL, free)};
}

static GString *rows_finish(struct stall_rows *rows) {
    g_hash_table_unref(rows->quoted);
    return rows->text;
}

static inline void put(struct stall_rows *rows, const char *plain) {
    GString *text = rows->text;
    size_t length = text->len, size = strlen(plain);
    if (length + size >= text->allocated_len)
        g_string_set_size(text, length + size);
    memcpy(text->str + length, plain, size + 1);
    text->len = length + size;
}

static inline void put_count(struct stall_rows *rows, const char *before, uint64_t count) {
    char digits[24], *at = digits + sizeof digits - 1;
    *at = '\0';
    uint64_t left = count;
    do
        *--at = (char)('0' + left % 10);
    while (left /= 10);
    put(rows, before);
    put(rows, count == TRACE_UNKNOWN ? rows->missing : at);
}

static void put_text(struct stall_rows *rows, const char *before, const char *text) {
    char *quoted = text ? g_hash_table_lookup(rows->quoted, text) : NULL;
    if (text && !quoted)
        g_hash_table_insert(rows->quoted, (void *)text, quoted = rows->quote(text));
    put(rows, before);
    put(rows, quoted ? quoted : rows->missing);
}

static void put_place(struct stall_rows *rows, const char *before_file, const char *before_line,
                      const struct source_line *place) {
    put_text(rows, before_file, place ? place->file : NULL);
    put_count(rows, before_line, place ? place->line : TRACE_UNKNOWN);
}

static bool is_shown(const struct listing *listing, const struct listed_instruction *instruction) {
    return instruction->samples || listing->is_whole;
}

static char *dump_json(json_t *value, size_t flags) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | flags);
    json_decref(value);
    if (!text)
        g_error("out of memory");
    return text;
}

static char *quote_json(const char *text) {
    return dump_json(json_of_text(text), 0);
}

/* Opens an object with the members of `head`. */
static void put_json_head(struct stall_rows *rows, json_t *head) {
    char *members = dump_json(head, JSON_EMBED);
    put(rows, "{");
    put(rows, members);
    free(members);
}

static void put_json_stalls(struct stall_rows *rows, const struct stall_counts *stalls) {
    put_count(rows, ",\"samples\":", stall_counts_total(stalls));
    put(rows, ",\"stalls\":{");
    const char *before = "\"";
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++) {
        if (!(rows->reasons >> reason & 1))
            continue;
        put(rows, before);
        put(rows, stall_reason_names[reason]);
        put_count(rows, "\":", stalls->of[reason]);
        before = ",\"";
    }
    put(rows, "}");
}

static void start_json_element(struct stall_rows *rows) {
    put(rows, rows->text->str[rows->text->len - 1] == '[' ? "\n{" : ",\n{");
}

static void put_json_loop(struct stall_rows *rows, const struct listed_loop *loop) {
    start_json_element(rows);
    put_count(rows, "\"first_offset\":", loop->first_offset);
    put_count(rows, ",\"last_offset\":", loop->last_offset);
    put_count(rows, ",\"depth\":", loop->depth);
    put(rows, loop->inferred ? ",\"inferred\":true" : ",\"inferred\":false");
    put_place(rows, ",\"file\":", ",\"line\":", loop->place);
    put_json_stalls(rows, &loop->stalls);
    put(rows, "}");
}

static void put_json_line(struct stall_rows *rows, const struct listed_line *line) {
    start_json_element(rows);
    put_place(rows, "\"file\":", ",\"line\":", line->place);
    put_text(rows, ",\"source\":", line->text);
    put_json_stalls(rows, &line->stalls);
    put(rows, "}");
}

static void put_json_awaited(struct stall_rows *rows, const struct listed_instruction *awaited) {
    put(rows, awaited ? ",\"waits_for\":{" : ",\"waits_for\":null");
    if (!awaited)
        return;
    put_count(rows, "\"offset\":", awaited->offset);
    put_text(rows, ",\"kind\":", awaited->kind);
    put_text(rows, ",\"asm\":", awaited->text);
    put_place(rows, ",\"file\":", ",\"line\":", place_of_user(awaited->place));
    put(rows, "}");
}

static void put_json_instruction(struct stall_rows *rows, const struct listed_instruction *instruction) {
    start_json_element(rows);
    put_count(rows, "\"offset\":", MIN(instruction->offset, INT64_MAX));
    put_text(rows, ",\"asm\":", instruction->text);
    put_place(rows, ",\"file\":", ",\"line\":", instruction->place);
    put(rows, ",\"inlined_at\":[");
    for (const struct source_line *call = instruction->place; call && (call = call->inlined_at);) {
        put_place(rows, "{\"file\":", ",\"line\":", call);
        put(rows, call->inlined_at ? "}," : "}");
    }
    put_place(rows, "],\"user_file\":", ",\"user_line\":", place_of_user(instruction->place));
    put_json_awaited(rows, instruction->awaited);
    put_json_stalls(rows, instruction->stalls);
    put(rows, "}");
}

static json_t *json_of_texts(const GPtrArray *texts) {
    json_t *array = json_array();
    EACH (char, text, texts)
        json_array_append_new(array, json_of_text(text));
    return array;
}

static GString *json_rows(const struct analysis *analysis, const struct listing *listing) {
    const struct analysed_kernel *kernel = listing->variant->kernel;
    struct stall_rows rows = rows_new(analysis, "null", quote_json);
    put_json_head(
        &rows, json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id", listing->variant->id,
                         "kernel_id", kernel->id, "name", json_of_text(kernel->symbol->name), "symbol",
                         json_of_text(kernel->symbol->mangled), "label",
                         json_of_text(listing->variant->label), "place", json_of_place(&kernel->place),
                         "findings", json_of_findings(kernel->findings), "notes",
                         json_of_texts(listing->notes), "source_files", json_of_texts(listing->source_files),
                         "causes", json_of_causes(analysis, listing->model, listing->causes)));
    put_json_stalls(&rows, &listing->variant->stats->stalls);
    put(&rows, ",\"loops\":[");
    for (unsigned i = 0; i < listing->loops->len; i++)
        put_json_loop(&rows, &g_array_index(listing->loops, struct listed_loop, i));
    put(&rows, "],\"lines\":[");
    for (unsigned i = 0; i < listing->lines->len; i++)
        put_json_line(&rows, &g_array_index(listing->lines, struct listed_line, i));
    put(&rows, "],\"instructions\":[");
    for (size_t i = 0; i < listing->instruction_count; i++)
        if (is_shown(listing, &listing->instructions[i]))
            put_json_instruction(&rows, &listing->instructions[i]);
    put(&rows, "]}");
    return rows_finish(&rows);
}

json_t *json_of_listing(const struct analysis *analysis, const struct listing *listing) {
    g_autoptr(GString) text = json_rows(analysis, listing);
    json_t *object = json_loadb(text->str, text->len, 0, NULL);
    return object ? object : json_object();
}

static void print_listings(FILE *out, const struct analysis *analysis, const struct stalls_options *options,
                           GString *(*rows_of)(const struct analysis *, const struct listing *),
                           const char *between, GHashTable *source_files) {
    struct lister *lister = lister_new(analysis, &options->listing);
    g_autoptr(GPtrArray) variants = listing_variants(analysis, options->top);
    for (unsigned i = 0; i < variants->len && !ferror(out); i++) {
        struct listing *listing = listing_new(lister, variants->pdata[i]);
        g_autoptr(GString) rows = rows_of(analysis, listing);
        fputs(i ? between : "", out);
        fwrite(rows->str, 1, rows->len, out);
        EACH (char, path, listing->source_files)
            g_hash_table_add(source_files, g_strdup(path));
        listing_free(listing);
    }
    lister_free(lister);
}

void stalls_json(FILE *out, const struct analysis *analysis, const struct stalls_options *options,
                 GHashTable *source_files) {
    json_t *losses = json_array();
    EACH (struct loss, loss, analysis->losses)
        json_array_append_new(losses, json_pack("{s:o, s:o, s:o}", "what", json_of_text(loss->what), "count",
                                                json_of_count(loss->count), "why", json_of_text(loss->why)));
    char *head = dump_json(json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "schema", 1, "mixed",
                                     json_of_count(analysis->mixed_stalls), "unattributed",
                                     json_of_count(stall_counts_total(&analysis->unattributed)), "ambiguous",
                                     json_of_count(stall_counts_total(&analysis->ambiguous)), "losses",
                                     losses, "warnings", json_of_texts(analysis->warnings)),
                           JSON_EMBED);
    fprintf(out, "{%s,\"kernels\":[\n", head);
    free(head);
    print_listings(out, analysis, options, json_rows, ",\n", source_files);
    fputs("\n]}\n", out);
}

static char *quote_csv(const char *text) {
    char *quoted;
    size_t size;
    FILE *field = open_memstream(&quoted, &size);
    if (!field)
        g_error("out of memory");
    print_csv_text(field, text);
    fclose(field);
    return quoted;
}

static void put_csv_row(struct stall_rows *rows, const struct analysed_variant *variant,
                        const struct listed_instruction *instruction) {
    put_text(rows, "", variant->id);
    put_text(rows, ",", variant->label);
    put_count(rows, ",", instruction->offset);
    put_text(rows, ",", instruction->text);
    put_place(rows, ",", ",", instruction->place);
    put_place(rows, ",", ",", place_of_user(instruction->place));
    put_count(rows, ",", instruction->awaited ? instruction->awaited->offset : TRACE_UNKNOWN);
    put_count(rows, ",", stall_counts_total(instruction->stalls));
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++)
        put_count(rows, ",", rows->reasons >> reason & 1 ? instruction->stalls->of[reason] : TRACE_UNKNOWN);
    put(rows, "\n");
}

static GString *csv_rows(const struct analysis *analysis, const struct listing *listing) {
    const struct analysed_variant *variant = listing->variant;
    struct stall_rows rows = rows_new(analysis, "", quote_csv);
    if (!variant->site_count)
        put_csv_row(&rows, variant,
                    &(struct listed_instruction){.offset = TRACE_UNKNOWN, .stalls = &variant->stats->stalls});
    for (size_t i = 0; i < listing->instruction_count; i++)
        if (is_shown(listing, &listing->instructions[i]))
            put_csv_row(&rows, variant, &listing->instructions[i]);
    return rows_finish(&rows);
}

void stalls_csv(FILE *out, const struct analysis *analysis, const struct stalls_options *options) {
    fputs("id,kernel,offset,asm,file,line,user_file,user_line,waits_for,samples", out);
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++)
        fprintf(out, ",%s", stall_reason_names[reason]);
    fputc('\n', out);
    struct stalls_options without_text = *options;
    without_text.listing.without_sources = true;
    print_listings(out, analysis, &without_text, csv_rows, "", NULL);
}
