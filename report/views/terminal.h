/* Text for a person passes through a stream that fits it to the terminal: a line that is too wide is folded,
 * and where the locale is not UTF-8, what is not ASCII becomes an escape. Main thread only. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns such a stream into `out`. Closing it closes `out` too, unless that is stdout or stderr. The width
 * is that of `screen`, which is where the text will end up. */
FILE *terminal_open(FILE *out, FILE *screen);

/* Makes `stdout` such a stream, for a command that prints only text. */
void terminal_take_stdout(void);

/* Returns a stream that changes nothing, but ends the progress line before it writes. It may be `out` itself.
 */
FILE *terminal_open_plain(FILE *out);

/* Returns the width that lines to `out` must keep to, or 0 if there is none. */
int terminal_columns(FILE *out);

bool terminal_is_ascii(void);

/* Takes valid UTF-8, and returns it as the terminal will show it. Free the result with g_free(). */
char *terminal_text(const char *text);

/* Returns the columns that valid UTF-8 takes. */
int terminal_width(const char *text);

/* Returns how many bytes of valid UTF-8 go on a line of this width. That is at least one character, and ends
 * at a space or a like place if one is near. */
size_t terminal_fit(const char *text, int columns);
