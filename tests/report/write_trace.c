/* Writes the trace files that a script on stdin spells out, for cases that no program produces at will.
 *
 * A line is `file PATH`, `thread N`, or a record's name and its FIELD=VALUE pairs, with tabs between. Bytes
 * are a list of varints. */
#include "tracer/format/builder.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct trace_builder *builder;
static char **words;

static const char *text_of(const char *field, const char *absent) {
    size_t length = strlen(field);
    for (char **word = words + 1; *word; word++)
        if (strncmp(*word, field, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return absent;
}

static struct trace_bytes bytes_of(const char *field) {
    static uint8_t bytes[TRACE_RECORD_MAX_BYTES];
    uint8_t *end = bytes;
    for (char *at = (char *)text_of(field, ""); *at; at += *at == ',')
        end = trace_put_varint(end, strtoull(at, &at, 10));
    return (struct trace_bytes){bytes, (size_t)(end - bytes)};
}

#define NUMBER(field) .field = strtoull(text_of(#field, "0"), NULL, 10),
#define OPTIONAL(field) .field = strtoull(text_of(#field, "-1"), NULL, 10),
#define REAL(field) .field = strtod(text_of(#field, "0"), NULL),
#define TEXT(field) .field = text_of(#field, ""),
#define BYTES(field) .field = bytes_of(#field),
#define WRITE_AS(name, kind, ...)     \
    if (g_str_equal(words[0], #name)) \
        return trace_write_##name(trace_builder_stream(builder, kind), &(struct trace_##name){__VA_ARGS__});
#define WRITE(name, tag) \
    WRITE_AS(name, kind, TRACE_FIELDS_##name(NUMBER, OPTIONAL, NUMBER, REAL, TEXT, BYTES))

static bool write_record(void) {
    enum trace_chunk_kind kind = TRACE_CHUNK_EVENTS;
    WRITE_AS(submit, kind,
             NUMBER(queue) NUMBER(shape) NUMBER(sequence) NUMBER(time_ns) NUMBER(bytes) NUMBER(range)
                 NUMBER(queried))
    WRITE_AS(end, kind,
             NUMBER(queue) NUMBER(tile) NUMBER(sequence) NUMBER(start_ticks) NUMBER(end_ticks)
                 NUMBER(untimed))
    TRACE_EVENTS(WRITE)
    kind = TRACE_CHUNK_DEFINITIONS;
    TRACE_DEFINITIONS(WRITE)
    kind = TRACE_CHUNK_SAMPLES;
    TRACE_SAMPLES(WRITE)
    return false;
}

static bool obey(void) {
    if (g_str_equal(words[0], "file"))
        return (!builder || trace_builder_finish(builder)) && (builder = trace_builder_create(words[1]));
    if (!g_str_equal(words[0], "thread"))
        return write_record();
    trace_builder_set_thread(builder, (uint32_t)strtoul(words[1], NULL, 10));
    return true;
}

int main(void) {
    g_autofree char *line = NULL;
    for (size_t size_bytes = 0; getline(&line, &size_bytes, stdin) > 0; g_strfreev(words)) {
        words = g_strsplit(g_strchomp(line), "\t", 0);
        if (!obey()) {
            fprintf(stderr, "cannot write: %s\n", line);
            return EXIT_FAILURE;
        }
    }
    return trace_builder_finish(builder) ? EXIT_SUCCESS : EXIT_FAILURE;
}
