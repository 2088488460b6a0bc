/* Each section has a share of the brief's bytes, and the findings take what the others leave. A section is
 * cut between lines, so that its markup stays whole. */
#include "report/views/text/brief.h"

#include "report/views/markdown.h"
#include "report/views/text/parts.h"

#include <string.h>

#define NAME_BYTES 120
#define SENTENCES_BYTES 700
#define DEVICE_KINDS_MAX 2
#define OVERVIEW_BYTES 1500
#define TABLE_BYTES 1400
#define CAVEATS_BYTES 800
#define BUILD_BYTES 200
#define QUOTE_BYTES 700
#define QUOTED_LINE_BYTES 130
#define CONTEXT_LINES 2
#define CLOSING_BYTES 100
/* A rule that holds for many kernels says much the same about each. */
#define FINDINGS_OF_A_RULE_MAX 3

struct brief {
    const struct analysis *analysis;
    struct sources *sources;
    unsigned top;
};

typedef void section_printer(FILE *out, const struct brief *brief, const void *subject);

static char *capture(section_printer *print, const struct brief *brief, const void *subject) {
    char *text = NULL;
    size_t size_bytes;
    FILE *buffer = open_memstream(&text, &size_bytes);
    if (!buffer)
        return g_strdup("");
    print(buffer, brief, subject);
    fclose(buffer);
    return text;
}

/* Returns users' text as Markdown of at most this size, with ".." in the place of its end if it is longer. */
static char *fitted(char *(*escape)(const char *), const char *text, size_t most_bytes) {
    for (size_t length = strnlen(text, most_bytes);; length = length * 7 / 8) {
        while (length && (text[length] & 0xc0) == 0x80)
            length--;
        g_autofree char *part = g_strdup_printf("%.*s%s", (int)length, text, text[length] ? ".." : "");
        char *escaped = escape(part);
        if (strlen(escaped) <= most_bytes || !length)
            return escaped;
        g_free(escaped);
    }
}

static void print_fitted(FILE *out, const char *before, char *(*escape)(const char *), const char *text,
                         size_t most_bytes) {
    g_autofree char *escaped = fitted(escape, text, most_bytes);
    fprintf(out, "%s%s", before, escaped);
}

static void print_fenced(FILE *out, const struct brief *brief, const void *text) {
    markdown_print_block(out, text);
}

/* Prints as many of the lines as fit, as a fenced block. */
static void print_block(FILE *out, const char *lines, size_t most_bytes) {
    g_autoptr(GString) text = g_string_new(lines);
    for (size_t room_bytes = most_bytes; text->len; room_bytes = room_bytes * 7 / 8) {
        g_autofree char *block = capture(print_fenced, NULL, text->str);
        if (strlen(block) <= most_bytes) {
            fprintf(out, "\n%s", block);
            return;
        }
        const char *end = memrchr(lines, '\n', strnlen(lines, room_bytes));
        g_string_printf(text, "%.*s%s", end ? (int)(end - lines) : 0, lines, end ? "\n.." : "");
    }
}

static void print_section(FILE *out, const struct brief *brief, const char *heading, section_printer *print,
                          size_t most_bytes) {
    g_autofree char *text = capture(print, brief, NULL);
    if (!*text)
        return;
    fprintf(out, "\n## %s\n", heading);
    print_block(out, text, most_bytes);
}

static void print_device(FILE *out, const struct trace_device *device, unsigned count) {
    fprintf(out, "- GPU: %u x ", count);
    print_fitted(out, "", markdown_text, *device->name ? device->name : "unknown device", NAME_BYTES);
    if (device->tile != TRACE_UNKNOWN || device->tile_count > 1)
        fprintf(out, device->tile_count > 1 ? ", %" PRIu64 " tiles" : ", one tile", device->tile_count);
    if (device->xe_cores && device->xves_per_core)
        fprintf(out, ", %" PRIu64 " vector engines (XVEs)", device->xe_cores * device->xves_per_core);
    if (device->max_clock_mhz)
        fprintf(out, ", up to %" PRIu64 " MHz", device->max_clock_mhz);
    if (device->memory_bytes)
        fprintf(out, ", %s", format_bytes((double)device->memory_bytes).text);
    if (*device->driver_version)
        print_fitted(out, ", driver ", markdown_text, device->driver_version, NAME_BYTES / 3);
    fputc('\n', out);
}

