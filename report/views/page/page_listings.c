/* The annotated source and assembly of the kernels with the most stall samples. */
#include "report/code/listing.h"
#include "report/views/page/parts.h"

#define LISTINGS_MAX 24
/* Rows of source and assembly, in one listing and in all. */
#define LISTING_ROWS_MAX 3000
#define PAGE_ROWS_MAX 12000
#define SOURCE_LINES_MAX 100
#define CONTEXT_LINES 3
#define LINE_MAX_BYTES 300

struct annotator {
    struct lister *lister;
    struct listing *listing;
    GPtrArray *files; /* of this listing; rows name theirs by index */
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

static int by_place(const void *a, const void *b) {
    const struct source_line *first = ((const struct listed_line *)a)->place,
                             *second = ((const struct listed_line *)b)->place;
    if (first->in_library != second->in_library)
        return first->in_library - second->in_library;
    return first->file != second->file ? strcmp(first->file, second->file)
                                       : (first->line > second->line) - (first->line < second->line);
}

/* The lines with the most samples in their files' order, each with a few lines around it. */
static json_t *source_rows(struct annotator *annotator) {
    const GArray *all = annotator->listing->lines;
    g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(struct listed_line));
    g_array_sort(g_array_append_vals(sorted, all->data, MIN(all->len, SOURCE_LINES_MAX)), by_place);
    const struct listed_line *lines = (const struct listed_line *)sorted->data;

    json_t *rows = json_array();
    for (unsigned i = 0; i < sorted->len; i++) {
        const struct source_line *place = lines[i].place;
        unsigned first = MAX(place->line, CONTEXT_LINES + 1) - CONTEXT_LINES,
                 last = place->line + CONTEXT_LINES;
        if (i > 0 && lines[i - 1].place->file == place->file)
            first = MAX(first, lines[i - 1].place->line + CONTEXT_LINES + 1);
        if (i + 1 < sorted->len && lines[i + 1].place->file == place->file)
            last = MIN(last, lines[i + 1].place->line - 1);
        if (lines[i].text)
            add_context(annotator, rows, *place, first, MAX(place->line, 1) - 1);
        g_autofree char *indented =
            lines[i].text ? listing_source(annotator->lister, annotator->listing, place) : NULL;
        json_t *row = row_new(annotator, indented, &lines[i].stalls);
        set_place(annotator, row, place);
        json_array_append_new(rows, row);
        if (lines[i].text)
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
    for (size_t i = 0; i < annotator->listing->instruction_count && json_array_size(rows) < LISTING_ROWS_MAX;
         i++) {
        const struct listed_instruction *instruction = &annotator->listing->instructions[i];
        if (instruction->samples < least)
            continue;
        json_t *row = row_new(annotator, instruction->text, instruction->stalls);
        json_object_set_new(row, "offset", json_of_count(instruction->offset));
        if (instruction->place)
            set_place(annotator, row, place_of_user(instruction->place));
        if (instruction->awaited)
            json_object_set_new(row, "waits_for", json_of_count(instruction->awaited->offset));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *json_of_annotated(struct annotator *annotator) {
    const struct analysed_variant *variant = annotator->listing->variant;
    uint64_t least = least_samples(annotator->listing);
    json_t *source = source_rows(annotator), *assembly = assembly_rows(annotator, least);
    return json_pack("{s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o}", "kernel", variant->kernel->id, "variant",
                     variant->id, "samples", json_of_count(stall_counts_total(&variant->stats.stalls)),
                     "least_samples", json_of_count(least), "source", source, "assembly", assembly, "files",
                     page_texts(annotator->files), "notes", page_texts(annotator->listing->notes));
}

json_t *page_listings(const struct analysis *analysis, const struct page_options *options,
                      GPtrArray *source_files) {
    g_autoptr(GPtrArray) variants = listing_variants(analysis, LISTINGS_MAX);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    struct annotator annotator = {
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
        json_array_append_new(listings, json_of_annotated(&annotator));
        EACH (char, path, annotator.listing->source_files) {
            if (!g_ptr_array_find_with_equal_func(source_files, path, g_str_equal, NULL))
                g_ptr_array_add(source_files, g_strdup(path));
        }
        listing_free(annotator.listing);
    }
    lister_free(annotator.lister);
    return listings;
}
