/* Prints the definitions and samples of an undamaged trace file, one JSON object per line.
 *
 *     dump-trace FILE
 *
 * Bytes come as hexadecimal, and "record" is the record's name. */
#include "tracer/format/decode.h"

#include <glib.h>
#include <jansson.h>

static json_t *hexadecimal(struct trace_bytes bytes) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < bytes.size; i++)
        g_string_append_printf(text, "%02x", bytes.data[i]);
    return json_string(text->str);
}

#define NUMBER(field) json_object_set_new(line, #field, json_integer((json_int_t)fields->field));
#define REAL(field) json_object_set_new(line, #field, json_real(fields->field));
#define TEXT(field) json_object_set_new(line, #field, json_string(fields->field));
#define BYTES(field) json_object_set_new(line, #field, hexadecimal(fields->field));
#define DESCRIBE(name, tag)                                                   \
    case tag: {                                                               \
        const struct trace_##name *fields = &record->name;                    \
        json_object_set_new(line, "record", json_string(#name));              \
        TRACE_FIELDS_##name(NUMBER, NUMBER, NUMBER, REAL, TEXT, BYTES) break; \
    }

static void print_record(const struct trace_record *record) {
    json_auto_t *line = json_object();
    switch (record->tag) {
        TRACE_DEFINITIONS(DESCRIBE)
        TRACE_SAMPLES(DESCRIBE)
    default:
        return;
    }
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
}

int main(int argc, char **argv) {
    g_autofree char *file = NULL;
    size_t size_bytes;
    if (argc != 2 || !g_file_get_contents(argv[1], &file, &size_bytes, NULL))
        return EXIT_FAILURE;
    struct trace_chunk_header chunk;
    for (size_t at = sizeof(struct trace_file_header); at + sizeof chunk <= size_bytes;
         at += chunk.size_bytes) {
        memcpy(&chunk, file + at, sizeof chunk);
        at += sizeof chunk;
        /* The last chunk of a running process may be half written. */
        if (at + chunk.size_bytes > size_bytes)
            break;
        const uint8_t *payload = (const uint8_t *)file + at;
        struct trace_decoder decoder = {.cursor = {payload, payload + chunk.size_bytes}};
        for (struct trace_record record; trace_decode(&decoder, &record);)
            print_record(&record);
    }
    return EXIT_SUCCESS;
}