static void print_machine(FILE *out, const struct analysis *analysis) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL), hosts = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    EACH (struct device, device, analysis->devices) {
        if (analysis->features & TRACE_FEATURE_TIMING && !device->launches)
            continue;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, device->properties.name));
        g_hash_table_insert(counts, (char *)device->properties.name, GUINT_TO_POINTER(count + 1));
        g_hash_table_add(hosts, (char *)device->host);
        if (!count && kinds->len < DEVICE_KINDS_MAX)
            g_ptr_array_add(kinds, &device->properties);
    }
    EACH (const struct trace_device, device, kinds)
        print_device(out, device, GPOINTER_TO_UINT(g_hash_table_lookup(counts, device->name)));
    if (analysis->processes->len > 1)
        fprintf(out, "- Processes: %s, on %u host%s\n", format_count(analysis->processes->len).text,
                MAX(g_hash_table_size(hosts), 1), g_hash_table_size(hosts) > 1 ? "s" : "");
}

static void print_overview_lines(FILE *out, const struct brief *brief, const void *unused) {
    print_overview(out, brief->analysis);
}

static void print_opening(FILE *out, const struct brief *brief, const void *unused) {
    const struct analysis *analysis = brief->analysis;
    const struct process *first = analysis->processes->len ? analysis->processes->pdata[0] : NULL;
    const struct selection *selection = traces_selection(analysis->traces);
    print_fitted(out, "# zeprof: ", markdown_code,
                 first && *first->command ? first->command : "unknown program", NAME_BYTES);
    fputs("\n\nThis is a profile of one run of a program on an Intel GPU, through Level Zero.\n\n", out);
    print_machine(out, analysis);
    g_autofree char *trace = trace_argument(analysis);
    print_fitted(out, "- Trace: ", markdown_code, trace, 2 * NAME_BYTES);
    bool is_part = selection_has_patterns(selection) || selection->has_from || selection->has_to;
    fputs(is_part ? ", of which only a part is selected\n" : "\n", out);
    print_section(out, brief, "The run", print_overview_lines, OVERVIEW_BYTES);
}

static void print_quote(FILE *out, const struct brief *brief, const struct place *place) {
    g_autofree char *own =
        brief->sources && place->file ? sources_line(brief->sources, place->file, place->line) : NULL;
    g_autofree char *note =
        brief->sources && place->file ? sources_edit_note(brief->sources, place->file) : NULL;
    if (note)
        fputs("\nThe file has been edited since the program was built, so it is not quoted.\n", out);
    if (!own)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned line = place->line - MIN(place->line - 1, CONTEXT_LINES);
         line <= place->line + CONTEXT_LINES; line++) {
        g_autofree char *source = sources_line(brief->sources, place->file, line);
        g_autofree char *shown = source ? fitted(format_safe, source, QUOTED_LINE_BYTES - 2) : NULL;
        if (shown)
            g_string_append_printf(text, "%c %4u%s%s\n", line == place->line ? '>' : ' ', line,
                                   *shown ? "  " : "", shown);
    }
    print_block(out, text->str, QUOTE_BYTES + 100);
}

static void print_gain(FILE *out, const struct analysis *analysis, const struct finding *finding) {
    uint64_t wall_ns = analysis->summary.wall_ns;
    if (finding->gain_ns == TRACE_UNKNOWN)
        return;
    fprintf(out, "A fix saves up to %s", format_ns((double)finding->gain_ns).text);
    if (wall_ns != TRACE_UNKNOWN && wall_ns && finding->gain_ns <= wall_ns) {
        double percent = 100 * (double)finding->gain_ns / (double)wall_ns;
        fprintf(out, ", %.*f%% of the run", percent < 1, percent);
    }
    fputs(". ", out);
}

static void print_build(FILE *out, const struct analysed_kernel *kernel) {
    g_autoptr(GString) text = g_string_new(NULL);
    add_kernel_build(text, kernel);
    if (text->len) {
        print_fitted(out, "\nThe kernel: ", markdown_text, text->str, BUILD_BYTES);
        fputs(".\n", out);
    }
}

