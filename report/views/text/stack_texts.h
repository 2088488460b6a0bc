/* The call stacks of --by stack, each shortened to one line. */
#pragma once

#include "report/model/analysis.h"

/* Returns a text for each of the first `count` rows, such as "main:98 > run<float>:321 > triad". It has the
 * user's frames that fit `max_bytes`, and always those that tell the row from its kernel's other rows. */
GPtrArray *stack_texts(const GPtrArray *rows, unsigned count, size_t max_bytes);
