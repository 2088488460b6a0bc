#include "report/import/tables.h"

#include "report/import/import.h"
#include "report/import/layouts.h"
#include "report/import/numbers.h"
#include "report/import/text_file.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#define DELIMITERS ",;\t|"
/* An unquoted C++ name falls into a cell for each of its commas. */
#define MAX_CELLS (16 * IMPORT_MAX_COLUMNS)

struct table_reader {
    const struct tables_visitor *visitor;
    struct tables_summary *summary;
    struct text_file *file;
    GRegex *timeline;

    struct csv_parser parser;
    GString *cell_text; /* the cells of one line, each with its NUL */
    size_t cell_count;
    size_t cell_starts[MAX_CELLS];
    const char *cells[MAX_CELLS];

    struct import_layout layout; /* of the table being read; it has no columns between tables */
    char *header_line;
    char delimiter;
    bool under_query_title;
    GString *name;
    double values[IMPORT_MAX_COLUMNS];
    struct row_of_table row;
};

static void add_cell(void *text, size_t size, void *data) {
    struct table_reader *reader = data;
    if (reader->cell_count == MAX_CELLS)
        return;
    reader->cell_starts[reader->cell_count++] = reader->cell_text->len;
    g_string_append_len(reader->cell_text, text, size);
    g_string_append_c(reader->cell_text, '\0');
}