static void print_finding(FILE *out, const struct brief *brief, const void *subject) {
    const struct finding *finding = subject;
    const struct place *place = &finding->place;
    g_autofree char *where =
        place->file && place->line ? g_strdup_printf("%s:%u", place->file, place->line) : NULL;
    g_autofree char *short_where = place_text(place), *function = place->file ? place_function(place) : NULL;
    fprintf(out, "%s%s", finding->rule, finding->certain ? "" : " (likely)");
    if (finding->kernel)
        print_fitted(out, " in ", markdown_code, finding->kernel->label, NAME_BYTES);
    if (short_where)
        print_fitted(out, place->file ? " at " : " in ", markdown_code, short_where, NAME_BYTES);
    fputs("\n\n", out);
    print_gain(out, brief->analysis, finding);
    print_fitted(out, "", markdown_text, finding->evidence, SENTENCES_BYTES);
    fputc('\n', out);
    if (finding->kernel)
        print_build(out, finding->kernel);
    if (where) {
        print_fitted(out, "\nSource: ", markdown_code, where, 2 * NAME_BYTES);
        if (function)
            print_fitted(out, ", in ", markdown_code, function, NAME_BYTES);
        fputc('\n', out);
    }
    print_quote(out, brief, place);
    if (finding->advice && *finding->advice) {
        print_fitted(out, "\nTry: ", markdown_text, finding->advice, SENTENCES_BYTES);
        fputc('\n', out);
    }
}

static void note_quoted(const struct brief *brief, const struct place *place, GPtrArray *quoted) {
    const char *path =
        brief->sources && place->file && place->line ? sources_resolve(brief->sources, place->file) : NULL;
    if (path && !g_ptr_array_find_with_equal_func(quoted, path, g_str_equal, NULL))
        g_ptr_array_add(quoted, g_strdup(path));
}

static void add_findings(GString *text, const struct brief *brief, size_t most_bytes, GPtrArray *quoted) {
    const GPtrArray *findings = brief->analysis->ranked_findings;
    g_string_append(text, findings->len ? "\n## Findings, by the time that a fix could save\n"
                                        : "\n## Findings\n\nNo rule found anything to fix.\n");
    g_autoptr(GHashTable) by_rule = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned shown = 0;
    EACH (const struct finding, finding, findings) {
        unsigned alike = GPOINTER_TO_UINT(g_hash_table_lookup(by_rule, finding->rule));
        if (alike == FINDINGS_OF_A_RULE_MAX)
            continue;
        g_hash_table_insert(by_rule, (char *)finding->rule, GUINT_TO_POINTER(alike + 1));
        g_autofree char *body = capture(print_finding, brief, finding);
        if (text->len + strlen(body) + CLOSING_BYTES > most_bytes)
            break;
        g_string_append_printf(text, "\n### %u. %s", ++shown, body);
        note_quoted(brief, &finding->place, quoted);
    }
    if (shown < findings->len)
        g_string_append_printf(text, "\n`zeprof report --format json` lists %u more.\n",
                               findings->len - shown);
}

static void print_table_lines(FILE *out, const struct brief *brief, const void *unused) {
    (brief->analysis->by == BY_SITE ? print_idle_sites : print_kernel_table)(
        out, brief->analysis, brief->top ? brief->top : DEFAULT_ROWS);
}

static void print_caveat_lines(FILE *out, const struct brief *brief, const void *unused) {
    report_caveats(out, brief->analysis);
    g_autofree char *measured = measured_text(brief->analysis);
    if (*measured)
        print_wrapped(out, "Measured", HEADING_COLUMNS, measured);
}

static void print_closing(FILE *out, const struct brief *brief, const void *unused) {
    const struct analysis *analysis = brief->analysis;
    g_autofree char *heading = g_strconcat("Time by ", grouping_names[analysis->by], NULL);
    print_section(out, brief, heading, print_table_lines, TABLE_BYTES);
    if (table_shows_activity(analysis))
        fputs("\nACT and STALL are the percent of cycles in which vector engines executed, or had threads "
              "that all "
              "waited. OCC is the percent of thread slots in use. A tilde marks an estimate.\n",
              out);
    print_section(out, brief, "What was measured", print_caveat_lines, CAVEATS_BYTES);
}

void report_brief(FILE *out, const struct analysis *analysis, struct sources *sources, unsigned top,
                  GPtrArray *quoted) {
    const struct brief brief = {analysis, sources, top};
    g_autofree char *opening = capture(print_opening, &brief, NULL),
                    *closing = capture(print_closing, &brief, NULL);
    g_autoptr(GString) text = g_string_new(opening);
    add_findings(text, &brief, BRIEF_MAX_BYTES - strlen(closing), quoted);
    fputs(g_string_append(text, closing)->str, out);
}
