/* The annotated source and assembly of the kernels with the most stall samples, and then of the heaviest
 * ones that have none. */
#include "report/code/listing.h"
#include "report/views/code.h"
#include "report/views/page/parts.h"

#define LISTINGS_MAX 24
#define UNSAMPLED_KERNELS_MAX 8
#define CAUSES_MAX 30
/* Rows of source and assembly, in one listing and in all. */
#define LISTING_ROWS_MAX 3000
#define PAGE_ROWS_MAX 12000
#define SOURCE_LINES_MAX 100
#define CONTEXT_LINES 3
#define LINE_MAX_BYTES 300

/* A line of source, with the sums of its instructions. */
struct annotated_line {
    const struct source_line *place;
    struct stall_counts stalls;
    uint64_t samples;
    unsigned instructions, live_registers;
    bool is_cause; /* of stalls, or on the chain of one */
};

struct annotator {
    const struct analysis *analysis;
    struct modules *modules;
    struct lister *lister;
    struct listing *listing;
    GPtrArray *files;          /* of this listing; rows name theirs by index */
    GHashTable *cause_offsets; /* of the instructions that the listed causes and their chains name */
    size_t row_count;
};

static void set_place(struct annotator *annotator, json_t *row, const struct source_line *place) {
    unsigned index = annotator->files->len;
    if (!g_ptr_array_find(annotator->files, place->file, &index))
        g_ptr_array_add(annotator->files, (void *)place->file);
    json_object_set_new(row, "file", json_integer(index));
    json_object_set_new(row, "line", json_integer(place->line));
}

static json_t *row_new(struct annotator *annotator, const char *text, const struct stall_counts *stalls) {
    json_t *row = json_pack("{s:o}", "text", page_text(text, LINE_MAX_BYTES)), *reasons = json_object();
    for (enum stall_reason reason = 0; stalls && reason < STALL_REASON_COUNT; reason++)
        if (stalls->of[reason])
            json_object_set_new(reasons, stall_reason_names[reason], json_of_count(stalls->of[reason]));
    if (json_object_size(reasons))
        json_object_set(row, "stalls", reasons);
    json_decref(reasons);
    annotator->row_count++;
    return row;
}

static void add_context(struct annotator *annotator, json_t *rows, struct source_line place, unsigned first,
                        unsigned last) {
    for (place.line = first; place.line <= last && place.line >= first; place.line++) {
        g_autofree char *text = listing_source(annotator->lister, annotator->listing, &place);
        if (!text)
            return;
        json_t *row = row_new(annotator, text, NULL);
        set_place(annotator, row, &place);
        json_array_append_new(rows, row);
    }
}

static bool is_cause(const struct annotator *annotator, const struct listed_instruction *instruction) {
    return g_hash_table_contains(annotator->cause_offsets, GSIZE_TO_POINTER(instruction->offset));
}

static void note_cause(struct annotator *annotator, uint32_t instruction) {
    if (instruction != FLOW_NONE)
        g_hash_table_add(annotator->cause_offsets,
                         GSIZE_TO_POINTER(annotator->listing->model->instructions[instruction].offset));
}

/* The causes with the most samples. Their instructions and lines are always listed. */
static json_t *cause_rows(struct annotator *annotator) {
    const GArray *causes = annotator->listing->causes;
    g_hash_table_remove_all(annotator->cause_offsets);
    for (unsigned i = 0; causes && i < MIN(causes->len, CAUSES_MAX); i++) {
        const struct stall_cause *cause = &g_array_index(causes, struct stall_cause, i);
        note_cause(annotator, cause->instruction);
        for (unsigned link = 0; link < cause->link_count; link++)
            note_cause(annotator, cause->chain[link].instruction);
    }
    json_t *rows = json_of_causes(annotator->analysis, annotator->listing->model, causes);
    page_cut_list(rows, CAUSES_MAX);
    return rows;
}

