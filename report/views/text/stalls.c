/* `zeprof stalls` for a terminal. */
#include "report/views/stalls.h"
#include "report/views/format.h"
#include "report/views/terminal.h"
#include "report/views/text/table.h"
#include "report/views/text/text.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_KERNELS 8
#define DEFAULT_ROWS 6
#define BAR_COLUMNS 36
#define BESIDE_BAR_COLUMNS 70
#define HEADING_COLUMNS 10
#define FINDING_COLUMNS 21
#define SOURCE_COLUMNS 64
#define INSTRUCTION_COLUMNS 56
#define MINOR_PERCENT 1
/* Addresses within this part of the hottest are its equals; sampling noise orders them. */
#define EQUAL_SHARE 0.85
#define MIN_EQUALS 4

static const struct {
    const char *name, *meaning;
} reasons[STALL_REASON_COUNT] = {
    [STALL_ACTIVE] = {"Active", "executing"},
    [STALL_PS_DEPENDENCY] = {"PSDep", "waiting for a pixel shader"},
    [STALL_CONTROL] = {"Control", "waiting for a branch"},
    [STALL_PIPE] = {"Pipe", "waiting for a busy pipe"},
    [STALL_SEND] = {"Send", "waiting to send a memory message"},
    [STALL_DIST] = {"Dist", "waiting for arithmetic"},
    [STALL_SBID] = {"Sbid", "waiting for a result, usually a load's"},
    [STALL_SYNC] = {"Sync", "waiting at a barrier"},
    [STALL_FETCH] = {"Fetch", "waiting for instructions"},
    [STALL_OTHER] = {"Other", "waiting for something else"},
};

struct page {
    FILE *out;
    const struct analysis *analysis;
    struct lister *lister;
    unsigned rows;
    GPtrArray *source_files, *notes; /* of all kernels, each once */
    const struct analysed_variant *first_disassembled;

    struct listing *listing;
    uint64_t samples;
};

static double percent_of(const struct page *page, uint64_t samples) {
    return 100.0 * samples / page->samples;
}

static const char *plural(uint64_t count, const char *ending) {
    return count == 1 ? "" : ending;
}

static enum stall_reason top_reason(const struct stall_counts *stalls, unsigned among) {
    enum stall_reason top = STALL_REASON_COUNT;
    for (enum stall_reason reason = 0; reason < STALL_REASON_COUNT; reason++)
        if (among >> reason & 1 && (top == STALL_REASON_COUNT || stalls->of[reason] > stalls->of[top]))
            top = reason;
    return top;
}

static void print_heading(const struct page *page) {
    const struct analysed_variant *variant = page->listing->variant;
    const struct launch_stats *stats = variant->stats;
    g_autofree char *label = format_safe(variant->label);
    g_autofree char *place = place_text(&variant->kernel->place),
                    *safe_place = place ? format_safe(place) : NULL;
    fprintf(page->out, "\n@%s %s   ", variant->id, label);
    if (place)
        fprintf(page->out, " %s;", safe_place);
    if (stats->timed)
        fprintf(page->out, " %s launch%s, %s;", format_count(stats->launches).text,
                plural(stats->launches, "es"), format_ns(stats->total_ns).text);
    fprintf(page->out, " %s sample%s", format_count(page->samples).text, plural(page->samples, "s"));
    if (variant->site_count)
        fprintf(page->out, " at %s address%s", format_count(variant->site_count).text,
                plural(variant->site_count, "es"));
    fputs("\n\n", page->out);
}

