#include "report/code/listing.h"

#include "report/code/sources.h"

#include <string.h>

/* Without disassembly, code that is sampled while executing this much less often than the most is no loop. */
#define COLD_RATIO 10
#define MIN_HOT_SAMPLES 50
#define MIN_HOT_ADDRESSES 5

struct lister {
    struct listing_options options;
    bool is_imported;
    struct modules *modules;
    struct sources *sources;
    unsigned disassembled;
};

static const struct stall_counts no_stalls;

struct lister *lister_new(const struct analysis *analysis, const struct listing_options *options) {
    struct lister *lister = g_new0(struct lister, 1);
    lister->options = *options;
    lister->modules = modules_new(analysis->traces);
    lister->sources = options->without_sources ? NULL : sources_new(options->source_directory);
    if (lister->sources)
        sources_set_history(lister->sources, source_history_of(analysis));
    EACH (struct process, process, analysis->processes) {
        lister->is_imported |= process->origin == TRACE_ORIGIN_IMPORTED;
    }
    return lister;
}

void lister_free(struct lister *lister) {
    modules_free(lister->modules);
    sources_free(lister->sources);
    g_free(lister);
}

static int most_first(uint64_t left, uint64_t right) {
    return (left < right) - (left > right);
}

static int compare_variants(const void *a, const void *b) {
    const struct analysed_variant *const *left = a, *const *right = b;
    return most_first(stall_counts_total(&(*left)->stats->stalls),
                      stall_counts_total(&(*right)->stats->stalls));
}

GPtrArray *listing_variants(const struct analysis *analysis, unsigned top) {
    GPtrArray *variants = g_ptr_array_new();
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        EACH (struct analysed_variant, variant, kernel->variants) {
            if (stall_counts_total(&variant->stats->stalls))
                g_ptr_array_add(variants, variant);
        }
    }
    g_ptr_array_sort(variants, compare_variants);
    if (top && top < variants->len)
        g_ptr_array_set_size(variants, (int)top);
    return variants;
}

static void note(struct listing *listing, const char *text) {
    g_ptr_array_add(listing->notes, g_strdup(text));
}

static void find_code(struct lister *lister, struct listing *listing) {
    const struct analysed_variant *variant = listing->variant;
    bool lacks_binary = lister->is_imported && !variant->properties.binary_hash;
    struct variant_code found =
        lacks_binary || variant->code ? (struct variant_code){0} : modules_find(lister->modules, variant);
    listing->model = variant->code ? code_model_share(variant->code) : code_model_new(&found);
    if (lacks_binary) {
        note(listing,
             variant->site_count
                 ? "Imported samples come without the kernel's binary, so there are only offsets. Record "
                   "with zeprof to see source lines and instructions."
                 : "The imported samples have no addresses.");
        return;
    }
    if (!found.code.size && !variant->code) {
        note(listing, "The trace has no binary of this kernel that can be read, so there are only offsets.");
        return;
    }
    if (!listing->model->lines)
        note(listing,
             "No source lines: the kernel has no debug info. Build with -g, keeping -O2. A kernel that a "
             "library generates may have no source at all.");
    bool is_past_limit =
        lister->disassembled++ >= MAX(lister->options.disassembled_kernels, LISTER_DISASSEMBLED_KERNELS);
    if (variant->code)
        return;
    if (is_past_limit && !lister->options.disassemble_all) {
        note(listing, "Not disassembled, so there are no causes; --top N or --asm does it for more kernels.");
        return;
    }
    code_model_analyse(listing->model, &found, variant->sites, variant->site_count);
    if (listing->model->failure)
        note(listing, listing->model->failure);
}

/* Merges sites and disassembly by offset. Returns where each disassembled instruction went. */
static struct listed_instruction **list_instructions(struct listing *listing) {
    const struct stall_site *sites = listing->variant->sites;
    size_t site = 0, site_count = listing->variant->site_count;
    const struct code_model *model = listing->model;
    size_t next = 0, count = model->count;
    struct listed_instruction **listed = g_new(struct listed_instruction *, count);
    listing->instructions = g_new(struct listed_instruction, site_count + count);
    bool has_strays = false;
    while (site < site_count || next < count) {
        const struct iga_instruction *code = next < count ? &model->instructions[next] : NULL;
        uint64_t offset =
            MIN(code ? code->offset : UINT64_MAX, site < site_count ? sites[site].offset : UINT64_MAX);
        struct listed_instruction *instruction = &listing->instructions[listing->instruction_count++];
        *instruction = (struct listed_instruction){
            .offset = offset,
            .place = code_line_at(model, offset),
            .stalls = site < site_count && sites[site].offset == offset ? &sites[site++].counts : &no_stalls,
        };
        instruction->samples = stall_counts_total(instruction->stalls);
        if (code && code->offset == offset) {
            instruction->text = code->text;
            instruction->place = code_line(model, next);
            instruction->kind = code_kind_names[code_kind_of(model, next)];
            instruction->live_registers = registers_live(model->registers, next);
            listed[next++] = instruction;
        }
        has_strays |= count && !instruction->text;
    }
    if (has_strays)
        note(listing, "Some samples lie between or after the kernel's instructions.");
    return listed;
}

