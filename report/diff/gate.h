/* Whether a diff stays within the user's limits. */
#pragma once

#include "report/diff/diff.h"

/* By how many percent each may get worse. NaN sets no limit. */
struct gate_limits {
    double kernels_percent, copies_percent, steps_percent;
};

enum gate_outcome {
    GATE_NONE, /* there is no limit */
    GATE_PASSED,
    GATE_FAILED,
    GATE_UNDECIDED, /* nothing is past a limit, but the runs lack the data for a pass */
    GATE_OUTCOME_COUNT,
};
/* "passed" and so on; NULL for GATE_NONE. */
extern const char *const gate_outcome_names[GATE_OUTCOME_COUNT];

struct gate {
    struct gate_limits limits;
    enum gate_outcome outcome;
    unsigned failures;  /* the kernels, kinds of copy, totals and steps that are past their limit */
    unsigned doubts;    /* those that moved further than their limit, but within their noise */
    GPtrArray *lacking; /* char: the data that a pass would need, as sentences */
};

struct gate gate_judge(const struct diff *diff, struct gate_limits limits);
void gate_clear(struct gate *gate);
