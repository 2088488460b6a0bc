/* Prints the report's JSON a kernel and a row at a time, so that it never has all of them in memory. */
#include "report/views/json/parts.h"

json_t *json_of_list(const struct analysis *analysis, struct json_list list, unsigned top) {
    json_t *array = json_array();
    for (unsigned i = 0; i < json_list_length(list, top); i++)
        json_array_append_new(array, list.item(analysis, i));
    return array;
}

struct indenter {
    FILE *out;
    int depth;
};

/* Jansson writes each newline alone, and none inside a text. */
static int write_indented(const char *text, size_t size_bytes, void *context) {
    const struct indenter *indenter = context;
    fwrite_unlocked(text, 1, size_bytes, indenter->out);
    for (int i = 0; size_bytes == 1 && *text == '\n' && i < indenter->depth; i++)
        putc_unlocked(' ', indenter->out);
    return 0;
}

static void print_value(FILE *out, const json_t *value, int depth) {
    json_dump_callback(value, write_indented, &(struct indenter){out, depth},
                       JSON_PRINT_FLAGS | JSON_ENCODE_ANY);
}

static void print_list(FILE *out, const struct analysis *analysis, struct json_list list, unsigned top) {
    unsigned count = json_list_length(list, top);
    fputc('[', out);
    for (unsigned i = 0; i < count; i++) {
        json_t *item = list.item(analysis, i);
        fputs(i ? ",\n  " : "\n  ", out);
        print_value(out, item, 2);
        json_decref(item);
    }
    fputs(count ? "\n ]" : "]", out);
}

void report_json_print(FILE *out, const struct analysis *analysis, unsigned top) {
    json_t *outline = report_json_outline(analysis, top), *value;
    const char *key, *separator = "{";
    json_object_foreach (outline, key, value) {
        fprintf(out, "%s\n \"%s\": ", separator, key);
        separator = ",";
        if (g_str_equal(key, "kernels"))
            print_list(out, analysis, json_list_of_kernels(analysis), top);
        else if (g_str_equal(key, "rows"))
            print_list(out, analysis, json_list_of_rows(analysis), top);
        else
            print_value(out, value, 1);
    }
    fputs("\n}\n", out);
    json_decref(outline);
}
