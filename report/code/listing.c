#include "report/code/listing.h"

#include "report/code/flow.h"
#include "report/code/modules.h"
#include "report/code/sources.h"
#include "report/code/zebin.h"

#include <string.h>

/* Without disassembly, code that is sampled while executing this much less often than the most is no loop. */
#define COLD_RATIO 10
#define MIN_HOT_SAMPLES 50
#define MIN_HOT_ADDRESSES 5
#define NEARBY_BYTES 4096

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
    return most_first(stall_counts_total(&(*left)->stats.stalls),
                      stall_counts_total(&(*right)->stats.stalls));
}

GPtrArray *listing_variants(const struct analysis *analysis, unsigned top) {
    GPtrArray *variants = g_ptr_array_new();
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        EACH (struct analysed_variant, variant, kernel->variants) {
            if (stall_counts_total(&variant->stats.stalls))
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
    if (lister->is_imported && !listing->variant->properties.binary_hash) {
        note(listing,
             listing->variant->site_count
                 ? "Imported samples come without the kernel's binary, so there are only offsets. Record "
                   "with zeprof to see source lines and instructions."
                 : "The imported samples have no addresses.");
        return;
    }
    struct variant_code found = modules_find(lister->modules, listing->variant);
    if (!found.code.size) {
        note(listing, "The trace has no binary of this kernel that can be read, so there are only offsets.");
        return;
    }
    listing->line_table = found.lines;
    if (!found.lines)
        note(listing,
             "No source lines: the kernel has no debug info. Build with -g, keeping -O2. A kernel that a "
             "library generates may have no source at all.");
    if (!lister->options.disassemble_all && lister->disassembled++ >= LISTER_DISASSEMBLED_KERNELS) {
        note(listing, "Not disassembled; --asm does it for every kernel.");
        return;
    }
    char *why = NULL;
    listing->disassembly = iga_disassemble(found.code, found.ip_version, &why);
    if (why)
        g_ptr_array_add(listing->notes, why);
}

/* Merges sites and disassembly by offset. Returns where each disassembled instruction went. */
static struct listed_instruction **list_instructions(struct listing *listing) {
    const struct stall_site *sites = listing->variant->sites;
    size_t site = 0, site_count = listing->variant->site_count;
    size_t next = 0, count = listing->disassembly ? listing->disassembly->len : 0;
    struct listed_instruction **listed = g_new(struct listed_instruction *, count);
    listing->instructions = g_new(struct listed_instruction, site_count + count);
    bool has_strays = false;
    while (site < site_count || next < count) {
        const struct iga_instruction *code =
            next < count ? &g_array_index(listing->disassembly, struct iga_instruction, next) : NULL;
        uint64_t offset =
            MIN(code ? code->offset : UINT64_MAX, site < site_count ? sites[site].offset : UINT64_MAX);
        struct listed_instruction *instruction = &listing->instructions[listing->instruction_count++];
        *instruction = (struct listed_instruction){
            .offset = offset,
            .place = line_table_find(listing->line_table, offset),
            .stalls = site < site_count && sites[site].offset == offset ? &sites[site++].counts : &no_stalls,
        };
        instruction->samples = stall_counts_total(instruction->stalls);
        if (code && code->offset == offset) {
            instruction->text = code->text;
            listed[next++] = instruction;
        }
        has_strays |= count && !instruction->text;
    }
    if (has_strays)
        note(listing, "Some samples lie between or after the kernel's instructions.");
    return listed;
}

/* `before[i]` sums the instructions before the ith, so that nested loops cost no more than one. */
static void add_loop(struct listing *listing, const struct stall_counts *before, size_t first, size_t last,
                     unsigned depth) {
    struct listed_loop loop = {
        .first_offset = listing->instructions[first].offset,
        .last_offset = listing->instructions[last].offset,
        .depth = depth,
        .inferred = !listing->disassembly,
        .place = place_of_user(listing->instructions[last].place),
    };
    for (size_t reason = 0; reason < STALL_REASON_COUNT; reason++)
        loop.stalls.of[reason] = before[last + 1].of[reason] - before[first].of[reason];
    loop.samples = stall_counts_total(&loop.stalls);
    g_array_append_val(listing->loops, loop);
}

static struct stall_counts *running_sums(const struct listing *listing) {
    struct stall_counts *before = g_new0(struct stall_counts, listing->instruction_count + 1);
    for (size_t i = 0; i < listing->instruction_count; i++) {
        before[i + 1] = before[i];
        stall_counts_add(&before[i + 1], listing->instructions[i].stalls);
    }
    return before;
}

static void follow_flow(struct listing *listing, struct listed_instruction **listed) {
    struct flow *flow = flow_analyse(listing->disassembly);
    g_autofree struct stall_counts *before = running_sums(listing);
    for (unsigned i = 0; i < flow_loops(flow)->len; i++) {
        const struct flow_loop *loop = &g_array_index(flow_loops(flow), struct flow_loop, i);
        add_loop(listing, before, listed[loop->first] - listing->instructions,
                 listed[loop->last] - listing->instructions, loop->depth);
    }
    for (uint32_t i = 0; i < listing->disassembly->len; i++) {
        uint32_t awaited = listed[i]->stalls->of[STALL_SBID] ? flow_awaited(flow, i) : FLOW_NONE;
        listed[i]->awaited = awaited == FLOW_NONE ? NULL : listed[awaited];
    }
    flow_free(flow);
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
    g_autofree struct stall_counts *before = running_sums(listing);
    add_loop(listing, before, first, last, 0);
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

static const struct source_line *user_line_before(const struct listing *listing, uint64_t offset) {
    for (uint64_t back = 0; back <= MIN(offset, NEARBY_BYTES); back += CODE_SLOT_BYTES) {
        const struct source_line *place = place_of_user(line_table_find(listing->line_table, offset - back));
        if (place && !place->in_library)
            return place;
    }
    return NULL;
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
                .after = place->in_library ? user_line_before(listing, instruction->offset) : NULL};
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
        if (line->text || line->place->in_library)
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
    if (listing->disassembly)
        follow_flow(listing, listed);
    else
        infer_loop(listing);
    list_lines(lister, listing);
    note_missing_source(lister, listing);
    return listing;
}

void listing_free(struct listing *listing) {
    if (listing->disassembly)
        g_array_unref(listing->disassembly);
    line_table_free(listing->line_table);
    g_ptr_array_unref(listing->notes);
    g_ptr_array_unref(listing->source_files);
    g_array_unref(listing->loops);
    g_array_unref(listing->lines);
    g_free(listing->instructions);
    g_free(listing);
}
