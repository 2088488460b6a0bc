#include "tracer/host/python_layout.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A release never changes these after its first candidate. They are for x86-64. */
#define FRAME_OBJECTS                                                                               \
    .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_file = 104, .code_name = 112, \
    .code_first_line = 40, .code_line_table = 120, .ascii_data = 48, .wide_data = 72
#define INTERPRETER_FRAMES .frame_position = 56, .code_file = 112, .code_name = 128, .code_line_table = 136
#define OWNED_FRAMES \
    INTERPRETER_FRAMES, .frame_previous = 8, .code_first_line = 68, .ascii_data = 40, .wide_data = 56

static const struct python_layout layouts[] = {
    {8, FRAME_OBJECTS, .frame_position = 104},
    {9, FRAME_OBJECTS, .frame_position = 104},
    {10, FRAME_OBJECTS, .frame_position = 96},
    {11, INTERPRETER_FRAMES, .thread_frame = 56, .has_c_frame = true, .c_frame_frame = 8,
     .frame_previous = 48, .frame_code = 32, .frame_is_entry = 68, .code_first_line = 72,
     .code_instructions = 184, .ascii_data = 48, .wide_data = 72},
    {12, OWNED_FRAMES, .thread_frame = 56, .has_c_frame = true, .frame_owner = 70, .code_instructions = 192},
    {13, OWNED_FRAMES, .thread_frame = 72, .frame_owner = 70, .code_instructions = 200},
    {14, OWNED_FRAMES, .thread_frame = 72, .frame_owner = 74, .code_instructions = 208},
    {15, OWNED_FRAMES, .thread_frame = 72, .frame_owner = 74, .code_instructions = 208},
};

const struct python_layout *python_layout_of(const char *version) {
    if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading"))
        return NULL;
    char *rest;
    unsigned long minor_version = strtoul(version + 2, &rest, 10);
    char stage = rest[strspn(rest, ".0123456789")];
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor_version == minor_version && stage != 'a' && stage != 'b')
            return &layouts[i];
    return NULL;
}

/* Up to 3.9, each pair of bytes says how far on the next line begins, and how its number differs. */
static long line_by_starts(const uint8_t *at, const uint8_t *end, long line, size_t offset_bytes) {
    for (size_t start = 0; end - at >= 2 && (start += at[0]) <= offset_bytes; at += 2)
        line += (int8_t)at[1];
    return line;
}

/* In 3.10, each pair says how long a stretch is, and how its line differs; -128 stands for no line. */
static long line_by_stretches(const uint8_t *at, const uint8_t *end, long line, size_t offset_bytes) {
    for (size_t until = 0; end - at >= 2; at += 2) {
        bool has_line = (int8_t)at[1] != INT8_MIN;
        line += has_line ? (int8_t)at[1] : 0;
        if ((until += at[0]) > offset_bytes)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, the lowest first. Bit 6 says that more follow, and the value's lowest bit is its sign. */
static long signed_number(const uint8_t *at, const uint8_t *end) {
    unsigned long value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (unsigned long)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(long)(value >> 1) : (long)(value >> 1);
}

/* From 3.11 on, only the first byte of an entry has bit 7. It has the entry's form in bits 3 to 6, and in the
 * rest one less than the number of two-byte units that the entry covers. */
static long line_by_entries(const uint8_t *at, const uint8_t *end, long line, size_t offset_bytes) {
    enum {
        NEAR_LINE = 10, /* This form and the next two add 0, 1 and 2. Lower ones keep the line. */
        FAR_LINE = 13,  /* This form and the next have the difference in the bytes that follow. */
        NO_LINE = 15,
    };
    for (size_t until = 0; at < end; at++) {
        if (!(*at & 128))
            continue;
        int form = *at >> 3 & 15;
        if (form >= NEAR_LINE && form != NO_LINE)
            line += form < FAR_LINE ? form - NEAR_LINE : signed_number(at + 1, end);
        if ((until += 2 * ((size_t)(*at & 7) + 1)) > offset_bytes)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

unsigned python_layout_line(const struct python_layout *layout, const uint8_t *table, size_t table_bytes,
                            int first_line, size_t offset_bytes) {
    long line = (layout->minor_version < 10 ? line_by_starts
                 : layout->minor_version == 10
                     ? line_by_stretches
                     : line_by_entries)(table, table + table_bytes, first_line, offset_bytes);
    return line > 0 && line <= INT_MAX ? (unsigned)line : 0;
}
