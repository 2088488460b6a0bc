#include "report/views/text/table.h"

#include "report/views/format.h"
#include "report/views/markdown.h"

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#define GAP_COLUMNS 2

struct column {
    bool left, hidden;
    int width;
};

struct table {
    struct column *columns;
    unsigned column_count;
    GPtrArray *cells;
};

static int display_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iswide(character) ? 2 : !g_unichar_iszerowidth(character);
    }
    return width;
}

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

void table_add(struct table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *cell = format_safe(text);
    struct column *column = &table->columns[table->cells->len % table->column_count];
    int width = display_width(cell);
    column->width = MAX(column->width, width);
    column->hidden &= !*cell || strcmp(cell, "-") == 0;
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

void table_print(struct table *table, FILE *out, int indent) {
    int spaces = indent; /* owed, so that no line ends with them */
    for (unsigned i = 0; i < table->cells->len; i++) {
        const struct column *column = &table->columns[i % table->column_count];
        const char *cell = table->cells->pdata[i];
        if (!column->hidden) {
            int padding = column->width - display_width(cell);
            spaces += column->left ? 0 : padding;
            if (*cell) {
                fprintf(out, "%*s%s", spaces, "", cell);
                spaces = 0;
            }
            spaces += GAP_COLUMNS + (column->left ? padding : 0);
        }
        if ((i + 1) % table->column_count == 0) {
            fputc('\n', out);
            spaces = indent;
        }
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
