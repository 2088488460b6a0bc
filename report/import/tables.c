#include "report/import/tables.h"

#include "report/import/numbers.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DELIMITERS ",;\t|"
#define DIGITS "0123456789"
#define TILE_PREFIX "Tile #"
/* An unquoted C++ name falls into a cell for each of its commas. */
#define MAX_CELLS (16 * IMPORT_MAX_COLUMNS)
/* A program's own line is unlikely to have the number of cells of a table that is wider than this. */
#define WIDE_COLUMNS 12

struct table_reader {
    struct import_store *store;
    char decimal_mark;
    unsigned clues;
    char *dependent_cell;

    struct csv_parser parser;
    GString *cell_text; /* It has the cells of one line, each with its NUL. */
    size_t cell_count;
    size_t cell_starts[MAX_CELLS];
    const char *cells[MAX_CELLS];

    GString *name;
    double values[IMPORT_MAX_COLUMNS];
};

/* How well a line fits a table. */
struct row_fit {
    size_t cell_count,
        used_count;        /* A name counts as one cell. The second leaves out empty cells at the end. */
    size_t numbers, words; /* These count the cells besides the name. */
    unsigned clues;
    const char *problem, *problem_cell, *dependent_cell;
    size_t problem_column, dependent_column;
};

struct table_reader *table_reader_new(struct import_store *store, char decimal_mark) {
    struct table_reader *reader = g_new0(struct table_reader, 1);
    reader->store = store;
    reader->decimal_mark = decimal_mark;
    reader->cell_text = g_string_new(NULL);
    reader->name = g_string_new(NULL);
    csv_init(&reader->parser, 0);
    csv_set_blk_size(&reader->parser, IMPORT_LINE_MAX_BYTES);
    return reader;
}

void table_reader_free(struct table_reader *reader) {
    csv_free(&reader->parser);
    g_string_free(reader->name, true);
    g_string_free(reader->cell_text, true);
    g_free(reader->dependent_cell);
    g_free(reader);
}

unsigned table_reader_clues(const struct table_reader *reader, const char **cell) {
    *cell = reader->dependent_cell;
    return reader->clues;
}

static void add_cell(void *text, size_t size, void *data) {
    struct table_reader *reader = data;
    if (reader->cell_count == MAX_CELLS)
        return;
    reader->cell_starts[reader->cell_count++] = reader->cell_text->len;
    g_string_append_len(reader->cell_text, text, (gssize)size);
    g_string_append_c(reader->cell_text, '\0');
}

/* Each line is parsed alone, so that a stray quote in the program's own output cannot swallow a table. */
static void split(struct table_reader *reader, const char *line, char delimiter) {
    reader->cell_count = 0;
    g_string_truncate(reader->cell_text, 0);
    csv_set_delim(&reader->parser, (unsigned char)delimiter);
    csv_parse(&reader->parser, line, strlen(line), add_cell, NULL, reader);
    csv_fini(&reader->parser, add_cell, NULL, reader);
    for (size_t i = 0; i < reader->cell_count; i++)
        reader->cells[i] = g_strstrip(reader->cell_text->str + reader->cell_starts[i]);
}

static size_t cells_in_use(const struct table_reader *reader) {
    size_t count = reader->cell_count;
    while (count && !*reader->cells[count - 1])
        count--;
    return count;
}

