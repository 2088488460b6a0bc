/* Host call stacks as function names and source lines, from the program's files on this machine. */
#pragma once

#include "report/model/analysis.h"
#include "report/read/recorded_file.h"

/* Any thread may use a symboliser. */
struct symboliser *symboliser_new(void);
void symboliser_free(struct symboliser *symboliser);

/* Returns an interned text that is the same for this stack in every process, or NULL if the stack is not
 * defined. The text has a line for each frame, outermost first: function, file, line number and, for native
 * code, the object's path, with tabs between. */
const char *symboliser_describe(struct symboliser *symboliser, const struct recorded_file *file, uint32_t id);

/* Returns the user's frame of a stack, with interned texts, or an unknown place. It does not open the
 * libraries of runtimes and frameworks, whose symbols can take seconds to search. */
struct place symboliser_place(struct symboliser *symboliser, const struct recorded_file *file, uint32_t id);

/* Free the result with g_free(). */
struct call_stack *call_stack_parse(struct traces *traces, const char *description);
