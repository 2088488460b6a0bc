/* `zeprof code` for a terminal. */
#include "report/views/code.h"

#include "report/code/sources.h"
#include "report/views/format.h"
#include "report/views/text/table.h"

#include <string.h>

#define DEFAULT_ROWS 12
#define HEADING_COLUMNS 10
#define FINDING_COLUMNS 21
#define SOURCE_COLUMNS 56
#define INDENT_MAX 8

struct code_text {
    FILE *out;
    struct code_options options;
    struct sources *sources;
    GPtrArray *source_files, *notes; /* Each text is in them once. */
    unsigned rows;
    bool has_title;
};

const char *code_architecture(uint32_t ip_version) {
    unsigned architecture = ip_version >> 22, release = ip_version >> 14 & 0xff;
    if (architecture == 12)
        return release >= 70 ? "Xe-LPG" : release >= 60 ? "Xe-HPC" : release >= 55 ? "Xe-HPG" : NULL;
    return architecture == 20 ? "Xe2" : architecture == 30 ? "Xe3" : architecture == 35 ? "Xe3p" : NULL;
}

struct code_text *code_text_new(FILE *out, const struct code_options *options) {
    struct code_text *text = g_new(struct code_text, 1);
    *text = (struct code_text){out,
                               *options,
                               options->without_sources ? NULL : sources_new(options->source_directory),
                               g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free),
                               options->top ? options->top : DEFAULT_ROWS};
    if (text->sources)
        sources_set_history(text->sources, options->source_history);
    return text;
}

static void add_once(GPtrArray *texts, const char *text) {
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_strdup(text));
}

/* Returns the text of a line without its indentation, for g_free(), or NULL. */
static char *statement_at(struct code_text *text, const struct place *place) {
    char *line = text->sources && place->file ? sources_line(text->sources, place->file, place->line) : NULL;
    if (line)
        add_once(text->source_files, sources_resolve(text->sources, place->file));
    g_autofree char *note =
        text->sources && place->file ? sources_edit_note(text->sources, place->file) : NULL;
    if (note)
        add_once(text->notes, note);
    return line ? g_strchug(line) : NULL;
}

static void add_source(struct code_text *text, struct table *table, const struct place *place) {
    g_autofree char *line = statement_at(text, place);
    if (line && g_utf8_strlen(line, -1) > SOURCE_COLUMNS)
        table_add(table, "%.*s..", (int)(g_utf8_offset_to_pointer(line, SOURCE_COLUMNS - 2) - line), line);
    else
        table_add(table, "%s", line ? line : "-");
}

void code_text_title(struct code_text *text, const char *input, uint32_t ip_version) {
    g_autofree char *name = format_safe(input);
    fprintf(text->out, "%szeprof code: %s", text->has_title ? "\n" : "", name);
    if (code_architecture(ip_version))
        fprintf(text->out, "    %s (%u.%u)", code_architecture(ip_version), ip_version >> 22,
                ip_version >> 14 & 0xff);
    fputs(text->has_title ? "\n" : "\nCounts are of instructions in the code, not of how often they run.\n",
          text->out);
    text->has_title = true;
}

static void print_heading(const struct code_text *text, const struct code_profile *profile) {
    const struct kernel_settings *settings = &profile->model->settings;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "@%s %s  ", profile->id, profile->label);
    if (settings->simd)
        g_string_append_printf(line, " SIMD%u, %u registers", settings->simd, settings->registers);
    if (profile->model->failure) {
        g_string_append(line, settings->simd ? "; no code, see the note" : " no code, see the note");
    } else {
        g_autofree char *where = code_where(profile->model, profile->totals.peak);
        unsigned live = profile->totals.peak_live_registers;
        g_string_append_printf(line, "%s %s live at %s", settings->simd ? "," : "",
                               live == settings->registers ? "all" : format_count(live).text, where);
        if (!profile->spills->len)
            g_string_append(line, "; no spills");
        else if (settings->spill_bytes && !settings->has_call_stack)
            g_string_append_printf(line, "; spills %s B", format_count(settings->spill_bytes).text);
    }
    if (settings->slm_bytes)
        g_string_append_printf(line, "; SLM %s B", format_count(settings->slm_bytes).text);
    if (settings->private_bytes)
        g_string_append_printf(line, "; private %s B", format_count(settings->private_bytes).text);
    g_autofree char *safe = format_safe(line->str);
    fprintf(text->out, "\n%s\n", safe);
}

static void print_table(const struct code_text *text, struct table *table, unsigned rows, const char *noun) {
    fputc('\n', text->out);
    table_print(table, text->out, 2);
    if (rows > text->rows)
        fprintf(text->out, "  %s more %s; --top N shows them.\n", format_count(rows - text->rows).text, noun);
}