/* Until February 2024, unitrace put only spaces between a kernel's properties. */
static void split_properties(struct table_reader *reader, size_t column_count) {
    size_t used = cells_in_use(reader);
    char *cell = used ? (char *)reader->cells[used - 1] : NULL;
    if (!cell || cell[strspn(cell, DIGITS " ")] || !strchr(cell, ' '))
        return;
    size_t words = 0;
    for (const char *at = cell; *at; at += strspn(at, " "), words++)
        at += strspn(at, DIGITS);
    if (words != column_count - 1 || used + words > MAX_CELLS)
        return;
    reader->cell_count = used - 1;
    for (char *rest, *word = strtok_r(cell, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        reader->cells[reader->cell_count++] = word;
}

/* Returns the length of "Tile #1: " at the start of the text, or 0. */
static size_t tile_prefix_length(const char *text) {
    if (strncmp(text, TILE_PREFIX, strlen(TILE_PREFIX)) != 0)
        return 0;
    size_t length = strlen(TILE_PREFIX), digits = strspn(text + length, DIGITS);
    length += digits;
    return digits && digits < 3 && text[length] == ':' ? length + 1 + strspn(text + length + 1, " ") : 0;
}

unsigned name_take_tile(GString *name) {
    size_t length = tile_prefix_length(name->str);
    unsigned tile = 0;
    if (length) {
        tile = 1 + (unsigned)g_ascii_strtoull(name->str + strlen(TILE_PREFIX), NULL, 10);
        g_string_erase(name, 0, (gssize)length);
    } else if (name->len > 4 && g_str_has_suffix(name->str, "T)") && name->str[name->len - 4] == '(' &&
               g_ascii_isdigit(name->str[name->len - 3])) {
        tile = 1 + (unsigned)g_ascii_digit_value(name->str[name->len - 3]);
        g_string_truncate(name, name->len - 4);
    }
    return tile;
}

static int open_brackets(const char *text) {
    int depth = 0;
    for (; (text = strpbrk(text, "<([{}])>")); text++)
        depth += strchr("<([{", *text) ? 1 : -1;
    return depth;
}

/* oneprof does not quote names. Joins the cells of one, and returns how many more than one it took. */
static size_t gather_name(struct table_reader *reader, const struct import_layout *layout, char delimiter) {
    size_t first = layout->name_column, columns = layout->column_count, extra = 0,
           used = cells_in_use(reader);
    g_string_assign(reader->name, first < MIN(columns, reader->cell_count) ? reader->cells[first] : "");
    for (int depth = used > columns ? open_brackets(reader->name->str) : 0;
         depth > 0 && used > columns + extra;) {
        const char *piece = reader->cells[first + ++extra];
        g_string_append_printf(reader->name, "%c %s", delimiter, piece);
        depth += open_brackets(piece);
    }
    return extra;
}

/* A spreadsheet keeps the quotes of a name that the profiler had padded with spaces. */
static void unquote(GString *name) {
    if (name->len >= 2 && name->str[0] == '"' && name->str[name->len - 1] == '"')
        g_string_erase(g_string_truncate(name, name->len - 1), 0, 1);
}

static const char *read_address(struct table_reader *reader, const char *cell, bool is_in_name,
                                uint64_t *address) {
    const char *mark = is_in_name ? strrchr(reader->name->str, '!') : NULL;
    const char *problem = number_read_address(mark ? mark + 1 : cell, address);
    if (is_in_name)
        g_string_truncate(reader->name, mark ? (size_t)(mark - reader->name->str) : 0);
    return problem;
}

static void read_cell(struct table_reader *reader, struct row_of_table *row, size_t index, const char *cell,
                      struct row_fit *fit) {
    const struct import_layout *layout = row->layout;
    const struct import_column *column = &layout->columns[index];
    double *value = &reader->values[index];
    /* No profiler writes decimals for a number of calls. */
    struct number_style style = {column->is_whole,
                                 csv_get_delim(&reader->parser) == ',' && column->role != ROLE_CALLS,
                                 reader->decimal_mark};
    const char *problem = NULL;
    if (column->role == ROLE_ADDRESS)
        problem = read_address(reader, cell, index == layout->name_column, &row->address);
    else if (index != layout->name_column)
        problem = number_read(cell, style, value, &fit->clues);
    if (fit->clues & CLUE_DEPENDS && !fit->dependent_cell) {
        fit->dependent_cell = cell;
        fit->dependent_column = index;
    }
    /* Words in a column that has no unit are a flag, such as JIT, or someone's notes. */
    if (problem && column->role == ROLE_OTHER && !*column->unit && !column->is_stall) {
        *value = NAN;
        problem = NULL;
    }
    fit->words += problem != NULL;
    fit->numbers += !problem && !isnan(*value);
    if (!problem && isnan(*value) && (layout->required >> column->role & 1 || column->is_stall))
        problem = "is no value, and this column needs one";
    if (problem && !fit->problem) {
        fit->problem = problem;
        fit->problem_cell = cell;
        fit->problem_column = index;
    }
}

static struct row_fit fit_row(struct table_reader *reader, struct row_of_table *row, char delimiter) {
    const struct import_layout *layout = row->layout;
    if (layout->kind == TABLE_PROPERTIES)
        split_properties(reader, layout->column_count);
    size_t extra = gather_name(reader, layout, delimiter);
    struct row_fit fit = {reader->cell_count - extra, cells_in_use(reader) - extra};
    for (size_t i = 0; i < layout->column_count; i++) {
        reader->values[i] = NAN;
        if (i < fit.cell_count)
            read_cell(reader, row, i, reader->cells[i > layout->name_column ? i + extra : i], &fit);
    }
    row->values = reader->values;
    row_find_roles(row);
    return fit;
}

/* Tells whether the totals of a row agree with each other, as those of a program's own line would not. */
static bool adds_up(const struct row_of_table *row) {
    const double *of = row->of;
    double mean_ns = of[ROLE_TIME] / of[ROLE_CALLS];
    if (of[ROLE_CALLS] != floor(of[ROLE_CALLS]) || of[ROLE_CALLS] < 1)
        return false;
    if (row->layout->kind == TABLE_SUBMISSION)
        return of[ROLE_EXECUTE] == floor(of[ROLE_EXECUTE]) && !(of[ROLE_SUBMIT] > floor(of[ROLE_SUBMIT]));
    return !(fabs(of[ROLE_AVERAGE] - mean_ns) > 1 + mean_ns / 100) && !(of[ROLE_MIN] > mean_ns + 1) &&
           !(of[ROLE_MAX] < mean_ns - 1) && of[ROLE_TIME] == floor(of[ROLE_TIME]);
}

static bool has_profiler_name(const struct table_reader *reader) {
    const char *name = reader->name->str;
    return strstr(name, "[SIMD") || g_str_has_prefix(name, "zeCommandListAppend");
}

/* An older unitrace leaves the name of a sample between kernels empty. */
static bool is_nameless_sample(const struct table_reader *reader, const struct import_layout *layout) {
    return layout->kind == TABLE_STREAM && !reader->name->len;
}

/* The profilers print totals without a gap, but leave empty lines between the counters of launches. A
 * spreadsheet's user may add empty rows anywhere. So a line that comes after a gap, or lacks the quotes of
 * the rows before it, may be the program's own, and must look more like a row to count as one. */
static bool belongs_to_table(const struct table_reader *reader, const struct table_state *state,
                             const struct row_of_table *row, const struct row_fit *fit, bool is_quoted) {
    const struct import_layout *layout = row->layout;
    bool is_in_line = state->is_adjacent && layout == state->layout && (is_quoted || !state->has_quotes);
    bool is_whole = fit->cell_count >= layout->column_count && fit->used_count <= layout->column_count;
    if (!fit->numbers || fit->words > fit->numbers)
        return false;
    if (has_profiler_name(reader) || (is_whole && is_nameless_sample(reader, layout)))
        return true;
    if (is_in_line)
        return is_whole || fit->words == 0 || (fit->words == 1 && fit->used_count > layout->column_count);
    bool is_known = is_quoted || g_hash_table_contains(reader->store->labels, reader->name->str);
    /* A spreadsheet quotes only the names that have a comma. */
    bool is_likely = is_known || state->is_adjacent;
    if (table_names_device(layout->kind) && is_whole)
        return fit->words <= 1 && (is_likely || !state->has_quotes || layout->column_count > WIDE_COLUMNS);
    if (table_names_device(layout->kind))
        return is_known && !fit->words && 2 * fit->used_count > layout->column_count;
    if (!is_whole)
        return false;
    if (layout->kind == TABLE_PROPERTIES)
        return is_likely && !fit->problem;
    if (fit->problem)
        return (is_quoted || g_ascii_isdigit(*fit->problem_cell)) && fit->words <= 1;
    /* The totals of a spreadsheet's row cannot be checked before the file's decimal mark is known. */
    return (fit->clues & (CLUE_DEPENDS | CLUE_LEANS_TO_POINT)) == CLUE_DEPENDS || adds_up(row);
}

static bool check_row(const struct table_reader *reader, const struct import_layout *layout,
                      const struct row_fit *fit, GError **error) {
    const char *quote = strchr(reader->name->str, '"');
    if (fit->used_count > layout->column_count)
        g_set_error(
            error, IMPORT_ERROR, IMPORT_FAILED,
            "the row has %zu cells and its header %zu; a number may have been saved with an unquoted '%c'",
            fit->used_count, layout->column_count, csv_get_delim((struct csv_parser *)&reader->parser));
    else if (layout->name_column < layout->column_count && !reader->name->len &&
             !is_nameless_sample(reader, layout))
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the row has no name");
    else if (quote && !quote[1])
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED,
                    "the name %.60s lacks its opening quote; if it begins on an earlier line, join the lines",
                    reader->name->str);
    else if (fit->problem)
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "\"%.60s\" under %.60s %s", fit->problem_cell,
                    layout->columns[fit->problem_column].name, fit->problem);
    else
        return true;
    return false;
}

