/* The profilers print their JSON by hand, and do not always get it right: a name may have an unescaped quote,
 * a rate may be inf, and events may follow the closing brackets. They do begin each event on a new line, so
 * after an error the parser starts again there. */
#include "report/import/json_stream.h"

#include "report/import/store.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#define BLOCK_BYTES (256u << 10)
#define TOKEN_MAX_BYTES (4u << 20)
#define MAX_DEPTH 64
#define MAX_KEPT_VALUES 1000000
#define UTF8_MARK "\xef\xbb\xbf"
#define EVENTS_KEY "traceEvents"
#define PHASE_KEY "\"ph\""

enum event_field {
    FIELD_NONE,
    FIELD_PHASE,
    FIELD_NAME,
    FIELD_CATEGORY,
    FIELD_PID,
    FIELD_TID,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_ID,
    FIELD_ARGUMENTS,
    FIELD_GIVEN_NAME,
    FIELD_LAUNCH_ID,
    FIELD_BYTES,
};

struct field_key {
    const char *text;
    size_t length;
    enum event_field field;
    unsigned trait;
};

#define KEY(text) text, sizeof(text) - 1

static const struct field_key event_keys[] = {
    {KEY("ph"), FIELD_PHASE},       {KEY("name"), FIELD_NAME},
    {KEY("cat"), FIELD_CATEGORY},   {KEY("pid"), FIELD_PID},
    {KEY("tid"), FIELD_TID},        {KEY("ts"), FIELD_TIME},
    {KEY("dur"), FIELD_DURATION},   {KEY("id"), FIELD_ID},
    {KEY("args"), FIELD_ARGUMENTS}, {0},
};

static const struct field_key argument_keys[] = {
    {KEY("id"), FIELD_LAUNCH_ID},
    {KEY("name"), FIELD_GIVEN_NAME},
    {KEY("correlation"), FIELD_LAUNCH_ID},
    {KEY("bytes"), FIELD_BYTES},
    {KEY("External id"), .trait = TRAIT_PYTORCH_ID},
    {KEY("Ev Idx"), .trait = TRAIT_PYTORCH_ID},
    {KEY("grid"), .trait = TRAIT_GRID},
    {KEY("sycl queue"), .trait = TRAIT_XPU_QUEUE},
    {KEY("kernel"), .trait = TRAIT_ZEPROF},
    {0},
};

struct json_parser {
    struct json_stream *stream;
    yajl_handle handle; /* It is NULL while the text after an error is skipped. */
    GError *error;
    unsigned depth;
    unsigned events_depth; /* It is the depth inside the list of events, or 0 outside it. */
    bool has_progressed;

    struct chrome_event event;
    enum event_field field;
    bool is_in_arguments;
    GString *name, *category, *given_name;

    /* These build the wanted members. open[0] is the root, and open[N] the container at depth N + 1. */
    GString *key;
    json_t *open[MAX_DEPTH + 1];
    size_t kept_values;

    /* These follow the text that is skipped. */
    char *syntax_error;
    uint64_t error_line;
    unsigned skipped_events, matched_bytes;
    bool is_at_line_start;
};

static int fail(struct json_parser *parser, const char *text) {
    g_set_error_literal(&parser->error, IMPORT_ERROR, IMPORT_FAILED, text);
    return false;
}

/* Returns a number of zero or more times 10 to the `power`, rounded, or -1 for anything else. It goes by the
 * digits, since microseconds since 1970 have more than a double keeps. */