static void add_totals(struct table *table, const struct code_profile *profile,
                       const struct code_totals *totals) {
    table_add(table, "%s", format_count(totals->instructions).text);
    for (enum mix_class class = 0; class <= MIX_BARRIER; class ++)
        table_add(table, "%s", profile->totals.mix[class] ? format_count(totals->mix[class]).text : "-");
    table_add(table, "%u", totals->peak_live_registers);
}

static void add_function(struct table *table, const struct code_profile *profile, uint32_t index) {
    const struct code_model *model = profile->model;
    const struct code_function *function = &model->functions[index];
    g_autofree char *name =
        function->name ? place_function(&(struct place){.function = function->name}) : NULL;
    g_autofree char *where = code_where(model, model->flow->functions[index].first);
    table_add(table, "%sfunction %s%s", function->is_shared ? "shared " : "", name ? "" : "at ",
              name ? name : where);
    add_totals(table, profile, &profile->functions[index]);
}

static void print_mix(const struct code_text *text, const struct code_profile *profile) {
    const struct flow *flow = profile->model->flow;
    struct table *table = table_new((const char *[]){"<CODE", "INSTRUCTIONS", "?FLOAT", "?FP64", "?INTEGER",
                                                     "?MOVES", "?MATH", "?XMX", "?LOADS", "?STORES",
                                                     "?ATOMICS", "?SPILLS", "?BARRIERS", "LIVE", NULL});
    table_add(table, "all");
    add_totals(table, profile, &profile->totals);
    unsigned rows = 0;
    for (uint32_t function = 0, index = 0; function < flow->function_count; function++) {
        if (function && rows++ < text->rows)
            add_function(table, profile, function);
        for (; index < flow->loop_count && flow_function_of(flow, flow->loops[index].first) <= function;
             index++) {
            if (profile->model->functions[function].is_builtin || rows++ >= text->rows)
                continue;
            g_autofree char *where = profiled_loop_text(profile, &profile->loops[index]);
            table_add(table, "%*sloop %s",
                      2 * (int)MIN(flow->loops[index].depth + (function > 0), INDENT_MAX), "", where);
            add_totals(table, profile, &profile->loops[index].totals);
        }
    }
    print_table(text, table, rows, "loops and functions");
}

/* It stands for the messages that would make equal rows. */
struct message_group {
    uint32_t first;
    unsigned count, depth;
    char *description, *where;
};

static void clear_group(void *group) {
    g_free(((struct message_group *)group)->description);
    g_free(((struct message_group *)group)->where);
}

static int deepest_first(const void *a, const void *b) {
    unsigned left = ((const struct message_group *)a)->depth,
             right = ((const struct message_group *)b)->depth;
    return (left < right) - (left > right);
}

static GArray *group_messages(const struct code_profile *profile) {
    const struct code_model *model = profile->model;
    GArray *groups = g_array_new(false, false, sizeof(struct message_group));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_array_set_clear_func(groups, clear_group);
    for (unsigned i = 0; i < profile->messages->len; i++) {
        uint32_t at = g_array_index(profile->messages, uint32_t, i);
        enum memory_space space = model->facts[at].space;
        if (space == SPACE_SPILL || space == SPACE_ARGUMENTS || !code_moves_data(&model->instructions[at]) ||
            model->functions[flow_function_of(model->flow, at)].is_builtin)
            continue;
        struct place place = code_place(model, at);
        g_autofree char *description = code_describe(model, at);
        g_autofree char *key = g_strdup_printf("%p %u %u %s", (const void *)place.file, place.line,
                                               code_loop_depth(model, at), description);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        if (!number) {
            struct message_group group = {at, 0, code_loop_depth(model, at), g_steal_pointer(&description),
                                          code_where(model, at)};
            number = g_array_append_val(groups, group)->len;
            g_hash_table_insert(numbers, g_steal_pointer(&key), GSIZE_TO_POINTER(number));
        }
        g_array_index(groups, struct message_group, number - 1).count++;
    }
    g_array_sort(groups, deepest_first);
    return groups;
}

static void print_messages(struct code_text *text, const struct code_profile *profile) {
    g_autoptr(GArray) groups = group_messages(profile);
    if (!groups->len)
        return;
    struct table *table =
        table_new((const char *[]){"<MESSAGE", "COUNT", "?LOOP DEPTH", "<WHERE", "?<SOURCE", NULL});
    for (unsigned i = 0; i < MIN(groups->len, text->rows); i++) {
        const struct message_group *group = &g_array_index(groups, struct message_group, i);
        struct place place = code_place(profile->model, group->first);
        table_add(table, "%s", group->description);
        table_add(table, "%s", format_count(group->count).text);
        table_add(table, "%s", group->depth ? format_count(group->depth).text : "-");
        table_add(table, "%s", group->where);
        add_source(text, table, &place);
    }
    print_table(text, table, groups->len, "rows of messages");
}