/* Ranks that print to one log without labels interleave their lines, so a row may follow the title or the
 * header of another rank's table. unitrace quotes commands but not functions, which tells its tables apart.
 */
static const struct import_layout *layout_of_stray(const struct table_reader *reader,
                                                   const struct table_state *state, bool is_quoted) {
    enum table_kind kind = TABLE_API;
    if (reader->cell_count < 2 || (!is_quoted && !g_str_has_prefix(reader->cells[0], "ze")))
        return NULL;
    if (is_quoted)
        kind = g_ascii_isalpha(*reader->cells[1]) ? TABLE_PROPERTIES
               : reader->cell_count == 7          ? TABLE_TIMING
                                                  : TABLE_SUBMISSION;
    else if (state->layout && !state->has_quotes && g_str_has_prefix(reader->cells[0], "zeCommandListAppend"))
        return NULL;
    const struct import_layout *layout = state->padded[kind];
    return layout && layout->column_count == reader->cell_count ? layout : NULL;
}

static bool is_sum(const char *name) {
    return !g_ascii_strcasecmp(name, "Total") || !g_ascii_strcasecmp(name, "Grand Total");
}

static enum line_verdict read_row(struct table_reader *reader, struct table_state *state, const char *line,
                                  struct row_of_table *row, GError **error) {
    /* unitrace puts the tile before a name's opening quote. */
    const char *start = line + strspn(line, " ");
    size_t prefix_length = tile_prefix_length(start);
    bool is_quoted = start[prefix_length] == '"';
    char delimiter = state->layout ? state->delimiter : ',';
    split(reader, start + prefix_length, delimiter);
    const struct import_layout *stray = delimiter == ',' ? layout_of_stray(reader, state, is_quoted) : NULL;
    *row = (struct row_of_table){.layout = state->layout};
    if (stray && (!state->layout || state->layout == state->padded[MIN(state->layout->kind, TABLE_API)]))
        row->layout = stray;
    const struct import_layout *layout = row->layout;
    if (!layout)
        return LINE_FOREIGN;

    struct row_fit fit = fit_row(reader, row, delimiter);
    if (is_sum(reader->name->str) && fit.numbers)
        return LINE_SUM;
    if (!belongs_to_table(reader, state, row, &fit, is_quoted))
        return LINE_FOREIGN;
    if (fit.cell_count < layout->column_count)
        return LINE_RAGGED;
    if (!check_row(reader, layout, &fit, error))
        return LINE_FAILED;
    reader->clues |= fit.clues;
    if (fit.dependent_cell && !reader->dependent_cell)
        reader->dependent_cell = g_strdup_printf("\"%.60s\" under %.60s", fit.dependent_cell,
                                                 layout->columns[fit.dependent_column].name);
    if (layout == state->layout)
        state->has_quotes = is_quoted;
    g_string_prepend_len(reader->name, start, (gssize)prefix_length);
    unquote(reader->name);
    row->tile_part = name_take_tile(reader->name);
    unquote(reader->name);
    row->label = store_label(reader->store, reader->name->str, error);
    return row->label ? LINE_ROW : LINE_FAILED;
}