static int64_t read_scaled(const char *text, size_t length, int power) {
    const char *end = text + length, *point = text, *exponent;
    while (point < end && g_ascii_isdigit(*point))
        point++;
    for (exponent = point + (point < end && *point == '.'); exponent < end && g_ascii_isdigit(*exponent);)
        exponent++;
    gint64 shift = 0;
    g_autofree char *rest = exponent < end ? g_strndup(exponent + 1, (size_t)(end - exponent - 1)) : NULL;
    if (point == text || (rest && (g_ascii_tolower(*exponent) != 'e' ||
                                   !g_ascii_string_to_signed(rest, 10, -400, 400, &shift, NULL))))
        return -1;
    uint64_t number = 0;
    const char *at = text;
    for (int64_t left = point - text + power + shift; left >= 0; left--) {
        at += at == point && at < exponent;
        unsigned digit = at < exponent ? (unsigned)(*at++ - '0') : 0;
        if (left && number > (uint64_t)IMPORT_TIME_MAX_NS / 10)
            return -1;
        number = left ? number * 10 + digit : number + (digit >= 5);
    }
    return number <= (uint64_t)IMPORT_TIME_MAX_NS ? (int64_t)number : -1;
}

static uint64_t read_id(const char *text, size_t length) {
    int64_t number = read_scaled(text, length, 0);
    uint64_t hash = 0;
    for (size_t i = 0; number < 0 && i < length; i++)
        hash = hash * 131 + (uint8_t)text[i];
    return number >= 0 ? (uint64_t)number : hash | UINT64_C(1) << 63;
}

static void set_text(GString *string, const char *text, size_t length) {
    g_string_append_len(g_string_truncate(string, 0), text, (gssize)length);
}

static void set_field(struct json_parser *parser, const char *text, size_t length) {
    struct chrome_event *event = &parser->event;
    switch (parser->field) {
    case FIELD_PHASE:
        event->phase = length == 1 ? *text : '\0';
        break;
    case FIELD_NAME:
        set_text(parser->name, text, length);
        break;
    case FIELD_CATEGORY:
        set_text(parser->category, text, length);
        break;
    case FIELD_GIVEN_NAME:
        set_text(parser->given_name, text, length);
        break;
    case FIELD_TIME:
        event->time_ns = read_scaled(text, length, 3);
        event->traits |= event->time_ns >= 0 ? TRAIT_TIME : 0;
        break;
    case FIELD_DURATION:
        event->duration_ns = read_scaled(text, length, 3);
        event->traits |= event->duration_ns >= 0 ? TRAIT_DURATION : 0;
        break;
    case FIELD_PID:
        event->pid = read_id(text, length);
        break;
    case FIELD_TID:
        event->tid = read_id(text, length);
        break;
    case FIELD_ID:
        event->id = read_id(text, length);
        break;
    case FIELD_LAUNCH_ID:
        event->launch_id = read_id(text, length);
        break;
    case FIELD_BYTES:
        event->bytes = read_id(text, length);
        event->bytes = event->bytes >> 63 ? 0 : event->bytes;
        break;
    default:
        break;
    }
}

/* Returns the container that a value at this place goes into, or NULL if the value is not wanted. */
static json_t *keeping_container(const struct json_parser *parser) {
    if (parser->events_depth || !parser->depth)
        return NULL;
    if (parser->depth == 1 && !g_strv_contains(parser->stream->wanted_members, parser->key->str))
        return NULL;
    return parser->open[parser->depth - 1];
}

static int keep(struct json_parser *parser, json_t *container, json_t *value) {
    if (json_is_array(container))
        json_array_append_new(container, value);
    else
        json_object_set_new_nocheck(container, parser->key->str, value);
    return ++parser->kept_values <= MAX_KEPT_VALUES ||
           fail(parser, "the JSON is past the limit of 1,000,000 values besides its events");
}

static int on_literal(void *data) {
    ((struct json_parser *)data)->has_progressed = true;
    return true;
}

static int on_boolean(void *data, int value) {
    return on_literal(data);
}

static int on_number(void *data, const char *text, size_t length) {
    struct json_parser *parser = data;
    parser->has_progressed = true;
    set_field(parser, text, length);
    json_t *container = keeping_container(parser);
    if (!container)
        return true;
    g_autofree char *copy = g_strndup(text, length);
    int64_t whole = read_scaled(text, length, 0);
    return keep(parser, container, whole >= 0 ? json_integer(whole) : json_real(g_ascii_strtod(copy, NULL)));
}

