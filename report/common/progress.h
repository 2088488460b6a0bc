/* One line on a terminal that shows how far long work has come. It appears after two seconds, and only if
 * standard error is a terminal with zeprof in its foreground. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The line may appear between these two calls, and the second erases it. Nothing else may write to the
 * terminal meanwhile, except through progress_print(). Both may be called again. */
void progress_start(void);
void progress_stop(void);
bool progress_is_started(void);

/* Names the work that comes next, such as "reading the trace", with its amount, or 0 if that is not known.
 * `what` must last. */
void progress_begin(const char *what, uint64_t total);
void progress_advance(uint64_t amount);

/* Writes whole lines to standard error, in the place of the progress line. */
void progress_print(const char *text);