static void print_reasons(const struct page *page) {
    const struct stall_counts *stalls = &page->listing->variant->stats->stalls;
    g_autoptr(GString) minor = g_string_new(NULL);
    int columns = terminal_columns(page->out);
    int bar_columns =
        columns ? CLAMP(columns - BESIDE_BAR_COLUMNS, BAR_COLUMNS / 4, BAR_COLUMNS) : BAR_COLUMNS;
    for (unsigned left = page->analysis->stall_reasons; left;) {
        enum stall_reason reason = top_reason(stalls, left);
        double percent = percent_of(page, stalls->of[reason]);
        left &= ~(1u << reason);
        if (percent >= MINOR_PERCENT) {
            g_autofree char *bar = g_strnfill(MAX(1, (size_t)(percent * bar_columns / 100 + 0.5)), '#');
            fprintf(page->out, "  %-7s %5.1f%%  %-*s  %s\n", reasons[reason].name, percent, bar_columns, bar,
                    reasons[reason].meaning);
        } else if (stalls->of[reason]) {
            g_string_append_printf(minor, "  %s %s%% ", reasons[reason].name,
                                   percent < 0.05 ? "<0.1" : format_fixed(percent, 1).text);
        } else {
            g_string_append_printf(minor, "  %s 0 ", reasons[reason].name);
        }
    }
    if (minor->len)
        fprintf(page->out, "%s\n", g_strchomp(minor->str));
}

static void print_findings(const struct page *page) {
    const GPtrArray *findings = page->listing->variant->kernel->findings;
    if (findings->len)
        fputc('\n', page->out);
    EACH (struct finding, finding, findings) {
        g_autofree char *heading = g_strconcat("  ", finding->rule, NULL);
        g_autofree char *evidence = g_strconcat(finding->certain ? "" : "Likely: ", finding->evidence, NULL);
        print_wrapped(page->out, heading, FINDING_COLUMNS, evidence);
        print_wrapped(page->out, "    Try", FINDING_COLUMNS, finding->advice);
    }
}

static char *cut(const char *text, long columns) {
    if (!text)
        return g_strdup("-");
    if (g_utf8_strlen(text, -1) <= columns)
        return g_strdup(text);
    return g_strdup_printf("%.*s..", (int)(g_utf8_offset_to_pointer(text, columns - 2) - text), text);
}

/* "app.cpp:42" */
static char *place_name(const struct source_line *place) {
    if (!place)
        return g_strdup("-");
    const char *slash = strrchr(place->file, '/');
    return g_strdup_printf("%s:%u", slash ? slash + 1 : place->file, place->line);
}

static void add_shares(const struct page *page, struct table *table, const struct stall_counts *stalls) {
    uint64_t samples = stall_counts_total(stalls);
    enum stall_reason reason = top_reason(stalls, UINT_MAX);
    table_add(table, "%.1f%%", percent_of(page, samples));
    table_add(table, "%s", format_count(samples).text);
    table_add(table, "%s %.0f%%", reasons[reason].name, 100.0 * stalls->of[reason] / samples);
}

static void add_place(const struct page *page, struct table *table, const struct source_line *place,
                      const struct source_line *after) {
    g_autofree char *neighbour = place_name(after);
    g_autofree char *name = place_name(place), *text = listing_statement(page->lister, page->listing, place);
    g_autofree char *shown = cut(text, SOURCE_COLUMNS);
    table_add(table, "%s%s%s", name, after ? ", after " : "", after ? neighbour : "");
    table_add(table, "%s", shown);
}

static void add_cause_place(const struct page *page, struct table *table, uint32_t instruction,
                            const struct source_line *line, const struct source_line *after) {
    if (line || instruction == FLOW_NONE) {
        add_place(page, table, line, after);
        return;
    }
    g_autofree char *where = code_where(page->listing->model, instruction);
    table_add(table, "%s", where);
    table_add(table, "-");
}

static void print_table(const struct page *page, struct table *table) {
    fputc('\n', page->out);
    table_print(table, page->out, 2);
}

static void add_chain(const struct page *page, struct table *table, const struct stall_cause *cause) {
    const struct code_model *model = page->listing->model;
    for (unsigned i = 0; i < cause->link_count; i++) {
        g_autofree char *words = cause_link_words(model, cause, i);
        uint32_t at = cause->chain[i].instruction;
        table_add(table, "%s", "");
        table_add(table, "  %s", words);
        add_cause_place(page, table, at, place_of_user(code_line(model, at)), NULL);
    }
}