static int on_string(void *data, const unsigned char *text, size_t length) {
    struct json_parser *parser = data;
    parser->has_progressed = true;
    set_field(parser, (const char *)text, length);
    json_t *container = keeping_container(parser);
    if (container && !g_str_has_suffix(parser->key->str, "name") &&
        read_scaled((const char *)text, length, 0) >= 0)
        return on_number(data, (const char *)text, length);
    return !container || keep(parser, container, json_stringn_nocheck((const char *)text, MIN(length, 256)));
}

static int on_key(void *data, const unsigned char *text, size_t length) {
    struct json_parser *parser = data;
    parser->has_progressed = true;
    parser->field = FIELD_NONE;
    if (!parser->events_depth) {
        set_text(parser->key, (const char *)text, length);
        return true;
    }
    unsigned level = parser->depth - parser->events_depth;
    const struct field_key *key = level == 1                              ? event_keys
                                  : level == 2 && parser->is_in_arguments ? argument_keys
                                                                          : NULL;
    for (; key && key->text; key++) {
        if (key->length == length && key->text[0] == (char)text[0] && !memcmp(key->text, text, length)) {
            parser->field = key->field;
            parser->event.traits |= key->trait;
            break;
        }
    }
    if (level == 1)
        parser->is_in_arguments = parser->field == FIELD_ARGUMENTS;
    return true;
}

static int open_container(struct json_parser *parser, bool is_list) {
    parser->has_progressed = true;
    parser->field = FIELD_NONE;
    if (parser->depth == MAX_DEPTH)
        return fail(parser, "the JSON is nested deeper than the limit of 64");
    json_t *container = keeping_container(parser), *value = NULL;
    if (container)
        value = is_list ? json_array() : json_object();
    bool opens_events = is_list && !parser->events_depth &&
                        (!parser->depth || (parser->depth == 1 && g_str_equal(parser->key->str, EVENTS_KEY)));
    if (parser->events_depth && parser->depth == parser->events_depth) {
        parser->event = (struct chrome_event){0};
        g_string_truncate(parser->name, 0);
        g_string_truncate(parser->category, 0);
        g_string_truncate(parser->given_name, 0);
    }
    parser->open[parser->depth] = parser->depth ? value : parser->stream->root;
    parser->depth++;
    parser->events_depth = opens_events ? parser->depth : parser->events_depth;
    parser->stream->has_events |= opens_events && parser->depth == 2;
    return !container || keep(parser, container, value);
}

static int on_object(void *data) {
    return open_container(data, false);
}

static int on_list(void *data) {
    return open_container(data, true);
}

static int on_close(void *data) {
    struct json_parser *parser = data;
    struct chrome_event *event = &parser->event;
    parser->has_progressed = true;
    parser->field = FIELD_NONE;
    if (parser->depth-- == parser->events_depth)
        parser->events_depth = 0;
    if (!parser->events_depth || parser->depth != parser->events_depth || !event->phase)
        return true;
    parser->stream->has_events = true;
    event->name = parser->name->str;
    event->category = parser->category->str;
    event->given_name = parser->given_name->str;
    return parser->stream->take_event(event, parser->stream->data, &parser->error);
}

static void start_parsing(struct json_parser *parser, const char *opening) {
    static const yajl_callbacks callbacks = {on_literal, on_boolean, NULL,     NULL,    on_number, on_string,
                                             on_object,  on_key,     on_close, on_list, on_close};
    parser->handle = yajl_alloc(&callbacks, NULL, parser);
    parser->depth = parser->events_depth = 0;
    yajl_config(parser->handle, yajl_dont_validate_strings, 1);
    yajl_parse(parser->handle, (const unsigned char *)opening, strlen(opening));
}