static int by_place(const void *a, const void *b) {
    const struct source_line *first = ((const struct annotated_line *)a)->place,
                             *second = ((const struct annotated_line *)b)->place;
    if (first->in_library != second->in_library)
        return first->in_library - second->in_library;
    return first->file != second->file ? strcmp(first->file, second->file)
                                       : (first->line > second->line) - (first->line < second->line);
}

static int by_weight(const void *a, const void *b) {
    const struct annotated_line *first = a, *second = b;
    if (first->is_cause != second->is_cause)
        return second->is_cause - first->is_cause;
    if (first->samples != second->samples)
        return first->samples < second->samples ? 1 : -1;
    return (first->instructions < second->instructions) - (first->instructions > second->instructions);
}

/* Each line that has code. A library's line is listed only for its samples or as a cause. */
static GArray *annotated_lines(const struct annotator *annotator) {
    GArray *lines = g_array_new(false, true, sizeof(struct annotated_line));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < annotator->listing->instruction_count; i++) {
        const struct listed_instruction *instruction = &annotator->listing->instructions[i];
        const struct source_line *place = instruction->place ? place_of_user(instruction->place) : NULL;
        bool matters = instruction->samples || is_cause(annotator, instruction);
        if (!place || (!matters && (place->in_library || !place->line)))
            continue;
        g_autofree char *key = g_strdup_printf("%p %u", (const void *)place->file, place->line);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        if (!number) {
            number = g_array_set_size(lines, lines->len + 1)->len;
            g_hash_table_insert(numbers, g_steal_pointer(&key), GSIZE_TO_POINTER(number));
        }
        struct annotated_line *line = &g_array_index(lines, struct annotated_line, number - 1);
        line->place = place;
        stall_counts_add(&line->stalls, instruction->stalls);
        line->samples += instruction->samples;
        line->instructions += instruction->text && !place->in_library;
        line->live_registers = MAX(line->live_registers, instruction->live_registers);
        line->is_cause |= is_cause(annotator, instruction);
    }
    return lines;
}

/* The lines that matter most, in their files' order, each with a few lines around it. */
static json_t *source_rows(struct annotator *annotator) {
    g_autoptr(GArray) sorted = annotated_lines(annotator);
    g_array_sort(sorted, by_weight);
    g_array_sort(g_array_set_size(sorted, MIN(sorted->len, SOURCE_LINES_MAX)), by_place);
    const struct annotated_line *lines = (const struct annotated_line *)sorted->data;

    json_t *rows = json_array();
    for (unsigned i = 0; i < sorted->len; i++) {
        const struct source_line *place = lines[i].place;
        unsigned first = MAX(place->line, CONTEXT_LINES + 1) - CONTEXT_LINES,
                 last = place->line + CONTEXT_LINES;
        if (i > 0 && lines[i - 1].place->file == place->file)
            first = MAX(first, lines[i - 1].place->line + CONTEXT_LINES + 1);
        if (i + 1 < sorted->len && lines[i + 1].place->file == place->file)
            last = MIN(last, lines[i + 1].place->line - 1);
        g_autofree char *text = listing_source(annotator->lister, annotator->listing, place);
        if (text)
            add_context(annotator, rows, *place, first, MAX(place->line, 1) - 1);
        json_t *row = row_new(annotator, text, &lines[i].stalls);
        set_place(annotator, row, place);
        if (lines[i].instructions) {
            json_object_set_new(row, "instructions", json_integer(lines[i].instructions));
            json_object_set_new(row, "live", json_integer(lines[i].live_registers));
        }
        json_array_append_new(rows, row);
        if (text)
            add_context(annotator, rows, *place, place->line + 1, last);
    }
    return rows;
}

/* The fewest samples that an instruction needs to be listed: none unless the kernel is too long. */
static uint64_t least_samples(const struct listing *listing) {
    for (uint64_t least = 0;; least = least ? 2 * least : 1) {
        size_t count = 0;
        for (size_t i = 0; i < listing->instruction_count; i++)
            count += listing->instructions[i].samples >= least;
        if (count <= LISTING_ROWS_MAX || least > UINT64_MAX / 2)
            return least;
    }
}