/* A loop's samples are those of its own blocks, and of the loops inside it. */
static void list_loops(struct listing *listing, struct listed_instruction **listed) {
    const struct flow *flow = listing->model->flow;
    for (const struct flow_loop *loop = flow->loops; loop < flow->loops + flow->loop_count; loop++)
        g_array_append_vals(listing->loops,
                            &(struct listed_loop){listed[loop->first]->offset, listed[loop->last]->offset,
                                                  loop->depth,
                                                  .place = place_of_user(listed[loop->back_jump]->place)},
                            1);
    struct listed_loop *loops = (struct listed_loop *)listing->loops->data;
    for (uint32_t i = 0; i < flow->count; i++) {
        uint32_t loop = flow_loop_of(flow, i);
        /* Samples between two of a loop's instructions are the loop's too. */
        const struct listed_instruction *end =
            loop != FLOW_NONE && i < flow->loops[loop].last ? listed[i + 1] : listed[i] + 1;
        for (const struct listed_instruction *it = listed[i]; loop != FLOW_NONE && it < end; it++)
            stall_counts_add(&loops[loop].stalls, it->stalls);
    }
    for (uint32_t loop = flow->loop_count; loop-- > 0;) {
        loops[loop].samples = stall_counts_total(&loops[loop].stalls);
        if (flow->loops[loop].parent != FLOW_NONE)
            stall_counts_add(&loops[flow->loops[loop].parent].stalls, &loops[loop].stalls);
    }
}

static void list_causes(struct listing *listing, struct listed_instruction **listed) {
    const struct code_model *model = listing->model;
    g_autofree uint32_t *awaited = g_new(uint32_t, model->count);
    listing->causes = causes_find(model, listing->variant->sites, listing->variant->site_count, awaited);
    for (uint32_t i = 0; i < model->count; i++)
        listed[i]->awaited = awaited[i] == FLOW_NONE ? NULL : listed[awaited[i]];
}

/* Whether most sampled addresses from `first` to `last` run far more often than any outside. Counts that only
 * fall off bit by bit have no such step, and come from straight code too. */
static bool stands_out(const struct listing *listing, size_t first, size_t last) {
    uint64_t outside = 1;
    for (size_t i = 0; i < listing->instruction_count; i++)
        if (i < first || i > last)
            outside = MAX(outside, listing->instructions[i].stalls->of[STALL_ACTIVE]);
    size_t executed = 0, hot = 0;
    for (size_t i = first; i <= last; i++) {
        uint64_t active = listing->instructions[i].stalls->of[STALL_ACTIVE];
        executed += active > 0;
        hot += active / COLD_RATIO >= outside;
    }
    return hot >= MIN_HOT_ADDRESSES && 2 * hot > executed;
}

/* Active samples follow how often an instruction runs: a loop stands out from the code around it. */
static void infer_loop(struct listing *listing) {
    uint64_t most = 0;
    for (size_t i = 0; i < listing->instruction_count; i++)
        most = MAX(most, listing->instructions[i].stalls->of[STALL_ACTIVE]);
    size_t first = SIZE_MAX, last = 0;
    for (size_t i = 0; i < listing->instruction_count; i++) {
        if (listing->instructions[i].stalls->of[STALL_ACTIVE] >= most / COLD_RATIO) {
            first = MIN(first, i);
            last = i;
        }
    }
    if (most < MIN_HOT_SAMPLES || first == 0 || !stands_out(listing, first, last))
        return;
    struct listed_loop loop = {listing->instructions[first].offset, listing->instructions[last].offset,
                               .inferred = true, .place = place_of_user(listing->instructions[last].place)};
    for (size_t i = first; i <= last; i++)
        stall_counts_add(&loop.stalls, listing->instructions[i].stalls);
    loop.samples = stall_counts_total(&loop.stalls);
    g_array_append_val(listing->loops, loop);
}