/* Line by line, so that a stray quote in the program's own output cannot swallow a table. */
static void split(struct table_reader *reader, const char *line, char delimiter) {
    reader->cell_count = 0;
    g_string_truncate(reader->cell_text, 0);
    csv_set_delim(&reader->parser, delimiter);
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

static void start_row(struct table_reader *reader, enum table_kind kind) {
    reader->row.kind = kind;
    for (size_t role = 0; role < ROLE_COUNT; role++)
        reader->row.of[role] = NAN;
}

/* A spreadsheet keeps the quotes of a name that the profiler had padded with spaces. */
static bool visit(struct table_reader *reader, GError **error) {
    GString *name = reader->name;
    bool is_quoted = name->len >= 2 && name->str[0] == '"' && name->str[name->len - 1] == '"';
    g_string_truncate(name, name->len - is_quoted);
    reader->row.name = name->str + is_quoted;
    return reader->visitor->row(&reader->row, reader->visitor->data, error);
}

static int open_brackets(const char *text) {
    int depth = 0;
    for (; (text = strpbrk(text, "<([{}])>")); text++)
        depth += strchr("<([{", *text) ? 1 : -1;
    return depth;
}

/* oneprof does not quote names. Joins the cells of one, and returns how many more than one it took. */
static size_t gather_name(struct table_reader *reader) {
    size_t first = reader->layout.name_column, columns = reader->layout.columns->len, extra = 0;
    g_string_assign(reader->name, first < MIN(columns, reader->cell_count) ? reader->cells[first] : "");
    size_t used = cells_in_use(reader);
    for (int depth = used > columns ? open_brackets(reader->name->str) : 0;
         depth > 0 && used > columns + extra;) {
        const char *piece = reader->cells[first + ++extra];
        g_string_append_printf(reader->name, "%c %s", reader->delimiter, piece);
        depth += open_brackets(piece);
    }
    return extra;
}

static bool read_cell(struct table_reader *reader, size_t index, const char *cell, GError **error) {
    const struct import_column *column = &reader->row.columns[index];
    double *value = &reader->values[index];
    struct number_style style = {column->is_whole, reader->delimiter == ','};
    const char *problem = NULL;
    *value = NAN;
    if (column->role == ROLE_ADDRESS)
        problem = number_read_address(cell, &reader->row.address);
    else if (index != reader->layout.name_column)
        problem = number_read(cell, style, value);
    /* Words in a column that has no unit are a flag, such as JIT, or someone's notes. */
    if (problem && column->role == ROLE_OTHER && !*column->unit && !column->is_stall) {
        *value = NAN;
        problem = NULL;
    }
    bool is_required = reader->layout.required >> column->role & 1 || column->is_stall;
    if (!problem && isnan(*value) && is_required)
        problem = "is no value, and this column needs one";
    reader->row.of[column->role] = *value;
    if (problem)
        g_set_error(error, IMPORT_ERROR, 0, "\"%.60s\" under %.60s %s", cell, column->name, problem);
    return !problem;
}

static bool read_row(struct table_reader *reader, GError **error) {
    size_t columns = reader->layout.columns->len, extra = gather_name(reader);
    if (g_strv_contains((const char *[]){"Total", "TOTAL", "Grand Total", NULL}, reader->name->str)) {
        reader->summary->sum_rows++;
        return true;
    }
    if (cells_in_use(reader) > columns + extra) {
        g_set_error(
            error, IMPORT_ERROR, 0,
            "the row has %zu cells and its header %zu; a number may have been saved with an unquoted '%c'",
            cells_in_use(reader) - extra, columns, reader->delimiter);
        return false;
    }
    if (reader->layout.name_column < columns && !reader->name->len) {
        g_set_error(error, IMPORT_ERROR, 0, "the row has no name");
        return false;
    }
    const char *quote = strchr(reader->name->str, '"');
    if (quote && !quote[1]) {
        g_set_error(error, IMPORT_ERROR, 0,
                    "the name %.60s lacks its opening quote; if it begins on an earlier line, join the lines",
                    reader->name->str);
        return false;
    }
    start_row(reader, reader->layout.kind);
    for (size_t i = 0; i < columns; i++)
        if (!read_cell(reader, i, reader->cells[i > reader->layout.name_column ? i + extra : i], error))
            return false;
    return visit(reader, error);
}

static size_t count_numbers(const struct table_reader *reader, size_t enough) {
    size_t count = 0;
    for (size_t i = 0; i < reader->cell_count && count < enough; i++)
        count += g_ascii_isdigit(reader->cells[i][0]);
    return count;
}

static void end_table(struct table_reader *reader) {
    layout_clear(&reader->layout);
    g_clear_pointer(&reader->header_line, g_free);
}

static bool start_table(struct table_reader *reader, struct import_layout layout, const char *line,
                        GError **error) {
    end_table(reader);
    reader->layout = layout;
    reader->header_line = g_strdup(line);
    reader->delimiter = csv_get_delim(&reader->parser);
    reader->row.columns = (const struct import_column *)layout.columns->data;
    reader->row.column_count = layout.columns->len;
    reader->row.header++;
    if (layout.columns->len > IMPORT_MAX_COLUMNS)
        g_set_error(error, IMPORT_ERROR, 0, "the table has more than the limit of %d columns",
                    IMPORT_MAX_COLUMNS);
    else if (layout.fault)
        g_set_error(error, IMPORT_ERROR, 0, "the column %.60s %s",
                    reader->row.columns[layout.faulty_column].name, layout.fault);
    return !layout.fault && layout.columns->len <= IMPORT_MAX_COLUMNS;
}

/* False on an error; a line that is no header is none. */
static bool try_header(struct table_reader *reader, const char *line, GError **error) {
    if (!strcasestr(line, "Kernel") && !strcasestr(line, "Function") && !strcasestr(line, "SubDeviceId"))
        return true;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        struct import_layout layout;
        split(reader, line, *delimiter);
        if (layout_recognise(reader->cells, cells_in_use(reader), reader->under_query_title, &layout))
            return start_table(reader, layout, line, error);
        /* The header of a table that is not imported. */
        if (reader->cell_count > 1 && !g_ascii_strcasecmp(reader->cells[0], "Kernel")) {
            end_table(reader);
            if (!reader->summary->unknown_header_line)
                reader->summary->unknown_header_line = text_file_line_number(reader->file);
        }
    }
    return true;
}