static json_t *assembly_rows(struct annotator *annotator, uint64_t least) {
    json_t *rows = json_array();
    for (size_t i = 0; i < annotator->listing->instruction_count; i++) {
        const struct listed_instruction *instruction = &annotator->listing->instructions[i];
        if ((instruction->samples < least || json_array_size(rows) >= LISTING_ROWS_MAX) &&
            !is_cause(annotator, instruction))
            continue;
        json_t *row = row_new(annotator, instruction->text, instruction->stalls);
        json_object_set_new(row, "offset", json_of_count(instruction->offset));
        if (instruction->place)
            set_place(annotator, row, place_of_user(instruction->place));
        if (instruction->text)
            json_object_set_new(row, "live", json_integer(instruction->live_registers));
        if (instruction->awaited)
            json_object_set_new(row, "waits_for", json_of_count(instruction->awaited->offset));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *json_of_annotated(struct annotator *annotator) {
    const struct analysed_variant *variant = annotator->listing->variant;
    uint64_t least = least_samples(annotator->listing);
    json_t *causes = cause_rows(annotator);
    json_t *source = source_rows(annotator), *assembly = assembly_rows(annotator, least);
    json_t *code = annotator->listing->model->count ? page_code(annotator->modules, variant) : json_null();
    uint64_t stalled = stall_counts_total(&variant->stats->stalls) - variant->stats->stalls.of[STALL_ACTIVE];
    return json_pack("{s:o,s:o,s:o,s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o}", "causes", causes, "code", code,
                     "stalled", json_of_count(stalled), "kernel", variant->kernel->id, "variant", variant->id,
                     "samples", json_of_count(stall_counts_total(&variant->stats->stalls)), "least_samples",
                     json_of_count(least), "source", source, "assembly", assembly, "files",
                     page_texts(annotator->files), "notes", page_texts(annotator->listing->notes));
}

static GPtrArray *listed_variants(const struct analysis *analysis) {
    GPtrArray *variants = listing_variants(analysis, LISTINGS_MAX);
    for (unsigned i = 0; i < MIN(analysis->kernels->len, UNSAMPLED_KERNELS_MAX); i++) {
        const struct analysed_kernel *kernel = analysis->kernels->pdata[i];
        if (!stall_counts_total(&kernel->stats.stalls) && variants->len < LISTINGS_MAX)
            g_ptr_array_add(variants, kernel->variants->pdata[0]);
    }
    return variants;
}

json_t *page_listings(const struct analysis *analysis, const struct page_options *options,
                      GPtrArray *source_files) {
    g_autoptr(GPtrArray) variants = listed_variants(analysis);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_autoptr(GHashTable) cause_offsets = g_hash_table_new(NULL, NULL);
    struct annotator annotator = {
        .analysis = analysis,
        .modules = modules_new(analysis->traces),
        .cause_offsets = cause_offsets,
        .lister =
            lister_new(analysis, &(struct listing_options){.disassemble_all = true,
                                                           .without_sources = options->without_sources,
                                                           .source_directory = options->source_directory}),
        .files = files,
    };
    json_t *listings = json_array();
    EACH (struct analysed_variant, variant, variants) {
        if (annotator.row_count > PAGE_ROWS_MAX - LISTING_ROWS_MAX)
            break;
        annotator.listing = listing_new(annotator.lister, variant);
        g_ptr_array_set_size(files, 0);
        if (annotator.listing->model->count || stall_counts_total(&variant->stats->stalls))
            json_array_append_new(listings, json_of_annotated(&annotator));
        EACH (char, path, annotator.listing->source_files) {
            if (!g_ptr_array_find_with_equal_func(source_files, path, g_str_equal, NULL))
                g_ptr_array_add(source_files, g_strdup(path));
        }
        listing_free(annotator.listing);
    }
    lister_free(annotator.lister);
    modules_free(annotator.modules);
    return listings;
}
