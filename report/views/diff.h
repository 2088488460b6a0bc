/* A diff for a terminal and as JSON. */
#pragma once

#include "report/diff/diff.h"

#include <jansson.h>
#include <stdio.h>

void diff_text(FILE *out, const struct diff *diff, struct gate gate);

/* A new reference. */
json_t *diff_json(const struct diff *diff, struct gate gate);