static void print_causes(const struct page *page) {
    const GArray *causes = page->listing->causes;
    uint64_t stalled = 0, rest = 0;
    for (unsigned i = 0; causes && i < causes->len; i++)
        stalled += g_array_index(causes, struct stall_cause, i).samples;
    if (!stalled)
        return;
    struct table *table = table_new((const char *[]){"STALLS", "<CAUSE", "<WHERE", "?<SOURCE", NULL});
    for (unsigned i = 0; i < causes->len; i++) {
        const struct stall_cause *cause = &g_array_index(causes, struct stall_cause, i);
        if (i >= page->rows) {
            rest += cause->samples;
            continue;
        }
        table_add(table, "%.1f%%", 100.0 * cause->samples / stalled);
        table_add(table, "%s", cause->description);
        add_cause_place(page, table, cause->instruction, cause->line, cause->after);
        add_chain(page, table, cause);
    }
    table_print(table, page->out, 2);
    if (rest)
        fprintf(page->out, "  %u more cause%s: %.1f%%\n", causes->len - page->rows,
                plural(causes->len - page->rows, "s"), 100.0 * rest / stalled);
    fputc('\n', page->out);
}

static void print_loops(const struct page *page) {
    struct table *table = NULL;
    for (unsigned i = 0; i < page->listing->loops->len; i++) {
        const struct listed_loop *loop = &g_array_index(page->listing->loops, struct listed_loop, i);
        if (percent_of(page, loop->samples) < MINOR_PERCENT)
            continue;
        if (!table)
            table = table_new(
                (const char *[]){"SHARE", "SAMPLES", "<MOSTLY", "<LOOP", "?<LINE", "?<SOURCE", NULL});
        add_shares(page, table, &loop->stalls);
        table_add(table, "%*s0x%" PRIx64 "-0x%" PRIx64 "%s", 2 * (int)MIN(loop->depth, 8), "",
                  loop->first_offset, loop->last_offset,
                  loop->inferred ? " (inferred from how often it runs)" : "");
        add_place(page, table, loop->place, NULL);
    }
    if (table)
        print_table(page, table);
}

static void print_lines(const struct page *page) {
    const GArray *lines = page->listing->lines;
    if (!lines->len)
        return;
    struct table *table =
        table_new((const char *[]){"SHARE", "SAMPLES", "<MOSTLY", "<LINE", "?<SOURCE", NULL});
    uint64_t rest = 0, placed = 0;
    for (unsigned i = 0; i < lines->len; i++) {
        const struct listed_line *line = &g_array_index(lines, struct listed_line, i);
        placed += line->samples;
        if (i >= page->rows) {
            rest += line->samples;
            continue;
        }
        add_shares(page, table, &line->stalls);
        add_place(page, table, line->place, line->after);
    }
    print_table(page, table);
    if (rest)
        fprintf(page->out, "  %u more line%s: %.1f%%\n", lines->len - page->rows,
                plural(lines->len - page->rows, "s"), percent_of(page, rest));
    if (percent_of(page, page->samples - placed) >= MINOR_PERCENT)
        fprintf(page->out, "  Code that has no line: %.1f%%\n", percent_of(page, page->samples - placed));
}

/* "load at 0x530, app.cpp:42" */
static char *describe_awaited(const struct listed_instruction *awaited) {
    if (!awaited)
        return g_strdup("-");
    g_autofree char *name = place_name(place_of_user(awaited->place));
    return g_strdup_printf("%s at 0x%" PRIx64 "%s%s", awaited->kind, awaited->offset,
                           awaited->place ? ", " : "", awaited->place ? name : "");
}

/* Regions, types and message descriptors would hide the registers and tokens that a wait is about. */
static char *brief_instruction(const char *text) {
    static GRegex *detail;
    if (!detail)
        detail =
            g_regex_new("^\\(W\\) |<[^>]*>(:\\w+)?| \\(\\d+\\|M\\d+\\)| null:0|( \\S+ 0x\\w+)(?= \\{.*//)|"
                        "Compacted,| \\{Compacted\\}|(?<=// )[^;]*; ",
                        0, 0, NULL);
    g_autofree char *brief = text ? g_regex_replace_literal(detail, text, -1, 0, "", 0, NULL) : NULL;
    return cut(brief, INSTRUCTION_COLUMNS);
}