static guint hash_line(const void *place) {
    return g_direct_hash(((const struct source_line *)place)->file) * 31 +
           ((const struct source_line *)place)->line;
}

static gboolean is_same_line(const void *a, const void *b) {
    const struct source_line *left = a, *right = b;
    return left->file == right->file && left->line == right->line;
}

static int compare_lines(const void *a, const void *b) {
    return most_first(((const struct listed_line *)a)->samples, ((const struct listed_line *)b)->samples);
}

static void list_lines(struct lister *lister, struct listing *listing) {
    g_autoptr(GHashTable) numbers = g_hash_table_new(hash_line, is_same_line); /* index + 1 */
    for (size_t i = 0; i < listing->instruction_count; i++) {
        const struct listed_instruction *instruction = &listing->instructions[i];
        const struct source_line *place = place_of_user(instruction->place);
        if (!place || !instruction->samples)
            continue;
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, place));
        if (!number) {
            struct listed_line line = {
                place, listing_statement(lister, listing, place),
                .after =
                    place->in_library ? code_user_line_before(listing->model, instruction->offset) : NULL};
            number = g_array_append_val(listing->lines, line)->len;
            g_hash_table_insert(numbers, (void *)place, GSIZE_TO_POINTER(number));
        }
        struct listed_line *line = &g_array_index(listing->lines, struct listed_line, number - 1);
        stall_counts_add(&line->stalls, instruction->stalls);
        line->samples += instruction->samples;
    }
    g_array_sort(listing->lines, compare_lines);
}

static void note_missing_source(const struct lister *lister, struct listing *listing) {
    for (unsigned i = 0; lister->sources && i < listing->lines->len; i++) {
        const struct listed_line *line = &g_array_index(listing->lines, struct listed_line, i);
        g_autofree char *edit_note = sources_edit_note(lister->sources, line->place->file);
        if (line->text || line->place->in_library || edit_note)
            continue;
        g_ptr_array_add(listing->notes,
                        g_strdup_printf("No text for %s:%u: it is not a source file here, or is shorter. "
                                        "--source-dir says where the sources are now.",
                                        line->place->file, line->place->line));
        return;
    }
}

char *listing_source(struct lister *lister, struct listing *listing, const struct source_line *place) {
    char *text = lister->sources && place ? sources_line(lister->sources, place->file, place->line) : NULL;
    const char *path = text ? sources_resolve(lister->sources, place->file) : NULL;
    if (path && !g_ptr_array_find_with_equal_func(listing->source_files, path, g_str_equal, NULL))
        g_ptr_array_add(listing->source_files, g_strdup(path));
    g_autofree char *note = lister->sources && place ? sources_edit_note(lister->sources, place->file) : NULL;
    if (note && !g_ptr_array_find_with_equal_func(listing->notes, note, g_str_equal, NULL))
        g_ptr_array_add(listing->notes, g_steal_pointer(&note));
    return text;
}

char *listing_statement(struct lister *lister, struct listing *listing, const struct source_line *place) {
    char *text = listing_source(lister, listing, place);
    return text ? g_strchug(text) : NULL;
}

static void clear_line(void *line) {
    g_free(((struct listed_line *)line)->text);
}

struct listing *listing_new(struct lister *lister, const struct analysed_variant *variant) {
    struct listing *listing = g_new0(struct listing, 1);
    listing->variant = variant;
    listing->is_whole = lister->options.disassemble_all;
    listing->lines = g_array_new(false, false, sizeof(struct listed_line));
    g_array_set_clear_func(listing->lines, clear_line);
    listing->loops = g_array_new(false, false, sizeof(struct listed_loop));
    listing->source_files = g_ptr_array_new_with_free_func(g_free);
    listing->notes = g_ptr_array_new_with_free_func(g_free);

    find_code(lister, listing);
    g_autofree struct listed_instruction **listed = list_instructions(listing);
    if (listing->model->count) {
        list_loops(listing, listed);
        list_causes(listing, listed);
    } else {
        infer_loop(listing);
    }
    list_lines(lister, listing);
    note_missing_source(lister, listing);
    return listing;
}

void listing_free(struct listing *listing) {
    g_clear_pointer(&listing->causes, g_array_unref);
    code_model_free(listing->model);
    g_ptr_array_unref(listing->notes);
    g_ptr_array_unref(listing->source_files);
    g_array_unref(listing->loops);
    g_array_unref(listing->lines);
    g_free(listing->instructions);
    g_free(listing);
}