static uint64_t count_lines(const char *text, size_t length) {
    uint64_t count = 0;
    for (const char *at = text, *end = text + length; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

static void start_skipping(struct json_parser *parser) {
    unsigned char *message = yajl_get_error(parser->handle, false, NULL, 0);
    g_free(parser->syntax_error);
    parser->syntax_error = g_strconcat("this is not valid JSON (", g_strchomp((char *)message), ")", NULL);
    yajl_free_error(parser->handle, message);
    g_clear_pointer(&parser->handle, yajl_free);
    parser->error_line = parser->stream->line;
    parser->skipped_events =
        parser->events_depth && parser->depth > parser->events_depth && parser->event.phase;
    parser->matched_bytes = 0;
    parser->is_at_line_start = false;
}

/* A file that has its events on one line gives no place to start again, so it must be right. */
static void count_skipped(struct json_parser *parser) {
    struct json_stream *stream = parser->stream;
    if (parser->skipped_events && !stream->lost_events++)
        stream->first_lost_line = parser->error_line;
    if (parser->skipped_events > 1 || !stream->has_events) {
        stream->line = parser->error_line;
        fail(parser, parser->syntax_error);
    }
}

/* Returns how much it skipped. It stops before a brace that begins a line, and starts parsing again. */
static size_t skip(struct json_parser *parser, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '{' && parser->is_at_line_start) {
            count_skipped(parser);
            start_parsing(parser, "{\"" EVENTS_KEY "\":[");
            return i;
        }
        parser->is_at_line_start = text[i] == '\n' || (parser->is_at_line_start && g_ascii_isspace(text[i]));
        parser->matched_bytes =
            text[i] == PHASE_KEY[parser->matched_bytes] ? parser->matched_bytes + 1 : text[i] == '"';
        if (parser->matched_bytes == strlen(PHASE_KEY)) {
            parser->matched_bytes = 0;
            parser->skipped_events = MIN(parser->skipped_events + 1, 2);
        }
    }
    return length;
}

static void parse_block(struct json_parser *parser, const char *text, size_t length) {
    while (length && !parser->error) {
        yajl_status status = yajl_status_ok;
        size_t used = length;
        if (!parser->handle)
            used = skip(parser, text, length);
        else if ((status = yajl_parse(parser->handle, (const unsigned char *)text, length)) != yajl_status_ok)
            used = CLAMP(yajl_get_bytes_consumed(parser->handle), 1, length);
        if (status != yajl_status_ok || !parser->error)
            parser->stream->line += count_lines(text, used);
        if (status == yajl_status_error) {
            start_skipping(parser);
            parser->is_at_line_start = text[used - 1] == '\n';
            if (!parser->stream->has_events)
                count_skipped(parser);
        }
        text += used;
        length -= used;
    }
}

static void parse_stream(struct json_parser *parser, GInputStream *text) {
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    size_t stalled_bytes = 0, length = 0;
    for (bool is_first = true; !parser->error; is_first = false) {
        if (!g_input_stream_read_all(text, block, BLOCK_BYTES, &length, NULL, &parser->error) || !length)
            break;
        size_t mark = is_first && length >= 3 && !memcmp(block, UTF8_MARK, 3) ? 3 : 0;
        parser->has_progressed = false;
        parse_block(parser, block + mark, length - mark);
        stalled_bytes = parser->has_progressed ? 0 : stalled_bytes + length;
        if (stalled_bytes > TOKEN_MAX_BYTES && !parser->error)
            fail(parser, parser->handle ? "a value is longer than the limit of 4 MiB" : parser->syntax_error);
    }
    if (!parser->error && parser->handle && yajl_complete_parse(parser->handle) == yajl_status_error) {
        parser->stream->is_cut_off = true;
        start_skipping(parser);
    }
    if (!parser->error && !parser->handle)
        count_skipped(parser);
}

bool json_stream_read(struct json_stream *stream, GInputStream *text, GError **error) {
    stream->root = json_object();
    stream->line = 1;
    struct json_parser parser = {.stream = stream,
                                 .name = g_string_new(NULL),
                                 .category = g_string_new(NULL),
                                 .given_name = g_string_new(NULL),
                                 .key = g_string_new(NULL)};
    start_parsing(&parser, "");
    parse_stream(&parser, text);
    g_clear_pointer(&parser.handle, yajl_free);
    g_free(parser.syntax_error);
    GString *strings[] = {parser.name, parser.category, parser.given_name, parser.key};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_string_free(strings[i], true);
    if (parser.error)
        g_propagate_error(error, parser.error);
    return !parser.error;
}