static int compare_samples(const void *a, const void *b) {
    const struct listed_instruction *const *left = a, *const *right = b;
    return ((*left)->samples < (*right)->samples) - ((*left)->samples > (*right)->samples);
}

static void print_equals(const struct page *page, const struct listed_instruction **hottest, size_t count) {
    size_t equals = 0;
    uint64_t samples = 0;
    while (equals < count && hottest[equals]->samples >= EQUAL_SHARE * hottest[0]->samples)
        samples += hottest[equals++]->samples;
    if (equals >= MIN_EQUALS)
        fprintf(page->out, "  No single hot spot: %zu addresses take %.1f to %.1f%% each, %.0f%% together.\n",
                equals, percent_of(page, hottest[equals - 1]->samples), percent_of(page, hottest[0]->samples),
                percent_of(page, samples));
}

static void print_hot_instructions(const struct page *page) {
    g_autoptr(GPtrArray) sampled = g_ptr_array_new();
    for (size_t i = 0; i < page->listing->instruction_count; i++)
        if (page->listing->instructions[i].samples)
            g_ptr_array_add(sampled, &page->listing->instructions[i]);
    if (!sampled->len)
        return;
    g_ptr_array_sort(sampled, compare_samples);
    const struct listed_instruction **hottest = (const struct listed_instruction **)sampled->pdata;
    struct table *table = table_new((const char *[]){"SHARE", "SAMPLES", "<MOSTLY", "OFFSET", "?<LINE",
                                                     "?<INSTRUCTION", "?<WAITS FOR", NULL});
    for (unsigned i = 0; i < MIN(sampled->len, page->rows); i++) {
        g_autofree char *name = place_name(place_of_user(hottest[i]->place));
        g_autofree char *text = brief_instruction(hottest[i]->text),
                        *awaited = describe_awaited(hottest[i]->awaited);
        add_shares(page, table, hottest[i]->stalls);
        table_add(table, "0x%" PRIx64, hottest[i]->offset);
        table_add(table, "%s", name);
        table_add(table, "%s", text);
        table_add(table, "%s", awaited);
    }
    print_table(page, table);
    print_equals(page, hottest, sampled->len);
}

static void print_source_line(const struct page *page, const struct source_line *place) {
    g_autofree char *name = place_name(place), *text = listing_statement(page->lister, page->listing, place);
    g_autofree char *line = g_strconcat(name, text ? "  " : "", text, NULL), *safe = format_safe(line);
    fprintf(page->out, "%24s; %s\n", "", safe);
}

static void print_instruction(const struct page *page, const struct listed_instruction *instruction) {
    enum stall_reason reason = top_reason(instruction->stalls, UINT_MAX);
    g_autofree char *offset = g_strdup_printf("0x%" PRIx64, instruction->offset);
    g_autofree char *share =
        g_strdup_printf("%5.1f%%  %s", percent_of(page, instruction->samples), reasons[reason].name);
    print_safe(page->out, "  %-15s %7s%s%s\n", instruction->samples ? share : "", offset,
               instruction->text ? "  " : "", instruction->text ? instruction->text : "");
    if (instruction->awaited) {
        g_autofree char *awaited = describe_awaited(instruction->awaited), *safe = format_safe(awaited);
        fprintf(page->out, "%29s^ waits for the %s\n", "", safe);
    }
}

static void print_all_instructions(const struct page *page) {
    const struct source_line *last = NULL;
    if (page->listing->instruction_count)
        fprintf(page->out, "\n   SHARE  MOSTLY   OFFSET%s\n",
                page->listing->model->count ? "  INSTRUCTION" : "");
    for (size_t i = 0; i < page->listing->instruction_count; i++) {
        const struct listed_instruction *instruction = &page->listing->instructions[i];
        const struct source_line *place = place_of_user(instruction->place);
        if (place && !(last && last->file == place->file && last->line == place->line))
            print_source_line(page, last = place);
        print_instruction(page, instruction);
    }
}

static void add_once(GPtrArray *texts, const GPtrArray *more) {
    EACH (char, text, more) {
        if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
            g_ptr_array_add(texts, g_strdup(text));
    }
}

