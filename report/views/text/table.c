#include "report/views/text/table.h"

#include "report/views/format.h"
#include "report/views/markdown.h"
#include "report/views/terminal.h"

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#define GAP_COLUMNS 2
/* To keep a table in one piece, its texts are folded down to this width, but no further. */
#define FOLDED_COLUMNS_MIN 20
/* A remark at the end of a row belongs beside its figures, which is worth folding further. */
#define TIGHT_COLUMNS_MIN 12
#define KEY_COLUMNS_MAX 2

struct column {
    bool left, hidden;
    int width;
};

struct table {
    struct column *columns;
    unsigned column_count;
    GPtrArray *cells;
};

struct table *table_new(const char *const *headings) {
    struct table *table = g_new0(struct table, 1);
    table->column_count = g_strv_length((char **)headings);
    table->columns = g_new0(struct column, table->column_count);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < table->column_count; i++) {
        size_t marks = strspn(headings[i], "<?");
        table_add(table, "%s", headings[i] + marks);
        table->columns[i].left = memchr(headings[i], '<', marks) != NULL;
        table->columns[i].hidden = memchr(headings[i], '?', marks) != NULL;
    }
    return table;
}

static bool is_blank(const char *cell) {
    return !*cell || strcmp(cell, "-") == 0;
}

void table_add(struct table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *cell = format_safe(text);
    table->columns[table->cells->len % table->column_count].hidden &= is_blank(cell);
    g_ptr_array_add(table->cells, cell);
}

void table_end_row(struct table *table) {
    while (table->cells->len % table->column_count)
        table_add(table, "%s", "");
}

static void table_free(struct table *table) {
    g_ptr_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}

static void measure(struct table *table) {
    for (unsigned i = 0; i < table->cells->len; i++) {
        g_autofree char *cell = table->cells->pdata[i];
        struct column *column = &table->columns[i % table->column_count];
        table->cells->pdata[i] = terminal_text(cell);
        column->width = MAX(column->width, terminal_width(table->cells->pdata[i]));
    }
}

/* A table that is too wide is printed in pieces, one below the other. Each has the key, which is the columns
 * that name a row, and the columns from `first` up to `end`. */
struct table_piece {
    const struct table *table;
    unsigned key_end, first, end;
    int text_columns; /* the width to which the columns that are aligned left are folded */
};

static bool piece_has(const struct table_piece *piece, unsigned column) {
    return !piece->table->columns[column].hidden &&
           (column < piece->key_end || (column >= piece->first && column < piece->end));
}

static int column_width(const struct table_piece *piece, unsigned index) {
    const struct column *column = &piece->table->columns[index];
    return column->left ? MIN(column->width, piece->text_columns) : column->width;
}

static int piece_width(const struct table_piece *piece) {
    int width = -GAP_COLUMNS;
    for (unsigned i = 0; i < piece->table->column_count; i++)
        width += piece_has(piece, i) ? column_width(piece, i) + GAP_COLUMNS : 0;
    return width;
}

/* The key ends with the first of the leading columns that holds words, rather than an id or a number. */
static unsigned find_key_end(const struct table *table) {
    unsigned end = 0;
    for (unsigned i = 0, shown = 0; i < table->column_count && shown < KEY_COLUMNS_MAX; i++) {
        if (table->columns[i].hidden)
            continue;
        if (shown++ && !table->columns[i].left)
            break;
        end = i + 1;
        if (table->columns[i].left && !g_str_equal(table->cells->pdata[i], "ID"))
            break;
    }
    return end;
}

/* Takes as many columns as fit, but at least one, and then folds the texts no more than it must. */
static void fit_piece(struct table_piece *piece, int columns) {
    piece->end = piece->table->column_count;
    piece->text_columns = MIN(FOLDED_COLUMNS_MIN, columns / 3);
    struct table_piece tight = *piece;
    tight.text_columns = MIN(TIGHT_COLUMNS_MIN, piece->text_columns);
    if (piece->table->columns[piece->end - 1].left && piece_width(&tight) <= columns)
        *piece = tight;
    unsigned least_end = piece->first;
    while (least_end < piece->end && piece->table->columns[least_end++].hidden)
        continue;
    while (piece->end > least_end && piece_width(piece) > columns)
        piece->end--;
    for (piece->text_columns = columns; piece->text_columns > 1 && piece_width(piece) > columns;)
        piece->text_columns--;
}

/* Prints what fits of each cell, and moves `rests` past it. Returns whether anything is left. */
static bool print_row_line(const struct table_piece *piece, const char **rests, FILE *out, int indent) {
    int spaces = indent; /* owed, so that no line ends with them */
    bool goes_on = false;
    for (unsigned i = 0; i < piece->table->column_count; i++) {
        if (!piece_has(piece, i))
            continue;
        bool left = piece->table->columns[i].left;
        g_autofree char *part = g_strndup(rests[i], terminal_fit(rests[i], column_width(piece, i)));
        int padding = MAX(column_width(piece, i) - terminal_width(part), 0);
        rests[i] += strlen(part);
        rests[i] += strspn(rests[i], " ");
        goes_on |= *rests[i] != '\0';
        spaces += left ? 0 : padding;
        if (*part) {
            fprintf(out, "%*s%s", spaces, "", part);
            spaces = 0;
        }
        spaces += GAP_COLUMNS + (left ? padding : 0);
    }
    fputc('\n', out);
    return goes_on;
}

/* A later piece leaves out the rows that have nothing in it. */
static void print_piece(const struct table_piece *piece, FILE *out, int indent) {
    const struct table *table = piece->table;
    g_autofree const char **rests = g_new(const char *, table->column_count);
    for (unsigned row = 0; row < table->cells->len; row += table->column_count) {
        bool is_shown = row == 0 || piece->first == piece->key_end;
        for (unsigned i = 0; i < table->column_count; i++) {
            rests[i] = table->cells->pdata[row + i];
            is_shown |= i >= piece->first && i < piece->end && !is_blank(rests[i]);
        }
        while (is_shown && print_row_line(piece, rests, out, indent))
            continue;
    }
}

static bool has_more(const struct table_piece *piece) {
    for (unsigned i = piece->end; i < piece->table->column_count; i++)
        if (!piece->table->columns[i].hidden)
            return true;
    return false;
}

void table_print(struct table *table, FILE *out, int indent) {
    table_end_row(table);
    measure(table);
    int columns = terminal_columns(out);
    unsigned key_end = find_key_end(table);
    struct table_piece piece = {table, key_end, key_end, table->column_count, INT_MAX};
    for (;; piece.first = piece.end) {
        if (columns)
            fit_piece(&piece, columns - indent);
        print_piece(&piece, out, indent);
        if (!has_more(&piece))
            break;
        fputc('\n', out);
    }
    table_free(table);
}

void table_print_markdown(struct table *table, FILE *out) {
    for (unsigned i = 0; i < table->cells->len; i++) {
        g_autofree char *cell = markdown_text(table->cells->pdata[i]);
        if (!table->columns[i % table->column_count].hidden)
            fprintf(out, "| %s ", cell);
        if ((i + 1) % table->column_count == 0)
            fputs("|\n", out);
        if (i + 1 != table->column_count)
            continue;
        for (unsigned j = 0; j < table->column_count; j++)
            if (!table->columns[j].hidden)
                fputs(table->columns[j].left ? "|---" : "|--:", out);
        fputs("|\n", out);
    }
    table_free(table);
}