static bool start_table(struct table_reader *reader, struct table_state *state, struct import_layout *layout,
                        const char *line, GError **error) {
    if (layout->column_count > IMPORT_MAX_COLUMNS || layout->fault) {
        if (layout->fault)
            g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the column %.60s %s",
                        layout->columns[layout->faulty_column].name, layout->fault);
        else
            g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the table has more than the limit of %d columns",
                        IMPORT_MAX_COLUMNS);
        layout_free(layout);
        return false;
    }
    state->layout = store_layout(reader->store, layout, error);
    state->header_hash = XXH3_64bits(line, strlen(line));
    state->delimiter = (char)csv_get_delim(&reader->parser);
    state->has_quotes = false;
    if (state->layout && state->layout->kind <= TABLE_API)
        state->padded[state->layout->kind] = strstr(line, ", ") && !strchr(line, '"') ? state->layout : NULL;
    return state->layout;
}

static enum line_verdict read_header(struct table_reader *reader, struct table_state *state, const char *line,
                                     GError **error) {
    if (!strcasestr(line, "Kernel") && !strcasestr(line, "Function") && !strcasestr(line, "SubDeviceId") &&
        !strcasestr(line, "SbidStall"))
        return LINE_FOREIGN;
    enum line_verdict verdict = LINE_FOREIGN;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        if (!strchr(line, *delimiter))
            continue;
        split(reader, line, *delimiter);
        struct import_layout *layout =
            layout_recognise(reader->cells, cells_in_use(reader), state->under_query_title);
        if (layout)
            return start_table(reader, state, layout, line, error) ? LINE_HEADER : LINE_FAILED;
        if (reader->cell_count > 1 && !g_ascii_strcasecmp(reader->cells[0], "Kernel"))
            verdict = LINE_UNKNOWN_HEADER;
    }
    if (verdict == LINE_UNKNOWN_HEADER)
        state->layout = NULL;
    return verdict;
}

enum line_verdict table_read_line(struct table_reader *reader, struct table_state *state, const char *line,
                                  struct row_of_table *row, GError **error) {
    /* oneprof repeats the header above each row. */
    enum line_verdict verdict = state->layout && state->header_hash == XXH3_64bits(line, strlen(line))
                                    ? LINE_HEADER
                                    : read_row(reader, state, line, row, error);
    if (verdict == LINE_FOREIGN)
        verdict = read_header(reader, state, line, error);
    state->is_adjacent = verdict != LINE_FOREIGN;
    return verdict;
}
