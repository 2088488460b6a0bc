/* A diff for a terminal, as JSON, and as a comment on a pull request. */
#pragma once

#include "report/diff/gate.h"

#include <jansson.h>
#include <stdio.h>

void diff_text(FILE *out, const struct diff *diff, const struct gate *gate);
void diff_markdown(FILE *out, const struct diff *diff, const struct gate *gate);

/* A new reference. */
json_t *diff_json(const struct diff *diff, const struct gate *gate);