static uint64_t first_number(const char *text) {
    return g_ascii_strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

static bool read_title(struct table_reader *reader, const char *title, GError **error) {
    end_table(reader);
    reader->under_query_title = strstr(title, "Query");
    uint64_t device = strstr(title, "Device #") ? first_number(title) : reader->row.device;
    if (device >= IMPORT_MAX_DEVICES) {
        g_set_error(error, IMPORT_ERROR, 0, "the device's number is past the limit of %d",
                    IMPORT_MAX_DEVICES - 1);
        return false;
    }
    reader->row.device = device;
    return true;
}

static uint64_t matched_number(const GMatchInfo *match, const char *name) {
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return g_ascii_strtoull(text, NULL, 10);
}

static bool read_timeline(struct table_reader *reader, const char *line, GError **error) {
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->timeline, line, 0, &match))
        return true;
    g_autofree char *name = g_match_info_fetch_named(match, "name");
    g_string_assign(reader->name, name);
    start_row(reader, TABLE_TIMELINE);
    reader->row.of[ROLE_SUBMIT] = matched_number(match, "submit");
    /* Times since 1970 are too large for a double to keep their difference exact. */
    uint64_t start_ns = matched_number(match, "start"), end_ns = matched_number(match, "end");
    reader->row.of[ROLE_START] = start_ns;
    reader->row.of[ROLE_KERNEL_TIME] = end_ns > start_ns ? end_ns - start_ns : 0;
    return visit(reader, error);
}

static bool read_line(struct table_reader *reader, const char *line, GError **error) {
    const char *start = line + strspn(line, " \t\"'"), *wall = strstr(line, "Total Execution Time");
    if (!*start || (reader->header_line && g_str_equal(line, reader->header_line)))
        return true;
    if (g_str_has_prefix(start, "=="))
        return read_title(reader, start, error);
    if (wall) {
        reader->summary->wall_ns = first_number(wall);
        return true;
    }
    if (strstr(line, " (submit) "))
        return read_timeline(reader, line, error);
    if (reader->layout.columns) {
        split(reader, line, reader->delimiter);
        size_t numbers = count_numbers(reader, 2);
        if (numbers == 2 && reader->cell_count >= reader->layout.columns->len)
            return read_row(reader, error);
        if (numbers && reader->cell_count > 1 && !reader->summary->ragged_rows++)
            reader->summary->first_ragged_line = text_file_line_number(reader->file);
    }
    return try_header(reader, line, error);
}

/* unitrace's --result-dir names its files metrics_N.csv, and leaves the title out. */
static unsigned device_of_file(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    uint64_t device = g_str_has_prefix(name, "metrics_") && g_ascii_isdigit(name[8]) ? first_number(name) : 0;
    return device < IMPORT_MAX_DEVICES ? device : 0;
}

static bool read_lines(struct table_reader *reader, const char *path, GError **error) {
    g_autoptr(GError) failure = NULL;
    for (const char *line; (line = text_file_line(reader->file, &failure));)
        if (!read_line(reader, line, &failure))
            break;
    if (failure)
        g_set_error(error, IMPORT_ERROR, 0, "%s, line %" G_GUINT64_FORMAT ": %s", path,
                    MAX(text_file_line_number(reader->file), 1), failure->message);
    return !failure;
}

bool tables_read(const char *path, const struct tables_visitor *visitor, struct tables_summary *summary,
                 GError **error) {
    struct text_file *file = text_file_open(path, error);
    if (!file) {
        g_prefix_error(error, "cannot read %s: ", path);
        return false;
    }
    *summary = (struct tables_summary){0};
    g_autofree struct table_reader *reader = g_new0(struct table_reader, 1);
    reader->visitor = visitor;
    reader->summary = summary;
    reader->file = file;
    reader->timeline =
        g_regex_new("^(?:Thread \\d+ Device \\w+ : |(?:<PID:\\d+> )?Device Timeline \\([^)]*\\): )"
                    "(?<name>.+?)(?:<[\\d.]+>)? \\[ns\\] (?:= )?\\d+ \\(\\w+\\) "
                    "(?<submit>\\d{1,19}) \\(submit\\) (?<start>\\d{1,19}) \\(start\\) "
                    "(?<end>\\d{1,19}) \\(end\\)",
                    G_REGEX_RAW, 0, NULL);
    reader->cell_text = g_string_new(NULL);
    reader->name = g_string_new(NULL);
    reader->row.values = reader->values;
    reader->row.device = device_of_file(path);
    csv_init(&reader->parser, 0);
    csv_set_blk_size(&reader->parser, IMPORT_LINE_MAX_BYTES);

    bool is_read = read_lines(reader, path, error);

    end_table(reader);
    csv_free(&reader->parser);
    g_string_free(reader->name, true);
    g_string_free(reader->cell_text, true);
    g_regex_unref(reader->timeline);
    text_file_close(file);
    return is_read;
}
