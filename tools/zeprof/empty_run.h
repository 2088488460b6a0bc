/* Says why a run recorded nothing. Main thread only. */
#pragma once

#include "tracer/session/clues.h"

/* Before the run of `program`, which is a path or a name to find on the PATH. */
struct clue_box empty_run_watch(uint64_t origin, const char *program);

/* After a run that left no trace. */
void empty_run_explain(const struct clue_box *box);

/* For a rank whose peers may yet record: says only what its own processes gave as clues. */
void empty_run_show_clues(const struct clue_box *box);