static void print_spills(struct code_text *text, const struct code_profile *profile) {
    if (!profile->spills->len)
        return;
    struct table *table =
        table_new((const char *[]){"SPILL STORES", "RELOADS", "?LOOP DEPTH", "<WHERE", "?<SOURCE", NULL});
    for (unsigned i = 0; i < MIN(profile->spills->len, text->rows); i++) {
        const struct spill_site *site = &g_array_index(profile->spills, struct spill_site, i);
        g_autofree char *where = code_where(profile->model, site->instruction);
        table_add(table, "%s", format_count(site->stores).text);
        table_add(table, "%s", format_count(site->loads).text);
        table_add(table, "%s", site->loop_depth ? format_count(site->loop_depth).text : "-");
        table_add(table, "%s%s", site->place.file ? "" : "from ", where);
        add_source(text, table, &site->place);
    }
    print_table(text, table, profile->spills->len, "lines with spills");
}

static void print_findings(const struct code_text *text, const struct code_profile *profile) {
    if (profile->findings->len)
        fputc('\n', text->out);
    EACH (const struct finding, finding, profile->findings) {
        g_autofree char *heading = g_strconcat("  ", finding->rule, NULL);
        print_wrapped(text->out, heading, FINDING_COLUMNS, finding->evidence);
        print_wrapped(text->out, "    Try", FINDING_COLUMNS, finding->advice);
    }
}

static void print_waits(const struct code_text *text, const struct code_model *model, uint32_t at) {
    struct awaited found[WAITS_MAX];
    unsigned count = waits_by_token(model->waits, at, found);
    for (unsigned i = 0; i < count; i++) {
        if (found[i].is_over || found[i].reason == WAIT_SOURCES)
            continue;
        uint32_t earlier = waits_earlier_holder(model->waits, at, &found[i]);
        fprintf(text->out, "%21s^ waits for the %s at 0x%x", "",
                code_kind_names[code_kind_of(model, found[i].instruction)],
                model->instructions[found[i].instruction].offset);
        if (earlier != FLOW_NONE)
            fprintf(text->out, ", which took over the token of 0x%x", model->instructions[earlier].offset);
        fputc('\n', text->out);
    }
}

static void print_instructions(struct code_text *text, const struct code_model *model) {
    struct place last = {0};
    fputs("\n  LIVE      OFFSET  INSTRUCTION\n", text->out);
    for (uint32_t i = 0; i < model->count; i++) {
        struct place place = code_place(model, i);
        if (place.file && (place.file != last.file || place.line != last.line)) {
            g_autofree char *name = place_text(&place), *statement = statement_at(text, &place);
            g_autofree char *line = g_strconcat(name, statement ? "  " : "", statement, NULL);
            g_autofree char *safe = format_safe(line);
            fprintf(text->out, "%18s; %s\n", "", safe);
            last = place;
        }
        fprintf(text->out, "  %4u  %#10x  %s\n", registers_live(model->registers, i),
                model->instructions[i].offset, model->instructions[i].text);
        print_waits(text, model, i);
    }
}

void code_text_kernel(struct code_text *text, const struct code_profile *profile) {
    print_heading(text, profile);
    if (profile->model->failure) {
        add_once(text->notes, profile->model->failure);
        return;
    }
    if (!profile->model->lines)
        add_once(text->notes, "No source lines: a kernel has no debug info. Build with -g, keeping -O2.");
    print_mix(text, profile);
    print_messages(text, profile);
    print_spills(text, profile);
    print_findings(text, profile);
    if (text->options.with_instructions)
        print_instructions(text, profile->model);
}

void code_text_finish(struct code_text *text, unsigned left_out) {
    if (left_out || text->source_files->len || text->notes->len)
        fputc('\n', text->out);
    if (left_out)
        fprintf(text->out, "%-*s%u more kernel%s; --top N or --kernel shows them.\n", HEADING_COLUMNS,
                "Not shown", left_out, left_out == 1 ? "" : "s");
    for (unsigned i = 0; i < text->source_files->len; i++)
        print_wrapped(text->out, i ? "" : "Text from", HEADING_COLUMNS, text->source_files->pdata[i]);
    EACH (char, note, text->notes)
        print_wrapped(text->out, "Note", HEADING_COLUMNS, note);
    sources_free(text->sources);
    g_ptr_array_unref(text->source_files);
    g_ptr_array_unref(text->notes);
    g_free(text);
}