static void print_kernel(struct page *page, const struct analysed_variant *variant) {
    page->listing = listing_new(page->lister, variant);
    page->samples = stall_counts_total(&variant->stats->stalls);
    if (page->listing->model->count && !page->first_disassembled)
        page->first_disassembled = variant;
    print_heading(page);
    print_causes(page);
    print_reasons(page);
    print_findings(page);
    print_loops(page);
    print_lines(page);
    if (page->listing->is_whole)
        print_all_instructions(page);
    else
        print_hot_instructions(page);
    add_once(page->source_files, page->listing->source_files);
    add_once(page->notes, page->listing->notes);
    listing_free(page->listing);
}

static void print_title(const struct page *page, const GPtrArray *variants) {
    const struct analysis *analysis = page->analysis;
    const struct device *device =
        variants->len ? ((const struct analysed_variant *)variants->pdata[0])->device : NULL;
    g_autofree char *name = format_safe(device ? device->properties.name : "");
    g_autofree char *trace = format_safe(traces_name(analysis->traces));
    uint64_t samples = 0;
    EACH (struct analysed_variant, variant, variants) {
        samples += stall_counts_total(&variant->stats->stalls);
    }
    fprintf(page->out, "zeprof stalls: %s    trace %s\n", name, trace);
    fprintf(page->out,
            "%s sample%s in %s kernel%s. SHARE is of a kernel's samples, and STALLS of those that wait.\n",
            format_count(samples).text, plural(samples, "s"), format_count(variants->len).text,
            plural(variants->len, "s"));
    uint64_t unattributed = stall_counts_total(&analysis->unattributed),
             ambiguous = stall_counts_total(&analysis->ambiguous);
    if (unattributed)
        fprintf(page->out, "%s more, in no kernel that was launched, %s unattributed.\n",
                format_count(unattributed).text, unattributed == 1 ? "is" : "are");
    if (ambiguous)
        fprintf(page->out, "%s more, which several kernels could own, %s ambiguous.\n",
                format_count(ambiguous).text, ambiguous == 1 ? "is" : "are");
    if (analysis->mixed_stalls)
        fprintf(page->out, MIXED_STALLS_FORMAT "\n", format_count(analysis->mixed_stalls).text,
                analysis->mixed_stalls == 1 ? " is" : "s are");
}

static void print_footer(const struct page *page, const struct stalls_options *options,
                         const GPtrArray *variants, unsigned shown) {
    fputc('\n', page->out);
    if (shown < variants->len)
        fprintf(page->out, "%-*s%u more kernel%s; --top N shows them.\n", HEADING_COLUMNS, "Not shown",
                variants->len - shown, plural(variants->len - shown, "s"));
    for (unsigned i = 0; i < page->source_files->len; i++)
        print_wrapped(page->out, i ? "" : "Text from", HEADING_COLUMNS, page->source_files->pdata[i]);
    EACH (char, note, page->notes) {
        print_wrapped(page->out, "Note", HEADING_COLUMNS, note);
    }
    report_caveats(page->out, page->analysis);
    g_autofree char *trace = trace_argument(page->analysis);
    if (page->first_disassembled && !options->listing.disassemble_all)
        fprintf(page->out, "%-*szeprof stalls %s --kernel @%s --asm    lists every instruction\n",
                HEADING_COLUMNS, "Next", trace, page->first_disassembled->id);
}

void stalls_text(FILE *out, const struct analysis *analysis, const struct stalls_options *options) {
    g_autoptr(GPtrArray) variants = listing_variants(analysis, 0);
    g_autoptr(GPtrArray) source_files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    struct page page = {out,
                        analysis,
                        lister_new(analysis, &options->listing),
                        options->top ? options->top : DEFAULT_ROWS,
                        source_files,
                        notes};
    unsigned shown = MIN(variants->len, options->top ? options->top : DEFAULT_KERNELS);
    print_title(&page, variants);
    for (unsigned i = 0; i < shown; i++)
        print_kernel(&page, variants->pdata[i]);
    print_footer(&page, options, variants, shown);
    lister_free(page.lister);
}
