#include "report/views/terminal.h"

#include "report/common/progress.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* No table can be read below this width, so narrower terminals fold the lines themselves. */
#define COLUMNS_MIN 40
#define FOLD_INDENT 4
#define CONTINUED " \\"

struct text_stream {
    FILE *self, *out;
    int screen_fd; /* or -1 for a file */
    bool is_text, ends_progress, closes_out;
    GString *pending; /* the line that has not ended yet */
};

static GSList *streams;

/* A login over ssh often names a UTF-8 locale that the host lacks, and its terminal shows UTF-8 all the same.
 */
bool terminal_is_ascii(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    if (g_get_charset(NULL))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *locale = g_getenv(variables[i]);
        if (locale && *locale)
            return !strcasestr(locale, "UTF-8") && !strcasestr(locale, "utf8");
    }
    return true;
}

char *terminal_text(const char *text) {
    if (g_str_is_ascii(text) || !terminal_is_ascii())
        return g_strdup(text);
    GString *plain = g_string_new(NULL);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_printf(plain,
                               character < 0x80      ? "%c"
                               : character < 0x10000 ? "\\u%04x"
                                                     : "\\U%08x",
                               character);
    }
    return g_string_free(plain, false);
}

static int width_of(const char *at) {
    gunichar character = g_utf8_get_char(at);
    return character < 0x80 ? 1 : g_unichar_iswide(character) ? 2 : !g_unichar_iszerowidth(character);
}

int terminal_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_of(text);
    return width;
}

size_t terminal_fit(const char *text, int columns) {
    const char *at = text, *space = NULL, *joint = NULL;
    for (int width = 0; *at; at = g_utf8_next_char(at)) {
        if (*at == ' ' && at > text && at[-1] != ' ')
            space = at;
        else if (2 * width >= columns && at > text && strchr("/:_,<;", at[-1]) && *at != ':')
            joint = at;
        if ((width += width_of(at)) > columns && at > text)
            return (size_t)((space ? space : joint ? joint : at) - text);
    }
    return (size_t)(at - text);
}

/* COLUMNS also serves a pipe, such as one into a pager. */
static int columns_of_screen(int fd) {
    struct winsize size;
    const char *variable = g_getenv("COLUMNS");
    long columns = fd >= 0 && variable ? strtol(variable, NULL, 10) : 0;
    if (columns <= 0 && fd >= 0 && ioctl(fd, TIOCGWINSZ, &size) == 0)
        columns = size.ws_col;
    return columns > 0 ? (int)CLAMP(columns, COLUMNS_MIN, SHRT_MAX) : 0;
}

static struct text_stream *stream_of(FILE *file) {
    for (GSList *it = streams; it; it = it->next)
        if (((struct text_stream *)it->data)->self == file)
            return it->data;
    return NULL;
}

int terminal_columns(FILE *out) {
    const struct text_stream *stream = stream_of(out);
    return stream && stream->is_text ? columns_of_screen(stream->screen_fd) : 0;
}

/* Returns where a command starts that the reader may copy into a shell, or NULL. */
static const char *find_command(const char *line) {
    static const char *const starts[] = {"  zeprof ", ": zeprof ", " sudo ", ": export "};
    const char *first = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        const char *found = strstr(line, starts[i]);
        first = found && (!first || found < first) ? found : first;
    }
    return first ? first + 2 : NULL;
}

/* A command stays whole for the shell: its words are never cut, and its lines are continued. One with quotes
 * is left for the terminal to fold. */
static void write_line(const struct text_stream *stream, const char *line, size_t size_bytes, int columns) {
    g_autofree char *valid = g_utf8_make_valid(line, (gssize)size_bytes), *shown = terminal_text(valid);
    const char *rest = shown;
    int indent = MIN((int)strspn(rest, " ") + FOLD_INDENT, columns / 2);
    const char *command = columns && terminal_width(shown) > columns ? find_command(shown) : NULL;
    if (command && strpbrk(command, "'\""))
        columns = 0;
    for (int used = 0; columns && terminal_width(rest) > columns - used; used = indent) {
        size_bytes = terminal_fit(rest, columns - used - (command ? (int)strlen(CONTINUED) : 0));
        bool is_in_command = command && rest + size_bytes > command;
        if (is_in_command)
            size_bytes += strcspn(rest + size_bytes, " ");
        fwrite(rest, 1, size_bytes, stream->out);
        rest += size_bytes + strspn(rest + size_bytes, " ");
        if (*rest)
            fprintf(stream->out, "%s\n%*s", is_in_command ? CONTINUED : "", indent, "");
    }
    fputs(rest, stream->out);
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size_bytes) {
    struct text_stream *stream = cookie;
    if (stream->ends_progress)
        progress_stop();
    if (!stream->is_text)
        return (ssize_t)fwrite(bytes, 1, size_bytes, stream->out);
    const char *line = g_string_append_len(stream->pending, bytes, (gssize)size_bytes)->str;
    int columns = columns_of_screen(stream->screen_fd);
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        write_line(stream, line, (size_t)(end - line), columns);
        fputc('\n', stream->out);
    }
    g_string_erase(stream->pending, 0, line - stream->pending->str);
    return fflush(stream->out) || ferror(stream->out) ? 0 : (ssize_t)size_bytes;
}

static int close_stream(void *cookie) {
    g_autofree struct text_stream *stream = cookie;
    streams = g_slist_remove(streams, stream);
    write_line(stream, stream->pending->str, stream->pending->len, 0);
    g_string_free(stream->pending, true);
    bool failed = ferror(stream->out);
    return (stream->closes_out ? fclose(stream->out) : fflush(stream->out)) || failed ? EOF : 0;
}

static bool is_standard(FILE *file) {
    return file == stdout || file == stderr;
}

/* A pipe may end in a pager on the same terminal. */
static bool may_reach_terminal(FILE *file) {
    struct stat status;
    return fstat(fileno(file), &status) || !S_ISREG(status.st_mode);
}

static FILE *open_stream(FILE *out, FILE *screen, bool is_text) {
    struct text_stream *stream = g_new(struct text_stream, 1);
    *stream = (struct text_stream){
        fopencookie(stream, "w", (cookie_io_functions_t){.write = write_stream, .close = close_stream}),
        out,
        is_standard(screen) ? fileno(screen) : -1,
        is_text,
        may_reach_terminal(screen),
        !is_standard(out),
        g_string_new(NULL)};
    if (!stream->self)
        g_error("out of memory");
    streams = g_slist_prepend(streams, stream);
    return stream->self;
}

FILE *terminal_open(FILE *out, FILE *screen) {
    struct text_stream *plain = stream_of(out);
    if (!plain)
        return open_stream(out, screen, true);
    plain->is_text = true;
    return out;
}

void terminal_take_stdout(void) {
    stdout = terminal_open(stdout, stdout);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

FILE *terminal_open_plain(FILE *out) {
    return progress_is_started() && may_reach_terminal(out) ? open_stream(out, out, false) : out;
}
