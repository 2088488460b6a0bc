/* Writes the definitions that explain a recording into the log. Those that hold a command line, a kernel's or
 * a range's name, or a path of the program are left out, so that a user can pass the log on. */
#include "tracer/format/format.h"
#include "tracer/writer/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LOGGED_DEFINITIONS(X) \
    X(exit) X(death) X(collecting) X(device) X(clock) X(queue) X(group) X(holder) X(sensor) X(loss)

struct log_fields {
    char text[1024];
};

__attribute__((format(printf, 2, 3))) static void add(struct log_fields *fields, const char *format, ...) {
    const size_t length = strlen(fields->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fields->text + length, sizeof fields->text - length, format, arguments);
    va_end(arguments);
}

#define ADD_NUMBER(field) add(&fields, " " #field "=%" PRIu64, it->field);
#define ADD_IF_KNOWN(field)         \
    if (it->field != TRACE_UNKNOWN) \
    ADD_NUMBER(field)
#define ADD_REAL(field) add(&fields, " " #field "=%g", it->field);
#define ADD_TEXT(field) add(&fields, " " #field "=\"%s\"", it->field ? it->field : "");
#define SKIP_BYTES(field)

#define DEFINE_LOGGER(name)                                                                       \
    static void log_##name(const struct trace_##name *it) {                                       \
        struct log_fields fields = {""};                                                          \
        TRACE_FIELDS_##name(ADD_NUMBER, ADD_IF_KNOWN, ADD_NUMBER, ADD_REAL, ADD_TEXT, SKIP_BYTES) \
            TRACE_LOG("record " #name ":%s", fields.text);                                        \
    }
LOGGED_DEFINITIONS(DEFINE_LOGGER)

void trace_log_definition(unsigned tag, const void *record) {
    switch (tag) {
#define LOG_CASE(name)      \
    case TRACE_TAG_##name:  \
        log_##name(record); \
        break;
        LOGGED_DEFINITIONS(LOG_CASE)
    default:
        break;
    }
}
